//! Backups: a store's entries, settings, journal, pool of worker ids and suspensions, in one checked file.

mod draft;
mod format;
mod read;
mod restore;
mod save;

use std::io::Write;

use tallymark::{Cursor, Error, Store, StoreStatus, SystemClock, UnixMillis};

pub(crate) use self::format::begins;
pub use self::{
    restore::{Backup, restore},
    save::backup_to_file,
};
use crate::{
    Event, JournalReport, Stage,
    event::OnEvent,
    inventory::{Inventory, unsound},
    journal::read_pages,
    settings::Settings,
    stores::{read_entries, read_pool},
};

/// What a backup has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupReport {
    /// When it was begun, by the clock of the host that took it.
    pub taken: UnixMillis,
    /// How many counters, stocks, holds, request keys and rows of the table of devices it has.
    pub entries: u64,
    /// How many devices it has. It has their secrets too.
    pub devices: u64,
    /// Whether it has a pool of worker ids.
    pub has_pool: bool,
    /// Its journal, if the store's was on. That ends at the moment of the snapshot.
    pub journal: Option<JournalReport>,
}

/// Writes a backup of a store that may be in use: a [snapshot](Store::snapshot) of its entries and devices, its
/// settings, its journal up to that moment, its pool of worker ids, and the reasons for which it is suspended.
///
/// It has the secrets of the store's devices, so a server's URL is refused if that server has any.
///
/// After an error the output has no end mark, so it cannot be restored. A store that is damaged
/// gives an error.
pub fn backup(
    store: &Store,
    output: impl Write,
    mut on_event: impl FnMut(Event),
) -> Result<BackupReport, Error> {
    let (taken, before) = (SystemClock::read(), store.status()?);
    let (mut writer, mut inventory) = (format::Writer::new(output, taken)?, Inventory::default());
    on_event(Event::Started(Stage::Writing, None));
    let cursor = read_entries(store, &mut |entry| {
        inventory.add(&entry).map_err(unsound)?;
        on_event(Event::Progressed(1));
        writer.entry(&entry)
    })?;
    inventory.check_balance().map_err(unsound)?;
    let settings = Settings::at(store, cursor)?;
    writer.settings(settings)?;
    let journal =
        settings.journal.map(|(_, end)| write_journal(store, end, &mut writer, &mut on_event));
    let journal = journal.transpose()?;
    // Read last, so that it has every worker id that was given out before the entries were read.
    let pool = read_pool(store)?;
    // The snapshot's moment lies between the two readings.
    let mut status = store.status()?;
    add_suspensions(&mut status, &before);
    if let Err(why) = status.check_open() {
        on_event(Event::Warning(format!("the backup records that {why}")));
    }
    let report = BackupReport {
        taken,
        entries: inventory.entries,
        devices: inventory.devices,
        has_pool: pool.is_some(),
        journal,
    };
    writer.finish(pool, &status).map(|()| report)
}

fn write_journal(
    store: &Store,
    end: Cursor,
    writer: &mut format::Writer<impl Write>,
    on_event: OnEvent<'_>,
) -> Result<JournalReport, Error> {
    let (mut start, mut last, mut starts) = (end, None, 0);
    on_event(Event::Started(Stage::Writing, None));
    read_pages(store, end, &mut |after, entries| {
        if last != Some(after) {
            (start, starts) = (after, starts + 1);
            writer.journal_start(after)?;
        }
        last = entries.last().map(|entry| entry.cursor);
        on_event(Event::Progressed(entries.len() as u64));
        entries.iter().try_for_each(|entry| writer.journal_entry(entry))
    })?;
    if starts > 1 {
        on_event(Event::Warning(format!(
            "the store dropped entries of its journal before they were read, so the backup has \
             only those after {start}"
        )));
    }
    Ok(JournalReport::between(start, end))
}

fn add_suspensions(status: &mut StoreStatus, other: &StoreStatus) {
    other.suspensions().for_each(|(reason, detail)| status.suspend(reason, detail));
}
