//! A worker id's windows, wherever they are stored.

use tallymark_core::{Extension, Grant, Layout, Scope, StoredWindow, UnixMillis, WindowRequest};

use super::maybe_async;
use crate::{
    FlashError,
    window::{Stored, WorkerState},
};

type Outcome<T, P> = Result<T, FlashError<<P as Place>::Error>>;

/// Where a worker's state is stored. It is always given the same `state`, and may rely on that.
#[maybe_async(AFIT)]
pub(crate) trait Place {
    type Error;

    /// Makes `state` what is stored, in a region that has a bank.
    async fn load(&mut self, state: &mut WorkerState) -> Outcome<Stored, Self>;

    /// Stores `state` after a `load` or a `format`. Unless `is_whole`, only its window's end has changed.
    async fn save(&mut self, state: &WorkerState, is_whole: bool) -> Outcome<(), Self>;

    /// Gives a blank or foreign region its first bank.
    async fn format(&mut self) -> Outcome<(), Self>;

    /// Whether its format keeps the gap, after a `load`.
    fn keeps_gap(&self) -> bool;

    /// Changes with each `save`, and is as before after a restart and a `load`.
    fn revision(&self) -> u64;
}

#[derive(Debug)]
pub(crate) struct Grants<P> {
    pub place: P,
    pub state: WorkerState,
    pub window_ms: u32,
    /// Counts what ends a grant, and is the present holder's token.
    holder: u32,
}

#[maybe_async(AFIT)]
impl<P: Place> Grants<P> {
    #[inline(always)]
    pub fn new(place: P, window_ms: u32) -> Self {
        // A `load` replaces it. For a run of zeros that it can see, the compiler links 160 bytes.
        let state = WorkerState::new(core::hint::black_box(0), UnixMillis(0));
        Self { place, state, window_ms, holder: 0 }
    }

    pub fn end_grant(&mut self) {
        self.holder = self.holder.wrapping_add(1);
    }

    /// Makes `state` what is stored.
    pub async fn load(&mut self) -> Outcome<(), P> {
        match self.place.load(&mut self.state).await? {
            Stored::Nothing => Err(FlashError::NotProvisioned),
            Stored::Sound => Ok(()),
            Stored::InDoubt => Err(FlashError::Damaged),
        }
    }

    pub async fn provision(&mut self, worker: u32, not_before: UnixMillis) -> Outcome<(), P> {
        WorkerState::new(worker, not_before).check()?;
        match self.place.load(&mut self.state).await {
            Ok(Stored::Sound) => return Err(FlashError::AlreadyProvisioned),
            Ok(Stored::InDoubt) => return Err(FlashError::Damaged),
            Ok(Stored::Nothing) => {}
            Err(FlashError::NotProvisioned | FlashError::Foreign) => self.place.format().await?,
            Err(error) => return Err(error),
        }
        self.replace(WorkerState::new(worker, not_before)).await
    }

    pub async fn provision_for(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), P> {
        check_fit(layout, worker, not_before)?;
        self.provision(worker, not_before).await
    }

    pub async fn reassign(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), P> {
        check_fit(layout, worker, not_before)?;
        if self.place.load(&mut self.state).await? == Stored::Nothing {
            return Err(FlashError::NotProvisioned);
        } else if self.state.identity.worker == worker {
            return Err(FlashError::SameWorker);
        }
        self.replace(WorkerState::new(worker, not_before)).await
    }

    pub async fn repair_window(&mut self, now: UnixMillis) -> Outcome<(), P> {
        self.load().await?;
        // A power cut leaves a lead of one window, a second cut may add to it, and a gap starts up to a minute late.
        let most_lead_ms = 3 * u64::from(self.window_ms.max(60_000));
        let is_near = |state: &WorkerState| state.identity.window_end.since(now) <= most_lead_ms;
        if is_near(&self.state) {
            return Ok(());
        }
        let repaired =
            self.state.repaired(now).filter(|state| is_near(state) && self.place.keeps_gap());
        self.replace(repaired.ok_or(FlashError::CannotRepair)?).await
    }

    #[inline(always)]
    pub async fn stored_window(&mut self) -> Outcome<Option<StoredWindow>, P> {
        self.load().await?;
        let (identity, revision) = (&self.state.identity, self.place.revision());
        Ok(Some(StoredWindow::new(identity.worker, identity.window_end, Scope::Global, revision)))
    }

    pub async fn acquire(&mut self, request: &WindowRequest) -> Outcome<Grant, P> {
        self.end_grant();
        self.load().await?;
        let (worker, gap) = (self.state.identity.worker, self.state.gap);
        // Before writing: the generator would refuse the grant, and its retries would wear the flash.
        request.layout.check_worker(worker).map_err(|_| FlashError::WorkerOutsideLayout)?;
        let window = self.state.acquire(request);
        self.place.save(&self.state, self.state.gap != gap).await?;
        Ok(Grant::new(worker, window, Scope::Global, self.holder.into()))
    }

    pub async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Outcome<Extension, P> {
        if grant.token != self.holder.into() {
            return Ok(Extension::Lost);
        }
        self.load().await?;
        if !self.state.extend(request) {
            return Ok(Extension::Lost);
        }
        self.place.save(&self.state, false).await?;
        let mut extended = *grant;
        extended.window.until = self.state.identity.window_end;
        Ok(Extension::Granted(extended))
    }

    pub async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Outcome<(), P> {
        if grant.token != self.holder.into() {
            return Ok(());
        }
        self.end_grant();
        self.load().await?;
        self.state.identity.window_end = grant.end_after_release(used_until);
        self.place.save(&self.state, false).await
    }

    #[inline(always)]
    async fn replace(&mut self, state: WorkerState) -> Outcome<(), P> {
        self.end_grant();
        self.state = state;
        self.place.save(&self.state, true).await
    }
}

/// Refuses what a generator with this layout could never use.
fn check_fit<E>(layout: &Layout, worker: u32, not_before: UnixMillis) -> Result<(), FlashError<E>> {
    layout.check_worker(worker).map_err(|_| FlashError::WorkerOutsideLayout)?;
    layout.check_time(not_before.max(layout.spec().epoch)).map_err(|_| FlashError::TimeOutOfRange)
}
