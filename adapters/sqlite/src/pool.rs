//! The pool's fields as rows. They are read whole, so one sum shows whether any is lost.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};
use tallymark_std::{
    Error,
    backend::{FieldChange, NEWEST_POOL_FORMAT, PoolStep, PoolStorage},
    os::locked,
};

use crate::{
    backend::SqliteBackend, database::Intent, error::SqlError, rows::checksum, schema, status,
};

const SUM: &str = "";
const PUT: &str = "REPLACE INTO pool VALUES (?, ?, ?)";

/// Every field, and the sum of their checksums.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    fields: HashMap<String, String>,
    sum: i64,
}

impl PoolStorage for SqliteBackend {
    fn location(&self) -> String {
        self.database.path().display().to_string()
    }

    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error> {
        // A renewal must not cost a reading of every lease. Reads still go to the file, to find damage.
        let mut known = locked(self.pool_rows.get()).take_if(|_| may_write);
        let intent = if may_write { Intent::Write } else { Intent::Read };
        let after = self.database.transact(intent, |db, version| {
            let mut rows = match known.take() {
                Some(rows) if rows.are_current(db)? => rows,
                _ => read(db)?,
            };
            let mut changes = step(&rows.fields, self.now())?;
            changes.retain(FieldChange::is_write);
            if !changes.is_empty() {
                status::refuse_if_moved(db, version)?;
                rows.write(db, changes)?;
            }
            Ok(rows)
        })?;
        if may_write {
            *locked(self.pool_rows.get()) = Some(after);
        }
        Ok(())
    }

    fn new_pool_format(&self) -> Result<u32, Error> {
        let version = self.database.transact(Intent::Read, |_, version| Ok(version.number))?;
        Ok(if version <= schema::WITH_POOL { 1 } else { NEWEST_POOL_FORMAT })
    }
}

impl Rows {
    /// Every change gives the pool another revision or identity.
    fn are_current(&self, db: &Connection) -> Result<bool, SqlError> {
        if !schema::has_pool(db)? {
            return Ok(false);
        }
        let mut select = db.prepare_cached("SELECT value FROM pool WHERE name = ?")?;
        let mut stored = |name| select.query_row([name], |row| row.get::<_, String>(0)).optional();
        Ok(stored(SUM)? == Some(self.sum.to_string())
            && stored("revision")?.as_ref() == self.fields.get("revision")
            && stored("identity")?.as_ref() == self.fields.get("identity"))
    }

    fn write(&mut self, db: &Connection, changes: Vec<FieldChange>) -> Result<(), SqlError> {
        if !schema::has_pool(db)? {
            schema::add_pool(db)?;
        }
        let mut put = db.prepare_cached(PUT)?;
        for change in changes {
            let FieldChange { name, old, new } = &change;
            let [old_crc, new_crc] = [old, new].map(|it| it.as_ref().map_or(0, |it| crc(name, it)));
            self.sum += new_crc - old_crc;
            match new {
                Some(new) => put.execute((name, new, new_crc))?,
                None => db.prepare_cached("DELETE FROM pool WHERE name = ?")?.execute([name])?,
            };
            change.apply(&mut self.fields);
        }
        write_sum(db, self.sum)
    }
}

pub(crate) fn write_sum(db: &Connection, sum: i64) -> Result<(), SqlError> {
    let text = sum.to_string();
    Ok(db.prepare_cached(PUT)?.execute((SUM, &text, crc(SUM, &text))).map(drop)?)
}

/// Brings the pool, if there is one, to format 2.
pub(crate) fn upgrade(db: &Connection) -> Result<(), SqlError> {
    let mut rows = read(db)?;
    let Some(old) = rows.fields.get("format").cloned() else { return Ok(()) };
    rows.write(
        db,
        vec![FieldChange { name: "format".into(), old: Some(old), new: Some("2".into()) }],
    )
}

pub(crate) fn read(db: &Connection) -> Result<Rows, SqlError> {
    let (mut fields, mut sum) = (HashMap::new(), 0);
    if !schema::has_pool(db)? {
        return Ok(Rows { fields, sum });
    }
    let mut select = db.prepare_cached("SELECT name, value, crc FROM pool")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let (name, value, stored): (String, String, i64) = row.try_into()?;
        if stored != crc(&name, &value) {
            return Err(SqlError::Damaged(format!("the pool's row {name:?} fails its checksum")));
        }
        sum += if name == SUM { 0 } else { stored };
        fields.insert(name, value);
    }
    match fields.remove(SUM) == Some(sum.to_string()) {
        true => Ok(Rows { fields, sum }),
        false => Err(SqlError::Damaged("a row of the pool is lost or out of date".into())),
    }
}

fn crc(name: &str, value: &str) -> i64 {
    checksum(name, &[], value).into()
}
