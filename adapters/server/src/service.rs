//! What requests share: the store and its pool, and whether they answer.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark::{
    AsyncStore, CounterOp, Error, ErrorKind, Layout, Request, Store, StoreError, SuspendReason,
};
use tallymark_pool::{PoolSnapshot, WorkerPool, check_layout};
use tallymark_std::{backend::LeaseProvider, off_runtime};
use tallymark_wire::MAX_BODY;
use tokio::{
    sync::{self, Semaphore, watch},
    time::{sleep, timeout},
};

use crate::{
    Settings, census::Censuses, expiry::Expiry, followers::Followers, health::Health, lanes::Lanes,
    metrics::Metrics, opening, replies::Replies, response::ApiError, suspension::Suspension,
};

/// How long a request may wait for the store. It exceeds the default timeouts of PostgreSQL and Redis,
/// so that the client gets the store's own error.
pub(crate) const STORE_TIMEOUT: Duration = Duration::from_secs(8);
const PROBE_EVERY: Duration = Duration::from_secs(1);
const PROBE_WHILE_DOWN_EVERY: Duration = Duration::from_millis(200);
/// Each large request can take megabytes.
const LARGE_REQUESTS_AT_ONCE: usize = 4;
/// The total size of the bodies being worked on, which take about ten times as much memory.
const BYTES_AT_ONCE: usize = MAX_BODY;
const LISTINGS_AT_ONCE: usize = 4;
/// Changes to devices, and checks of their tokens, that each have a thread. Reports need none.
const DEVICE_CALLS_AT_ONCE: usize = 16;
const ACCESS_CHECKS_AT_ONCE: usize = 8;
const SNAPSHOTS_AT_ONCE: usize = 2;
const JOURNAL_READS_AT_ONCE: usize = 2;
/// The total size of the journal's pages that are on their way to clients.
const JOURNAL_BYTES_AT_ONCE: usize = 64 << 20;

pub(crate) struct Service {
    pub settings: Settings,
    pub store: AsyncStore,
    pub pool: WorkerPool,
    pub store_health: Health,
    pub suspension: Arc<Suspension>,
    /// A change has failed, so the probe must make one: a full disk still reads.
    doubts_writing: AtomicBool,
    /// Set once the pool has been opened.
    pub lanes: sync::OnceCell<Lanes>,
    pub metrics: Metrics,
    pub censuses: Censuses,
    pub replies: Mutex<Replies>,
    pub large_requests: Arc<Semaphore>,
    pub bytes_at_work: Arc<Semaphore>,
    /// For the bodies of calls that wait for holds to expire or for a locked row, in place of the two above.
    pub bytes_waiting: Arc<Semaphore>,
    pub snapshots: Arc<Semaphore>,
    pub listings: Arc<Semaphore>,
    pub device_changes: Arc<Semaphore>,
    /// Apart from the others, since anyone can ask for a check.
    pub device_tokens: Arc<Semaphore>,
    /// Apart from the listings, so that a search does not hold up a sale.
    pub access_checks: Arc<Semaphore>,
    pub journal_reads: Arc<Semaphore>,
    pub journal_bytes: Arc<Semaphore>,
    pub expiry: Expiry,
    pub followers: Followers,
    /// It is about to stop, and sends its clients elsewhere.
    pub is_draining: AtomicBool,
    /// Requests that are only waiting end once this is true.
    pub is_stopping: watch::Sender<bool>,
    administration: Arc<Semaphore>,
    /// Requests wait here for the pool, and not each on a thread.
    provider: Arc<sync::Mutex<Box<dyn LeaseProvider>>>,
}

