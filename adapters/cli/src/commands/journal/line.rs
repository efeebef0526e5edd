//! An entry for people to read. Tabs separate its columns, since no name or note has one.

use tallymark::{JournalChange, JournalEntry, JournalItem, Stock, UnixMillis};

use crate::output::field_text;

/// It avoids `write!`, which would take longer than reading the journal does.
#[derive(Default)]
pub struct Line {
    text: String,
    /// The latest time and expiry with their texts, which neighbouring entries often share.
    times: [Option<(UnixMillis, String)>; 2],
}

impl Line {
    pub fn of(&mut self, entry: &JournalEntry) -> &str {
        let JournalEntry { cursor, time, op, name, change, key, token_name, note, .. } = entry;
        self.text.clear();
        self.number("", cursor.position()).add("-");
        let digit = |at: u32| char::from_digit(cursor.tag() >> (4 * at) & 15, 16);
        self.text.extend((0..8).rev().filter_map(digit));
        self.add("\t").time(0, *time).add("\t").add(op).add("\t").add(name).add("\t");
        self.change(change);
        if let Some(first) = entry.transaction {
            self.number(" transaction=", first);
        }
        for (field, text) in [(" key=", key), (" token=", token_name), (" note=", note)] {
            if let Some(text) = text {
                self.add(field).add(&field_text(text));
            }
        }
        if let JournalChange::Hold { items, .. } = change {
            items.iter().for_each(|item| self.item(item));
        }
        &self.text
    }

    fn change(&mut self, change: &JournalChange) -> &mut Self {
        match *change {
            JournalChange::Counter { value: None, .. } => self.add("deleted"),
            JournalChange::Counter { value: Some(value), step: None } => {
                self.number("value=", value)
            }
            JournalChange::Counter { value: Some(value), step: Some(step) } => {
                self.number("value=", value).number(" step=", step)
            }
            JournalChange::Number { value, ref text } => {
                self.number("value=", value).add(" text=").add(&field_text(text))
            }
            JournalChange::Stock { moved, available_change, stock } => {
                self.number("moved=", moved).stock(available_change, stock)
            }
            JournalChange::Hold { hold, .. } => {
                self.add("state=").add(hold.state().name()).number(" revision=", hold.revision());
                match hold.expires() {
                    Some(time) => self.add(" expires=").time(1, time),
                    None => self,
                }
            }
            JournalChange::Device { ref text } => self.add("text=").add(&field_text(text)),
            _ => self,
        }
    }

    fn item(&mut self, item: &JournalItem) {
        self.add("\tstock=").add(&field_text(&item.name));
        match item.completed {
            0 => self.number(" units=", item.units),
            completed => self.number(" units=", completed).number("/", item.units),
        };
        self.stock(item.available_change, Some(item.stock));
    }

    fn stock(&mut self, change: i64, stock: Option<Stock>) -> &mut Self {
        self.number(if change < 0 { " change=" } else { " change=+" }, change);
        let Some(stock) = stock else { return self.add(" deleted") };
        self.number(" available=", stock.available())
            .number(" reserved=", stock.reserved())
            .number(" completed=", stock.completed())
    }

    fn time(&mut self, slot: usize, time: UnixMillis) -> &mut Self {
        let known = &mut self.times[slot];
        known.take_if(|known| known.0 != time);
        self.text += &known.get_or_insert_with(|| (time, time.to_string())).1;
        self
    }

    fn number(&mut self, field: &str, number: impl itoa::Integer) -> &mut Self {
        self.add(field).add(itoa::Buffer::new().format(number))
    }

    fn add(&mut self, text: &str) -> &mut Self {
        self.text += text;
        self
    }
}
