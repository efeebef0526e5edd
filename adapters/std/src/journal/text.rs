//! An entry as one line, which every store and every backup keeps. Tabs separate its fields:
//!
//! ```text
//! TIME OP[ PLACE]   NAME   KEY   TOKEN   NOTE   FIGURES[   MORE]...
//!
//! FIGURES of a counter    c VALUE STEP                     `-` for one that it lacks
//!         of a number     n VALUE                          MORE is the text
//!         of a stock      s MOVED CHANGE[ STOCK]
//!         of a hold       h STATE DUE REVISION             each MORE is UNITS COMPLETED CHANGE STOCK NAME
//!         of a device     d                                MORE is the text
//! ```
//!
//! `PLACE` counts the entries before this one in its transaction. `STOCK` is `AVAILABLE RESERVED
//! COMPLETED HELD`. The cursor is not part of the line.

use std::fmt::Write;

use tallymark_core::{
    Date, Name, Refusal, UnixMillis,
    step::{Change, Event, HOLD_EXPIRE, Host, ItemChange},
    table::Verb,
};

use super::{Cursor, JournalChange, JournalEntry};
use crate::backend::{
    DeviceEntry,
    fields::{Fields, Line},
};

/// Gathers the lines of one commit, as the rules report its changes.
#[derive(Debug)]
pub struct JournalWriter {
    now: UnixMillis,
    is_on: bool,
    lines: String,
    items: String,
    /// In a transaction: how many entries it has so far, and where its lines begin.
    transaction: Option<(u64, usize)>,
}

impl JournalWriter {
    pub fn new(now: UnixMillis, is_on: bool) -> Self {
        Self { now, is_on, lines: String::new(), items: String::new(), transaction: None }
    }

    /// Each ends with a line feed.
    pub fn lines(&self) -> &str {
        &self.lines
    }

    pub fn record_device(&mut self, entry: &DeviceEntry<'_>) {
        if self.is_on {
            let texts = [Some(entry.name), None, entry.token_name, None];
            write_head(&mut self.lines, self.now, entry.op, None, texts);
            self.lines.extend(["\td\t", entry.text, "\n"]);
        }
    }

    pub fn begin_transaction(&mut self) {
        self.transaction = Some((0, self.lines.len()));
    }

    pub fn end_transaction(&mut self, is_kept: bool) {
        if let Some((_, start)) = self.transaction.take().filter(|_| !is_kept) {
            self.lines.truncate(start);
            self.items.clear();
        }
    }
}

impl Host for JournalWriter {
    fn date_in(&self, zone: &str, now: UnixMillis) -> Result<Date, Refusal> {
        crate::time_zone::date_in_zone(zone, now)
    }

    fn has_journal(&self) -> bool {
        self.is_on
    }

    fn record_item(&mut self, item: &ItemChange<&str>) {
        write_item(&mut self.items, item);
    }

    fn record(&mut self, event: &Event<'_>) {
        let place =
            self.transaction.as_mut().map(|(count, _)| std::mem::replace(count, *count + 1));
        let Event { op, name, change, key, token_name, note } = *event;
        write_head(&mut self.lines, self.now, op, place, [Some(name), key, token_name, note]);
        write_change(&mut self.lines, change);
        self.lines.extend([&self.items, "\n"]);
        self.items.clear();
    }
}

impl JournalEntry {
    /// The line that a store keeps, without its cursor and with no line feed.
    pub fn to_line(&self) -> String {
        let mut line = String::with_capacity(96);
        let place = self.transaction.map(|first| self.cursor.position().saturating_sub(first));
        let texts = [
            Some(&*self.name),
            self.key.as_deref(),
            self.token_name.as_deref(),
            self.note.as_deref(),
        ];
        write_head(&mut line, self.time, self.op, place, texts);
        match self.change {
            JournalChange::Counter { step, value } => {
                write_change(&mut line, Change::Counter { step, value })
            }
            JournalChange::Number { value, ref text } => write_number(&mut line, value, text),
            JournalChange::Stock { moved, available_change, stock } => {
                write_change(&mut line, Change::Stock { moved, available_change, stock });
            }
            JournalChange::Hold { hold, ref items } => {
                write_change(&mut line, Change::Hold(hold));
                items.iter().for_each(|item| write_item(&mut line, item));
            }
            JournalChange::Device { ref text } => line.extend(["\td\t", text]),
        }
        line
    }

    /// Reads what [`to_line`](Self::to_line) wrote.
    pub fn from_line(cursor: Cursor, line: &str) -> Option<Self> {
        let mut parts = Fields::of(line).split(b'\t');
        let mut head = Fields::of(parts.next()?);
        let (time, op) = (UnixMillis(head.number()?), head.word()?);
        let op = journal_op(op)?;
        let transaction = match head.word() {
            Some(place) => Some(cursor.position().checked_sub(place.parse().ok()?)?),
            None => None,
        };
        let mut text = || match parts.next()? {
            "" => Some(None),
            text => Some(Some(owned_name(text)?)),
        };
        let (name, key, token_name, note) = (text()??, text()?, text()?, text()?);
        let mut figures = Fields::of(parts.next()?);
        let change = match figures.word()? {
            "c" => JournalChange::Counter { value: figures.optional()?, step: figures.optional()? },
            "n" => {
                let text = parts.next().filter(|text| !text.contains(char::is_control))?;
                JournalChange::Number { value: figures.number()?, text: text.into() }
            }
            "d" => {
                let text = parts.next().filter(|text| !text.contains(char::is_control))?;
                JournalChange::Device { text: text.into() }
            }
            "s" => JournalChange::Stock {
                moved: figures.number()?,
                available_change: figures.number()?,
                stock: if figures.rest().is_some() { Some(figures.stock()?) } else { None },
            },
            "h" => JournalChange::Hold {
                hold: figures.hold()?,
                items: parts.by_ref().map(read_item).collect::<Option<_>>()?,
            },
            _ => return None,
        };
        let is_whole = head.rest().or(figures.rest()).or(parts.next()).is_none();
        is_whole.then_some(Self {
            cursor,
            time,
            op,
            name,
            change,
            key,
            transaction,
            token_name,
            note,
        })
    }
}