impl Service {
    pub fn new(store: Store, settings: Settings) -> Result<Self, Error> {
        let pool = WorkerPool::of(&store)?;
        Lanes::check(&settings)?;
        Ok(Self {
            followers: Followers::new(most_waiting(&settings)),
            settings,
            store: store.into(),
            store_health: Health::new("store"),
            suspension: Arc::default(),
            doubts_writing: false.into(),
            lanes: sync::OnceCell::new(),
            metrics: Metrics::new(),
            censuses: Censuses::default(),
            replies: Mutex::default(),
            large_requests: Arc::new(Semaphore::new(LARGE_REQUESTS_AT_ONCE)),
            bytes_at_work: Arc::new(Semaphore::new(BYTES_AT_ONCE)),
            bytes_waiting: Arc::new(Semaphore::new(BYTES_AT_ONCE)),
            journal_reads: Arc::new(Semaphore::new(JOURNAL_READS_AT_ONCE)),
            journal_bytes: Arc::new(Semaphore::new(JOURNAL_BYTES_AT_ONCE)),
            expiry: Expiry::default(),
            is_draining: false.into(),
            is_stopping: watch::Sender::new(false),
            snapshots: Arc::new(Semaphore::new(SNAPSHOTS_AT_ONCE)),
            listings: Arc::new(Semaphore::new(LISTINGS_AT_ONCE)),
            device_changes: Arc::new(Semaphore::new(DEVICE_CALLS_AT_ONCE)),
            device_tokens: Arc::new(Semaphore::new(DEVICE_CALLS_AT_ONCE)),
            access_checks: Arc::new(Semaphore::new(ACCESS_CHECKS_AT_ONCE)),
            administration: Arc::new(Semaphore::new(1)),
            provider: Arc::new(pool.lease_provider().into()),
            pool,
        })
    }

    /// Opens the pool. A store that is out of reach, or that a move is still filling, is not an error.
    pub async fn start(&self) -> Result<(), Error> {
        match async { self.try_the_pool(self.try_the_store().await?).await }.await {
            Err(error)
                if !matches!(
                    error.kind(),
                    ErrorKind::Unavailable | ErrorKind::OutcomeUnknown | ErrorKind::Suspended
                ) =>
            {
                return Err(error);
            }
            outcome => self.store_health.note(outcome),
        }
        if let Some(lanes) = self.lanes.get() {
            lanes.prepare().await;
        }
        Ok(())
    }

    pub async fn watch_store(&self) {
        loop {
            let is_up = self.store_health.check().is_ok();
            sleep(if is_up { PROBE_EVERY } else { PROBE_WHILE_DOWN_EVERY }).await;
            self.store_health.follow(self.probe()).await;
        }
    }

    pub fn lanes(&self) -> Result<&Lanes, ApiError> {
        let starting = || ApiError::new("unavailable", "the server is starting");
        self.lanes.get().ok_or_else(|| self.store_health.check().err().unwrap_or_else(starting))
    }

    pub fn layout(&self) -> Result<Layout, ApiError> {
        Ok(self.lanes()?.layout)
    }

    /// Refuses a client whose ids would not be of the pool's kind.
    pub fn check_layout(&self, given: Option<Layout>) -> Result<Layout, ApiError> {
        Ok(check_layout(self.layout()?, given)?)
    }

    /// Tells the probe what a failed call has shown. `resumed_ms` is the suspension's from before the call.
    pub async fn note_failure(&self, kind: ErrorKind, resumed_ms: u64) {
        match kind {
            ErrorKind::Suspended | ErrorKind::Unsupported => {}
            // Before the reply, so that whoever gets it finds the store suspended.
            ErrorKind::RolledBack if !self.suspension.has(SuspendReason::RolledBack) => {
                let _ = timeout(STORE_TIMEOUT, self.record_loss(resumed_ms)).await;
            }
            ErrorKind::RolledBack => {}
            _ => self.doubts_writing.store(true, Relaxed),
        }
    }

