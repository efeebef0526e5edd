//! One handle for every store on an operating system, whichever [`Backend`] is behind it.

#[cfg(feature = "tokio")]
mod asynchronous;
mod entry;
mod journal;
mod lanes;
mod owned;
mod queue;
mod settings;
mod status;

use std::{ops::ControlFlow, path::Path, sync::Arc};

use tallymark_core::{
    CounterOp, CounterStore, Day, Hold, HoldItem, HoldOp, HoldStore, KeyRecord, Name, NumberText,
    Reply, Request, Stock, StockOp, StockOutcome, StoreError, Transaction,
};

#[cfg(feature = "tokio")]
pub use self::asynchronous::AsyncStore;
use self::{entry::SKIP, lanes::Lanes, queue::Queue};
pub use self::{
    entry::{Entry, EntryView, HoldRecord},
    settings::{Setting, StoreSettings},
    status::{IMPORT_CHECKPOINT, SUSPENDED_OFFSET, StoreStatus, SuspendReason},
};
use crate::{
    Error, ErrorKind, SystemClock,
    backend::{
        BACKLOG_PAUSE, Backend, Call, CallAnswer, Finding, Span, Table, TransactionAnswer, Visit,
        unanswered,
    },
    os::ProcessLocal,
};

/// The most requests in one batch.
pub const MAX_BATCH: usize = 10_000;

const STATUS_ATTEMPTS: usize = 100;

/// What became of one request in a batch.
pub type Answer = Result<Reply, StoreError<Error>>;

/// A store of any kind. Clones are handles to the same store, and share commits.
///
/// The file store keeps no holds or request keys, and answers [`ErrorKind::Unsupported`].
#[derive(Clone, Debug)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    backend: Arc<dyn Backend>,
    queue: ProcessLocal<Queue>,
    lanes: ProcessLocal<Lanes>,
}

impl Store {
    /// A store on a back end of your own.
    pub fn new(backend: impl Backend + 'static) -> Self {
        let (queue, lanes) = (ProcessLocal::new(), ProcessLocal::new());
        Self(Arc::new(Shared { backend: Arc::new(backend), queue, lanes }))
    }

    /// The folder that its files are in, if it has any on this machine.
    pub fn folder(&self) -> Option<&Path> {
        self.0.backend.folder()
    }

    /// An error, which names the stores that do, if this one keeps no holds or request keys.
    pub fn require_holds(&self) -> Result<(), Error> {
        self.0.backend.require_holds()
    }

    /// Applies up to [`MAX_BATCH`] requests in order, with as few commits as the store can.
    ///
    /// Each has an answer of its own: one that is refused does not undo or stop the others.
    pub fn batch(&self, requests: &[Request<'_>]) -> Result<Vec<Answer>, Error> {
        check_length(requests).map(|()| self.run(requests))
    }

    /// Applies all of a transaction's operations or none of them, and gives a reply for each.
    ///
    /// ```
    /// # use tallymark_core::{CounterStore, Day, HoldOp, HoldStore, Refusal, Request, Transaction};
    /// # let mut store = tallymark_std::InMemory::new().open()?;
    /// store.init("seats", 2, false)?;
    /// store.create_hold("order-17", &[("seats", 2)], None)?;
    /// let sale = [Request::hold("order-17", HoldOp::Complete), Request::number("INV-{N:4}", Day::Today)];
    ///
    /// let replies = store.transaction(Transaction::new(&sale))?;
    /// assert_eq!(replies[1].number("INV-{N:4}")?.to_string(), "INV-0001");
    /// let again = store.transaction(Transaction::new(&sale)).unwrap_err();
    /// assert_eq!((again.operation, again.refusal()), (Some(0), Some(Refusal::AlreadyApplied)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        transaction.check()?;
        loop {
            if let CallAnswer::Transaction(answer) = self.call(Call::Transaction(transaction)) {
                return answer;
            }
        }
    }

    /// One hold with its items, its times and its note, if it exists.
    pub fn hold_record(&self, key: &str) -> Result<Option<HoldRecord>, StoreError<Error>> {
        Request::hold(key, HoldOp::Get).check()?;
        let mut found = None;
        let listed = self.list(Table::Holds, Span::Only(key), &mut |entry| {
            found = entry.into_hold();
            ControlFlow::Break(())
        });
        listed.map(|()| found).map_err(StoreError::Store)
    }

