//! A worker id's windows, wherever they are stored.

use tallymark_core::{Extension, Grant, Layout, Scope, UnixMillis, WindowRequest};

use super::maybe_async;
use crate::{FlashError, window::WorkerState};

type Outcome<T, P> = Result<T, FlashError<<P as Place>::Error>>;

/// Where a worker's state is stored.
#[maybe_async(AFIT)]
pub(crate) trait Place {
    type Error;

    async fn load(&mut self) -> Outcome<WorkerState, Self>;

    async fn save(&mut self, state: &WorkerState) -> Outcome<(), Self>;

    /// Gives a blank or foreign region its first bank.
    async fn format_if_vacant(&mut self) -> Outcome<(), Self>;

    /// Whether its format keeps the gap. Known after a `load`.
    fn keeps_gap(&self) -> bool;
}

#[derive(Debug)]
pub(crate) struct Grants<P> {
    pub place: P,
    pub window_ms: u32,
    /// Counts what ends a grant, and is the present holder's token.
    holder: u32,
}

#[maybe_async(AFIT)]
impl<P: Place> Grants<P> {
    pub fn new(place: P, window_ms: u32) -> Self {
        Self { place, window_ms, holder: 0 }
    }

    pub fn end_grant(&mut self) {
        self.holder = self.holder.wrapping_add(1);
    }

    pub async fn provision(&mut self, worker: u32, not_before: UnixMillis) -> Outcome<(), P> {
        let state = WorkerState::new(worker, not_before);
        state.check()?;
        match self.place.load().await {
            Ok(_) => return Err(FlashError::AlreadyProvisioned),
            Err(FlashError::NotProvisioned | FlashError::Foreign) => {}
            Err(error) => return Err(error),
        }
        self.end_grant();
        self.place.format_if_vacant().await?;
        self.place.save(&state).await
    }

    pub async fn reassign(&mut self, worker: u32, not_before: UnixMillis) -> Outcome<(), P> {
        if self.place.load().await?.identity.worker == worker {
            return Err(FlashError::SameWorker);
        }
        self.end_grant();
        self.save(&WorkerState::new(worker, not_before)).await
    }

    pub async fn repair_window(&mut self, now: UnixMillis) -> Outcome<(), P> {
        let state = self.place.load().await?;
        // A power cut leaves a lead of one window, and a second cut may add to it.
        if state.identity.window_end.since(now) / 2 <= self.window_ms.max(60_000).into() {
            return Ok(());
        }
        let repaired = state.repaired(now).filter(|_| self.place.keeps_gap());
        let repaired = repaired.ok_or(FlashError::CannotRepair)?;
        self.end_grant();
        self.save(&repaired).await
    }

    pub async fn acquire(&mut self, request: &WindowRequest) -> Outcome<Grant, P> {
        self.end_grant();
        let mut state = self.place.load().await?;
        let worker = state.identity.worker;
        // Before writing: the generator would refuse the grant, and its retries would wear the flash.
        request.layout.check_worker(worker).map_err(|_| FlashError::WorkerOutsideLayout)?;
        let window = state.acquire(request);
        self.save(&state).await?;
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
        let mut state = self.place.load().await?;
        if !state.extend(request) {
            return Ok(Extension::Lost);
        }
        self.save(&state).await?;
        let mut extended = *grant;
        extended.window.until = state.identity.window_end;
        Ok(Extension::Granted(extended))
    }

    pub async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Outcome<(), P> {
        if grant.token != self.holder.into() {
            return Ok(());
        }
        self.end_grant();
        let mut state = self.place.load().await?;
        state.identity.window_end = grant.end_after_release(used_until);
        self.save(&state).await
    }

    async fn save(&mut self, state: &WorkerState) -> Outcome<(), P> {
        state.check()?;
        self.place.save(state).await
    }
}

/// Refuses what a generator with this layout could never use.
pub(crate) fn check_fit<E>(
    layout: &Layout,
    worker: u32,
    not_before: UnixMillis,
) -> Result<(), FlashError<E>> {
    layout.check_worker(worker).map_err(|_| FlashError::WorkerOutsideLayout)?;
    layout.check_time(not_before.max(layout.spec().epoch)).map_err(|_| FlashError::TimeOutOfRange)
}