/// The `op` with this name, if an entry can have it.
pub fn journal_op(name: &str) -> Option<&'static str> {
    Verb::NAMES
        .iter()
        .chain([&HOLD_EXPIRE, &crate::gateway::GATEWAY_ACCEPT])
        .chain(&DeviceEntry::OPS)
        .copied()
        .find(|op| *op == name)
}

/// The names under which a line is found: its own, and then those of a hold's stocks.
pub fn names_in_line(line: &str) -> impl Iterator<Item = &str> {
    let mut parts = Fields::of(line).split(b'\t');
    let name = parts.nth(1);
    let is_hold = parts.nth(3).is_some_and(|figures| figures.starts_with('h'));
    name.into_iter().chain(parts.filter(move |_| is_hold).filter_map(name_in_item))
}

fn name_in_item(item: &str) -> Option<&str> {
    let mut fields = Fields::of(item);
    (0..7).try_for_each(|_| fields.word().map(drop))?;
    fields.rest()
}

/// Whether a line must directly follow the one before, as both are of one transaction.
pub fn continues_transaction(line: &str) -> bool {
    let head = Fields::of(line).until(b'\t').unwrap_or_default();
    Fields::of(head).split(b' ').nth(2).is_some_and(|place| place != "0")
}

/// The time of the entry that a line has.
pub fn time_of_line(line: &str) -> Option<UnixMillis> {
    Fields::of(line).number().map(UnixMillis)
}

fn write_head(
    out: &mut String,
    time: UnixMillis,
    op: &str,
    place: Option<u64>,
    texts: [Option<&str>; 4],
) {
    out.push_str(itoa::Buffer::new().format(time.0));
    out.word(op);
    if let Some(place) = place {
        out.number(place);
    }
    for text in texts {
        out.push('\t');
        out.push_str(text.unwrap_or_default());
    }
}

fn write_change(out: &mut String, change: Change<'_>) {
    match change {
        Change::Counter { step, value } => {
            out.push_str("\tc");
            out.optional(value).optional(step);
        }
        Change::Number(text) => write_number(out, text.number().value, text),
        Change::Stock { moved, available_change, stock } => {
            out.push_str("\ts");
            out.number(moved).number(available_change);
            if let Some(stock) = stock {
                out.stock(stock);
            }
        }
        Change::Hold(hold) => {
            out.push_str("\th");
            out.hold(hold);
        }
    }
}

fn write_number(out: &mut String, value: i64, text: impl std::fmt::Display) {
    let _infallible = write!(out, "\tn {value}\t{text}");
}

fn write_item(out: &mut String, item: &ItemChange<impl AsRef<str>>) {
    out.push('\t');
    out.push_str(itoa::Buffer::new().format(item.units));
    out.number(item.completed)
        .number(item.available_change)
        .stock(item.stock)
        .word(item.name.as_ref());
}

fn read_item(text: &str) -> Option<ItemChange<String>> {
    let mut fields = Fields::of(text);
    let (units, completed, change, stock) =
        (fields.number()?, fields.number()?, fields.number()?, fields.stock()?);
    Some(ItemChange::new(owned_name(fields.rest()?)?, units, completed, change, stock))
}

fn owned_name(text: &str) -> Option<String> {
    Name::new(text).ok().map(|name| name.as_str().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_entry_survives_its_line() {
        for (line, names) in [
            ("5 counter_next\tin voice\tk 1\tshop\ta note\tc -7 -1", &["in voice"][..]),
            ("5 counter_delete 0\tinvoice\t\t\t\tc - -", &["invoice"]),
            ("5 number_next 2\tA-{N}\t\t\t\tn 42\tA-1 2 3 4 5 6 7 0042", &["A-{N}"]),
            ("5 stock_count\tseats\t\t\t\ts 2 -2 1 2 3 1", &["seats"]),
            ("5 device_allot\tferry 1\t\tops\t\td\tseats=2", &["ferry 1"]),
            ("5 stock_delete\tseats\t\t\t\ts 0 -1", &["seats"]),
            (
                "5 hold_expire\to\t\t\t\th expired 9 3\t2 1 1 4 0 1 0 a b\t1 0 1 1 0 0 0  c",
                &["o", "a b", " c"],
            ),
        ] {
            let entry = JournalEntry::from_line(Cursor::new(9, 1), line).expect(line);
            assert_eq!(entry.to_line(), line);
            assert!(names_in_line(line).eq(names.iter().copied()), "{line}");
            assert_eq!(JournalEntry::from_line(entry.cursor, &format!("{line}\tx")), None);
        }
    }
}
