//! A file's entries as requests to the store.

use tallymark::{
    Entry, Error, MAX_BATCH, Refusal, Reply, Request, Store, StoreError, backend::Backend,
};

use super::check::Summary;
use crate::{
    entry::{self, is_hold_or_key},
    source::Entries,
};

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
                weight += entry::weight(&entry);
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
