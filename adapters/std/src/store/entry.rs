use std::ops::ControlFlow;

use tallymark_core::{Hold, HoldItem, KeyRecord, Stock, UnixMillis};

type Flow = ControlFlow<()>;
pub(super) const SKIP: Flow = ControlFlow::Continue(());

/// One thing that a store keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the named thing, under its name or key")]
pub enum Entry {
    Counter { name: String, value: i64 },
    Stock { name: String, stock: Stock },
    Hold { key: String, hold: Hold, items: Vec<HoldItem<String>> },
    Key { key: String, record: KeyRecord },
}

/// An [`Entry`] as an exhaustive enum, so that an adapter stops compiling when a kind is added.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Entry`")]
pub enum EntryView<'a> {
    Counter(i64),
    Stock(Stock),
    Hold(Hold, &'a [HoldItem<String>]),
    Key(KeyRecord),
}

impl<'a> EntryView<'a> {
    /// Everything of the entry but its name.
    pub fn of(entry: &'a Entry) -> Self {
        match entry {
            Entry::Counter { value, .. } => Self::Counter(*value),
            Entry::Stock { stock, .. } => Self::Stock(*stock),
            Entry::Hold { hold, items, .. } => Self::Hold(*hold, items),
            Entry::Key { record, .. } => Self::Key(*record),
        }
    }
}

impl Entry {
    /// Its name or key.
    pub fn name(&self) -> &str {
        match self {
            Self::Counter { name, .. } | Self::Stock { name, .. } => name,
            Self::Hold { key, .. } | Self::Key { key, .. } => key,
        }
    }

    /// When a store drops it, if it is an ended hold or a request key.
    pub fn retained_until(&self) -> Option<UnixMillis> {
        match EntryView::of(self) {
            EntryView::Counter(_) | EntryView::Stock(_) => None,
            EntryView::Hold(hold, _) => hold.due().filter(|_| !hold.is_open()),
            EntryView::Key(record) => Some(record.kept_until),
        }
    }

    /// False once [that time](Self::retained_until) has come. It then counts as missing.
    pub fn is_retained(&self, now: UnixMillis) -> bool {
        self.retained_until().is_none_or(|until| until > now)
    }

    pub(super) fn visit_counter(&self, visit: &mut dyn FnMut(&str, i64) -> Flow) -> Flow {
        if let Self::Counter { name, value } = self { visit(name, *value) } else { SKIP }
    }

    pub(super) fn visit_stock(&self, visit: &mut dyn FnMut(&str, Stock) -> Flow) -> Flow {
        if let Self::Stock { name, stock } = self { visit(name, *stock) } else { SKIP }
    }

    pub(super) fn visit_hold<R>(
        &self,
        visit: impl FnOnce(&str, Hold, &[HoldItem<&str>]) -> R,
    ) -> Option<R> {
        let Self::Hold { key, hold, items } = self else { return None };
        Some(visit(key, *hold, &items.iter().map(HoldItem::borrowed).collect::<Vec<_>>()))
    }

    pub(super) fn visit_key(&self, visit: &mut dyn FnMut(&str, KeyRecord) -> Flow) -> Flow {
        if let Self::Key { key, record } = self { visit(key, *record) } else { SKIP }
    }
}
