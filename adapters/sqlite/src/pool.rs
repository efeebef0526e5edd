//! The pool's fields as rows. They are read whole, so one sum shows whether any is lost.

use std::collections::HashMap;

use rusqlite::Connection;
use tallymark_std::{
    Error,
    adapter::pool::{Absence, Change, Fields, PoolStorage, Work},
};

use crate::{backend::SqliteBackend, database::Intent, fault::Fault, rows::checksum, schema};

const SUM: &str = "";

impl PoolStorage for SqliteBackend {
    fn place(&self) -> String {
        self.database.path().display().to_string()
    }

    fn transact(&self, may_write: bool, work: Work<'_>) -> Result<(), Error> {
        self.database.transact(if may_write { Intent::Write } else { Intent::Read }, |db| {
            let (stored, sum) = read(db)?;
            let mut fields = Fields::new(stored, self.now());
            work(&mut fields)?;
            if fields.have_changed() { write(db, &fields, sum) } else { Ok(()) }
        })
    }

    fn absence(&self) -> Absence {
        Absence::New
    }
}

/// Every field, and the sum of their checksums.
pub(crate) fn read(db: &Connection) -> Result<(HashMap<String, String>, i64), Fault> {
    let (mut fields, mut sum) = (HashMap::new(), 0);
    if !schema::has_pool(db)? {
        return Ok((fields, sum));
    }
    let mut select = db.prepare_cached("SELECT name, value, crc FROM pool")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let (name, value, stored): (String, String, i64) = row.try_into()?;
        if stored != crc(&name, &value) {
            return Err(Fault::Damaged(format!("the pool's row {name:?} fails its checksum")));
        }
        sum += if name == SUM { 0 } else { stored };
        fields.insert(name, value);
    }
    match fields.remove(SUM) == Some(sum.to_string()) {
        true => Ok((fields, sum)),
        false => Err(Fault::Damaged("a row of the pool is lost or out of date".into())),
    }
}

fn write(db: &Connection, fields: &Fields, mut sum: i64) -> Result<(), Fault> {
    if !schema::has_pool(db)? {
        schema::add_pool(db)?;
    }
    let mut put = db.prepare_cached("REPLACE INTO pool VALUES (?, ?, ?)")?;
    for Change { name, old, new } in fields.touched().filter(|change| change.old != change.new) {
        sum += new.map_or(0, |new| crc(name, new)) - old.map_or(0, |old| crc(name, old));
        match new {
            Some(new) => put.execute((name, new, crc(name, new)))?,
            None => db.prepare_cached("DELETE FROM pool WHERE name = ?")?.execute([name])?,
        };
    }
    let sum = sum.to_string();
    Ok(put.execute((SUM, &sum, crc(SUM, &sum))).map(drop)?)
}

fn crc(name: &str, value: &str) -> i64 {
    checksum(name, &[], value).into()
}
