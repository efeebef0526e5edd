use std::io::{BufWriter, Write};

use tallymark::{Entry, Error, Store};
use tallymark_pool::{PoolSnapshot, WorkerPool};
use tallymark_std::backend::continue_if;

use crate::{Event, Stage, TransferError::Output, csv, json, pool_file};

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
pub fn export(
    store: &Store,
    format: ExportFormat,
    output: impl Write,
    mut on_event: impl FnMut(Event),
) -> Result<ExportReport, Error> {
    let (first_line, to_line): (_, fn(&Entry) -> _) = match format {
        ExportFormat::Json => (json::first_line(), json::write),
        ExportFormat::Csv => (csv::first_line(), csv::write),
    };
    let (mut output, mut entries, mut written) = (BufWriter::new(output), 0, Ok(()));
    let mut write = |line| writeln!(output, "{line}").map_err(|why| Error::from(Output(why)));
    write(first_line)?;
    on_event(Event::Started(Stage::Writing, None));
    let listed = store.snapshot(|entry| {
        entries += 1;
        on_event(Event::Progressed(1));
        written = write(to_line(&entry));
        continue_if(written.is_ok())
    });
    written.and(listed)?;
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
