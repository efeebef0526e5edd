//! Text forms of stocks, holds and request keys, for a back end to store.
//! Every later release reads what these functions write.

use tallymark_core::{
    Hold, HoldDetails, HoldItem, HoldState, KeyRecord, Name, Number, Outcome, Stock, StockOutcome,
    UnixMillis, table::OutcomeView,
};

use super::{
    DeviceRow, Table,
    fields::{Fields, Line},
};
use crate::Entry;
pub use crate::journal::{continues_transaction, names_in_line, time_of_line};

/// Reads a row of any table, as written by the functions below. A counter is its value in decimal, and a
/// device's row is its text.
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
            let (hold, items, details) = hold_from_text(text)?;
            Entry::hold(name, hold, items, details)
        }
        Table::Keys => {
            let (record, outcomes) = key_record_from_text(text)?;
            Entry::key(name, record, outcomes)
        }
        Table::Devices => Entry::Device(DeviceRow { name, text: text.into() }),
    })
}

/// A line with `STATE DUE` and its [details](details_to_text), and then its [items](items_to_text).
/// `DUE` is in Unix milliseconds, or `-`.
pub fn hold_to_text(
    hold: Hold,
    items: &[HoldItem<impl AsRef<str>>],
    details: HoldDetails<&str>,
) -> String {
    let mut text = String::from(hold.state().name());
    text.optional(hold.due().map(|due| due.0));
    match details_to_text(hold.revision(), details).as_str() {
        "" => {}
        details => _ = text.word(details),
    }
    text + "\n" + &items_to_text(items)
}

/// Reads what [`hold_to_text`] wrote.
pub fn hold_from_text(text: &str) -> Option<(Hold, Vec<HoldItem<String>>, HoldDetails<String>)> {
    let (head, items) = text.split_once('\n')?;
    let mut head = Fields::of(head);
    let hold = Hold::new(HoldState::from_name(head.word()?)?, head.optional()?.map(UnixMillis));
    let (revision, details) = details_from_text(head.rest().unwrap_or_default())?;
    Some((hold.with_revision(revision), items_from_text(items)?, details))
}

/// `REVISION CREATED ENDED FIRST_ITEMS LAST_ITEMS`, with `-` for one that is missing, and then a space
/// and the note if there is one. It is empty if there is nothing to say.
pub fn details_to_text(revision: u32, details: HoldDetails<&str>) -> String {
    if revision == 0 && details == HoldDetails::NONE {
        return String::new();
    }
    let mut text = String::with_capacity(48);
    text.push_str(itoa::Buffer::new().format(revision));
    text.optional(details.created.map(|it| it.0)).optional(details.ended.map(|it| it.0));
    text.optional(details.first_items).optional(details.last_items);
    if let Some(note) = details.note {
        text.word(note);
    }
    text
}

/// Reads what [`details_to_text`] wrote.
pub fn details_from_text(text: &str) -> Option<(u32, HoldDetails<String>)> {
    let (mut fields, mut details) = (Fields::of(text), HoldDetails::NONE);
    if text.is_empty() {
        return Some((0, details));
    }
    let revision = fields.number()?;
    details.created = fields.optional()?.map(UnixMillis);
    details.ended = fields.optional()?.map(UnixMillis);
    (details.first_items, details.last_items) = (fields.optional()?, fields.optional()?);
    details.note = fields.rest().map(Name::new).transpose().ok()?.map(|note| note.as_str().into());
    Some((revision, details))
}

/// `FINGERPRINT KEPT_UNTIL `, and then its [outcomes](outcomes_to_text).
pub fn key_record_to_text(record: KeyRecord, outcomes: &[Outcome]) -> String {
    let outcomes = outcomes_to_text(record.outcome, outcomes.iter().copied());
    format!("{} {} {outcomes}", record.fingerprint, record.kept_until.0)
}

