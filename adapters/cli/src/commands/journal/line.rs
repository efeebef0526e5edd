use std::fmt::{self, Display, Formatter};

use tallymark::{JournalChange, JournalEntry, JournalItem, Stock};

use crate::output::FieldText;

/// An entry for people to read. Tabs separate its columns, since no name or note has one.
pub struct Line<'a>(pub &'a JournalEntry);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let JournalEntry { cursor, time, op, name, change, transaction, .. } = self.0;
        write!(f, "{cursor}\t{time}\t{op}\t{name}\t")?;
        write_change(f, change)?;
        transaction.iter().try_for_each(|first| write!(f, " transaction={first}"))?;
        let JournalEntry { key, token_name, note, .. } = self.0;
        for (field, text) in [("key", key), ("token", token_name), ("note", note)] {
            text.iter().try_for_each(|text| write!(f, " {field}={}", FieldText(text)))?;
        }
        match change {
            JournalChange::Hold { items, .. } => items.iter().try_for_each(|it| write_item(f, it)),
            _ => Ok(()),
        }
    }
}

fn write_change(f: &mut Formatter<'_>, change: &JournalChange) -> fmt::Result {
    match *change {
        JournalChange::Counter { value: None, .. } => f.write_str("deleted"),
        JournalChange::Counter { value: Some(value), step } => {
            write!(f, "value={value}")?;
            step.iter().try_for_each(|step| write!(f, " step={step}"))
        }
        JournalChange::Number { value, ref text } => {
            write!(f, "value={value} text={}", FieldText(text))
        }
        JournalChange::Stock { moved, available_change, stock } => {
            write!(f, "moved={moved}")?;
            write_stock(f, available_change, stock)
        }
        JournalChange::Hold { hold, .. } => {
            write!(f, "state={} revision={}", hold.state(), hold.revision())?;
            hold.expires().iter().try_for_each(|time| write!(f, " expires={time}"))
        }
        _ => Ok(()),
    }
}

fn write_item(f: &mut Formatter<'_>, item: &JournalItem) -> fmt::Result {
    let (name, units) = (FieldText(&item.name), item.units);
    match item.completed {
        0 => write!(f, "\tstock={name} units={units}")?,
        completed => write!(f, "\tstock={name} units={completed}/{units}")?,
    }
    write_stock(f, item.available_change, Some(item.stock))
}

fn write_stock(f: &mut Formatter<'_>, change: i64, stock: Option<Stock>) -> fmt::Result {
    let Some(stock) = stock else { return write!(f, " change={change:+} deleted") };
    let (available, reserved, completed) = (stock.available(), stock.reserved(), stock.completed());
    write!(f, " change={change:+} available={available} reserved={reserved} completed={completed}")
}
