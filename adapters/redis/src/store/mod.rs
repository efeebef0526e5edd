//! Counters, stock, holds, request keys, devices and the journal, in one hash and one index for each group.

mod caller;
mod calls;
mod devices;
mod journal;
mod listing;
mod options;
mod proof;
mod snapshot;
mod status;
mod unit;
mod wire;

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Cursor, Error, Finding, JournalEntry, JournalPage, JournalQuery, Setting, Store,
    StoreSettings, StoreStatus,
    backend::{
        BACKLOG_PAUSE, Backend, Call, CallAnswer, LeaseProvider, MissingPoolPolicy, PoolStorage,
        Span, Table, Visit, check_retention, run_as_call,
    },
    os::{ProcessLocal, locked},
};

use self::{caller::Caller, listing::Listing, options::CallKind};
use crate::{
    address::Address,
    inspect,
    lease::{Client, RedisPool},
};

/// Opens the store at `url`. It connects at the first call.
pub fn open_store(url: &str, retention: Duration) -> Result<Store, Error> {
    check_retention(retention)?;
    let address = Arc::new(Address::parse(url)?);
    let policy =
        if address.creates_store { MissingPoolPolicy::MayBeLost } else { MissingPoolPolicy::Lost };
    Ok(store_at(address, retention, policy))
}

pub(crate) fn store_at(
    address: Arc<Address>,
    retention: Duration,
    policy: MissingPoolPolicy,
) -> Store {
    let pool = RedisPool::new(address.clone(), policy);
    Store::new(RedisBackend { address, retention, pool, caller: ProcessLocal::new() })
}

#[derive(Debug)]
struct RedisBackend {
    address: Arc<Address>,
    retention: Duration,
    pool: RedisPool,
    caller: ProcessLocal<Mutex<Option<Caller>>>,
}

impl RedisBackend {
    fn with_caller<T>(&self, work: impl FnOnce(&mut Caller) -> T) -> T {
        let mut caller = locked(self.caller.get());
        work(caller.get_or_insert_with(|| Caller::new(self.address.clone(), self.retention)))
    }
}

impl Backend for RedisBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        calls::run(self, calls)
    }

    fn expire_some(&self) -> Result<bool, Error> {
        Ok(listing::page(self, ["list_backlog", "", ""], true)? == "=more")
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        Listing::new(self).of_table(table, span, visit)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        snapshot::visit(self, visit)
    }

    fn atomic_batch_len(&self) -> usize {
        calls::MAX_CALL_WEIGHT
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(&self.pool)
    }

    fn lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        Some(Box::new(Client::new(self.address.clone())))
    }

    fn inspect(&self) -> Vec<Finding> {
        self.with_caller(|caller| {
            // Finds the group's node. The calls that follow report a failure.
            let _ = caller.status();
            inspect::node(&mut caller.link)
        })
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.with_caller(Caller::status)
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.with_caller(|caller| caller.replace_status(old, new))
    }

    fn upgrade(&self) -> Result<bool, Error> {
        let mut has_changed = false;
        loop {
            let answer = self.with_caller(|caller| caller.admin(CallKind::Admin, &["upgrade"]))?;
            has_changed |= answer.starts_with('+');
            if !answer.ends_with("more") {
                return Ok(has_changed);
            }
            thread::sleep(BACKLOG_PAUSE);
        }
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        journal::settings(self)
    }

    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        journal::change_setting(self, setting)
    }

    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        journal::read(self, query)
    }

    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        journal::restore(self, after, entries)
    }
}
