//! Text forms of stocks, holds and request keys, for a back end to store.
//! Every later release reads what these functions write.

use std::fmt::Write;

use tallymark_core::{
    Hold, HoldItem, HoldState, KeyRecord, Name, Outcome, Stock, StockOutcome, UnixMillis,
    table::OutcomeView,
};

use super::Table;
use crate::Entry;

/// Reads a row of any table, as written by the functions below. A counter is its value in decimal.
///
/// ```
/// # use tallymark_std::{Entry, backend::{Table, text::entry_from_text}};
/// let entry = entry_from_text(Table::Holds, "order-17", "open 1800000000000\n2 0 seats\n");
/// assert!(matches!(entry, Some(Entry::Hold { hold, items, .. }) if hold.is_open() && items[0].units == 2));
/// assert_eq!(entry_from_text(Table::Counters, "invoice", "4l"), None);
/// ```
pub fn entry_from_text(table: Table, name: &str, text: &str) -> Option<Entry> {
    let name = name.to_owned();
    Some(match table {
        Table::Counters => Entry::Counter { name, value: text.parse().ok()? },
        Table::Stocks => Entry::Stock { name, stock: stock_from_text(text)? },
        Table::Holds => {
            let (hold, items) = hold_from_text(text)?;
            Entry::Hold { key: name, hold, items }
        }
        Table::Keys => Entry::Key { key: name, record: key_record_from_text(text)? },
    })
}

/// A line with `STATE DUE`, and then its [items](items_to_text). `DUE` is in Unix milliseconds, or `-`.
pub fn hold_to_text(hold: Hold, items: &[HoldItem<impl AsRef<str>>]) -> String {
    let due = hold.due().map_or("-".into(), |due| due.0.to_string());
    format!("{} {due}\n{}", hold.state().name(), items_to_text(items))
}

/// Reads what [`hold_to_text`] wrote.
pub fn hold_from_text(text: &str) -> Option<(Hold, Vec<HoldItem<String>>)> {
    let (head, items) = text.split_once('\n')?;
    let (state, due) = head.split_once(' ')?;
    let due = if due == "-" { None } else { Some(UnixMillis(due.parse().ok()?)) };
    Some((Hold::new(HoldState::from_name(state)?, due), items_from_text(items)?))
}

/// `FINGERPRINT KEPT_UNTIL `, and then its [outcome](outcome_to_text).
pub fn key_record_to_text(record: KeyRecord) -> String {
    format!("{} {} {}", record.fingerprint, record.kept_until.0, outcome_to_text(record.outcome))
}

/// Reads what [`key_record_to_text`] wrote.
pub fn key_record_from_text(text: &str) -> Option<KeyRecord> {
    let (fingerprint, rest) = text.split_once(' ')?;
    let (kept_until, outcome) = rest.split_once(' ')?;
    let kept_until = UnixMillis(kept_until.parse().ok()?);
    Some(KeyRecord::new(fingerprint.parse().ok()?, outcome_from_text(outcome)?, kept_until))
}

/// One line for each item: `UNITS COMPLETED NAME`. A name cannot contain a line feed.
pub fn items_to_text(items: &[HoldItem<impl AsRef<str>>]) -> String {
    let mut text = String::with_capacity(64);
    for HoldItem { name, units, completed } in items {
        let _infallible = writeln!(text, "{units} {completed} {}", name.as_ref());
    }
    text
}

/// Reads what [`items_to_text`] wrote.
pub fn items_from_text(text: &str) -> Option<Vec<HoldItem<String>>> {
    let item = |line: &str| {
        let (units, rest) = line.split_once(' ')?;
        let (completed, name) = rest.split_once(' ')?;
        Some(HoldItem {
            name: Name::new(name).ok()?.as_str().into(),
            units: units.parse().ok()?,
            completed: completed.parse().ok()?,
        })
    };
    text.strip_suffix('\n')?.split('\n').map(item).collect()
}

/// `VALUE` for a counter, `MOVED AVAILABLE RESERVED COMPLETED HELD` for a stock, or else nothing.
pub fn outcome_to_text(outcome: Outcome) -> String {
    match OutcomeView::of(outcome) {
        OutcomeView::Counter(value) => value.to_string(),
        OutcomeView::Stock(StockOutcome { moved, stock, .. }) => {
            format!("{moved} {}", stock_to_text(stock))
        }
        OutcomeView::Hold(_) | OutcomeView::Done => String::new(),
    }
}

/// Reads what [`outcome_to_text`] wrote.
pub fn outcome_from_text(text: &str) -> Option<Outcome> {
    Some(match text.split_once(' ') {
        None if text.is_empty() => Outcome::Done,
        None => Outcome::Counter(text.parse().ok()?),
        Some((moved, stock)) => {
            Outcome::Stock(StockOutcome::new(moved.parse().ok()?, stock_from_text(stock)?))
        }
    })
}

/// `AVAILABLE RESERVED COMPLETED HELD`.
pub fn stock_to_text(stock: Stock) -> String {
    format!("{} {} {} {}", stock.available(), stock.reserved(), stock.completed(), stock.held())
}

/// Reads what [`stock_to_text`] wrote.
pub fn stock_from_text(text: &str) -> Option<Stock> {
    let mut figures = text.splitn(4, ' ');
    let mut next = || figures.next()?.parse().ok();
    Stock::new(next()?, next()?, next()?).ok()?.with_held(next()?).ok()
}
