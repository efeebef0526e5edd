//! A generator's grants: when to ask its source for what, and what to believe.

use heapless::Vec;

use super::{WorkerIdSource, maybe_async};
use crate::{
    ClockPolicy, Config, Extension, GeneratorError, Grant, IdError, Layout, Scope, UnixMillis,
    WindowRequest, generator::Cursor,
};

/// A reading this far past the window's end is recorded only once a second one agrees.
const SUSPECT_JUMP_MS: u64 = 60_000;

#[derive(Debug)]
pub(crate) struct GrantSet<S, const LANES: usize> {
    pub source: S,
    /// Sorted by worker id. Empty, or one per lane.
    grants: Vec<Grant, LANES>,
    growth_ms: u32,
    /// The end of the latest window, kept after a loss to measure jumps from; 0 before the first.
    last_end: UnixMillis,
    /// A far reading that awaits a second one; 0 when there is none.
    suspect: UnixMillis,
}

#[maybe_async(AFIT)]
impl<S: WorkerIdSource, const LANES: usize> GrantSet<S, LANES> {
    pub const fn new(source: S) -> Self {
        let never = UnixMillis(0);
        Self { source, grants: Vec::new(), growth_ms: 0, last_end: never, suspect: never }
    }

    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    pub fn scope(&self) -> Option<Scope> {
        self.grants.iter().map(|grant| grant.scope).min()
    }

    pub fn lane_from(&self, worker: u32) -> Option<u32> {
        self.grants.iter().map(|grant| grant.worker).find(|&lane| lane >= worker)
    }

    /// Forgets a far reading, as a later one was normal.
    pub fn clear_suspect(&mut self) {
        self.suspect = UnixMillis(0);
    }

