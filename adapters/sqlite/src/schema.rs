use rusqlite::Connection;

use crate::{chain::Chain, fault::Fault};

/// "Tmrk".
const APPLICATION_ID: i64 = 0x546D_726B;
pub(crate) const VERSION: i64 = 1;

pub(crate) fn create(db: &Connection) -> Result<(), Fault> {
    db.execute_batch(include_str!("schema.sql"))?;
    Chain::<i64>::new(db).write_head()?;
    Chain::<tallymark_core::Stock>::new(db).write_head()?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", VERSION)?)
}

pub(crate) fn check_owner(db: &Connection) -> Result<(), Fault> {
    match db.query_row("PRAGMA application_id", [], |row| row.get(0))? {
        APPLICATION_ID => check_version(db),
        _ => Err(Fault::Foreign),
    }
}

/// Part of every transaction, since a newer release may migrate the file while it is open here.
pub(crate) fn check_version(db: &Connection) -> Result<(), Fault> {
    match db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))? {
        VERSION => Ok(()),
        version if version > VERSION => Err(Fault::Newer(version)),
        version => Err(Fault::Damaged(format!("its schema version is {version}"))),
    }
}
