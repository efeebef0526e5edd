use core::ops::Range;

use tallymark_core::{Extension, Grant, Layout, StoredWindow, UnixMillis, WindowRequest};

use super::{
    NorFlash, WorkerIdSource,
    grants::{Grants, Place},
    journal::{Journal, Target},
    maybe_async,
    medium::{Chip, Purpose, sizes},
    store::Outcome,
};
use crate::{
    Difference, FlashError, Identity, Wear,
    geometry::Plan,
    record::{Buffer, LARGE_BUFFER, SMALL_BUFFER},
    wear::worker_window_ms,
    window::{Stored, WorkerState, worker_plan},
};

/// A worker id that was provisioned once, and its window: the source for a device's one generator.
///
/// Its grants have [`Scope::Global`](tallymark_core::Scope::Global), as whoever provisions devices
/// keeps their worker ids apart.
#[derive(Debug)]
pub struct FlashWorker<F>(Grants<OwnRegion<F>>);

#[derive(Debug)]
struct OwnRegion<F> {
    journal: Journal<Chip<F, ForWorker>>,
    /// Whether the journal's head and the worker's state are what the flash holds.
    is_loaded: bool,
}

#[derive(Debug)]
struct ForWorker;

impl<F: NorFlash> Purpose<F> for ForWorker {
    const PLAN: Plan = {
        let (page, write_size, word) = sizes::<F>();
        worker_plan(page, write_size, word)
    };
}

#[maybe_async(AFIT)]
impl<F: NorFlash> FlashWorker<F> {
    /// Takes `region`, two or more whole pages given as offsets into `flash`. Nothing is read yet.
    pub fn new(flash: F, region: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let journal = Journal::on_chip(flash, region)?;
        let window_ms = worker_window_ms(&<ForWorker as Purpose<F>>::PLAN, journal.region);
        Ok(Self(Grants::new(OwnRegion { journal, is_loaded: false }, window_ms)))
    }

    /// Sets the window, which trades wear against how far ids can lead after a power cut.
    ///
    /// By default it is the one with which the region lasts 20 years at 10,000 erases a page.
    #[must_use]
    pub fn with_window_ms(mut self, window_ms: u32) -> Self {
        self.0.window_ms = window_ms;
        self
    }

    /// The stored worker id and window. An error unless the region is provisioned.
    pub async fn identity(&mut self) -> Result<Identity, FlashError<F::Error>> {
        self.0.load().await.map(|()| self.0.state.reported())
    }

    /// Gives a blank or foreign region its worker id, erasing as needed. Any other is refused, and
    /// so is a worker id or a time that does not fit `layout`.
    ///
    /// No id will carry a time before `not_before`. If the worker id was ever used before, that
    /// must be later than all of its ids.
    pub async fn provision_for(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), F> {
        self.0.provision_for(layout, worker, not_before).await
    }

    /// Like [`provision_for`](Self::provision_for), where the layout is not known.
    pub async fn provision(
        &mut self,
        worker: u32,
        not_before: UnixMillis,
    ) -> Result<(), FlashError<F::Error>> {
        self.0.provision(worker, not_before).await
    }

    /// Brings back a window that a wrong clock has moved far ahead of `now`, the true time.
    ///
    /// Ids go on in the time that the latest jump of more than 25 days skipped, and will pass over
    /// the time that was used after it, so none repeats. A window that is not ahead stays as it is.
    /// Make a new generator afterwards: one that is running never goes back.
    pub async fn repair_window(&mut self, now: UnixMillis) -> Outcome<(), F> {
        self.0.repair_window(now).await
    }

    /// Gives the device another worker id and a new window, in one step. It also mends a region whose
    /// latest record is damaged.
    ///
    /// `not_before` is as in [`provision_for`](Self::provision_for). The old worker id has ids up
    /// to its window's end, so it must not be given out again.
    pub async fn reassign(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), F> {
        self.0.reassign(layout, worker, not_before).await
    }

    /// Gives a region of an older release the newest format, which that release then refuses.
    /// Once it has that, this does nothing.
    pub async fn upgrade(&mut self) -> Outcome<(), F> {
        self.0.load().await?;
        let Grants { place, state, .. } = &mut self.0;
        place.is_loaded = false;
        place.journal.upgrade(&state.records(2), &mut Buffer([0; SMALL_BUFFER]).0).await?;
        place.is_loaded = true;
        Ok(())
    }