    /// For calls on the store as a whole, which are tried even while it seems to be down.
    pub async fn administer<T: Send + 'static>(
        &self,
        may_change: bool,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        let working = async {
            let permit = self.administration.clone().acquire_owned().await;
            let (store, suspension) = (self.store.blocking(), self.suspension.clone());
            off_runtime(move || {
                let done = work(&store)?;
                if may_change {
                    // So that readiness follows at once. The next probe reports a failure.
                    let _ = suspension.refresh(&store);
                }
                drop(permit);
                Ok(done)
            })
            .await
        };
        Ok(timeout(STORE_TIMEOUT, working).await.map_err(|_| late(!may_change))??)
    }

    pub async fn with_pool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&WorkerPool, &mut dyn LeaseProvider) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.store_health.check()?;
        let permit = timeout(STORE_TIMEOUT / 2, self.provider.clone().lock_owned()).await;
        let (mut provider, pool) = (permit.map_err(|_| late(true))?, self.pool.clone());
        self.store_health.check()?;
        let done = timeout(STORE_TIMEOUT, off_runtime(move || work(&pool, &mut **provider))).await;
        Ok(done.map_err(|_| late(false))??)
    }

    pub async fn snapshot(&self) -> Result<PoolSnapshot, ApiError> {
        self.with_pool(|pool, _| pool.snapshot()).await
    }

    /// For listings and the journal, which block. It waits for one of `permits`.
    pub async fn read<T: Send + 'static>(
        &self,
        permits: &Arc<Semaphore>,
        work: impl FnOnce(&mut Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.store_health.check()?;
        let reading = async {
            let (permit, mut store) =
                (permits.clone().acquire_owned().await, self.store.blocking());
            off_runtime(move || work(&mut store).inspect(|_| drop(permit))).await
        };
        Ok(timeout(STORE_TIMEOUT, reading).await.map_err(|_| late(true))??)
    }

    async fn probe(&self) -> Result<(), Error> {
        let resumed_ms = self.suspension.resumed_ms();
        let lanes = match self.try_the_store().await {
            Err(error) if error.kind() == ErrorKind::RolledBack => {
                // If this fails, so will the next probe, which tries again.
                self.record_loss(resumed_ms).await.map_err(|_| error)?;
                self.try_the_store().await
            }
            outcome => outcome,
        };
        self.try_the_pool(lanes?).await
    }

    /// For a loss that only this process may know of, such as that of all the store's keys.
    async fn record_loss(&self, resumed_ms: u64) -> Result<(), Error> {
        let (store, suspension) = (self.store.blocking(), self.suspension.clone());
        off_runtime(move || {
            store.record_loss(resumed_ms)?;
            suspension.refresh(&store).map(drop)
        })
        .await
    }

    async fn try_the_store(&self) -> Result<&Lanes, Error> {
        let (store, suspension) = (self.store.blocking(), self.suspension.clone());
        off_runtime(move || suspension.refresh(&store)).await?;
        let lanes = self.lanes.get_or_try_init(|| self.open_pool()).await?;
        // This read waits in the same queue as changes. Damage to its one row is not an outage.
        let answers = self.store.batch(&[Request::counter("tallymark", CounterOp::Get)]).await?;
        if let [Err(StoreError::Store(error))] = &answers[..]
            && error.kind() != ErrorKind::Damaged
        {
            return Err(error.clone());
        }
        let store = self.store.blocking();
        off_runtime(move || crate::health::try_locking(&store)).await?;
        Ok(lanes)
    }

    /// The pool suspends the store by itself when it has proof of a loss.
    async fn try_the_pool(&self, lanes: &Lanes) -> Result<(), Error> {
        let (pool, writes) = (
            self.pool.clone(),
            !self.suspension.has(SuspendReason::Moved) && self.doubts_writing.swap(false, Relaxed),
        );
        let tried = off_runtime(move || {
            writes.then(|| pool.try_writing()).transpose().and_then(|_| pool.watch())
        });
        let snapshot =
            tried.await.inspect_err(|_| _ = self.doubts_writing.fetch_or(writes, Relaxed))?;
        self.metrics.count_workers(&snapshot);
        lanes.follow(&snapshot)
    }

    async fn open_pool(&self) -> Result<Lanes, Error> {
        let (pool, settings) = (self.pool.clone(), self.settings.clone());
        let snapshot = off_runtime(move || opening::open_pool(&pool, &settings)).await?;
        let lanes = Lanes::new(&self.pool, &snapshot.config, &self.settings)?;
        let store = self.store.blocking();
        tokio::task::spawn_blocking(move || opening::log_findings(&store, &snapshot));
        Ok(lanes)
    }
}

/// How many requests may wait for the journal, and how many for holds to expire or for locked rows.
/// Together they leave half of the connections to others.
pub(crate) fn most_waiting(settings: &Settings) -> usize {
    (settings.max_connections as usize / 4).max(1)
}

pub(crate) const SILENT: &str = "the store does not answer in time";

/// Work that is under way can still commit after its request has been given up.
pub(crate) fn late(changes_nothing: bool) -> ApiError {
    match changes_nothing {
        true => ApiError::new("unavailable", SILENT),
        false => {
            ApiError::new("outcome_unknown", format!("{SILENT}; the change may yet be applied"))
        }
    }
}
