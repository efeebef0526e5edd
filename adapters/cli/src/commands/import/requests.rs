//! A file's entries as requests to the store.

use tallymark::{
    CounterOp, Entry, HoldItem, HoldOp, MAX_BATCH, Op, Refusal, Reply, Request, StockOp, Store,
    StoreError,
};

use crate::{failure::Failure, transfer::Source};

/// Hands over the wanted entries with their lines, a batch at a time.
pub fn in_batches(
    source: &Source,
    is_wanted: impl Fn(&Entry) -> bool,
    mut take: impl FnMut(&[(u64, Entry)]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut batch, mut weight) = (Vec::new(), 0);
    source.read(&mut |line, entry| {
        if is_wanted(&entry) {
            weight += if let Entry::Hold { items, .. } = &entry { items.len() } else { 1 };
            batch.push((line, entry));
        }
        if weight >= MAX_BATCH {
            take(&batch)?;
            batch.clear();
            weight = 0;
        }
        Ok(())
    })?;
    take(&batch)
}

/// Sends a batch. A failure of the store ends the import, which can then be run again.
pub fn ask(
    store: &Store,
    requests: &[Request<'_>],
) -> Result<Vec<Result<Reply, Refusal>>, Failure> {
    let unless_failed = |answer| match answer {
        Ok(reply) => Ok(Ok(reply)),
        Err(StoreError::Refused(refusal)) => Ok(Err(refusal)),
        Err(StoreError::Store(error)) => Err(Failure::from(error)),
    };
    store.batch(requests)?.into_iter().map(unless_failed).collect()
}

/// The request that reads an entry's namesake in the store.
pub fn lookup(entry: &Entry) -> Request<'_> {
    let op = match entry {
        Entry::Counter { .. } => Op::Counter(CounterOp::Get),
        Entry::Stock { .. } => Op::Stock(StockOp::Get),
        Entry::Hold { .. } => Op::Hold(HoldOp::Get),
        _ => Op::GetKey,
    };
    Request::new(entry.name(), op)
}

/// The request that writes an entry. `items` are its own, borrowed.
pub fn restoring<'a>(
    entry: &'a Entry,
    items: &'a [HoldItem<&'a str>],
    replace: bool,
) -> Request<'a> {
    let op = match *entry {
        Entry::Counter { value, .. } if replace => Op::Counter(CounterOp::Set(value)),
        Entry::Counter { value, .. } => Op::Counter(CounterOp::Create(value)),
        Entry::Stock { stock, .. } if replace => Op::Stock(StockOp::Set(stock)),
        Entry::Stock { stock, .. } => Op::Stock(StockOp::Create(stock)),
        Entry::Hold { hold, .. } => Op::Hold(HoldOp::Restore { hold, items }),
        Entry::Key { record, .. } => Op::RestoreKey(record),
        _ => return lookup(entry),
    };
    Request::new(entry.name(), op)
}

pub fn items_of(entry: &Entry) -> Vec<HoldItem<&str>> {
    match entry {
        Entry::Hold { items, .. } => items.iter().map(HoldItem::borrowed).collect(),
        _ => Vec::new(),
    }
}
