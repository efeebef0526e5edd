//! An export as one JSON object a line, between a first line with the version and a last one with
//! the count, which shows that nothing was cut off.

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use tallymark::{
    Entry, Hold, HoldItem, HoldState, KeyRecord, Outcome, Stock, StockOutcome, UnixMillis,
};
use tallymark_core::table::OutcomeView;
use tallymark_std::EntryView;

use crate::{
    VERSION, check_version,
    source::{ReadError, Visit},
};

const FORMAT: &str = "tallymark-export";

#[derive(Deserialize, Serialize)]
struct FirstLine {
    format: String,
    version: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
enum Line {
    Counter { name: String, value: String },
    Stock { name: String, available: u64, reserved: u64, completed: u64, held: u64 },
    Hold { key: String, state: String, due_ms: Option<u64>, items: Vec<Item> },
    Key { key: String, fingerprint: String, due_ms: u64, outcome: Option<KeyOutcome> },
    End { entries: u64 },
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Item {
    name: String,
    units: u64,
    completed: u64,
}

/// What a repeat of a keyed request gets.
#[derive(Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields)]
enum KeyOutcome {
    Counter { value: String },
    Stock { moved: u64, available: u64, reserved: u64, completed: u64, held: u64 },
}

pub fn first_line() -> String {
    to_line(&FirstLine { format: FORMAT.into(), version: VERSION })
}

pub fn last_line(entries: u64) -> String {
    to_line(&Line::End { entries })
}

pub fn write(entry: &Entry) -> String {
    let figures =
        |stock: Stock| (stock.available(), stock.reserved(), stock.completed(), stock.held());
    let name = entry.name().to_owned();
    to_line(&match EntryView::of(entry) {
        EntryView::Counter(value) => Line::Counter { name, value: value.to_string() },
        EntryView::Stock(stock) => {
            let (available, reserved, completed, held) = figures(stock);
            Line::Stock { name, available, reserved, completed, held }
        }
        EntryView::Hold(hold, items, _) => {
            let item = |HoldItem { name, units, completed }| Item { name, units, completed };
            let (state, due_ms) = (hold.state().to_string(), hold.due().map(|due| due.0));
            Line::Hold {
                key: name,
                state,
                due_ms,
                items: items.iter().cloned().map(item).collect(),
            }
        }
        EntryView::Key(record, _) => {
            let outcome = match OutcomeView::of(record.outcome) {
                OutcomeView::Counter(value) => {
                    Some(KeyOutcome::Counter { value: value.to_string() })
                }
                OutcomeView::Stock(StockOutcome { moved, stock, .. }) => {
                    let (available, reserved, completed, held) = figures(stock);
                    Some(KeyOutcome::Stock { moved, available, reserved, completed, held })
                }
                OutcomeView::Hold(_) | OutcomeView::Number(_) | OutcomeView::Done => None,
            };
            let fingerprint = format!("{:016x}", record.fingerprint);
            Line::Key { key: name, fingerprint, due_ms: record.kept_until.0, outcome }
        }
    })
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
            check_version(start.ok_or_else(|| at_line(unknown.into()))?.version)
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
            other => visit(line, entry(other).map_err(at_line)?).map_err(ReadError::Visitor)?,
        }
        *count += 1;
    }
    has_ended.then_some(()).ok_or(ReadError::AtLine(last_line, "the export is cut off here".into()))
}

/// Reads one of [`write`]'s lines.
pub fn read_one(text: &str) -> Result<Entry, String> {
    entry(parse(text)?)
}

pub fn stock(figures: [u64; 4]) -> Result<Stock, String> {
    let [available, reserved, completed, held] = figures;
    let stock = Stock::new(available, reserved, completed).map_err(|why| why.to_string())?;
    stock.with_held(held).map_err(|why| format!("{held} are held, but {why}"))
}

fn parse(text: &str) -> Result<Line, String> {
    serde_json::from_str(text).map_err(|error| error.to_string().replace("line 1 column", "column"))
}

fn entry(line: Line) -> Result<Entry, String> {
    let counted =
        |value: String| value.parse().map_err(|_| format!("{value:?} is not a counter's value"));
    Ok(match line {
        Line::Counter { name, value } => Entry::Counter { name, value: counted(value)? },
        Line::Stock { name, available, reserved, completed, held } => {
            Entry::Stock { name, stock: stock([available, reserved, completed, held])? }
        }
        Line::Hold { key, state, due_ms, items } => {
            let state =
                HoldState::from_name(&state).ok_or(format!("{state:?} is not a hold's state"))?;
            let item = |Item { name, units, completed }| HoldItem { name, units, completed };
            let hold = Hold::new(state, due_ms.map(UnixMillis));
            Entry::Hold { key, hold, items: items.into_iter().map(item).collect() }
        }
        Line::Key { key, fingerprint, due_ms, outcome } => {
            let outcome = match outcome {
                None => Outcome::Done,
                Some(KeyOutcome::Counter { value }) => Outcome::Counter(counted(value)?),
                Some(KeyOutcome::Stock { moved, available, reserved, completed, held }) => {
                    Outcome::Stock(StockOutcome::new(
                        moved,
                        stock([available, reserved, completed, held])?,
                    ))
                }
            };
            let fingerprint = u64::from_str_radix(&fingerprint, 16)
                .map_err(|_| format!("{fingerprint:?} is not a fingerprint"))?;
            Entry::Key { key, record: KeyRecord::new(fingerprint, outcome, UnixMillis(due_ms)) }
        }
        Line::End { .. } => return Err("this is not an entry".into()),
    })
}

/// The first string value of a file that begins with an object, however it is laid out. In each of
/// our formats, that is the format's name.
pub fn format_named(start: &[u8]) -> Option<&[u8]> {
    start.strip_prefix(b"{")?.split(|&byte| byte == b'"').nth(3)
}

pub fn to_line(line: &impl Serialize) -> String {
    serde_json::to_string(line).expect("plain fields")
}
