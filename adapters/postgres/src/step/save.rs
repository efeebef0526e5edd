//! Writes what the rules decided.

use std::{collections::BTreeSet, fmt};

use tallymark_core::UnixMillis;
use tallymark_std::{
    Error,
    backend::text::{continues_transaction, names_in_line, time_of_line},
};

use super::{
    Kind, LIST, RowId, Slot, Statement, Step, Stored, apart, garbled, push,
    row::{Value, field},
};

/// Two such rows of the inbox fit in a page, and so does a block of the journal.
const INBOX_ROW_BYTES: usize = 3000;

#[derive(PartialEq)]
pub(crate) enum Saved {
    Yes,
    /// Another transaction has added one of the missing rows, so nothing was written.
    Conflict,
}

/// Entries that are stored together.
pub(crate) struct InboxRow<'a> {
    time: UnixMillis,
    entries: usize,
    names: String,
    lines: &'a str,
}

impl fmt::Display for InboxRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time, entries, names, lines } = self;
        write!(f, "{}\x1e{entries}\x1e{names}\x1e{lines}", time.0)
    }
}

impl Saved {
    pub fn from_reply(reply: Option<&str>) -> Result<Self, Error> {
        match reply {
            Some("saved") => Ok(Self::Yes),
            Some("conflict") => Ok(Self::Conflict),
            Some("apart") => Err(apart()),
            _ => Err(garbled()),
        }
    }
}

impl Step {
    pub fn save(&self, proof: &str) -> Statement {
        let [mut new, mut old, mut gone]: [[String; Kind::ALL.len()]; 3] = Default::default();
        let (mut gone_expiries, mut new_expiries, mut weight) = (String::new(), String::new(), 1);
        for (kind, name, slot, value) in self.written() {
            let (at, is_new) = (kind as usize, matches!(slot.stored, Stored::Missing));
            // One that came and went is added all the same, or a rival's would go unnoticed.
            let passing = match kind {
                Kind::Stock => Value::Stock(Default::default()),
                Kind::Device => Value::Device(String::new()),
                _ => Value::Counter(0),
            };
            if let Some(value) = value.or(is_new.then_some(&passing)) {
                let lines = if is_new { &mut new[at] } else { &mut old[at] };
                push(lines, '\n', name);
                value.write(lines);
            }
            match value {
                Some(value) => write_expiries(&mut new_expiries, name, value),
                None => push(&mut gone[at], '\n', name),
            }
            if let Stored::Found(value) = &slot.stored {
                write_expiries(&mut gone_expiries, name, value);
            }
            weight += 1;
        }
        let mut inbox = String::new();
        for row in inbox_rows(&self.entries) {
            push(&mut inbox, '\x1d', &row.to_string());
            weight += row.entries;
        }
        let [_, _, gone_stocks, gone_counters, gone_devices] = gone;
        let mut parameters = vec![self.mark.clone().unwrap_or_default(), proof.into()];
        parameters.extend(new.into_iter().chain(old));
        parameters.extend([gone_stocks, gone_counters, gone_devices, gone_expiries, new_expiries]);
        parameters.extend([inbox, weight.to_string()]);
        Statement { text: self.schema.statements.save.clone(), parameters }
    }

    /// The rows that it adds.
    pub fn added(&self) -> impl Iterator<Item = RowId> {
        let added = self.written().filter(|(.., slot, _)| matches!(slot.stored, Stored::Missing));
        added.map(|(kind, name, ..)| RowId::Named(kind, name.into()))
    }

    /// In a fixed order, so that two steps which add the same rows cannot deadlock.
    fn written(&self) -> impl Iterator<Item = (Kind, &str, &Slot, Option<&Value>)> {
        Kind::ALL.into_iter().flat_map(|kind| {
            let mut rows =
                Vec::from_iter(self.rows[kind as usize].iter().filter_map(|(name, slot)| {
                    Some((kind, name.as_str(), slot, slot.written.as_ref()?.as_ref()))
                }));
            rows.sort_unstable_by_key(|row| row.1);
            rows
        })
    }
}

/// Divides the lines of a commit, but not those of a transaction: others' rows can come in between.
pub(crate) fn inbox_rows(mut rest: &str) -> impl Iterator<Item = InboxRow<'_>> {
    std::iter::from_fn(move || {
        let (mut len, mut entries, mut names) = (0, 0, BTreeSet::new());
        let mut time = None;
        for line in rest.split_terminator('\n') {
            if len >= INBOX_ROW_BYTES && !continues_transaction(line) {
                break;
            }
            names.extend(names_in_line(line));
            (len, entries, time) =
                (len + line.len() + 1, entries + 1, time.max(time_of_line(line)));
        }
        let (lines, mut list) = (rest.get(..len)?, String::new());
        rest = &rest[len..];
        names.into_iter().for_each(|name| push(&mut list, LIST, name));
        Some(InboxRow { time: time?, entries, names: list, lines })
    })
}

fn write_expiries(lines: &mut String, key: &str, value: &Value) {
    let Value::Hold(hold, items, _) = value else { return };
    let Some(due) = hold.expires() else { return };
    for item in items.iter().filter(|item| item.held() > 0) {
        push(lines, '\n', &item.name);
        field(lines, Some(due.0));
        field(lines, Some(key));
        field(lines, Some(item.held()));
    }
}
