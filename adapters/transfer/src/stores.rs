//! What a backup, a restore, a move and an import ask of a store of any kind.

use std::ops::ControlFlow::Break;

use tallymark::{
    CounterOp, Cursor, Entry, Error, ErrorKind, JournalQuery, Refusal, Request, Store, StoreError,
    SystemClock, Transaction, UnixMillis,
    backend::{Backend, Span, Table},
};
use tallymark_pool::{PoolBackup, WorkerPool};
use tallymark_std::backend::continue_if;

use crate::devices::{check_none_hidden, hides_devices};

/// Takes entries, and ends the pass over them by failing.
pub type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Error>;

/// Reads every entry, or fails. Returns the journal's cursor at the moment of the snapshot, if the journal is on.
pub fn read_entries(store: &Store, sink: Sink<'_>) -> Result<Option<Cursor>, Error> {
    check_none_hidden(store)?;
    let mut taken = Ok(());
    let listed = Backend::snapshot(store, &mut |entry| {
        taken = sink(entry);
        continue_if(taken.is_ok())
    });
    let cursor = taken.and(listed)?;
    // Its first device may have been added meanwhile.
    check_none_hidden(store).map(|()| cursor)
}

/// Why it cannot keep a hold's details, or the request key of a number or a transaction. Those come
/// with transactions, so it is asked for one that only reads.
pub fn lacks_newest_entries(store: &Store) -> Result<Option<Error>, Error> {
    let read = [Request::counter("tallymark", CounterOp::Get)];
    lack(store.transaction(Transaction::new(&read)).map_err(|error| error.cause))
}

/// Why it cannot keep a journal or settings.
pub fn lacks_journal(store: &Store) -> Result<Option<Error>, Error> {
    lack(store.read_journal(&JournalQuery::new().last(1)))
}

/// Its kind is `Refused` if an upgrade would help, and otherwise `Unsupported`.
pub fn lack<T>(answer: Result<T, StoreError<Error>>) -> Result<Option<Error>, Error> {
    match answer {
        Err(StoreError::Refused(why @ Refusal::NeedsUpgrade)) => Ok(Some(why.into())),
        Err(StoreError::Store(why)) if why.kind() == ErrorKind::Unsupported => Ok(Some(why)),
        Err(StoreError::Store(why)) => Err(why),
        _ => Ok(None),
    }
}

/// Why a copy must not go into this store, in words that follow its name.
pub fn why_used(store: &Store) -> Result<Option<&'static str>, Error> {
    if has_entries(store)? {
        return Ok(Some("is not empty"));
    }
    match store.read_journal(&JournalQuery::new().last(1)) {
        Ok(page) => {
            Ok((page.start != page.end).then_some("is not empty, as its journal has entries"))
        }
        lacking => lack(lacking).map(|_| None),
    }
}

fn has_entries(store: &Store) -> Result<bool, Error> {
    for &table in if store.require_holds().is_ok() { Table::ALL } else { &Table::ALL[..2] } {
        if has_rows(store, table)? {
            return Ok(true);
        }
    }
    hides_devices(store)
}

pub fn has_rows(store: &Store, table: Table) -> Result<bool, Error> {
    let mut found = false;
    store.list(table, Span::After(""), &mut |_| {
        found = true;
        Break(())
    })?;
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
