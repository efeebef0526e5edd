use std::ops::ControlFlow;

use tallymark_core::{Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock, UnixMillis};

use crate::backend::DeviceRow;

type Flow = ControlFlow<()>;
pub(super) const SKIP: Flow = ControlFlow::Continue(());

/// One thing that a store keeps.
///
/// A back end lists the last two kinds where there is that much to say. [`Store`](crate::Store) and its
/// async twin give them as [plain](Self::into_plain) holds and keys.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the named thing, under its name or key")]
pub enum Entry {
    Counter {
        name: String,
        value: i64,
    },
    Stock {
        name: String,
        stock: Stock,
    },
    Hold {
        key: String,
        hold: Hold,
        items: Vec<HoldItem<String>>,
    },
    Key {
        key: String,
        record: KeyRecord,
    },
    HoldWithDetails(HoldRecord),
    TransactionKey {
        key: String,
        record: KeyRecord,
        outcomes: Vec<Outcome>,
    },
    /// Only a [back end](crate::backend::Backend) lists these.
    Device(DeviceRow),
}

/// All that a store knows of a hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HoldRecord {
    /// Its key.
    pub key: String,
    /// Its state and its revision.
    pub hold: Hold,
    /// Its items.
    pub items: Vec<HoldItem<String>>,
    /// When it was created and ended, and its note.
    pub details: HoldDetails<String>,
}

/// An [`Entry`] as an exhaustive enum, so that an adapter stops compiling when a kind is added.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Entry`")]
pub enum EntryView<'a> {
    Counter(i64),
    Stock(Stock),
    Hold(Hold, &'a [HoldItem<String>], HoldDetails<&'a str>),
    /// With the outcomes of a transaction's operations.
    Key(KeyRecord, &'a [Outcome]),
    Device(&'a DeviceRow),
}

impl<'a> EntryView<'a> {
    /// Everything of the entry but its name.
    pub fn of(entry: &'a Entry) -> Self {
        match entry {
            Entry::Counter { value, .. } => Self::Counter(*value),
            Entry::Stock { stock, .. } => Self::Stock(*stock),
            Entry::Hold { hold, items, .. } => Self::Hold(*hold, items, HoldDetails::NONE),
            Entry::HoldWithDetails(it) => Self::Hold(it.hold, &it.items, it.details.borrowed()),
            Entry::Key { record, .. } => Self::Key(*record, &[]),
            Entry::TransactionKey { record, outcomes, .. } => Self::Key(*record, outcomes),
            Entry::Device(row) => Self::Device(row),
        }
    }
}

impl Entry {
    /// A hold, as the plainest kind of entry that loses nothing.
    pub fn hold(
        key: String,
        hold: Hold,
        items: Vec<HoldItem<String>>,
        details: HoldDetails<String>,
    ) -> Self {
        match details == HoldDetails::NONE {
            true => Self::Hold { key, hold, items },
            false => Self::HoldWithDetails(HoldRecord { key, hold, items, details }),
        }
    }

    /// A request key, with the outcomes of its operations if it is a transaction's.
    pub fn key(key: String, record: KeyRecord, outcomes: Vec<Outcome>) -> Self {
        match outcomes.is_empty() {
            true => Self::Key { key, record },
            false => Self::TransactionKey { key, record, outcomes },
        }
    }

    /// The same entry without a hold's details or a transaction's outcomes.
    pub fn into_plain(self) -> Self {
        match self {
            Self::HoldWithDetails(HoldRecord { key, hold, items, .. }) => {
                Self::Hold { key, hold, items }
            }
            Self::TransactionKey { key, record, .. } => Self::Key { key, record },
            plain => plain,
        }
    }

    /// The hold, if it is one.
    pub fn into_hold(self) -> Option<HoldRecord> {
        match self {
            Self::Hold { key, hold, items } => {
                Some(HoldRecord { key, hold, items, details: HoldDetails::NONE })
            }
            Self::HoldWithDetails(record) => Some(record),
            _ => None,
        }
    }

    /// Its name or key.
    pub fn name(&self) -> &str {
        match self {
            Self::Counter { name, .. }
            | Self::Stock { name, .. }
            | Self::Device(DeviceRow { name, .. }) => name,
            Self::Hold { key, .. }
            | Self::Key { key, .. }
            | Self::HoldWithDetails(HoldRecord { key, .. })
            | Self::TransactionKey { key, .. } => key,
        }
    }

    /// When a store drops it, if it is an ended hold or a request key.
    pub fn retained_until(&self) -> Option<UnixMillis> {
        match EntryView::of(self) {
            EntryView::Counter(_) | EntryView::Stock(_) | EntryView::Device(_) => None,
            EntryView::Hold(hold, ..) => hold.due().filter(|_| !hold.is_open()),
            EntryView::Key(record, _) => Some(record.kept_until),
        }
    }

    /// False once [that time](Self::retained_until) has come. It then counts as missing.
    pub fn is_retained(&self, now: UnixMillis) -> bool {
        self.retained_until().is_none_or(|until| until > now)
    }

    /// Gives a counter to the visitor of a listing, and passes over any other entry.
    #[doc(hidden)]
    pub fn visit_counter(&self, visit: &mut dyn FnMut(&str, i64) -> Flow) -> Flow {
        if let Self::Counter { name, value } = self { visit(name, *value) } else { SKIP }
    }

    /// The same for a stock.
    #[doc(hidden)]
    pub fn visit_stock(&self, visit: &mut dyn FnMut(&str, Stock) -> Flow) -> Flow {
        if let Self::Stock { name, stock } = self { visit(name, *stock) } else { SKIP }
    }

    /// The same for a hold. It gives `None` for any other entry.
    #[doc(hidden)]
    pub fn visit_hold<R>(
        &self,
        visit: impl FnOnce(&str, Hold, &[HoldItem<&str>]) -> R,
    ) -> Option<R> {
        let EntryView::Hold(hold, items, _) = EntryView::of(self) else { return None };
        Some(visit(self.name(), hold, &items.iter().map(HoldItem::borrowed).collect::<Vec<_>>()))
    }

    /// The same for a request key.
    #[doc(hidden)]
    pub fn visit_key(&self, visit: &mut dyn FnMut(&str, KeyRecord) -> Flow) -> Flow {
        if let EntryView::Key(record, _) = EntryView::of(self) {
            visit(self.name(), record)
        } else {
            SKIP
        }
    }
}
