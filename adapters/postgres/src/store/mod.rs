//! A store on connections of its own.

mod calls;
mod counting;
mod journal;
mod link;
mod pool;
mod proof;
mod recovery;
mod sessions;
mod transaction;
mod view;

use std::{sync::Mutex, time::Duration};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Cursor, Error, Finding, JournalEntry, JournalPage, JournalQuery, MAX_BATCH, Setting,
    Store, StoreSettings, StoreStatus,
    backend::{Backend, Call, CallAnswer, Database, PoolStorage, Span, Table, Visit, run_as_call},
    os::ProcessLocal,
};

use self::{link::Mode, proof::Memory, sessions::Sessions, view::Live};
use crate::{Schema, connect::Address, inspect, step::RowId};

/// Opens the store that a `postgres://` URL names. It connects at the first call.
pub fn open_store(url: &str, retention: Duration) -> Result<Store, Error> {
    let address = Address::parse(url)?;
    let schema = Schema::at(&address)?.retention(retention)?;
    let location = format!("{}, schema {}", address.location(), schema.name());
    let (sessions, memory) = (ProcessLocal::new(), ProcessLocal::new());
    Ok(Store::new(PostgresBackend { address, schema, location, sessions, memory }))
}

#[derive(Debug)]
struct PostgresBackend {
    address: Address,
    schema: Schema,
    location: String,
    sessions: ProcessLocal<Sessions>,
    memory: ProcessLocal<Mutex<Memory>>,
}

impl Backend for PostgresBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        Live::for_listing(self).list_entries(table, span, visit)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.run_at_once(calls)
    }

    fn run_behind(&self, row: &str, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.run_after(&RowId::from_line(row), calls)
    }

    fn expire_some(&self) -> Result<bool, Error> {
        Live::new(self).expire_some_holds()
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        self.take_snapshot(visit)
    }

    fn exists(&self) -> Result<bool, Error> {
        let look = self.schema.look_statement();
        let found = self.transaction(Mode::Brief, |tx| tx.link.query(&look, &[]))?;
        Ok(found.as_deref() != Some("missing"))
    }

    fn atomic_batch_len(&self) -> usize {
        MAX_BATCH
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }

    fn inspect(&self) -> Vec<Finding> {
        inspect::findings(&self.address, &self.schema)
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.transaction(Mode::Brief, |tx| {
            tx.head()?;
            Ok(tx.stored_status.clone())
        })
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.transaction(Mode::Patient, |tx| {
            if old == new { tx.enter() } else { tx.enter_alone() }?;
            let is_unchanged = tx.stored_status == *old;
            if is_unchanged && old != new {
                tx.link.put_status(new)?;
            }
            Ok(is_unchanged)
        })
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        self.transaction(Mode::Brief, |tx| Ok(tx.head()?.settings))
    }

    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        self.change_journal(|view| view.write_setting(setting))
    }

    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        self.journal_page(query)
    }

    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        self.change_journal(|view| view.write_journal_page(after, entries))
    }
}
