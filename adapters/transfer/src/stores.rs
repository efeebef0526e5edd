//! What a backup, a restore, a move and an import ask of a store of any kind.

use std::ops::ControlFlow::Break;

use tallymark::{
    Entry, Error, Store, SystemClock, UnixMillis,
    backend::{Backend, Span, Table},
};
use tallymark_pool::{PoolBackup, WorkerPool};
use tallymark_std::backend::continue_if;

/// Takes entries, and ends the pass over them by failing.
pub type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Error>;

pub fn read_entries(store: &Store, sink: Sink<'_>) -> Result<(), Error> {
    let mut taken = Ok(());
    let listed = store.snapshot(|entry| {
        taken = sink(entry);
        continue_if(taken.is_ok())
    });
    taken.and(listed)
}

pub fn has_entries(store: &Store) -> Result<bool, Error> {
    let (tables, mut found) = (if store.require_holds().is_ok() { 4 } else { 2 }, false);
    for &table in &Table::ALL[..tables] {
        store.list(table, Span::After(""), &mut |_| {
            found = true;
            Break(())
        })?;
    }
    Ok(found)
}

/// Lifts the suspension of the import, restore or move with this mark.
pub fn finish_import(store: &Store, mark: &str) -> Result<(), Error> {
    store.update_status(|status| {
        status.finish_import(mark);
        Ok(())
    })
}

/// `None` if the store has no pool of worker ids.
pub fn read_pool(store: &Store) -> Result<Option<PoolBackup>, Error> {
    match store.pool() {
        Some(_) => WorkerPool::of(store)?.backup(),
        None => store.remote_pool()?.map(|text| text.parse()).transpose(),
    }
}

/// The time on the store's clock, where it can tell that, and otherwise on ours.
pub fn time_of(store: &Store) -> Result<UnixMillis, Error> {
    let mut time = SystemClock::read();
    if let Some(storage) = store.pool() {
        storage.update(false, &mut |_, now| {
            time = now;
            Ok(Vec::new())
        })?;
    }
    Ok(time)
}

/// Where the store is, for people to read. It has no password.
pub fn location(store: &Store) -> String {
    (store.pool().map(|pool| pool.location()))
        .or_else(|| Some(store.lease_provider()?.location()))
        .or_else(|| Some(store.folder()?.display().to_string()))
        .map_or_else(|| "another store".into(), |place| place.replace(char::is_control, " "))
}