    /// Moves the worker id here from `old`, another region of the same flash, and upgrades it. Call this first
    /// at each boot: it goes on after a power cut, and does nothing if there is nothing to move.
    ///
    /// Older firmware then refuses the old region, so the two must not overlap.
    pub async fn move_from(&mut self, old: Range<u32>) -> Outcome<(), F> {
        self.relocate(old, false).await
    }

    /// Like [`move_from`](Self::move_from), but this region may overlap `old`, and others that have
    /// been moved. **Only for firmware that can never be rolled back**: older firmware may then find
    /// its region blank, and provision it again.
    pub async fn move_over(&mut self, old: Range<u32>) -> Outcome<(), F> {
        self.relocate(old, true).await
    }

    async fn relocate(&mut self, old: Range<u32>, may_overlap: bool) -> Outcome<(), F> {
        // With room for the seal of a store that has moved.
        let (Grants { place, state, .. }, buffer) = (&mut self.0, &mut Buffer([0; LARGE_BUFFER]).0);
        place.is_loaded = false;
        if !place.journal.is_move_due(old.clone(), may_overlap, buffer).await? {
            return Ok(());
        }
        let count = match place.journal.replay_worker(state, buffer).await? {
            Stored::Nothing => 0,
            Stored::Sound => 2,
            Stored::InDoubt => return Err(FlashError::Damaged),
        };
        place.journal.move_here(old, &state.records(count), buffer).await
    }

    /// How worn the region is.
    pub async fn wear(&mut self) -> Outcome<Wear, F> {
        self.0.load().await?;
        self.0.place.journal.wear(&mut Buffer([0; SMALL_BUFFER]).0).await
    }

    /// What differs, if other calls give [`FlashError::Mismatch`].
    pub async fn mismatch(&mut self) -> Outcome<Option<Difference>, F> {
        self.0.place.is_loaded = false;
        self.0.place.journal.mismatch(&mut Buffer([0; SMALL_BUFFER]).0).await
    }

    /// Erases the region, and with it the only record of which ids were issued.
    pub async fn wipe(&mut self) -> Result<(), FlashError<F::Error>> {
        self.0.end_grant();
        self.0.place.is_loaded = false;
        self.0
            .place
            .journal
            .wipe(&WorkerState::NONE.records(0), &mut Buffer([0; SMALL_BUFFER]).0)
            .await
    }

    /// Gives back the flash.
    pub fn into_inner(self) -> F {
        self.0.place.journal.medium.0
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash> Place for OwnRegion<F> {
    type Error = F::Error;

    async fn load(&mut self, state: &mut WorkerState) -> Outcome<Stored, F> {
        if self.is_loaded {
            return Ok(Stored::Sound);
        }
        let buffer = &mut Buffer([0; SMALL_BUFFER]).0;
        self.journal.mount(buffer).await?;
        let stored = self.journal.replay_worker(state, buffer).await?;
        self.is_loaded = stored == Stored::Sound;
        Ok(stored)
    }

    async fn save(&mut self, state: &WorkerState, is_whole: bool) -> Outcome<(), F> {
        let buffer = &mut Buffer([0; SMALL_BUFFER]).0;
        self.is_loaded = false;
        state.check()?;
        // Only a new bank changes the gap and the window's end in one step.
        if is_whole || self.journal.append(&state.records(1), buffer).await.is_err() {
            self.journal.switch(Target::Next, &state.records(2), buffer).await?;
        }
        self.is_loaded = true;
        Ok(())
    }

    async fn format(&mut self) -> Outcome<(), F> {
        self.journal.format(&WorkerState::NONE.records(0), &mut Buffer([0; SMALL_BUFFER]).0).await
    }

    fn keeps_gap(&self) -> bool {
        self.journal.head.is_upgraded()
    }

    fn revision(&self) -> u64 {
        let head = &self.journal.head;
        u64::from(head.header.sequence()) << 32 | u64::from(head.next)
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash> WorkerIdSource for FlashWorker<F> {
    type Error = FlashError<F::Error>;

    /// Any earlier grant is lost by this, and its window is never granted again.
    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        self.0.acquire(request).await
    }

    async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Result<Extension, Self::Error> {
        self.0.extend(grant, request).await
    }

    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        self.0.release(grant, used_until).await
    }

    #[inline(always)]
    async fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        self.0.stored_window().await
    }

    fn min_window_ms(&self) -> u32 {
        self.0.window_ms
    }
}
