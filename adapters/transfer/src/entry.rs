//! What every transfer needs to know of an entry.

use tallymark::{
    CounterOp, Entry, HoldItem, HoldOp, HoldRecord, Op, Request, StockOp, backend::Table,
};
use tallymark_std::EntryView;

/// An entry's kind, as an export spells it.
pub fn kind(entry: &Entry) -> &'static str {
    match EntryView::of(entry) {
        EntryView::Counter(_) => "counter",
        EntryView::Stock(_) => "stock",
        EntryView::Hold(..) => "hold",
        EntryView::Key(..) => "key",
        EntryView::Device(_) => "device",
    }
}

pub fn is_hold_or_key(entry: &Entry) -> bool {
    matches!(Table::of(entry), Table::Holds | Table::Keys)
}

/// How much of a batch it takes up.
pub fn weight(entry: &Entry) -> usize {
    match EntryView::of(entry) {
        EntryView::Counter(_) | EntryView::Stock(_) | EntryView::Device(_) => 1,
        EntryView::Hold(_, items, _) => items.len(),
        EntryView::Key(_, outcomes) => 1 + outcomes.len(),
    }
}

/// Whether a store of an older format refuses it. A hold's times do not count.
pub fn needs_upgrade(entry: &Entry) -> bool {
    write_request(entry, &items_of(entry), false).needs_upgrade()
}

/// The same without the times at which a hold was created and ended. No rule depends on those.
pub fn without_times(entry: Entry) -> Entry {
    let Entry::HoldWithDetails(HoldRecord { key, hold, items, mut details, .. }) = entry else {
        return entry;
    };
    (details.created, details.ended) = (None, None);
    Entry::hold(key, hold, items, details)
}

/// The request that reads what the store has under an entry's name.
pub fn read_request(entry: &Entry) -> Request<'_> {
    let op = match EntryView::of(entry) {
        EntryView::Counter(_) => Op::Counter(CounterOp::Get),
        EntryView::Stock(_) => Op::Stock(StockOp::Get),
        EntryView::Hold(..) => Op::Hold(HoldOp::Get),
        EntryView::Key(..) | EntryView::Device(_) => Op::GetKey,
    };
    Request::new(entry.name(), op)
}

/// The request that writes an entry. `items` come from [`items_of`].
pub fn write_request<'a>(
    entry: &'a Entry,
    items: &'a [HoldItem<&'a str>],
    replace: bool,
) -> Request<'a> {
    let op = match EntryView::of(entry) {
        EntryView::Counter(value) if replace => Op::Counter(CounterOp::Set(value)),
        EntryView::Counter(value) => Op::Counter(CounterOp::Create(value)),
        EntryView::Stock(stock) if replace => Op::Stock(StockOp::Set(stock)),
        EntryView::Stock(stock) => Op::Stock(StockOp::Create(stock)),
        EntryView::Hold(hold, _, details) => Op::Hold(HoldOp::restore(hold, items, details)),
        EntryView::Key(record, []) => Op::RestoreKey(record),
        EntryView::Key(record, outcomes) => Op::RestoreTransactionKey(record, outcomes),
        // No request writes one, and this one changes nothing.
        EntryView::Device(_) => Op::GetKey,
    };
    Request::new(entry.name(), op)
}

pub fn items_of(entry: &Entry) -> Vec<HoldItem<&str>> {
    match EntryView::of(entry) {
        EntryView::Hold(_, items, _) => items.iter().map(HoldItem::borrowed).collect(),
        _ => Vec::new(),
    }
}