    /// Visits the holds, open or ended, whose keys sort after `after`, with their times and notes.
    pub fn list_hold_records(
        &self,
        after: &str,
        mut visit: impl FnMut(HoldRecord) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Holds, Span::After(after), &mut |entry| {
            entry.into_hold().map_or(SKIP, &mut visit)
        })
    }

    /// Expires every hold that is due, in short steps between which others get their turn.
    ///
    /// Figures are right without it. It makes expiries show in the journal while nobody asks for them.
    pub fn expire_due_holds(&self) -> Result<(), Error> {
        while self.0.backend.expire_some()? {
            std::thread::sleep(BACKLOG_PAUSE);
        }
        Ok(())
    }

    /// Visits every counter, then every stock, hold and request key.
    ///
    /// SQLite and PostgreSQL show them as they were at one moment. So does Redis, or it fails if the store is large and
    /// changes meanwhile. The file store shows each as it is when reached.
    pub fn snapshot(&self, mut visit: impl FnMut(Entry) -> ControlFlow<()>) -> Result<(), Error> {
        let visit = &mut |entry| match entry {
            Entry::Device(_) => SKIP,
            entry => visit(entry.into_plain()),
        };
        self.0.backend.snapshot(visit).map(drop)
    }

    /// Runs the checks that are particular to this kind of store. They may read all of it.
    pub fn inspect(&self) -> Vec<Finding> {
        self.0.backend.inspect()
    }

    /// Whether it is suspended, and why.
    pub fn status(&self) -> Result<StoreStatus, Error> {
        self.0.backend.status()
    }

    /// Changes the status in one atomic and durable step, and returns what `change` returned. Once
    /// it has suspended the store, no change that was under way can still be applied.
    ///
    /// `change` runs again if another process changed the status meanwhile.
    pub fn update_status<T>(
        &self,
        mut change: impl FnMut(&mut StoreStatus) -> Result<T, Error>,
    ) -> Result<T, Error> {
        for _ in 0..STATUS_ATTEMPTS {
            let old = self.status()?;
            let mut new = old.clone();
            let done = change(&mut new)?;
            // Even if they are equal: the old one may not be durable yet.
            if self.0.backend.replace_status(&old, &new)? {
                return Ok(done);
            }
        }
        let message = "other processes keep changing the store's status; try again";
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// Suspends it as rolled back, unless a resume has settled the loss. `resumed_ms` is the status's
    /// from before the loss was seen. It is for the pool and the server, and is not public API.
    #[doc(hidden)]
    pub fn record_loss(&self, resumed_ms: u64) -> Result<(), Error> {
        self.update_status(|status| {
            if status.resumed_ms <= resumed_ms && !status.has(SuspendReason::RolledBack) {
                status.suspend(SuspendReason::RolledBack, "");
            }
            Ok(())
        })
    }

    /// Lifts every suspension, and returns the status that it had. Running processes go on.
    ///
    /// Bring the counters and stock up to date first: whatever the store has forgotten will be
    /// given out again. A store that has moved, or that a move has not yet filled, is resumed only
    /// with `force`, since the other store gives out the same values.
    ///
    /// A [`Gateway`](crate::Gateway) that was restored or rolled back becomes a new incarnation: its
    /// lent stocks are deleted, and their open holds released. Write the old one off on the server.
    pub fn resume(&self, force: bool) -> Result<StoreStatus, Error> {
        self.update_status(|status| {
            if status.has(SuspendReason::Moved) && !force {
                let message = "the store has moved, and would give out the same values as the new \
                    one; force the resume only if the new store was never used";
                return Err(Error::new(ErrorKind::Refused, message));
            }
            if status.check_no_move_into().is_err() && !force {
                let message = "a move into this store has not finished, so entries are missing; run \
                    the move again, and force the resume only if the old store is lost";
                return Err(Error::new(ErrorKind::Refused, message));
            }
            crate::gateway::before_resume(self, status, force)?;
            let before = status.clone();
            before.reasons().for_each(|reason| status.lift(reason));
            status.resumed_ms = SystemClock::read().0.max(before.resumed_ms.saturating_add(1));
            Ok(before)
        })
    }

    /// Brings the store and its pool to the newest format in one atomic step, and says whether that
    /// changed anything. Older releases refuse the store from then on.
    pub fn upgrade(&self) -> Result<bool, Error> {
        self.0.backend.upgrade()
    }

    pub(crate) fn call(&self, call: Call<'_>) -> CallAnswer {
        let Shared { backend, queue, lanes } = &*self.0;
        let mut answer = match backend.shares_commits() {
            true => queue.get().run(backend, call),
            false => queue::run_alone(&**backend, call),
        };
        let mut since = None;
        loop {
            match lanes.get().follow(call, answer, &mut since) {
                ControlFlow::Break(answer) => return answer,
                ControlFlow::Continue(lane) => answer = lane.run(backend, call),
            }
        }
    }
}

impl Backend for Store {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        loop {
            if let CallAnswer::Batch(answers) = self.call(Call::Batch(requests)) {
                return answers;
            }
        }
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.0.backend.list(table, span, visit)
    }

    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&*self.0.backend)
    }
}

impl CounterStore for Store {
    type Error = Error;

    fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Result<i64, StoreError<Error>> {
        Ok(self.apply_request(Request::counter(name.as_str(), op))?.counter()?)
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Error>> {
        Ok(self.apply_request(Request::stock(name.as_str(), op))?.stock()?)
    }

    fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Result<NumberText<'p>, StoreError<Error>> {
        Ok(self.apply_request(Request::number(pattern, day))?.number(pattern)?)
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Counters, Span::After(after), &mut |entry| entry.visit_counter(visit))
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Stocks, Span::After(after), &mut |entry| entry.visit_stock(visit))
    }
}

impl HoldStore for Store {
    fn apply_request(&mut self, request: Request<'_>) -> Answer {
        only(self.batch(&[request]))
    }

    fn read_hold(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]),
    ) -> Result<(), StoreError<Error>> {
        self.hold_record(key)?.and_then(|record| Entry::HoldWithDetails(record).visit_hold(visit));
        Ok(())
    }

    fn list_holds(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Holds, Span::After(after), &mut |entry| {
            entry.visit_hold(&mut *visit).unwrap_or(SKIP)
        })
    }

    fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Keys, Span::After(after), &mut |entry| entry.visit_key(visit))
    }
}

fn check_length(requests: &[Request<'_>]) -> Result<(), Error> {
    if requests.len() <= MAX_BATCH {
        return Ok(());
    }
    let message = format!("a batch has at most {MAX_BATCH} operations, not {}", requests.len());
    Err(Error::new(ErrorKind::InvalidInput, message))
}

fn only(batch: Result<Vec<Answer>, Error>) -> Answer {
    batch.map_err(StoreError::Store)?.pop().unwrap_or_else(|| Err(StoreError::Store(unanswered())))
}
