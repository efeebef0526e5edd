use std::io::{BufWriter, Write};

use tallymark::{Error, Store, backend::Backend};
use tallymark_pool::{PoolSnapshot, WorkerPool};
use tallymark_std::SnapshotSpool;

use crate::{
    Event, FIRST_VERSION, NEWEST_VERSION, Stage,
    TransferError::Output,
    csv,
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
/// version 2 can say. It leaves out the journal and the store's settings.
pub fn export(
    store: &Store,
    format: ExportFormat,
    output: impl Write,
    mut on_event: impl FnMut(Event),
) -> Result<ExportReport, Error> {
    // The version comes first, but depends on every entry.
    let (mut version, mut entries) = (FIRST_VERSION, 0);
    on_event(Event::Started(Stage::Checking, None));
    let (spool, listed) = SnapshotSpool::new(store.folder()).fill(|visit| {
        Backend::snapshot(store, &mut |entry| {
            if needs_upgrade(&entry) {
                version = NEWEST_VERSION;
            }
            entries += 1;
            on_event(Event::Progressed(1));
            visit(entry)
        })
    })?;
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
