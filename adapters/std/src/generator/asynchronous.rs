use std::{sync::Arc, time::Duration};

use tallymark_core::{Format, Grant, Id, IdRange, IdText, Scope};
use tokio::sync::Mutex;

use super::{
    Setup, SharedIdGenerator,
    alarm::Alarm,
    retry_budget::RetryBudget,
    shared::{Batch, IdRequest, One, Step},
};
use crate::{Error, os::ProcessLocal, runtime::off_runtime};

/// A [`SharedIdGenerator`] for tokio: storage is touched on the blocking pool, and waits use the
/// runtime's timer, which must be enabled. Clones are handles to the same generator.
///
/// Dropping one of its futures loses at most an id that nobody saw.
#[derive(Clone, Debug)]
pub struct AsyncIdGenerator(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// Always `Some`, until dropped.
    generator: Option<SharedIdGenerator>,
    /// Tasks queue here for a renewal, rather than each on a thread of the blocking pool.
    renewing: ProcessLocal<Mutex<()>>,
    next_tick: ProcessLocal<Alarm>,
}

impl AsyncIdGenerator {
    /// Makes a generator and acquires its worker ids. `setup` runs on the blocking pool.
    #[doc(hidden)]
    pub async fn start(
        setup: impl FnOnce() -> Result<Setup, Error> + Send + 'static,
    ) -> Result<Self, Error> {
        off_runtime(|| SharedIdGenerator::start(setup()?).map(Self::from)).await
    }

    /// The next id.
    #[inline]
    pub async fn next_id(&self) -> Result<Id, Error> {
        match self.as_blocking().next_without_clock() {
            Some(id) => Ok(id),
            None => self.take(One).await,
        }
    }

    /// From 1 to `max` consecutive ids: as many as one lane has left in the tick.
    pub async fn next_batch(&self, max: u64) -> Result<IdRange, Error> {
        self.take(Batch(max)).await
    }

    /// The next id, as text.
    pub async fn next_text(&self, format: Format) -> Result<IdText, Error> {
        let id = self.next_id().await?;
        let driver = &self.as_blocking().driver;
        if driver.must_check(format) {
            return self.off_runtime(move |generator| generator.driver.encode(id, format)).await;
        }
        driver.encode(id, format)
    }

    /// The next id, as a Sid of 21 digits.
    pub async fn next_sid(&self) -> Result<IdText, Error> {
        self.next_text(Format::Sid).await
    }

    /// The next id, as a short Sid of 16 characters.
    pub async fn next_short_sid(&self) -> Result<IdText, Error> {
        self.next_text(Format::ShortSid).await
    }

    /// How far its timestamps are ahead of the clock.
    pub fn lead(&self) -> Duration {
        self.as_blocking().lead()
    }

    /// The grants held, one per lane.
    pub async fn grants(&self) -> Result<Vec<Grant>, Error> {
        self.off_runtime(|generator| Ok(generator.grants())).await
    }

    /// The weakest scope among the grants held.
    pub async fn scope(&self) -> Result<Option<Scope>, Error> {
        self.off_runtime(|generator| Ok(generator.scope())).await
    }

    /// Hands back the worker ids and the unused part of the window. A later call acquires anew.
    pub async fn release(&self) -> Result<(), Error> {
        self.off_runtime(SharedIdGenerator::release).await
    }

    /// The same generator, for code that may block.
    #[inline]
    pub fn as_blocking(&self) -> &SharedIdGenerator {
        self.0.generator.as_ref().expect("taken only by drop")
    }

    async fn take<A: IdRequest>(&self, request: A) -> Result<A::Ids, Error> {
        let (mut budget, mut turn) = (RetryBudget::default(), None);
        loop {
            match self.as_blocking().step(request, &mut budget)? {
                Step::Done(ids) => return Ok(ids),
                Step::Wait(Duration::ZERO) => {}
                Step::Wait(pause) => {
                    turn = None;
                    self.0.next_tick.get().sleep(pause).await;
                }
                // By the time it is this task's turn, another has usually renewed.
                Step::Renew if turn.is_none() => {
                    turn = Some(self.0.renewing.get().lock().await);
                }
                Step::Renew => {
                    let renew = move |generator: &SharedIdGenerator| {
                        generator.renew(&mut budget).map(|pause| (pause, budget))
                    };
                    let pause;
                    (pause, budget) = self.off_runtime(renew).await?;
                    if !pause.is_zero() {
                        turn = None;
                        tokio::time::sleep(pause).await;
                    }
                }
            }
        }
    }

    async fn off_runtime<T: Send + 'static>(
        &self,
        work: impl FnOnce(&SharedIdGenerator) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let generator = self.as_blocking().clone();
        off_runtime(move || work(&generator)).await
    }
}

impl From<SharedIdGenerator> for AsyncIdGenerator {
    fn from(generator: SharedIdGenerator) -> Self {
        Self(Arc::new(Inner {
            generator: Some(generator),
            renewing: ProcessLocal::new(),
            next_tick: ProcessLocal::new(),
        }))
    }
}

/// Dropping a generator releases its window, which blocks.
impl Drop for Inner {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let generator = self.generator.take();
            runtime.spawn_blocking(move || drop(generator));
        }
    }
}