    /// Renews if the window is missing or in its last quarter.
    pub async fn prepare<C>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        now: UnixMillis,
        jump_confirmed: bool,
    ) -> Result<(), GeneratorError<C, S::Error>> {
        let layout = &config.layout;
        let clock_tick = layout.tick_at(now).map_err(IdError::from)?;
        let position = cursor.position();
        let next = layout.tick_start(position.next_tick(layout));
        let needed = now
            .plus((self.window_ms(config) / 4).into())
            .max(next.plus((self.growth_ms / 4).into()));
        if clock_tick < position.window_end && needed < layout.tick_start(position.window_end) {
            self.clear_suspect();
            return Ok(());
        }
        self.renew(config, cursor, now, jump_confirmed).await
    }

    /// Extends the window, or acquires one when there is none or it was lost.
    pub async fn renew<C>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        now: UnixMillis,
        jump_confirmed: bool,
    ) -> Result<(), GeneratorError<C, S::Error>> {
        config.layout.check_time(now).map_err(IdError::from)?;
        if !jump_confirmed {
            self.confirm_jump(now)?;
        }
        if cursor.position().window_end != 0 && self.extend(config, cursor, now).await? {
            return Ok(());
        }
        // What is left after a loss, or of an acquisition that was cancelled. If releasing it
        // fails, its window merely runs out.
        let _ = self.release(&config.layout, cursor).await;
        if let Err(error) = self.acquire(config, cursor, now).await {
            // The first failure is the one to report.
            let _ = self.release(&config.layout, cursor).await;
            return Err(error);
        }
        // Lanes that come with different windows may not overlap yet.
        let position = cursor.position();
        if LANES > 1 && position.next_tick(&config.layout) >= position.window_end {
            // If one is lost already, the next renewal finds that too.
            self.extend(config, cursor, now).await?;
        }
        Ok(())
    }

    /// Stops the generator, then hands back what it did not use.
    pub async fn release(
        &mut self,
        layout: &Layout,
        cursor: &mut impl Cursor,
    ) -> Result<(), S::Error> {
        if self.grants.is_empty() {
            return Ok(());
        }
        let used_until = layout.tick_start(cursor.stop(layout));
        let mut outcome = Ok(());
        while let Some(grant) = self.grants.pop() {
            outcome = outcome.and(self.source.release(&grant, used_until).await);
        }
        outcome
    }

    fn confirm_jump(&mut self, now: UnixMillis) -> Result<(), IdError> {
        let suspect = core::mem::take(&mut self.suspect);
        let plausible = self.last_end.0 == 0 || now.since(self.last_end) <= SUSPECT_JUMP_MS;
        // Measured against the jump itself, so that a caller who retries rarely gets through.
        let agrees = now >= suspect && now.since(suspect) / 2 <= suspect.since(self.last_end);
        if plausible || agrees {
            return Ok(());
        }
        self.suspect = now;
        Err(IdError::ClockJumped { to: now })
    }

    async fn acquire<C>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        now: UnixMillis,
    ) -> Result<(), GeneratorError<C, S::Error>> {
        self.growth_ms = config.layout.spec().tick_ms;
        let request = self.request(config, cursor, now);
        for _ in 0..config.lanes {
            let grant = self.source.acquire(&request).await.map_err(GeneratorError::Source)?;
            let repeated = self.lane_from(grant.worker) == Some(grant.worker);
            if self.grants.push(grant).is_err() || repeated {
                return Err(IdError::BadGrant { worker: grant.worker }.into());
            }
            check_grant(config, &grant)?;
            if LANES > 1 {
                sink_last(&mut self.grants);
            }
        }
        // Seeded by the time, so that programs that take one id and exit are spread too.
        let spread_turn = (now.0 as u32).wrapping_mul(0x9E37_79B9) >> 16;
        cursor.set_lanes(&self.grants, spread_turn);
        self.apply_overlap(&config.layout, cursor);
        Ok(())
    }

    /// Returns whether every grant is still held.
    async fn extend<C>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        now: UnixMillis,
    ) -> Result<bool, GeneratorError<C, S::Error>> {
        let mut request = self.request(config, cursor, now);
        if let ClockPolicy::NeverLead { tolerance_ms } = config.clock_policy {
            // No id could use it, and it would drag every lane along with the furthest.
            let behind_ms = request.next.since(now);
            if behind_ms > u64::from(tolerance_ms) + u64::from(config.layout.spec().tick_ms) {
                return Err(IdError::ClockBehind { behind_ms }.into());
            }
        }
        request.growth_ms =
            self.growth_ms.saturating_mul(2).min(self.window_ms(config)).max(self.growth_ms);
        for held in &mut self.grants {
            match self.source.extend(held, &request).await.map_err(GeneratorError::Source)? {
                Extension::Granted(grant)
                    if grant.worker == held.worker && check_grant(config, &grant).is_ok() =>
                {
                    *held = grant;
                }
                _ => return Ok(false),
            }
        }
        self.growth_ms = request.growth_ms;
        self.apply_overlap(&config.layout, cursor);
        Ok(true)
    }

    fn window_ms(&self, config: &Config) -> u32 {
        config.window_ms.max(self.source.min_window_ms())
    }

    fn request(&self, config: &Config, cursor: &impl Cursor, now: UnixMillis) -> WindowRequest {
        let layout = config.layout;
        let mut request = WindowRequest::new(layout, now, self.window_ms(config));
        request.next = request.next.max(layout.tick_start(cursor.position().next_tick(&layout)));
        request.required_scope = config.required_scope;
        request
    }

    fn apply_overlap(&mut self, layout: &Layout, cursor: &mut impl Cursor) {
        let (mut from, mut until) = (UnixMillis(0), UnixMillis(u64::MAX));
        for grant in &self.grants {
            from = from.max(grant.window.from);
            until = until.min(grant.window.until);
        }
        self.last_end = until;
        cursor.set_window(layout, layout.first_tick_from(from), layout.ticks_ended_by(until));
    }
}

fn check_grant(config: &Config, grant: &Grant) -> Result<(), IdError> {
    config.layout.check_worker(grant.worker)?;
    if grant.scope < config.required_scope {
        return Err(IdError::WeakScope { granted: grant.scope, required: config.required_scope });
    }
    Ok(())
}

/// Moves the last grant to its place. Inserting or sorting would link a kilobyte more code.
fn sink_last(mut grants: &mut [Grant]) {
    while let [.., before, last] = grants
        && before.worker > last.worker
    {
        core::mem::swap(before, last);
        grants = grants.split_last_mut().map_or(&mut [], |(_, rest)| rest);
    }
}
