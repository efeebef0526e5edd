//! A file's entries as requests to the store.

use tallymark::{
    CounterOp, Entry, Error, HoldItem, HoldOp, MAX_BATCH, Op, Refusal, Reply, Request, StockOp,
    Store, StoreError,
    backend::{Backend, Table},
};
use tallymark_std::EntryView;

use super::{check::Summary, is_hold_or_key};
use crate::source::Entries;

/// Visits the entries to import, with their lines, a batch at a time. Counters and stock come
/// first wherever they are in the file, since an open hold takes over its stocks' reserved units.
pub fn in_batches(
    file: &mut Entries<'_>,
    summary: &Summary,
    mut visit: impl FnMut(&[(u64, Entry)]) -> Result<(), Error>,
) -> Result<(), Error> {
    for holds_and_keys in [false].into_iter().chain(summary.has_holds_or_keys.then_some(true)) {
        let (mut batch, mut weight) = (Vec::new(), 0);
        file.read(&mut |line, entry| {
            if is_hold_or_key(&entry) == holds_and_keys {
                weight += if let Entry::Hold { items, .. } = &entry { items.len() } else { 1 };
                batch.push((line, entry));
            }
            if weight >= MAX_BATCH {
                visit(&batch)?;
                batch.clear();
                weight = 0;
            }
            Ok(())
        })?;
        visit(&batch)?;
    }
    Ok(())
}

/// Sends a batch. A failure of the store ends the import, which can then be run again.
pub fn send(store: &Store, requests: &[Request<'_>]) -> Result<Vec<Result<Reply, Refusal>>, Error> {
    let unless_failed = |answer| match answer {
        Ok(reply) => Ok(Ok(reply)),
        Err(StoreError::Refused(refusal)) => Ok(Err(refusal)),
        Err(StoreError::Store(error)) => Err(error),
    };
    // Past the queue, where other callers' requests could push these into two steps.
    let backend = store.wrapped().unwrap_or(store);
    backend.run(requests).into_iter().map(unless_failed).collect()
}

/// The request that reads what the store has under an entry's name.
pub fn read_request(entry: &Entry) -> Request<'_> {
    let op = match Table::of(entry) {
        Table::Counters => Op::Counter(CounterOp::Get),
        Table::Stocks => Op::Stock(StockOp::Get),
        Table::Holds => Op::Hold(HoldOp::Get),
        Table::Keys => Op::GetKey,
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
        EntryView::Hold(hold, _, _) => Op::Hold(HoldOp::Restore { hold, items }),
        EntryView::Key(record, _) => Op::RestoreKey(record),
    };
    Request::new(entry.name(), op)
}

pub fn items_of(entry: &Entry) -> Vec<HoldItem<&str>> {
    match entry {
        Entry::Hold { items, .. } => items.iter().map(HoldItem::borrowed).collect(),
        _ => Vec::new(),
    }
}
