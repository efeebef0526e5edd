use super::{WorkerIdSource, maybe_async};
use crate::{
    Extension, Grant, RetainedMemory, StoredWindow, UnixMillis, Window, WindowRequest,
    retained_memory::{load, save},
};

/// Lets a device that restarts often, as from deep sleep, go on inside the window that its flash
/// has stored. A restart then costs no write, and its ids do not lead the clock by a long window.
///
/// It takes long windows from `S`, and grants them in pieces as long as the generator's
/// [`window_ms`](crate::Config::window_ms). Each piece is marked as used in `M` before it is
/// granted, so a reset may come at any moment. If `M` is lost or damaged, or `S` has stored
/// anything since, it starts after the stored window, as `S` alone would.
///
/// **Never copy that memory and put the copy back**: ids would repeat.
///
/// A source with no [`stored_window`](WorkerIdSource::stored_window) is used as it is.
#[derive(Debug)]
pub struct Retained<S, M> {
    source: S,
    memory: M,
    /// Counts acquisitions and releases, and is the present holder's token.
    holder: u32,
    /// The least by which the stored window grows next. The generator's own growth stops at a
    /// piece, which would wear the flash out while ids lead the clock.
    growth_ms: u32,
}

#[maybe_async(AFIT)]
impl<S: WorkerIdSource, M: RetainedMemory> Retained<S, M> {
    /// Joins the two. Neither is read yet.
    pub const fn new(source: S, memory: M) -> Self {
        Self { source, memory, holder: 0, growth_ms: 0 }
    }

    /// The source.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.source
    }

    /// Gives back the source and the memory.
    pub fn into_parts(self) -> (S, M) {
        (self.source, self.memory)
    }

    /// Whether `grant` is the latest, and the source has stored nothing since.
    fn holds(&mut self, grant: &Grant, stored: &StoredWindow) -> bool {
        grant.token == self.holder.into()
            && load(&mut self.memory, stored) == Some(grant.window.until)
    }

    /// Grants `window`, which is unused as far as it lies inside `stored`.
    ///
    /// This and `stored_window` are inlined, as passing their values would link `memcpy`.
    #[inline(always)]
    async fn grant(
        &mut self,
        stored: &StoredWindow,
        mut window: Window,
        request: &WindowRequest,
    ) -> Result<Grant, S::Error> {
        if window.until <= stored.end && save(&mut self.memory, stored, window.until) {
            return Ok(Grant::new(stored.worker, window, stored.scope, self.holder.into()));
        }
        // This write also makes a memory stale that would not take the new time.
        let mut long = self.for_source(request);
        long.growth_ms = long.growth_ms.max(self.growth_ms);
        let granted = self.source.acquire(&long).await?;
        self.growth_ms = long.growth_ms.saturating_mul(2).min(long.window_ms);
        // Time that the source passed over is not ours: a repair may grant it later.
        if granted.window.from != stored.end {
            window = request.window_after(granted.window.from);
        }
        window.until = window.until.min(granted.window.until);
        let stored = self.source.stored_window().await?;
        if !stored.is_some_and(|stored| save(&mut self.memory, &stored, window.until)) {
            // Without a memory, short pieces would each cost a write.
            window = granted.window;
        }
        Ok(Grant::new(granted.worker, window, granted.scope, self.holder.into()))
    }

    #[inline(always)]
    fn for_source(&self, request: &WindowRequest) -> WindowRequest {
        WindowRequest { window_ms: request.window_ms.max(self.source.min_window_ms()), ..*request }
    }
}

#[maybe_async(AFIT)]
impl<S: WorkerIdSource, M: RetainedMemory> WorkerIdSource for Retained<S, M> {
    type Error = S::Error;

    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, S::Error> {
        let Some(stored) = self.source.stored_window().await? else {
            return self.source.acquire(&self.for_source(request)).await;
        };
        self.holder = self.holder.wrapping_add(1);
        let unused_from = load(&mut self.memory, &stored);
        if unused_from.is_some() {
            // What the source grants now is not lost at the next restart, so it can be more.
            self.growth_ms = self.growth_ms.max(request.window_ms);
        }
        self.grant(&stored, request.window_after(unused_from.unwrap_or(stored.end)), request).await
    }

    async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Result<Extension, S::Error> {
        let Some(stored) = self.source.stored_window().await? else {
            return self.source.extend(grant, &self.for_source(request)).await;
        };
        if !self.holds(grant, &stored) {
            return Ok(Extension::Lost);
        }
        let window = Window { until: request.extended_end(grant.window.until), ..grant.window };
        self.grant(&stored, window, request).await.map(Extension::Granted)
    }

    /// Hands the rest of the piece back to the memory. The source keeps its window.
    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), S::Error> {
        let Some(stored) = self.source.stored_window().await? else {
            return self.source.release(grant, used_until).await;
        };
        if self.holds(grant, &stored) {
            self.holder = self.holder.wrapping_add(1);
            // If this fails, the rest stays marked as used.
            save(&mut self.memory, &stored, grant.end_after_release(used_until));
        }
        Ok(())
    }

    #[inline(always)]
    async fn stored_window(&mut self) -> Result<Option<StoredWindow>, S::Error> {
        self.source.stored_window().await
    }
}
