use std::{
    convert::Infallible,
    ops::Deref,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Release},
        },
    },
    thread,
    time::Duration,
};

use tallymark_core::{
    Clock, Codec, Config, Format, GeneratorError, Grant, Id, IdError, IdRange, IdText, Keeper,
    Scope, SharedGenerator,
};

use super::{
    MAX_LANES, Setup,
    driver::{Driver, Reader},
    retry_budget::RetryBudget,
    source::Source,
};
use crate::{
    Error, coarse_clock,
    os::{ProcessLocal, locked},
};

type Core = SharedGenerator<MAX_LANES>;
type CoreKeeper = Keeper<Hot, Source, MAX_LANES>;

/// A generator that threads share. Clones are handles to the same generator.
///
/// Its ids rise strictly, and taking one takes no lock, except when the window has ended. In a
/// forked child it acquires worker ids of its own. Dropping the last clone releases them.
#[derive(Clone, Debug)]
pub struct SharedIdGenerator {
    hot: Hot,
    keeping: Arc<ProcessLocal<ProcessKeeper>>,
    pub(super) driver: Arc<Driver>,
}

#[derive(Clone, Debug)]
struct Hot(Arc<HotState>);

#[derive(Debug)]
struct HotState {
    /// While the coarse clock shows this stamp, the core's last clock reading is current.
    stamp: AtomicU64,
    core: Core,
}

/// The keeper of this process, which alone calls the source.
#[derive(Debug, Default)]
struct ProcessKeeper {
    keeper: Mutex<Option<CoreKeeper>>,
    /// Until this is set, the core's window is a parent process's.
    attached: AtomicBool,
}

/// What a caller must do next. Only `Renew` touches storage.
pub(super) enum Step<T> {
    Done(T),
    Wait(Duration),
    Renew,
}

/// A way to ask the core: [`One`] or [`Batch`].
pub(super) trait IdRequest: Copy {
    type Ids;

    /// The ids, and the first of them.
    fn of(self, core: &Core, clock: impl Clock<Error = Infallible>) -> Taken<Self::Ids>;
}

type Taken<T> = Result<(T, Id), GeneratorError<Infallible>>;

#[derive(Clone, Copy)]
pub(super) struct One;

#[derive(Clone, Copy)]
pub(super) struct Batch(pub u64);

impl SharedIdGenerator {
    /// Makes a generator and acquires its worker ids.
    #[doc(hidden)]
    pub fn start(setup: Setup) -> Result<Self, Error> {
        let generator = Self::unstarted(setup)?;
        generator.prepare()?;
        Ok(generator)
    }

    /// Makes a generator that acquires its worker ids when it first needs them.
    #[doc(hidden)]
    pub fn unstarted(setup: Setup) -> Result<Self, Error> {
        let state = HotState { stamp: coarse_clock::NONE.into(), core: Core::new(setup.config)? };
        let keeping = Arc::new(ProcessLocal::new());
        Ok(Self { hot: Hot(Arc::new(state)), keeping, driver: Driver::new(setup) })
    }

    /// The next id.
    #[inline]
    pub fn next_id(&self) -> Result<Id, Error> {
        match self.next_without_clock() {
            Some(id) => Ok(id),
            None => self.next_id_by_the_clock(),
        }
    }

    /// The next id if that takes no wait, for a binding that must let go of a lock before it waits.
    #[doc(hidden)]
    #[inline]
    pub fn next_id_at_once(&self) -> Option<Id> {
        self.next_without_clock().or_else(|| match self.step(One, &mut RetryBudget::default()) {
            Ok(Step::Done(id)) => Some(id),
            _ => None,
        })
    }

    /// From 1 to `max` consecutive ids: as many as one lane has left in the tick.
    pub fn next_batch(&self, max: u64) -> Result<IdRange, Error> {
        self.take(Batch(max))
    }

    /// The next id, as text.
    #[inline]
    pub fn next_text(&self, format: Format) -> Result<IdText, Error> {
        self.driver.encode(self.next_id()?, format)
    }

    /// The next id, as a Sid of 21 digits.
    #[inline]
    pub fn next_sid(&self) -> Result<IdText, Error> {
        self.next_text(Format::Sid)
    }

    /// The next id, as a short Sid of 16 characters.
    #[inline]
    pub fn next_short_sid(&self) -> Result<IdText, Error> {
        self.next_text(Format::ShortSid)
    }

    /// What writes this generator's ids in `format`, once its offset is known to be safe.
    pub fn codec(&self, format: Format) -> Result<Codec, Error> {
        self.driver.codec_for(format).copied()
    }

    /// Extends a window that is in its last quarter, or acquires one. Call it from a timer to keep
    /// that write away from the first caller after a pause.
    pub fn prepare(&self) -> Result<(), Error> {
        self.renew(&mut RetryBudget::default()).map(drop)
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        self.hot.config()
    }

    /// How far its timestamps are ahead of the clock.
    pub fn lead(&self) -> Duration {
        Duration::from_millis(self.hot.lead_ms(self.driver.now()))
    }

