use core::ops::Range;

use tallymark_core::{Extension, Grant, Layout, UnixMillis, WindowRequest};

use super::{
    NorFlash, WorkerIdSource,
    grants::{Grants, Place, check_fit},
    journal::Journal,
    maybe_async,
    medium::{Chip, Purpose, sizes},
};
use crate::{
    Difference, FlashError, Identity, Wear,
    bank::Bank,
    geometry::Plan,
    record::{Buffer, SMALL_BUFFER},
    wear::worker_window_ms,
    window::{WorkerState, worker_plan},
};

type Outcome<T, F> = Result<T, FlashError<<F as embedded_storage::nor_flash::ErrorType>::Error>>;

/// A worker id that was provisioned once, and its window: the source for a device's one generator.
///
/// Its grants have [`Scope::Global`](tallymark_core::Scope::Global), as whoever provisions devices
/// keeps their worker ids apart.
#[derive(Debug)]
pub struct FlashWorker<F>(Grants<OwnRegion<F>>);

#[derive(Debug)]
struct OwnRegion<F> {
    journal: Journal<Chip<F, ForWorker>>,
    /// `None` before the first call, and after one that was cut short.
    head: Option<Bank>,
    /// While there is a `head`, these two say what it holds.
    stored: WorkerState,
    is_provisioned: bool,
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
        let stored = WorkerState::NONE;
        Ok(Self(Grants::new(
            OwnRegion { journal, head: None, stored, is_provisioned: false },
            window_ms,
        )))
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
        Ok(self.0.place.load().await?.identity)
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
        check_fit(layout, worker, not_before)?;
        self.provision(worker, not_before).await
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

    /// Gives the device another worker id and a new window, in one step.
    ///
    /// `not_before` is as in [`provision_for`](Self::provision_for). The old worker id has ids up
    /// to its window's end, so it must not be given out again.
    pub async fn reassign(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), F> {
        check_fit(layout, worker, not_before)?;
        self.0.reassign(worker, not_before).await
    }

    /// Gives a region of an older release the newest format, which that release then refuses.
    /// Once it has that, this does nothing.
    pub async fn upgrade(&mut self) -> Outcome<(), F> {
        let (region, buffer) = (&mut self.0.place, &mut Buffer([0; SMALL_BUFFER]).0);
        let state = region.load().await?;
        let mut head = region.take_head(buffer).await?;
        region.journal.upgrade(&mut head, &state.records(2), buffer).await?;
        region.head = Some(head);
        Ok(())
    }

    /// Moves the worker id here from `old`, a region of the same flash that may overlap this one,
    /// and upgrades it. Call this first at each boot: it goes on after a power cut, and does
    /// nothing if there is nothing to move.
    pub async fn move_from(&mut self, old: Range<u32>) -> Outcome<(), F> {
        let (region, buffer) = (&mut self.0.place, &mut Buffer([0; SMALL_BUFFER]).0);
        region.head = None;
        let (journal, state) = (&mut region.journal, &mut region.stored);
        let Some(mut bank) = journal.bank_to_move(old, buffer).await? else { return Ok(()) };
        let count = if journal.replay_worker(&mut bank, state, buffer).await? { 2 } else { 0 };
        journal.move_here(bank, &state.records(count), buffer).await
    }

    /// How worn the region is.
    pub async fn wear(&mut self) -> Outcome<Wear, F> {
        let (region, buffer) = (&mut self.0.place, &mut Buffer([0; SMALL_BUFFER]).0);
        let head = region.take_head(buffer).await?;
        region.head = Some(head);
        region.journal.wear(&head, buffer).await
    }

    /// What differs, if other calls give [`FlashError::Mismatch`].
    pub async fn mismatch(&mut self) -> Outcome<Option<Difference>, F> {
        self.0.place.journal.mismatch(&mut Buffer([0; SMALL_BUFFER]).0).await
    }

    /// Erases the region, and with it the only record of which ids were issued.
    pub async fn wipe(&mut self) -> Result<(), FlashError<F::Error>> {
        self.0.end_grant();
        self.0.place.head = None;
        self.0.place.journal.wipe().await
    }

    /// Gives back the flash.
    pub fn into_inner(self) -> F {
        self.0.place.journal.medium.0
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash> OwnRegion<F> {
    /// The bank in force, for the caller to put back unless it is cut short.
    async fn take_head(&mut self, buffer: &mut [u8]) -> Outcome<Bank, F> {
        if let Some(head) = self.head.take() {
            return Ok(head);
        }
        let mut head = self.journal.mount(buffer).await?;
        self.is_provisioned =
            self.journal.replay_worker(&mut head, &mut self.stored, buffer).await?;
        Ok(head)
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash> Place for OwnRegion<F> {
    type Error = F::Error;

    async fn load(&mut self) -> Outcome<WorkerState, F> {
        self.head = Some(self.take_head(&mut Buffer([0; SMALL_BUFFER]).0).await?);
        if self.is_provisioned { Ok(self.stored) } else { Err(FlashError::NotProvisioned) }
    }

    async fn save(&mut self, state: &WorkerState) -> Outcome<(), F> {
        let buffer = &mut Buffer([0; SMALL_BUFFER]).0;
        let (mut head, all) = (self.take_head(buffer).await?, state.records(2));
        if head.is_upgraded() && state.gap != self.stored.gap {
            // The gap and the window's end must change in one step.
            self.journal.renew(&mut head, &all, buffer).await?;
        } else {
            let changes = state.records(if self.is_provisioned { 1 } else { 2 });
            self.journal.commit(&mut head, &changes, &all, buffer).await?;
        }
        (self.head, self.stored, self.is_provisioned) = (Some(head), *state, true);
        Ok(())
    }

    async fn format_if_vacant(&mut self) -> Outcome<(), F> {
        if self.head.is_some() {
            return Ok(());
        }
        self.journal.format(&self.stored.records(0), &mut Buffer([0; SMALL_BUFFER]).0).await
    }

    fn keeps_gap(&self) -> bool {
        self.head.is_some_and(|head| head.is_upgraded())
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

    fn min_window_ms(&self) -> u32 {
        self.0.window_ms
    }
}
