//! The store's status: one row, in a table that a file of any version gets when it first needs it.

use rusqlite::{Connection, OptionalExtension};
use tallymark_std::{StoreStatus, SuspendReason};

use crate::{error::SqlError, rows::checksum, schema::Version};

const CREATE: &str =
    "CREATE TABLE IF NOT EXISTS status (id INTEGER PRIMARY KEY, text TEXT, crc INTEGER)";

pub(crate) fn read(db: &Connection) -> Result<StoreStatus, SqlError> {
    let mut tables = db.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'status'")?;
    let status: StoreStatus = match tables.exists([])? {
        true => read_row(db)?.parse()?,
        false => StoreStatus::default(),
    };
    match status.is_suspended() == Version::read(db)?.is_suspended {
        true => Ok(status),
        false => Err(SqlError::Damaged("its status and its schema version disagree".into())),
    }
}

pub(crate) fn suspension(
    db: &Connection,
    version: Version,
) -> Result<Option<StoreStatus>, SqlError> {
    version.is_suspended.then(|| read(db)).transpose()
}

pub(crate) fn refuse_if_moved(db: &Connection, version: Version) -> Result<(), SqlError> {
    let moved = suspension(db, version)?.filter(|status| status.has(SuspendReason::Moved));
    Ok(moved.map_or(Ok(()), |status| status.check_open())?)
}

pub(crate) fn replace(
    db: &Connection,
    old: &StoreStatus,
    new: &StoreStatus,
) -> Result<bool, SqlError> {
    if read(db)? != *old {
        return Ok(false);
    }
    let text = new.to_string();
    db.execute_batch(CREATE)?;
    db.execute("REPLACE INTO status VALUES (1, ?, ?)", (&text, checksum("status", &[], &text)))?;
    Version { is_suspended: new.is_suspended(), ..Version::read(db)? }.write(db).map(|()| true)
}

fn read_row(db: &Connection) -> Result<String, SqlError> {
    let mut select = db.prepare_cached("SELECT text, crc FROM status WHERE id = 1")?;
    let row: Option<(String, i32)> = select.query_row([], |row| row.try_into()).optional()?;
    let sound = row.filter(|(text, crc)| *crc == checksum("status", &[], text));
    sound.map(|(text, _)| text).ok_or_else(|| SqlError::Damaged("its status is damaged".into()))
}
