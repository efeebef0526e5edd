use std::{path::Path, sync::Mutex};

use tallymark_core::{Refusal, Request, StoreError, UnixMillis, ledger::Moment};
use tallymark_std::{
    Answer, Cursor, Error, ErrorKind, Finding, GatewayStorage, JournalEntry, JournalPage,
    JournalQuery, MAX_BATCH, Setting, SnapshotSpool, StoreSettings, StoreStatus,
    backend::{Backend, Call, CallAnswer, Database, PoolStorage, Span, Table, Visit, run_as_call},
    os::ProcessLocal,
};

use crate::{
    Sqlite,
    database::{DatabaseFile, Frozen, Intent},
    error::SqlError,
    inspect, journal,
    pool::Rows,
    schema::{self, Version},
    status,
    tables::SqlTables,
};

#[derive(Debug)]
pub(crate) struct SqliteBackend {
    pub database: DatabaseFile,
    pub settings: Sqlite,
    /// As this handle last left them.
    pub pool_rows: ProcessLocal<Mutex<Option<Rows>>>,
}

impl Backend for SqliteBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.list_entries(table, span, visit)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        if !self.database.exists()? {
            return Ok(Some(journal::ORIGIN));
        }
        // What is sound can be rescued although damage keeps holds from expiring.
        let expired = match self.expire_holds() {
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            expired => expired,
        };
        let snapshot = Snapshot { store: self, frozen: self.database.freeze()?, now: self.now() };
        // The log cannot be recycled while a snapshot is open, so that must not wait for `visit`.
        let spool = SnapshotSpool::new(self.folder());
        let (spool, listed) = spool.fill(move |spool| snapshot.list_tables(spool))?;
        spool.replay(visit).and(expired).and(listed)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.apply_calls(calls)
    }

    fn expire_some(&self) -> Result<bool, Error> {
        // Another thread's step counts as this one's, so that callers do not wait for both.
        Ok(self.database.another_thread_gives_way() || self.expire_some_holds()?)
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        self.read_settings()
    }

    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        self.write_setting(setting)
    }

    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        if query.after != Some(journal::ORIGIN) {
            return self.read_journal_page(query);
        }
        let page = self.read_journal_page(&query.clone().after(None))?;
        (page.start.position() == 0).then_some(page).ok_or(Refusal::TrimmedCursor.into())
    }

    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        self.write_journal_page(after, entries)
    }

    fn folder(&self) -> Option<&Path> {
        self.database.path().parent()
    }

    fn exists(&self) -> Result<bool, Error> {
        self.database.exists()
    }

    fn atomic_batch_len(&self) -> usize {
        MAX_BATCH
    }

    fn gateway_storage(&self) -> Option<&dyn GatewayStorage> {
        Some(self)
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }

    fn inspect(&self) -> Vec<Finding> {
        vec![inspect::file(&self.database)]
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.database.transact(Intent::Read, |db, _| status::read(db))
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        // A resume with a mistyped name must not create a store.
        if !new.is_suspended() && !self.database.exists()? {
            return Ok(*old == StoreStatus::default());
        }
        self.database.transact(Intent::Write, |db, _| status::replace(db, old, new))
    }

    fn upgrade(&self) -> Result<bool, Error> {
        self.database.check_has_one_name()?;
        let journal_start = Cursor::fresh(0)?;
        self.database.transact(Intent::Write, |db, _| schema::upgrade(db, journal_start))
    }
}

impl SqliteBackend {
    pub fn now(&self) -> UnixMillis {
        (self.settings.clock)()
    }
}

impl Database for SqliteBackend {
    type Error = SqlError;
    type Tables<'a> = SqlTables<'a>;

    fn transact<T>(
        &self,
        expects_writes: bool,
        mut work: impl FnMut(&mut SqlTables<'_>, Moment) -> Result<T, SqlError>,
    ) -> Result<T, Error> {
        self.database.transact(
            if expects_writes { Intent::Write } else { Intent::Read },
            |db, version| {
                let (mut tables, now) = (SqlTables::new(db, version), self.now());
                let done = work(&mut tables, Moment::new(now, self.settings.retention))?;
                if tables.has_expired_many() {
                    self.database.give_way();
                }
                tables.finish(now).map(|()| done)
            },
        )
    }

    fn as_row_damage(&self, error: SqlError) -> Result<Error, SqlError> {
        match error {
            SqlError::Damaged(_) | SqlError::Journal(_) => Ok(error.at(self.database.path())),
            _ => Err(error),
        }
    }
}

/// The store as it was at one moment, for reading.
struct Snapshot<'a> {
    store: &'a SqliteBackend,
    frozen: Frozen<'a>,
    now: UnixMillis,
}

impl Database for Snapshot<'_> {
    type Error = SqlError;
    type Tables<'a> = SqlTables<'a>;

    fn transact<T>(
        &self,
        _: bool,
        mut work: impl FnMut(&mut SqlTables<'_>, Moment) -> Result<T, SqlError>,
    ) -> Result<T, Error> {
        let moment = Moment::new(self.now, self.store.settings.retention);
        self.frozen.read(|db| work(&mut SqlTables::new(db, Version::read(db)?), moment))
    }

    fn as_row_damage(&self, error: SqlError) -> Result<Error, SqlError> {
        self.store.as_row_damage(error)
    }
}