/// Reads what [`key_record_to_text`] wrote.
pub fn key_record_from_text(text: &str) -> Option<(KeyRecord, Vec<Outcome>)> {
    let mut fields = Fields::of(text);
    let (fingerprint, kept_until) = (fields.number()?, UnixMillis(fields.number()?));
    let (outcome, outcomes) = outcomes_from_text(fields.rest()?)?;
    Some((KeyRecord::new(fingerprint, outcome, kept_until), outcomes))
}

/// A key's [outcome](outcome_to_text), and then `;` and the outcome for each operation of a transaction.
pub fn outcomes_to_text(own: Outcome, of_operations: impl Iterator<Item = Outcome>) -> String {
    of_operations.fold(outcome_to_text(own), |text, outcome| text + ";" + &outcome_to_text(outcome))
}

/// Reads what [`outcomes_to_text`] wrote.
pub fn outcomes_from_text(text: &str) -> Option<(Outcome, Vec<Outcome>)> {
    let mut outcomes = text.split(';').map(outcome_from_text);
    Some((outcomes.next()??, outcomes.collect::<Option<_>>()?))
}

/// One line for each item: `UNITS COMPLETED NAME`. A name cannot contain a line feed.
pub fn items_to_text(items: &[HoldItem<impl AsRef<str>>]) -> String {
    let mut text = String::with_capacity(96);
    for HoldItem { name, units, completed } in items {
        text.push_str(itoa::Buffer::new().format(*units));
        text.number(*completed).word(name.as_ref()).push('\n');
    }
    text
}

/// Reads what [`items_to_text`] wrote.
pub fn items_from_text(text: &str) -> Option<Vec<HoldItem<String>>> {
    let mut items = Vec::with_capacity(1);
    for line in Fields::of(text.strip_suffix('\n')?).split(b'\n') {
        let mut fields = Fields::of(line);
        let (units, completed) = (fields.number()?, fields.number()?);
        let name = Name::new(fields.rest()?).ok()?.as_str().into();
        items.push(HoldItem { name, units, completed });
    }
    Some(items)
}

/// `VALUE` for a counter, `MOVED AVAILABLE RESERVED COMPLETED HELD` for a stock, `h STATE DUE REVISION`
/// for a hold, `n DATE VALUE` for a number, or else nothing.
pub fn outcome_to_text(outcome: Outcome) -> String {
    match OutcomeView::of(outcome) {
        OutcomeView::Counter(value) => value.to_string(),
        OutcomeView::Stock(StockOutcome { moved, stock, .. }) => {
            format!("{moved} {}", stock_to_text(stock))
        }
        OutcomeView::Hold(hold) => std::mem::take(String::from("h").hold(hold)),
        OutcomeView::Number(Number { date, value, .. }) => format!("n {date} {value}"),
        OutcomeView::Done => String::new(),
    }
}

/// Reads what [`outcome_to_text`] wrote.
pub fn outcome_from_text(text: &str) -> Option<Outcome> {
    let mut fields = Fields::of(text);
    let outcome = match (fields.word()?, fields.rest()) {
        ("", _) => Outcome::Done,
        ("h", _) => Outcome::Hold(fields.hold()?),
        ("n", _) => Outcome::Number(Number::new(fields.number()?, fields.number()?)),
        (value, None) => Outcome::Counter(value.parse().ok()?),
        (moved, _) => Outcome::Stock(StockOutcome::new(moved.parse().ok()?, fields.stock()?)),
    };
    fields.rest().is_none().then_some(outcome)
}

/// `AVAILABLE RESERVED COMPLETED HELD`.
pub fn stock_to_text(stock: Stock) -> String {
    format!("{} {} {} {}", stock.available(), stock.reserved(), stock.completed(), stock.held())
}

/// Reads what [`stock_to_text`] wrote.
pub fn stock_from_text(text: &str) -> Option<Stock> {
    let mut fields = Fields::of(text);
    fields.stock().filter(|_| fields.rest().is_none())
}
