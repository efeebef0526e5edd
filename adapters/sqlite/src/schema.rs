//! The tables that each version has, and the migrations between them.

use rusqlite::Connection;
use tallymark_std::{Cursor, SUSPENDED_OFFSET, backend::JournalTable};

use crate::{chain::Chain, error::SqlError, journal::Journal, pool, settings, stock_holds};

/// "Tmrk".
const APPLICATION_ID: i64 = 0x546D_726B;
/// Such a file stays at this version until it gets a pool, so that older releases go on sharing it.
const WITHOUT_POOL: i64 = 1;
/// Releases that know only pools of format 1 read the schema up to this version.
pub(crate) const WITH_POOL: i64 = 2;
pub(crate) const VERSION: i64 = 3;

/// What a file's `user_version` says.
#[derive(Clone, Copy)]
pub(crate) struct Version {
    pub number: i64,
    pub is_suspended: bool,
}

impl Version {
    /// Part of every transaction, since another process may migrate the file while it is open here.
    pub fn read(db: &Connection) -> Result<Self, SqlError> {
        let stored: i64 =
            db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
        let is_suspended = stored > SUSPENDED_OFFSET.into();
        match stored - i64::from(is_suspended) * i64::from(SUSPENDED_OFFSET) {
            number @ WITHOUT_POOL..=VERSION => Ok(Self { number, is_suspended }),
            number if number > VERSION => Err(SqlError::Newer(number)),
            _ => Err(SqlError::Damaged(format!("its schema version is {stored}"))),
        }
    }

    pub fn is_newest(self) -> bool {
        self.number == VERSION
    }

    pub fn write(self, db: &Connection) -> Result<(), SqlError> {
        let stored = self.number + i64::from(self.is_suspended) * i64::from(SUSPENDED_OFFSET);
        Ok(db.pragma_update(None, "user_version", stored)?)
    }
}

pub(crate) fn create(db: &Connection, journal_start: Cursor) -> Result<(), SqlError> {
    db.execute_batch(include_str!("schema.sql"))?;
    Chain::<i64>::new(db).write_head()?;
    Chain::<tallymark_core::Stock>::new(db).write_head()?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Version { number: WITHOUT_POOL, is_suspended: false }.write(db)?;
    upgrade(db, journal_start).map(drop)
}

/// The migration from version 1 to 2, inside the caller's transaction.
pub(crate) fn add_pool(db: &Connection) -> Result<(), SqlError> {
    db.execute_batch(include_str!("pool.sql"))?;
    pool::write_sum(db, 0)?;
    Version { number: WITH_POOL, ..Version::read(db)? }.write(db)
}

/// The migration to the newest version, inside the caller's transaction. False if it has that already.
pub(crate) fn upgrade(db: &Connection, journal_start: Cursor) -> Result<bool, SqlError> {
    let version = Version::read(db)?;
    if version.number == VERSION {
        return Ok(false);
    }
    if version.number == WITHOUT_POOL {
        add_pool(db)?;
    }
    pool::upgrade(db)?;
    db.execute_batch(include_str!("version3.sql"))?;
    settings::write(db, settings::DEFAULT)?;
    Journal::new(db).restart(journal_start)?;
    stock_holds::rebuild(db)?;
    Version { number: VERSION, ..version }.write(db).map(|()| true)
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

pub(crate) fn check_version(db: &Connection) -> Result<i64, SqlError> {
    Ok(Version::read(db)?.number)
}
