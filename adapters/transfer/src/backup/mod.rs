//! Backups: a store's entries, its pool of worker ids and its suspensions, in one checked file.

mod format;
mod restore;
mod save;

use std::io::Write;

use tallymark::{Error, Store, StoreStatus, SystemClock, UnixMillis};

pub(crate) use self::format::begins;
pub use self::{
    restore::{Backup, restore},
    save::backup_to_file,
};
use crate::{
    Event, Stage,
    inventory::{Inventory, unsound},
    stores::{read_entries, read_pool},
};

/// What a backup has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupReport {
    /// When it was begun, by the clock of the host that took it.
    pub taken: UnixMillis,
    /// How many counters, stocks, holds and request keys it has.
    pub entries: u64,
    /// Whether it has a pool of worker ids.
    pub has_pool: bool,
}

/// Writes a backup of a store that may be in use: a [snapshot](Store::snapshot) of its entries, its
/// pool of worker ids, and the reasons for which it is suspended.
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
    read_entries(store, &mut |entry| {
        inventory.add(&entry).map_err(unsound)?;
        on_event(Event::Progressed(1));
        writer.entry(&entry)
    })?;
    inventory.check_balance().map_err(unsound)?;
    // Read last, so that it has every worker id that was given out before the entries were read.
    let pool = read_pool(store)?;
    // The snapshot's moment lies between the two readings.
    let mut status = store.status()?;
    add_suspensions(&mut status, &before);
    if let Err(why) = status.check_open() {
        on_event(Event::Warning(format!("the backup records that {why}")));
    }
    let report = BackupReport { taken, entries: inventory.entries, has_pool: pool.is_some() };
    writer.finish(pool, &status).map(|()| report)
}

fn add_suspensions(status: &mut StoreStatus, other: &StoreStatus) {
    other.suspensions().for_each(|(reason, detail)| status.suspend(reason, detail));
}
