use rusqlite::Connection;

use crate::{chain::Chain, error::SqlError};

/// "Tmrk".
const APPLICATION_ID: i64 = 0x546D_726B;
/// A file stays at this version until it gets a pool, so that older releases go on sharing it.
const WITHOUT_POOL: i64 = 1;
pub(crate) const VERSION: i64 = 2;

pub(crate) fn create(db: &Connection) -> Result<(), SqlError> {
    db.execute_batch(include_str!("schema.sql"))?;
    Chain::<i64>::new(db).write_head()?;
    Chain::<tallymark_core::Stock>::new(db).write_head()?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", WITHOUT_POOL)?)
}

/// The migration from version 1 to 2, inside the caller's transaction.
pub(crate) fn add_pool(db: &Connection) -> Result<(), SqlError> {
    db.execute_batch(include_str!("pool.sql"))?;
    Ok(db.pragma_update(None, "user_version", VERSION)?)
}

pub(crate) fn has_pool(db: &Connection) -> Result<bool, SqlError> {
    Ok(check_version(db)? > WITHOUT_POOL)
}

pub(crate) fn check_owner(db: &Connection) -> Result<(), SqlError> {
    match db.query_row("PRAGMA application_id", [], |row| row.get(0))? {
        APPLICATION_ID => check_version(db).map(drop),
        _ => Err(SqlError::Foreign),
    }
}

/// Part of every transaction, since a newer release may migrate the file while it is open here.
pub(crate) fn check_version(db: &Connection) -> Result<i64, SqlError> {
    match db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))? {
        version @ WITHOUT_POOL..=VERSION => Ok(version),
        version if version > VERSION => Err(SqlError::Newer(version)),
        version => Err(SqlError::Damaged(format!("its schema version is {version}"))),
    }
}
