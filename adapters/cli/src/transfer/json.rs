//! An export as one JSON object a line, between a first line with the version and a last one with
//! the count, which shows that nothing was cut off.

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use tallymark::{
    Entry, Hold, HoldItem, HoldState, KeyRecord, Outcome, Stock, StockOutcome, UnixMillis,
};

use super::{Take, VERSION, check_version, source::Stop};

const FORMAT: &str = "tallymark-export";

#[derive(Deserialize, Serialize)]
struct Start {
    format: String,
    version: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
enum Line {
    Counter { name: String, value: String },
    Stock { name: String, available: u64, reserved: u64, completed: u64, held: u64 },
    Hold { key: String, state: String, due_ms: Option<u64>, items: Vec<Item> },
    Key { key: String, fingerprint: String, due_ms: u64, outcome: Option<Given> },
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
enum Given {
    Counter { value: String },
    Stock { moved: u64, available: u64, reserved: u64, completed: u64, held: u64 },
}

pub fn first_line() -> String {
    to_line(&Start { format: FORMAT.into(), version: VERSION })
}

pub fn last_line(entries: u64) -> String {
    to_line(&Line::End { entries })
}

pub fn write(entry: Entry) -> String {
    let figures =
        |stock: Stock| (stock.available(), stock.reserved(), stock.completed(), stock.held());
    to_line(&match entry {
        Entry::Counter { name, value } => Line::Counter { name, value: value.to_string() },
        Entry::Stock { name, stock } => {
            let (available, reserved, completed, held) = figures(stock);
            Line::Stock { name, available, reserved, completed, held }
        }
        Entry::Hold { key, hold, items } => {
            let item = |HoldItem { name, units, completed }| Item { name, units, completed };
            let (state, due_ms) = (hold.state().to_string(), hold.due().map(|due| due.0));
            Line::Hold { key, state, due_ms, items: items.into_iter().map(item).collect() }
        }
        Entry::Key { key, record } => {
            let outcome = match record.outcome {
                Outcome::Counter(value) => Some(Given::Counter { value: value.to_string() }),
                Outcome::Stock(StockOutcome { moved, stock, .. }) => {
                    let (available, reserved, completed, held) = figures(stock);
                    Some(Given::Stock { moved, available, reserved, completed, held })
                }
                _ => None,
            };
            let fingerprint = format!("{:016x}", record.fingerprint);
            Line::Key { key, fingerprint, due_ms: record.kept_until.0, outcome }
        }
        other => unreachable!("the program and its library are one release: {other:?}"),
    })
}

pub(super) fn read(text: impl BufRead, take: Take<'_>) -> Result<(), Stop> {
    let (mut count, mut has_ended, mut last_line) = (None, false, 0);
    for (text, line) in text.lines().zip(1..) {
        let (text, stop) = (text?, |why| Stop::AtLine(line, why));
        if text.trim().is_empty() {
            continue;
        }
        last_line = line;
        let Some(count) = &mut count else {
            let start =
                serde_json::from_str(&text).ok().filter(|start: &Start| start.format == FORMAT);
            let unknown = "this is not how `tallymark export` begins";
            check_version(start.ok_or_else(|| stop(unknown.into()))?.version).map_err(stop)?;
            count = Some(0);
            continue;
        };
        match parse(&text).map_err(stop)? {
            _ if has_ended => return Err(stop("there is more after the export's end".into())),
            Line::End { entries } if entries == *count => has_ended = true,
            Line::End { entries } => {
                return Err(stop(format!("the export had {entries} entries, and has {count}")));
            }
            other => take(line, entry(other).map_err(stop)?).map_err(Stop::Taker)?,
        }
        *count += 1;
    }
    has_ended.then_some(()).ok_or(Stop::AtLine(last_line, "the export is cut off here".into()))
}

/// Reads one of [`write`]'s lines.
pub(super) fn read_one(text: &str) -> Result<Entry, String> {
    entry(parse(text)?)
}

pub(super) fn stock(figures: [u64; 4]) -> Result<Stock, String> {
    let [available, reserved, completed, held] = figures;
    let stock = Stock::new(available, reserved, completed).map_err(|why| why.to_string())?;
    stock.with_held(held).map_err(|why| format!("{held} are held, but {why}"))
}

fn parse(text: &str) -> Result<Line, String> {
    serde_json::from_str(text).map_err(|error| error.to_string().replace("line 1 column", "column"))
}

fn entry(line: Line) -> Result<Entry, String> {
    let counted =
        |value: String| value.parse().map_err(|_| format!("{value:?} is no counter's value"));
    Ok(match line {
        Line::Counter { name, value } => Entry::Counter { name, value: counted(value)? },
        Line::Stock { name, available, reserved, completed, held } => {
            Entry::Stock { name, stock: stock([available, reserved, completed, held])? }
        }
        Line::Hold { key, state, due_ms, items } => {
            let state =
                HoldState::from_name(&state).ok_or(format!("{state:?} is no hold's state"))?;
            let item = |Item { name, units, completed }| HoldItem { name, units, completed };
            let hold = Hold::new(state, due_ms.map(UnixMillis));
            Entry::Hold { key, hold, items: items.into_iter().map(item).collect() }
        }
        Line::Key { key, fingerprint, due_ms, outcome } => {
            let outcome = match outcome {
                None => Outcome::Done,
                Some(Given::Counter { value }) => Outcome::Counter(counted(value)?),
                Some(Given::Stock { moved, available, reserved, completed, held }) => {
                    Outcome::Stock(StockOutcome::new(
                        moved,
                        stock([available, reserved, completed, held])?,
                    ))
                }
            };
            let fingerprint = u64::from_str_radix(&fingerprint, 16)
                .map_err(|_| format!("{fingerprint:?} is no fingerprint"))?;
            Entry::Key { key, record: KeyRecord::new(fingerprint, outcome, UnixMillis(due_ms)) }
        }
        Line::End { .. } => return Err("this is no entry".into()),
    })
}

fn to_line(line: &impl Serialize) -> String {
    serde_json::to_string(line).expect("plain fields")
}
