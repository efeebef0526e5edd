mod journal;
mod tables;

use std::{
    collections::HashMap,
    convert::Infallible,
    fmt,
    panic::RefUnwindSafe,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tallymark_core::{
    Request, StoreError, UnixMillis,
    ledger::{DEFAULT_RETENTION, Moment},
};

pub(crate) use self::tables::MemoryTables;
use crate::{
    Answer, Cursor, Error, ErrorKind, GatewayStorage, JournalEntry, JournalPage, JournalQuery,
    MAX_BATCH, Setting, Store, StoreSettings, StoreStatus, SystemClock,
    backend::{
        Backend, Call, CallAnswer, Database, MissingPoolPolicy, PoolStep, PoolStorage, Span, Table,
        Visit, check_retention, run_as_call,
    },
    os::{Process, locked},
};

/// The settings of a [`Store`] in memory, for tests. It has holds, request keys, a journal and a pool
/// of worker ids, so a server runs on it too.
///
/// It forgets everything when its last handle is dropped, so it has no URL that a deployment could
/// name. A forked child cannot use it, since parent and child would give out the same values.
///
/// ```
/// # use std::{sync::atomic::{AtomicU64, Ordering::Relaxed}, time::Duration};
/// # use tallymark_core::{CounterStore, HoldStore, UnixMillis};
/// # use tallymark_std::InMemory;
/// static NOW_MS: AtomicU64 = AtomicU64::new(0);
///
/// let mut store = InMemory::new().clock(|| UnixMillis(NOW_MS.load(Relaxed))).open()?;
/// store.init("seats", 1, false)?;
/// store.create_hold("order-17", &[("seats", 1)], Some(Duration::from_secs(600)))?;
/// NOW_MS.store(600_000, Relaxed);
/// assert!(store.complete_hold("order-17").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct InMemory {
    retention: Duration,
    clock: Arc<dyn Fn() -> UnixMillis + Send + Sync + RefUnwindSafe>,
}

impl InMemory {
    /// The default settings.
    pub fn new() -> Self {
        Self { retention: DEFAULT_RETENTION, clock: Arc::new(SystemClock::read) }
    }

    /// Keeps ended holds and request keys for this long, in place of 24 hours.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// Times holds, request keys and leases by this clock, in place of the system's.
    pub fn clock(
        self,
        clock: impl Fn() -> UnixMillis + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Makes a new, empty store.
    pub fn open(self) -> Result<Store, Error> {
        check_retention(self.retention)?;
        Ok(Store::new(MemoryBackend::new(self, MemoryTables::new(Cursor::fresh(0)?))))
    }
}

impl Default for InMemory {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemory").field("retention", &self.retention).finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct MemoryBackend {
    settings: InMemory,
    owner: Process,
    tables: Mutex<MemoryTables>,
    pool: Mutex<HashMap<String, String>>,
}

impl MemoryBackend {
    fn new(settings: InMemory, tables: MemoryTables) -> Self {
        Self { settings, owner: Process::current(), tables: tables.into(), pool: Mutex::default() }
    }

    fn lock<'a, T>(&self, part: &'a Mutex<T>) -> Result<MutexGuard<'a, T>, Error> {
        let message =
            "a forked child cannot use its parent's store in memory, as values would repeat";
        let locking = self.owner.is_current().then(|| locked(part));
        locking.ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }
}

impl Database for MemoryBackend {
    type Error = Infallible;
    type Tables<'a> = MemoryTables;

    fn transact<T>(
        &self,
        _: bool,
        mut work: impl FnMut(&mut MemoryTables, Moment) -> Result<T, Infallible>,
    ) -> Result<T, Error> {
        let (mut tables, now) = (self.lock(&self.tables)?, (self.settings.clock)());
        let Ok(done) = work(&mut tables, Moment::new(now, self.settings.retention));
        tables.drop_old(now);
        Ok(done)
    }
}

impl Backend for MemoryBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.list_entries(table, span, visit)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        self.expire_holds()?;
        let (copy, now) =
            self.transact(false, |tables, at| Ok((tables.without_entries(), at.now())))?;
        Self::new(self.settings.clone().clock(move || now), copy).list_tables(visit)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.apply_calls(calls)
    }

    fn expire_some(&self) -> Result<bool, Error> {
        self.expire_some_holds()
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        self.read_settings()
    }

    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        self.write_setting(setting)
    }

    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        self.read_journal_page(query)
    }

    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        self.write_journal_page(after, entries)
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

    fn status(&self) -> Result<StoreStatus, Error> {
        Ok(self.lock(&self.tables)?.status.clone())
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        let status = &mut self.lock(&self.tables)?.status;
        Ok((status == old).then(|| status.clone_from(new)).is_some())
    }
}

impl PoolStorage for MemoryBackend {
    fn location(&self) -> String {
        "memory".into()
    }

    fn update(&self, _: bool, step: PoolStep<'_>) -> Result<(), Error> {
        let mut fields = self.lock(&self.pool)?;
        let changes = step(&fields, (self.settings.clock)())?;
        changes.into_iter().for_each(|change| change.apply(&mut fields));
        Ok(())
    }

    fn missing_pool_policy(&self) -> MissingPoolPolicy {
        MissingPoolPolicy::New
    }
}