    /// The grants held, one per lane.
    pub fn grants(&self) -> Vec<Grant> {
        self.keeper().as_ref().map_or(Vec::new(), |keeper| keeper.grants().to_vec())
    }

    /// The weakest scope among the grants held.
    pub fn scope(&self) -> Option<Scope> {
        self.keeper().as_ref()?.scope()
    }

    /// Hands back the worker ids and the unused part of the window. A later call acquires anew.
    pub fn release(&self) -> Result<(), Error> {
        self.keeper().as_mut().map_or(Ok(()), Keeper::release)
    }

    /// For an exiting process, which must not wait for a thread that is using the source.
    pub(super) fn release_unless_busy(&self) {
        if let Ok(mut keeper) = self.keeping.get().keeper.try_lock() {
            let _ = keeper.as_mut().map(Keeper::release);
        }
    }

    #[inline]
    pub(super) fn next_without_clock(&self) -> Option<Id> {
        if coarse_clock::is_still(self.hot.0.stamp.load(Acquire)) {
            self.hot.next_in_tick()
        } else {
            None
        }
    }

    #[cold]
    #[inline(never)]
    fn next_id_by_the_clock(&self) -> Result<Id, Error> {
        self.take(One)
    }

    fn take<A: IdRequest>(&self, request: A) -> Result<A::Ids, Error> {
        let mut budget = RetryBudget::default();
        loop {
            match self.step(request, &mut budget)? {
                Step::Done(ids) => return Ok(ids),
                Step::Wait(pause) => thread::sleep(pause),
                Step::Renew => thread::sleep(self.renew(&mut budget)?),
            }
        }
    }

    /// One try, which never blocks.
    pub(super) fn step<A: IdRequest>(
        &self,
        request: A,
        budget: &mut RetryBudget,
    ) -> Result<Step<A::Ids>, Error> {
        if !self.keeping.get().attached.load(Acquire) {
            return Ok(Step::Renew);
        }
        let (stamp, mut clock) = (self.driver.stamp(), Reader::new(&*self.driver));
        match request.of(&self.hot, &mut clock) {
            Ok((ids, first)) => {
                // Skipped when equal: a store would take the line from every other core.
                if self.hot.0.stamp.load(Acquire) != stamp {
                    self.hot.0.stamp.store(stamp, Release);
                }
                self.driver.issued(first, clock.last, stamp);
                if self.driver.is_extension_due(clock.last)
                    && let Ok(mut slot) = self.keeping.get().keeper.try_lock()
                    && let Some(keeper) = &mut *slot
                {
                    keeper.source_mut().extend_ahead(clock.last);
                }
                Ok(Step::Done(ids))
            }
            Err(GeneratorError::Refused(refusal)) => {
                // If the source took longer than the window lasts, the reading before it serves.
                if let Some(earlier) = budget.renewed_at.take()
                    && refusal == IdError::WindowEnded
                    && let Ok((ids, _)) = request.of(&self.hot, earlier)
                {
                    return Ok(Step::Done(ids));
                }
                let pause = budget.pause(&self.driver.setup, refusal.into(), clock.last)?;
                Ok(if refusal == IdError::WindowEnded { Step::Renew } else { Step::Wait(pause) })
            }
        }
    }

    /// Gets a window, unless another thread just did, and returns the pause before the next try.
    pub(super) fn renew(&self, budget: &mut RetryBudget) -> Result<Duration, Error> {
        let mut slot = self.keeper();
        let keeper = match &mut *slot {
            Some(keeper) => keeper,
            None => {
                self.hot.forget_keeper();
                let keeper = slot.insert(Keeper::new(self.hot.clone(), Source::new(&self.driver))?);
                self.keeping.get().attached.store(true, Release);
                keeper
            }
        };
        let mut clock = Reader::new(&*self.driver);
        match keeper.prepare(&mut clock) {
            Ok(()) => {
                budget.renewed_at = Some(clock.last);
                Ok(Duration::ZERO)
            }
            Err(error) => budget.pause(&self.driver.setup, error, clock.last),
        }
    }

    fn keeper(&self) -> MutexGuard<'_, Option<CoreKeeper>> {
        locked(&self.keeping.get().keeper)
    }
}

impl Drop for ProcessKeeper {
    fn drop(&mut self) {
        let keeper = self.keeper.get_mut().unwrap_or_else(PoisonError::into_inner);
        // A window that is not released merely runs out.
        let _ = keeper.as_mut().map(Keeper::release);
    }
}

impl Deref for Hot {
    type Target = Core;

    #[inline]
    fn deref(&self) -> &Core {
        &self.0.core
    }
}

impl IdRequest for One {
    type Ids = Id;

    fn of(self, core: &Core, clock: impl Clock<Error = Infallible>) -> Taken<Id> {
        core.next_id(clock).map(|id| (id, id))
    }
}

impl IdRequest for Batch {
    type Ids = IdRange;

    fn of(self, core: &Core, clock: impl Clock<Error = Infallible>) -> Taken<IdRange> {
        let ids = core.next_batch(clock, self.0)?;
        let first = Id::new(ids.as_range().start);
        Ok((ids, first))
    }
}
