//! The journal: an entry for every change and every expiry, written in the same commit.

mod cursor;
mod keep;
mod query;
mod text;

use tallymark_core::{Hold, Stock, UnixMillis, step::ItemChange};

pub use self::{
    cursor::Cursor,
    keep::JournalKeep,
    query::{JournalPage, JournalQuery},
    text::{JournalWriter, continues_transaction, journal_op, names_in_line, time_of_line},
};

/// One change, or one expiry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalEntry {
    /// Its place. Reading after it gives the next entry.
    pub cursor: Cursor,
    /// When it was applied, on the store's clock.
    pub time: UnixMillis,
    /// The operation's name, such as `stock_restock`, or `hold_expire`.
    pub op: &'static str,
    /// The name of the counter or stock, the key of the hold, or the device's serial number. A number has its counter's.
    pub name: String,
    /// The amounts, and the figures afterwards.
    pub change: JournalChange,
    /// The request key.
    pub key: Option<String>,
    /// If it was part of a transaction, the [position](Cursor::position) of that one's first entry.
    pub transaction: Option<u64>,
    /// The name of the token that a server got the request with.
    pub token_name: Option<String>,
    /// The caller's note. An expiry has that of its hold.
    pub note: Option<String>,
}

/// What a [`JournalEntry`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JournalChange {
    /// A counter changed.
    Counter {
        /// What `counter_next` added.
        step: Option<i64>,
        /// The value afterwards, or `None` if it was deleted.
        value: Option<i64>,
    },
    /// A number with a pattern was taken.
    Number {
        /// The counter's value afterwards.
        value: i64,
        /// The text that was given out.
        text: String,
    },
    /// A stock changed.
    Stock {
        /// The units that were moved, added or taken.
        moved: u64,
        /// By how many units the available ones rose, or fell.
        available_change: i64,
        /// The figures afterwards, or `None` if it was deleted.
        stock: Option<Stock>,
    },
    /// A hold changed, or expired.
    Hold {
        /// The hold afterwards.
        hold: Hold,
        /// Each stock on which it had units reserved, before or afterwards.
        items: Vec<JournalItem>,
    },
    /// Something happened to a device. The units that move have entries of their own, on its hold.
    Device {
        /// What happened, in words.
        text: String,
    },
}

/// What a change of a hold did to one stock.
pub type JournalItem = ItemChange<String>;

impl JournalEntry {
    /// An entry as a store read it back, with no request key, transaction, token or note.
    pub const fn new(
        cursor: Cursor,
        time: UnixMillis,
        op: &'static str,
        name: String,
        change: JournalChange,
    ) -> Self {
        Self {
            cursor,
            time,
            op,
            name,
            change,
            key: None,
            transaction: None,
            token_name: None,
            note: None,
        }
    }

    /// The counter that it changed, with its value afterwards. That is `None` if it was deleted.
    pub fn counter(&self) -> Option<(&str, Option<i64>)> {
        match self.change {
            JournalChange::Counter { value, .. } => Some((&self.name, value)),
            JournalChange::Number { value, .. } => Some((&self.name, Some(value))),
            JournalChange::Stock { .. }
            | JournalChange::Hold { .. }
            | JournalChange::Device { .. } => None,
        }
    }

    /// Each stock that it changed, with its figures afterwards. Those are `None` if it was deleted.
    pub fn stocks(&self) -> impl Iterator<Item = (&str, Option<Stock>)> {
        let (own, items) = match &self.change {
            JournalChange::Stock { stock, .. } => (Some((self.name.as_str(), *stock)), &[][..]),
            JournalChange::Hold { items, .. } => (None, &items[..]),
            JournalChange::Counter { .. }
            | JournalChange::Number { .. }
            | JournalChange::Device { .. } => (None, &[][..]),
        };
        own.into_iter().chain(items.iter().map(|item| (item.name.as_str(), Some(item.stock))))
    }
}
