use std::io::{BufWriter, Write};

use tallymark::{Entry, Error, ErrorKind, Store, backend::Backend};
use tallymark_pool::{PoolSnapshot, WorkerPool};
use tallymark_std::{EntryView, SnapshotSpool, backend::continue_if};

use crate::{
    Event, FIRST_VERSION, NEWEST_VERSION, Stage,
    TransferError::Output,
    csv,
    devices::{borrowed_stock, is_lent_hold},
    entry::{needs_upgrade, without_times},
    json, pool_file,
};

/// The file format of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// One JSON object a line. Import notices if it is cut off.
    Json,
    /// A table for spreadsheets.
    Csv,
}

/// What [`export`] wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportReport {
    /// How many counters, stocks, holds and request keys it wrote.
    pub entries: u64,
}

/// Writes a [snapshot](Store::snapshot) of the store's counters, stock, holds and request keys.
///
/// It has version 1, which every release reads, unless a hold or a key uses something that only
/// version 2 can say. It leaves out the journal, the store's settings, its devices and their holds.
/// So it is refused, with nothing written, while units are lent to a device or by a server.
pub fn export(
    store: &Store,
    format: ExportFormat,
    output: impl Write,
    mut on_event: impl FnMut(Event),
) -> Result<ExportReport, Error> {
    // The version comes first, but depends on every entry.
    let (mut version, mut entries) = (FIRST_VERSION, 0);
    let (mut refusal, mut has_devices) = (None, false);
    on_event(Event::Started(Stage::Checking, None));
    let (spool, listed) = SnapshotSpool::new(store.folder()).fill(|visit| {
        Backend::snapshot(store, &mut |entry| {
            if matches!(entry, Entry::Device(_)) || is_lent_hold(&entry) {
                (refusal, has_devices) = (why_needed(&entry), true);
                return continue_if(refusal.is_none());
            } else if needs_upgrade(&entry) {
                version = NEWEST_VERSION;
            }
            entries += 1;
            on_event(Event::Progressed(1));
            visit(entry)
        })
    })?;
    if let Some(why) = refusal {
        let message = format!(
            "nothing was exported: {why}, which an export cannot record; use `tallymark backup` or \
             `tallymark move`"
        );
        return Err(Error::new(ErrorKind::Refused, message));
    } else if has_devices {
        on_event(Event::Warning("the export leaves out the devices; a backup has them".into()));
    }
    // A status that is damaged must not stop a rescue.
    if let Ok(Err(why)) = store.status().map(|status| status.check_open()) {
        let risk = "a store that is filled from this export may repeat values";
        on_event(Event::Warning(format!("{risk}, as {why}")));
    }
    // With nothing to rescue, a header alone would pass for the CSV of an empty store.
    if entries == 0 {
        listed.clone()?;
    }
    let mut output = BufWriter::new(output);
    let mut write = |line| writeln!(output, "{line}").map_err(|why| Error::from(Output(why)));
    write(match format {
        ExportFormat::Json => json::first_line(version),
        ExportFormat::Csv => csv::first_line(),
    })?;
    on_event(Event::Started(Stage::Writing, Some(entries)));
    for entry in spool.sorted()? {
        let entry = if version == FIRST_VERSION { without_times(entry?) } else { entry? };
        write(match format {
            ExportFormat::Json => json::write(&entry),
            ExportFormat::Csv => csv::write(&entry, version),
        })?;
        on_event(Event::Progressed(1));
    }
    // Only now, so that the sound entries of a damaged store can be rescued.
    listed?;
    if format == ExportFormat::Json {
        write(json::last_line(entries))?;
    }
    output.flush().map_err(Output)?;
    Ok(ExportReport { entries })
}

/// Why a lent hold or a row of the table of devices cannot be left out.
fn why_needed(entry: &Entry) -> Option<String> {
    match EntryView::of(entry) {
        EntryView::Hold(hold, ..) if hold.is_open() => {
            Some(format!("stock is lent to a device, in the hold {:?}", entry.name()))
        }
        EntryView::Device(row) => match borrowed_stock(row) {
            Some(stock) => Some(format!("the stock {stock:?} is lent to this gateway")),
            // It can have units that the store could not take off sale, and so does not hold.
            None => (row.device().ok()?)
                .filter(|device| device.loans().any(|(_, loan)| loan.unsold() > 0))
                .map(|device| format!("the device {:?} has unsold units", device.serial)),
        },
        _ => None,
    }
}

/// Writes the store's pool of worker ids, for [`import_pool`](crate::import_pool).
///
/// It needs the store that keeps the pool. A server's URL is refused as unsupported.
pub fn export_pool(store: &Store, output: impl Write) -> Result<(), Error> {
    export_pool_snapshot(WorkerPool::of(store)?.snapshot()?, output)
}

/// For the program, which can also get the pool from a server. It is not public API.
#[doc(hidden)]
pub fn export_pool_snapshot(pool: PoolSnapshot, mut output: impl Write) -> Result<(), Error> {
    let written = writeln!(output, "{}", pool_file::write(pool)).and_then(|()| output.flush());
    Ok(written.map_err(Output)?)
}
