//! An entry as one JSON object. What version 2 added is left out wherever there is nothing to say.

use serde::{Deserialize, Serialize};
use tallymark::{
    Entry, Hold, HoldDetails, HoldItem, HoldState, KeyRecord, Number, Outcome, Stock, StockOutcome,
    UnixMillis, backend::DeviceRow,
};
use tallymark_core::table::OutcomeView;
use tallymark_std::EntryView;

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Line {
    Counter { name: String, value: String },
    Stock { name: String, available: u64, reserved: u64, completed: u64, held: u64 },
    Hold(HoldLine),
    Key(KeyLine),
    Device { name: String, text: String },
    End { entries: u64 },
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HoldLine {
    key: String,
    state: String,
    due_ms: Option<u64>,
    items: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_items: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_items: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Item {
    name: String,
    units: u64,
    completed: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyLine {
    key: String,
    fingerprint: String,
    due_ms: u64,
    outcome: Option<KeyOutcome>,
    /// One for each operation of a transaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    outcomes: Vec<Option<KeyOutcome>>,
}

/// What a repeat of a keyed request gets.
#[derive(Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields)]
enum KeyOutcome {
    Counter { value: String },
    Stock { moved: u64, available: u64, reserved: u64, completed: u64, held: u64 },
    Number { value: String, date: String },
    Hold { state: String, due_ms: Option<u64>, revision: u32 },
}

impl Line {
    pub fn of(entry: &Entry) -> Self {
        let name = entry.name().to_owned();
        match EntryView::of(entry) {
            EntryView::Counter(value) => Self::Counter { name, value: value.to_string() },
            EntryView::Device(row) => Self::Device { name, text: row.text.clone() },
            EntryView::Stock(stock) => {
                let [available, reserved, completed, held] = figures(stock);
                Self::Stock { name, available, reserved, completed, held }
            }
            EntryView::Hold(hold, items, details) => {
                let item = |HoldItem { name, units, completed }| Item { name, units, completed };
                Self::Hold(HoldLine {
                    key: name,
                    state: hold.state().to_string(),
                    due_ms: hold.due().map(|due| due.0),
                    items: items.iter().cloned().map(item).collect(),
                    revision: Some(hold.revision()).filter(|&revision| revision > 0),
                    created_ms: details.created.map(|time| time.0),
                    ended_ms: details.ended.map(|time| time.0),
                    note: details.note.map(Into::into),
                    first_items: details.first_items.map(hex),
                    last_items: details.last_items.map(hex),
                })
            }
            EntryView::Key(record, outcomes) => Self::Key(KeyLine {
                key: name,
                fingerprint: hex(record.fingerprint),
                due_ms: record.kept_until.0,
                outcome: write_outcome(record.outcome),
                outcomes: outcomes.iter().copied().map(write_outcome).collect(),
            }),
        }
    }

    pub fn into_entry(self) -> Result<Entry, String> {
        Ok(match self {
            Self::Counter { name, value } => Entry::Counter { name, value: counted(&value)? },
            Self::Stock { name, available, reserved, completed, held } => {
                Entry::Stock { name, stock: stock([available, reserved, completed, held])? }
            }
            Self::Hold(line) => {
                let hold = hold(&line.state, line.due_ms, line.revision.unwrap_or(0))?;
                let item = |Item { name, units, completed }| HoldItem { name, units, completed };
                let mut details = HoldDetails::<String>::NONE.with_note(line.note);
                details.created = line.created_ms.map(UnixMillis);
                details.ended = line.ended_ms.map(UnixMillis);
                details.first_items = line.first_items.map(from_hex).transpose()?;
                details.last_items = line.last_items.map(from_hex).transpose()?;
                Entry::hold(line.key, hold, line.items.into_iter().map(item).collect(), details)
            }
            Self::Key(KeyLine { key, fingerprint, due_ms, outcome, outcomes }) => {
                let (fingerprint, outcome) = (from_hex(fingerprint)?, read_outcome(outcome)?);
                let outcomes = outcomes.into_iter().map(read_outcome).collect::<Result<_, _>>()?;
                Entry::key(key, KeyRecord::new(fingerprint, outcome, UnixMillis(due_ms)), outcomes)
            }
            Self::Device { name, text } => Entry::Device(DeviceRow { name, text }),
            Self::End { .. } => return Err("this is not an entry".into()),
        })
    }
}

fn write_outcome(outcome: Outcome) -> Option<KeyOutcome> {
    Some(match OutcomeView::of(outcome) {
        OutcomeView::Counter(value) => KeyOutcome::Counter { value: value.to_string() },
        OutcomeView::Stock(StockOutcome { moved, stock, .. }) => {
            let [available, reserved, completed, held] = figures(stock);
            KeyOutcome::Stock { moved, available, reserved, completed, held }
        }
        OutcomeView::Number(Number { value, date, .. }) => {
            KeyOutcome::Number { value: value.to_string(), date: date.to_string() }
        }
        OutcomeView::Hold(hold) => KeyOutcome::Hold {
            state: hold.state().to_string(),
            due_ms: hold.due().map(|due| due.0),
            revision: hold.revision(),
        },
        OutcomeView::Done => return None,
    })
}

fn read_outcome(outcome: Option<KeyOutcome>) -> Result<Outcome, String> {
    Ok(match outcome {
        None => Outcome::Done,
        Some(KeyOutcome::Counter { value }) => Outcome::Counter(counted(&value)?),
        Some(KeyOutcome::Stock { moved, available, reserved, completed, held }) => {
            Outcome::Stock(StockOutcome::new(moved, stock([available, reserved, completed, held])?))
        }
        Some(KeyOutcome::Number { value, date }) => {
            let date = date.parse().map_err(|_| format!("{date:?} is not a date"))?;
            Outcome::Number(Number::new(date, counted(&value)?))
        }
        Some(KeyOutcome::Hold { state, due_ms, revision }) => {
            Outcome::Hold(hold(&state, due_ms, revision)?)
        }
    })
}

fn figures(stock: Stock) -> [u64; 4] {
    [stock.available(), stock.reserved(), stock.completed(), stock.held()]
}

pub fn stock(figures: [u64; 4]) -> Result<Stock, String> {
    let [available, reserved, completed, held] = figures;
    let stock = Stock::new(available, reserved, completed).map_err(|why| why.to_string())?;
    stock.with_held(held).map_err(|why| format!("{held} are held, but {why}"))
}

fn hold(state: &str, due_ms: Option<u64>, revision: u32) -> Result<Hold, String> {
    let known =
        HoldState::from_name(state).ok_or_else(|| format!("{state:?} is not a hold's state"));
    Ok(Hold::new(known?, due_ms.map(UnixMillis)).with_revision(revision))
}

fn counted(value: &str) -> Result<i64, String> {
    value.parse().map_err(|_| format!("{value:?} is not a counter's value"))
}

fn hex(fingerprint: u64) -> String {
    format!("{fingerprint:016x}")
}

fn from_hex(text: String) -> Result<u64, String> {
    u64::from_str_radix(&text, 16).map_err(|_| format!("{text:?} is not a fingerprint"))
}
