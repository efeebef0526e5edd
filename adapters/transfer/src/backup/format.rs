//! A backup is one JSON object a line. docs/formats.md describes it.
//!
//! ```text
//! header | entries, as in an export | the pool | suspensions | count and checksum
//! ```

use std::io::{self, BufRead, BufWriter, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tallymark::{Entry, Error, StoreStatus, SuspendReason, UnixMillis};
use tallymark_pool::PoolBackup;

use crate::{
    TransferError::Output,
    json,
    source::{ReadError, Visit},
};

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
#[serde(tag = "kind", rename_all = "lowercase")]
enum Line {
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

/// All of a backup but its entries.
pub struct Summary {
    pub taken: UnixMillis,
    pub pool: Option<PoolBackup>,
    /// Only its suspensions are kept.
    pub status: StoreStatus,
    /// In hex. It tells this backup from others.
    pub checksum: String,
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

/// Entries are visited before the checksum is known to be right, so a first pass must only look.
pub fn read(text: impl BufRead, visit: Visit<'_>) -> Result<Summary, ReadError> {
    let is_blank = |line: &io::Result<String>| line.as_ref().is_ok_and(|it| it.trim() == "");
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !is_blank(line));
    let (mut hasher, mut taken, mut count) = (Sha256::new(), None, 0);
    let (mut pool, mut status) = (String::new(), StoreStatus::default());
    while let Some((line, at)) = lines.next() {
        let line = line?;
        let line = line.trim();
        if taken.is_none() {
            taken = Some(read_header(line).map_err(|why| ReadError::AtLine(at, why))?);
        } else if let Ok(entry) = json::read_one(line) {
            count += 1;
            visit(at, entry).map_err(ReadError::Visitor)?;
        } else {
            match serde_json::from_str(line).map_err(|_| damaged(at, "this line cannot be read"))? {
                Line::Pool { line } => pool.extend([&line, "\n"]),
                Line::Suspension { reason, detail } => {
                    let unknown = || damaged(at, "this release does not know this reason");
                    status.suspend(SuspendReason::from_name(&reason).ok_or_else(unknown)?, &detail);
                }
                Line::End { entries, sha256: checksum } => {
                    if entries != count || checksum != hex(hasher) {
                        return Err(damaged(at, "the lines before this do not match its checksum"));
                    } else if let Some((more, at)) = lines.next() {
                        return Err(more.map_or_else(Into::into, |_| {
                            damaged(at, "there is more after its end")
                        }));
                    }
                    let pool = (!pool.is_empty()).then(|| pool.parse()).transpose();
                    let pool = pool.map_err(|why: Error| ReadError::InFile(why.to_string()))?;
                    let taken = taken.unwrap_or_default();
                    return Ok(Summary { taken, pool, status, checksum });
                }
            }
        }
        hasher.update(line);
        hasher.update("\n");
    }
    Err(ReadError::InFile("the backup is cut short, as it has no end mark; use another".into()))
}

pub fn damaged(line: u64, why: &str) -> ReadError {
    ReadError::AtLine(line, format!("the backup is damaged or cut short: {why}; use another"))
}

fn read_header(line: &str) -> Result<UnixMillis, String> {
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

fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
