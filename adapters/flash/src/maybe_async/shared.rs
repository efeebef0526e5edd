use tallymark_core::{Extension, Grant, Layout, StoredWindow, UnixMillis, WindowRequest};

use super::{
    FlashStore, NorFlash, WorkerIdSource,
    grants::{Grants, Place},
    maybe_async,
    medium::Medium,
    store::Outcome,
};
use crate::{
    FlashError, Identity,
    store::{Row, RowKind},
    wear::shared_window_ms,
    window::{Stored, WorkerState},
};

/// A [`FlashStore`] that keeps the device's worker id too, for chips with few, large sectors.
///
/// It is a generator's source, like a [`FlashWorker`](super::FlashWorker), and has the same calls.
/// The firmware reaches the store with `generator.source_mut().store()`.
#[derive(Debug)]
pub struct SharedRegion<S>(Grants<S>);

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> SharedRegion<FlashStore<F, N, L, H, K, I, B>>
{
    /// Nothing is read yet.
    #[inline(always)]
    pub fn new(store: FlashStore<F, N, L, H, K, I, B>) -> Self {
        let window_ms = shared_window_ms(&store.journal.medium.plan(), store.journal.region);
        Self(Grants::new(store, window_ms))
    }

    /// As [`FlashWorker::with_window_ms`](super::FlashWorker::with_window_ms). With the default, ids
    /// fill half of the region's slots in 20 years.
    #[must_use]
    #[inline(always)]
    pub fn with_window_ms(mut self, window_ms: u32) -> Self {
        self.0.window_ms = window_ms;
        self
    }

    /// The store. Its `upgrade`, `move_from`, `wear`, `mismatch` and `wipe` cover the worker id too.
    pub fn store(&mut self) -> &mut FlashStore<F, N, L, H, K, I, B> {
        &mut self.0.place
    }

    /// Gives back the store.
    pub fn into_inner(self) -> FlashStore<F, N, L, H, K, I, B> {
        self.0.place
    }

    /// As [`FlashWorker::identity`](super::FlashWorker::identity).
    pub async fn identity(&mut self) -> Outcome<Identity, F> {
        self.0.load().await.map(|()| self.0.state.reported())
    }

    /// As [`FlashWorker::provision_for`](super::FlashWorker::provision_for). It provisions the
    /// store too if the region is blank or foreign, and otherwise leaves it what it holds.
    pub async fn provision_for(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), F> {
        self.0.provision_for(layout, worker, not_before).await
    }

    /// As [`FlashWorker::repair_window`](super::FlashWorker::repair_window).
    pub async fn repair_window(&mut self, now: UnixMillis) -> Outcome<(), F> {
        self.0.repair_window(now).await
    }

    /// As [`FlashWorker::reassign`](super::FlashWorker::reassign).
    pub async fn reassign(
        &mut self,
        layout: &Layout,
        worker: u32,
        not_before: UnixMillis,
    ) -> Outcome<(), F> {
        self.0.reassign(layout, worker, not_before).await
    }
}

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> Place for FlashStore<F, N, L, H, K, I, B>
{
    type Error = F::Error;

    async fn load(&mut self, state: &mut WorkerState) -> Outcome<Stored, F> {
        self.mount().await?;
        let Some(row) = self.table.get(RowKind::Worker, "") else { return Ok(Stored::Nothing) };
        *state = row.fields().worker();
        Ok(if self.revision() == 0 { Stored::InDoubt } else { Stored::Sound })
    }

    async fn save(&mut self, state: &WorkerState, _is_whole: bool) -> Outcome<(), F> {
        state.check()?;
        self.mount().await?;
        let revision = (self.revision() as u32).wrapping_add(1).max(1);
        self.table.put_worker(state, revision)?;
        self.commit().await
    }

    async fn format(&mut self) -> Outcome<(), F> {
        self.provision().await
    }

    fn revision(&self) -> u64 {
        let mut fields = self.table.get(RowKind::Worker, "").unwrap_or(Row(&[])).fields();
        fields.worker();
        fields.number()
    }

    fn keeps_gap(&self) -> bool {
        true
    }
}

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> WorkerIdSource for SharedRegion<FlashStore<F, N, L, H, K, I, B>>
{
    type Error = FlashError<F::Error>;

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

    async fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        self.0.stored_window().await
    }

    fn min_window_ms(&self) -> u32 {
        self.0.window_ms
    }
}
