//! A backup is one JSON object a line. docs/formats.md describes it.
//!
//! ```text
//! header | entries, as in an export | settings | the journal | the pool | suspensions | count and checksum
//! ```

use std::io::{BufWriter, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tallymark::{Cursor, Entry, Error, JournalEntry, JournalKeep, StoreStatus, UnixMillis};
use tallymark_pool::PoolBackup;
use tallymark_wire::Text;

use crate::{TransferError::Output, json, settings::Settings};

const FORMAT: &str = "tallymark-backup";
const VERSION: u64 = 1;

#[derive(Deserialize, Serialize)]
struct Header {
    format: String,
    version: u64,
    /// A later version may lack it, and must still be recognised as newer.
    #[serde(default)]
    taken_ms: u64,
}

/// The lines that follow the entries.
#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Line {
    Retention {
        ms: u64,
    },
    /// `cursor` is that of the snapshot, and so of the last entry.
    Journal {
        keep: Text<JournalKeep>,
        cursor: Text<Cursor>,
    },
    /// The journal begins after this cursor, and any entries above do not count.
    JournalStart {
        cursor: Text<Cursor>,
    },
    JournalEntry {
        cursor: Text<Cursor>,
        line: String,
    },
    /// One line of the pool's own text.
    Pool {
        line: String,
    },
    Suspension {
        reason: String,
        detail: String,
    },
    End {
        entries: u64,
        sha256: String,
    },
}

/// Whether a text begins as a backup does.
pub fn begins(start: &[u8]) -> bool {
    json::format_named(start) == Some(FORMAT.as_bytes())
}

pub struct Writer<W: Write> {
    output: BufWriter<W>,
    hasher: Sha256,
    entries: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, taken: UnixMillis) -> Result<Self, Error> {
        let mut writer = Self { output: BufWriter::new(output), hasher: Sha256::new(), entries: 0 };
        let header = Header { format: FORMAT.into(), version: VERSION, taken_ms: taken.0 };
        writer.line(json::to_line(&header)).map(|()| writer)
    }

    pub fn entry(&mut self, entry: &Entry) -> Result<(), Error> {
        self.entries += 1;
        self.line(json::write(entry))
    }

    pub fn settings(&mut self, settings: Settings) -> Result<(), Error> {
        let retention = settings.retention.map(|it| Line::Retention { ms: it.as_millis() as u64 });
        let journal =
            settings.journal.map(|it| Line::Journal { keep: Text(it.0), cursor: Text(it.1) });
        retention.iter().chain(&journal).try_for_each(|line| self.line(json::to_line(line)))
    }

    pub fn journal_start(&mut self, cursor: Cursor) -> Result<(), Error> {
        self.line(json::to_line(&Line::JournalStart { cursor: Text(cursor) }))
    }

    pub fn journal_entry(&mut self, entry: &JournalEntry) -> Result<(), Error> {
        self.line(json::to_line(&Line::JournalEntry {
            cursor: Text(entry.cursor),
            line: entry.to_line(),
        }))
    }

    pub fn finish(mut self, pool: Option<PoolBackup>, status: &StoreStatus) -> Result<(), Error> {
        let pool = pool.map(|pool| pool.to_string()).unwrap_or_default();
        let suspensions = status.suspensions().map(|(reason, detail)| Line::Suspension {
            reason: reason.name().into(),
            detail: detail.into(),
        });
        let pool = pool.split_terminator('\n').map(|line| Line::Pool { line: line.into() });
        pool.chain(suspensions).try_for_each(|line| self.line(json::to_line(&line)))?;
        let end = Line::End { entries: self.entries, sha256: hex(self.hasher.clone()) };
        self.line(json::to_line(&end))?;
        Ok(self.output.flush().map_err(Output)?)
    }

    fn line(&mut self, mut line: String) -> Result<(), Error> {
        line.push('\n');
        self.hasher.update(&line);
        Ok(self.output.write_all(line.as_bytes()).map_err(Output)?)
    }
}

pub(super) fn read_header(line: &str) -> Result<UnixMillis, String> {
    let header = serde_json::from_str(line).ok().filter(|it: &Header| it.format == FORMAT);
    match header
        .ok_or("this is not the first line of a backup, which has one JSON object a line")?
    {
        Header { version: VERSION, taken_ms, .. } => Ok(UnixMillis(taken_ms)),
        Header { version, .. } => Err(format!(
            "this backup has format {version}, and this release reads {VERSION}; upgrade Tallymark"
        )),
    }
}

pub(super) fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
