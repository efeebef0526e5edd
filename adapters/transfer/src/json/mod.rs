//! An export as one JSON object a line, between a first line with the version and a last one with
//! the count, which shows that nothing was cut off.

mod line;

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use tallymark::Entry;

use self::line::Line;
pub use self::line::stock;
use crate::{
    NEWEST_VERSION, check_version,
    source::{ReadError, Visit},
};

const FORMAT: &str = "tallymark-export";

#[derive(Deserialize, Serialize)]
struct FirstLine {
    format: String,
    version: u64,
}

pub fn first_line(version: u64) -> String {
    to_line(&FirstLine { format: FORMAT.into(), version })
}

pub fn last_line(entries: u64) -> String {
    to_line(&Line::End { entries })
}

pub fn write(entry: &Entry) -> String {
    to_line(&Line::of(entry))
}

pub fn read(text: impl BufRead, visit: Visit<'_>) -> Result<(), ReadError> {
    let (mut count, mut has_ended, mut last_line) = (None, false, 0);
    for (text, line) in text.lines().zip(1..) {
        let (text, at_line) = (text?, |why| ReadError::AtLine(line, why));
        if text.trim().is_empty() {
            continue;
        }
        last_line = line;
        let Some(count) = &mut count else {
            let start =
                serde_json::from_str(&text).ok().filter(|start: &FirstLine| start.format == FORMAT);
            let unknown =
                "this is not the first line of an export, which has one JSON object a line";
            check_version(start.ok_or_else(|| at_line(unknown.into()))?.version, NEWEST_VERSION)
                .map_err(at_line)?;
            count = Some(0);
            continue;
        };
        match parse(&text).map_err(at_line)? {
            _ if has_ended => return Err(at_line("there is more after the export's end".into())),
            Line::End { entries } if entries == *count => has_ended = true,
            Line::End { entries } => {
                return Err(at_line(format!(
                    "the export had {entries} entries, but this file has {count}"
                )));
            }
            other => {
                visit(line, other.into_entry().map_err(at_line)?).map_err(ReadError::Visitor)?
            }
        }
        *count += 1;
    }
    has_ended.then_some(()).ok_or(ReadError::AtLine(last_line, "the export is cut off here".into()))
}

/// Reads any of [`write`]'s lines, as a backup has them.
pub fn read_any(text: &str) -> Option<Entry> {
    serde_json::from_str::<Line>(text).ok()?.into_entry().ok()
}

/// Reads one of those that an export can have.
pub fn read_one(text: &str) -> Result<Entry, String> {
    parse(text)?.into_entry()
}

fn parse(text: &str) -> Result<Line, String> {
    match serde_json::from_str(text) {
        Ok(Line::Device { .. }) => {
            Err("a device cannot be imported; restore the whole backup that has it".into())
        }
        parsed => parsed.map_err(|error| error.to_string().replace("line 1 column", "column")),
    }
}

/// The first string value of a file that begins with an object, however it is laid out. In each of
/// our formats, that is the format's name.
pub fn format_named(start: &[u8]) -> Option<&[u8]> {
    start.strip_prefix(b"{")?.split(|&byte| byte == b'"').nth(3)
}

pub fn to_line(line: &impl Serialize) -> String {
    serde_json::to_string(line).expect("plain fields")
}
