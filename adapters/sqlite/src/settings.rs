//! The settings that a file of version 3 keeps, in one row.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use tallymark_std::{JournalKeep, StoreSettings};

use crate::{error::SqlError, rows::checksum};

pub(crate) const DEFAULT: StoreSettings = StoreSettings::new(None, JournalKeep::Default);

pub(crate) fn read(db: &Connection) -> Result<StoreSettings, SqlError> {
    let sound = |row: &rusqlite::Row<'_>| {
        let text = row.get_ref(0).ok()?.as_str().ok()?;
        (row.get(1) == Ok(checksum("settings", &[], text))).then(|| parse(text))?
    };
    let mut select = db.prepare_cached("SELECT text, crc FROM settings WHERE id = 1")?;
    let found = select.query_row([], |row| Ok(sound(row))).optional()?.flatten();
    found.ok_or_else(|| SqlError::Damaged("its settings are lost, or fail their checksum".into()))
}

pub(crate) fn write(db: &Connection, settings: StoreSettings) -> Result<(), SqlError> {
    let text = match settings.retention {
        Some(retention) => format!("{} {}", retention.as_millis(), settings.journal),
        None => format!("- {}", settings.journal),
    };
    let row = (&text, checksum("settings", &[], &text));
    Ok(db.execute("REPLACE INTO settings VALUES (1, ?, ?)", row).map(drop)?)
}

fn parse(text: &str) -> Option<StoreSettings> {
    let (retention, keep) = text.split_once(' ')?;
    let retention = match retention {
        "-" => None,
        ms => Some(Duration::from_millis(ms.parse().ok()?)),
    };
    Some(StoreSettings::new(retention, keep.parse().ok()?))
}
