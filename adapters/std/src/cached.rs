use std::{
    fmt,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicI64,
            Ordering::{Acquire, Relaxed, Release},
        },
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

use tallymark_core::{CounterStore, Name, Refusal, StoreError};

use crate::{
    Error, ErrorKind,
    os::{Process, ProcessLocal, fork_gate, locked},
};

/// Leaves room above the last block for the callers that overshoot it.
const HIGHEST_VALUE: i64 = i64::MAX - u32::MAX as i64;

/// A counter that takes blocks of values from a store, and hands them out from memory.
///
/// Values are unique across threads, processes and crashes, and rise within one process. They have
/// gaps: the rest of a block, and the one taken ahead in the background, are lost when it is dropped.
/// Share it by reference or in an [`Arc`].
pub struct CachedCounter {
    /// The next value, if it is below `end`.
    cursor: CacheLine<AtomicI64>,
    end: CacheLine<AtomicI64>,
    /// The process whose block this is.
    owner: Process,
    supply: Arc<Supply>,
    refill: ProcessLocal<Mutex<Refill>>,
    /// What a forked child counts on.
    heir: ProcessLocal<std::sync::OnceLock<Box<Self>>>,
}

/// A cache line of its own.
#[repr(align(128))]
struct CacheLine<T>(T);

type Block = Result<Range<i64>, Error>;
type Step = dyn FnMut(&str, i64, Option<i64>) -> Result<i64, Error> + Send;

struct Supply {
    name: String,
    block_len: i64,
    /// The store's `next_by`, and the last value that it gave.
    store: Mutex<(Box<Step>, Option<i64>)>,
}

/// The channels to the background thread, which has been asked for exactly one block.
type Refill = Option<(Sender<()>, Receiver<Block>)>;

impl CachedCounter {
    /// Counts on `name` in `store`, `block_len` values at a time. The first call takes the first block.
    ///
    /// ```
    /// # use tallymark_core::MemoryStore;
    /// # use tallymark_std::CachedCounter;
    /// let clicks = CachedCounter::new(MemoryStore::<1>::new(), "clicks", 10_000)?;
    /// assert_eq!([clicks.next()?, clicks.next()?], [1, 2]);
    /// # Ok::<(), tallymark_std::Error>(())
    /// ```
    pub fn new<S>(mut store: S, name: &str, block_len: u32) -> Result<Self, Error>
    where
        S: CounterStore<Error: fmt::Debug + 'static> + Send + 'static,
    {
        let name = Name::new(name)?.to_string();
        if block_len == 0 {
            return Err(Error::new(ErrorKind::InvalidInput, "a block must have at least 1 value"));
        }
        let step = move |name: &str, step, last_used| {
            store.next_by(name, step, last_used).map_err(|error| match error {
                StoreError::Refused(refusal) => refusal.into(),
                StoreError::Store(cause) => store_failure(cause),
            })
        };
        let store = Mutex::new((Box::new(step) as Box<Step>, None));
        Ok(Self::on(Arc::new(Supply { name, block_len: block_len.into(), store })))
    }

    fn on(supply: Arc<Supply>) -> Self {
        Self {
            cursor: CacheLine(AtomicI64::new(i64::MIN)),
            end: CacheLine(AtomicI64::new(i64::MIN)),
            owner: Process::current(),
            supply,
            refill: ProcessLocal::new(),
            heir: ProcessLocal::new(),
        }
    }

    /// The next value. It waits for the store only if the next block has not arrived.
    #[inline]
    pub fn next(&self) -> Result<i64, Error> {
        match self.take() {
            Some(value) if self.owner.is_current() => Ok(value),
            _ => self.next_from_new_block(),
        }
    }

    /// `end` is read first and stored last, so a value that overshot the old block is never held
    /// against the new one's end.
    #[inline]
    fn take(&self) -> Option<i64> {
        let end = self.end.0.load(Acquire);
        let value = self.cursor.0.fetch_add(1, Relaxed);
        (value < end).then_some(value)
    }

    #[cold]
    fn next_from_new_block(&self) -> Result<i64, Error> {
        if !self.owner.is_current() {
            return self.heir.get().get_or_init(|| Self::on(self.supply.clone()).into()).next();
        }
        let mut refill = locked(self.refill.get());
        if let Some(value) = self.take() {
            return Ok(value);
        }
        // Failing callers must not push the cursor on for ever.
        self.cursor.0.store(self.end.0.load(Relaxed), Relaxed);
        let ahead = refill.as_ref().and_then(|(_, blocks)| blocks.recv().ok()?.ok());
        let block = ahead.map_or_else(|| self.supply.take_block(), Ok);
        let block = block.inspect_err(|_| *refill = None)?;
        self.cursor.0.store(block.start + 1, Relaxed);
        self.end.0.store(block.end, Release);

        let asked = |refill: &Refill| refill.as_ref().is_some_and(|(ask, _)| ask.send(()).is_ok());
        if !asked(&refill) {
            *refill = self.supply.start_thread();
            asked(&refill);
        }
        Ok(block.start)
    }
}

impl Supply {
    fn take_block(&self) -> Block {
        // A child would find the store locked by a thread that it does not have.
        let _no_fork = fork_gate::while_calling_a_store();
        let (next_by, last) = &mut *locked(&self.store);
        // With `last`, blocks rise even if the counter is deleted or set back.
        let highest = next_by(&self.name, self.block_len, *last)?;
        if highest > HIGHEST_VALUE {
            return Err(Refusal::Overflow.into());
        }
        *last = Some(highest);
        Ok(highest - (self.block_len - 1)..highest + 1)
    }

    /// `None` if no thread can be started: callers then take their own blocks.
    fn start_thread(self: &Arc<Self>) -> Refill {
        let ((ask, asked), (give, blocks), supply) = (channel(), channel(), self.clone());
        let work = move || asked.iter().try_for_each(|()| give.send(supply.take_block()));
        thread::Builder::new().name("tallymark-blocks".into()).spawn(work).ok()?;
        Some((ask, blocks))
    }
}

impl fmt::Debug for CachedCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CachedCounter").field("name", &self.supply.name).finish_non_exhaustive()
    }
}

/// Keeps the kind of our own stores' errors. A firmware store's have no `Display`.
fn store_failure<E: fmt::Debug + 'static>(cause: E) -> Error {
    let ours = (&cause as &dyn std::any::Any).downcast_ref::<Error>().cloned();
    ours.unwrap_or_else(|| Error::new(ErrorKind::Other, format!("the store failed: {cause:?}")))
}
