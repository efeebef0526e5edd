//! What listings give.

use tallymark_core::{self as core, HoldDetails, HoldItem, KeyRecord, Name, UnixMillis};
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
    #[cfg_attr(feature = "schema", schema(as = KeyRecord))]
    pub struct Record {
        /// In hex.
        pub fingerprint: String,
        /// When it is dropped, in Unix milliseconds.
        pub due_ms: u64,
        pub outcome: Outcome,
        /// The date of a number, whose outcome is given as its counter's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub date: Option<String>,
        /// The outcome of each operation of a transaction.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub outcomes: Vec<Outcome>,
    }

    /// What a store knows of a hold beside its state and its items. What it does not know is left out.
    pub struct Details {
        /// In RFC 3339.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub created: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub created_ms: Option<u64>,
        /// In RFC 3339.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ended: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ended_ms: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
        /// In hex: a digest of the items that it was created with, once they have changed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub first_items: Option<String>,
        /// In hex: a digest of the totals that it was ended with, if more had been completed before.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub last_items: Option<String>,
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
            #[serde(flatten)]
            details: Box<Details>,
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
        End {
            end: u64,
            /// Where the journal ended at that moment, if it is on and that was asked for.
            #[serde(skip_serializing_if = "Option::is_none")]
            cursor: Option<String>,
        },
        Failed { error: Problem },
    }
}

impl<N: Into<String>> From<HoldItem<N>> for HeldItem {
    fn from(HoldItem { name, units, completed }: HoldItem<N>) -> Self {
        Self { name: name.into(), units, completed }
    }
}

impl Record {
    pub fn of(record: KeyRecord, outcomes: &[core::Outcome]) -> Self {
        let (outcome, date) = Outcome::recorded(record.outcome);
        let outcomes = outcomes.iter().map(|&outcome| outcome.into()).collect();
        Self {
            fingerprint: hex(record.fingerprint),
            due_ms: record.kept_until.0,
            outcome,
            date,
            outcomes,
        }
    }

    pub fn to_record(&self) -> Option<(KeyRecord, Vec<core::Outcome>)> {
        let outcome = self.outcome.with_date(self.date.as_deref())?;
        let record = KeyRecord::new(from_hex(&self.fingerprint)?, outcome, UnixMillis(self.due_ms));
        Some((record, self.outcomes.iter().map(Outcome::to_outcome).collect::<Option<_>>()?))
    }
}

impl From<HoldDetails<&str>> for Details {
    fn from(details: HoldDetails<&str>) -> Self {
        Self {
            created: details.created.map(|it| it.to_string()),
            created_ms: details.created.map(|it| it.0),
            ended: details.ended.map(|it| it.to_string()),
            ended_ms: details.ended.map(|it| it.0),
            note: details.note.map(Into::into),
            first_items: details.first_items.map(hex),
            last_items: details.last_items.map(hex),
        }
    }
}

impl Details {
    pub fn to_details(&self) -> Option<HoldDetails<&str>> {
        let digest =
            |text: &Option<String>| text.as_deref().map_or(Some(None), |it| from_hex(it).map(Some));
        let mut details = HoldDetails::NONE;
        (details.created, details.ended) =
            (self.created_ms.map(UnixMillis), self.ended_ms.map(UnixMillis));
        (details.first_items, details.last_items) =
            (digest(&self.first_items)?, digest(&self.last_items)?);
        details.note = self.note.as_deref();
        details.note.is_none_or(|note| Name::new(note).is_ok()).then_some(details)
    }
}

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}

fn from_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Entry {
    /// `None` for a device's row, which has a secret.
    pub fn of(entry: &Stored) -> Option<Self> {
        let name = entry.name().to_owned();
        Some(match EntryView::of(entry) {
            EntryView::Device(_) => return None,
            EntryView::Counter(value) => Self::Counter { name, value: Exact(value) },
            EntryView::Stock(stock) => Self::Stock { name, figures: stock.into() },
            EntryView::Hold(hold, items, details) => Self::Hold {
                key: name,
                status: hold.into(),
                items: items.iter().map(|item| item.borrowed().into()).collect(),
                details: Box::new(details.into()),
            },
            EntryView::Key(record, outcomes) => {
                Self::Key { key: name, record: Record::of(record, outcomes) }
            }
        })
    }

    pub fn into_entry(self) -> Option<Stored> {
        Some(match self {
            Self::Counter { name, value } => Stored::Counter { name, value: value.0 },
            Self::Stock { name, figures } => {
                Stored::Stock { name, stock: figures.to_stock().ok()? }
            }
            Self::Hold { key, status, items, details } => {
                let item = |HeldItem { name, units, completed }| {
                    Name::new(&name).is_ok().then_some(HoldItem { name, units, completed })
                };
                let items = items.into_iter().map(item).collect::<Option<_>>()?;
                Stored::hold(key, status.to_hold()?, items, details.to_details()?.into_owned())
            }
            Self::Key { key, record } => {
                let (record, outcomes) = record.to_record()?;
                Stored::key(key, record, outcomes)
            }
        })
    }
}
