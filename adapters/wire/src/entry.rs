//! What listings give.

use tallymark_core::{HoldItem, KeyRecord, Name, UnixMillis};
use tallymark_std::{Entry as Stored, EntryView};

use crate::{Exact, Figures, HoldStatus, Outcome, Problem};

wire! {
    pub struct HeldItem {
        /// The stock's name.
        pub name: String,
        pub units: u64,
        pub completed: u64,
    }

    /// What a store remembers under a request key.
    pub struct Record {
        /// In hex.
        pub fingerprint: String,
        /// When it is dropped, in Unix milliseconds.
        pub due_ms: u64,
        pub outcome: Outcome,
    }

    #[serde(tag = "kind", rename_all = "lowercase")]
    pub enum Entry {
        Counter { name: String, value: Exact },
        Stock {
            name: String,
            #[serde(flatten)]
            figures: Figures,
        },
        Hold {
            key: String,
            #[serde(flatten)]
            status: HoldStatus,
            items: Vec<HeldItem>,
        },
        Key {
            key: String,
            #[serde(flatten)]
            record: Record,
        },
    }

    pub struct Page {
        /// In the byte order of their names.
        pub entries: Vec<Entry>,
        /// The `after` of the next page, or null at the end. A search can give a short page before it.
        pub next: Option<String>,
    }

    /// The last line is `end`, with the number of entries, or `error`.
    #[serde(untagged)]
    pub enum SnapshotLine {
        Entry(Entry),
        End { end: u64 },
        Failed { error: Problem },
    }
}

impl<N: Into<String>> From<HoldItem<N>> for HeldItem {
    fn from(HoldItem { name, units, completed }: HoldItem<N>) -> Self {
        Self { name: name.into(), units, completed }
    }
}

impl From<KeyRecord> for Record {
    fn from(record: KeyRecord) -> Self {
        let fingerprint = format!("{:016x}", record.fingerprint);
        Self { fingerprint, due_ms: record.kept_until.0, outcome: record.outcome.into() }
    }
}

impl Record {
    pub fn to_record(&self) -> Option<KeyRecord> {
        let fingerprint = u64::from_str_radix(&self.fingerprint, 16).ok()?;
        Some(KeyRecord::new(fingerprint, self.outcome.to_outcome()?, UnixMillis(self.due_ms)))
    }
}

impl From<Stored> for Entry {
    fn from(entry: Stored) -> Self {
        let name = entry.name().to_owned();
        match EntryView::of(&entry) {
            EntryView::Counter(value) => Self::Counter { name, value: Exact(value) },
            EntryView::Stock(stock) => Self::Stock { name, figures: stock.into() },
            EntryView::Hold(hold, items) => Self::Hold {
                key: name,
                status: hold.into(),
                items: items.iter().map(|item| item.borrowed().into()).collect(),
            },
            EntryView::Key(record) => Self::Key { key: name, record: record.into() },
        }
    }
}

impl Entry {
    pub fn into_entry(self) -> Option<Stored> {
        Some(match self {
            Self::Counter { name, value } => Stored::Counter { name, value: value.0 },
            Self::Stock { name, figures } => {
                Stored::Stock { name, stock: figures.to_stock().ok()? }
            }
            Self::Hold { key, status, items } => {
                let item = |HeldItem { name, units, completed }| {
                    Name::new(&name).is_ok().then_some(HoldItem { name, units, completed })
                };
                Stored::Hold {
                    key,
                    hold: status.to_hold()?,
                    items: items.into_iter().map(item).collect::<Option<_>>()?,
                }
            }
            Self::Key { key, record } => Stored::Key { key, record: record.to_record()? },
        })
    }
}
