//! A generator's grants: when to ask its source for what, and what to believe.

use super::{WorkerIdSource, maybe_async};
use crate::{
    Clock, ClockPolicy, Config, Extension, GeneratorError, Grant, IdError, Layout, Scope,
    UnixMillis, Window, WindowRequest, generator::Cursor, time::read, wide,
};

/// A reading this far past the window's end is recorded only once a second one agrees.
const SUSPECT_JUMP_MS: u64 = 60_000;

#[derive(Debug)]
pub(crate) struct GrantSet<S, const LANES: usize> {
    pub source: S,
    /// The first `held` count: none or one per lane, sorted by worker id. A `Vec` would take more
    /// RAM, and hide from the compiler that one lane needs no loops.
    grants: [Grant; LANES],
    held: u16,
    growth_ms: u32,
    /// The end of the latest window, kept after a loss to measure jumps from; 0 before the first.
    last_end: UnixMillis,
    /// A far reading that awaits a second one; 0 when there is none.
    suspect: UnixMillis,
}

#[maybe_async(AFIT)]
impl<S: WorkerIdSource, const LANES: usize> GrantSet<S, LANES> {
    pub fn new(source: S) -> Self {
        let never = UnixMillis(wide::opaque_zero());
        let none = Grant::new(0, Window { from: never, until: never }, Scope::Host, never.0);
        let grants = [none; LANES];
        Self { source, grants, held: 0, growth_ms: 0, last_end: never, suspect: never }
    }

    #[inline(always)]
    pub fn grants(&self) -> &[Grant] {
        self.grants.get(..self.held.into()).unwrap_or(&[])
    }

    pub fn scope(&self) -> Option<Scope> {
        self.grants().iter().map(|grant| grant.scope).min()
    }

    /// The grants, once every lane has one. With room for one, the compiler sees how many.
    #[inline(always)]
    pub fn lanes(&self) -> &[Grant] {
        if LANES == 1 { &self.grants } else { self.grants() }
    }

    /// Forgets a far reading, as a later one was normal.
    pub fn clear_suspect(&mut self) {
        self.suspect = UnixMillis(0);
    }

    /// Renews if the window is missing or in its last quarter.
    pub async fn prepare<C: Clock>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        clock: &mut C,
    ) -> Result<(), GeneratorError<C::Error, S::Error>> {
        let (layout, now) = (&config.layout, read(clock).map_err(GeneratorError::Clock)?);
        let position = cursor.position();
        let end = layout.tick_start(position.window_end);
        if layout.can_carry(now)
            && now.plus((self.window_ms(config) / 4).into()) < end
            && position.next_time(layout, UnixMillis(0)).plus((self.growth_ms / 4).into()) < end
        {
            self.clear_suspect();
            return Ok(());
        }
        self.renew(config, cursor, clock, now).await.map(drop)
    }

    /// Extends the window, or acquires one when there is none or it was lost.
    ///
    /// Returns the reading that it went by, which is a new one if `now` was implausible.
    pub async fn renew<C: Clock>(
        &mut self,
        config: &Config,
        cursor: &mut impl Cursor,
        clock: &mut C,
        mut now: UnixMillis,
    ) -> Result<UnixMillis, GeneratorError<C::Error, S::Error>> {
        let layout = &config.layout;
        if let Some(stored) = self.source.stored_window().await.map_err(GeneratorError::Source)?
            && !clock.accepts(now, stored.end)
        {
            now = read(clock).map_err(GeneratorError::Clock)?;
            if !clock.accepts(now, stored.end) {
                return Err(IdError::ImplausibleTime { time: now }.into());
            }
            // A clock that often misreads must not wear the source out.
            if !clock.confirms_jumps()
                && layout.tick_at(now).is_ok_and(|tick| cursor.position().has_room(layout, tick))
            {
                return Ok(now);
            }
        }
        if !layout.can_carry(now) {
            return Err(IdError::Fit(layout.misfit(now)).into());
        }
        if !clock.confirms_jumps() {
            self.confirm_jump(now)?;
        }
        if cursor.position().window_end != 0 && self.extend(config, cursor, now).await? {
            return Ok(now);
        }
        // What is left after a loss, or of an acquisition that was cancelled. If releasing it
        // fails, its window merely runs out.
        let _ = self.release(layout, cursor).await;
        if let Err(error) = self.acquire(config, cursor, now).await {
            // The first failure is the one to report.
            let _ = self.release(layout, cursor).await;
            return Err(error);
        }
        // Lanes that come with different windows may not overlap yet.
        if LANES > 1 && !cursor.position().has_room(layout, 0) {
            // If one is lost already, the next renewal finds that too.
            self.extend(config, cursor, now).await?;
        }
        Ok(now)
    }

    /// Stops the generator, then hands back what it did not use.
    pub async fn release(
        &mut self,
        layout: &Layout,
        cursor: &mut impl Cursor,
    ) -> Result<(), S::Error> {
        if self.held == 0 {
            return Ok(());
        }
        let used_until = layout.tick_start(cursor.stop(layout));
        let mut outcome = Ok(());
        while let Some(grant) = self.grants.get(usize::from(self.held).wrapping_sub(1)) {
            self.held -= 1;
            outcome = outcome.and(self.source.release(grant, used_until).await);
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
            let grant = match self.source.acquire(&request).await {
                Ok(grant) => grant,
                Err(error) => return Err(GeneratorError::Source(error)),
            };
            let repeated =
                LANES > 1 && self.grants().iter().any(|held| held.worker == grant.worker);
            let bad_grant = IdError::BadGrant { worker: grant.worker };
            *self.grants.get_mut(usize::from(self.held)).ok_or(bad_grant)? = grant;
            self.held += 1;
            if repeated {
                return Err(bad_grant.into());
            }
            check_grant(config, &grant)?;
            if LANES > 1 {
                sink_last(self.grants.get_mut(..self.held.into()).unwrap_or(&mut []));
            }
        }
        // Seeded by the time, so that programs that take one id and exit are spread too.
        let spread_turn = (now.0 as u32).wrapping_mul(0x9E37_79B9) >> 16;
        cursor.set_lanes(self.lanes(), spread_turn);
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
        let lanes = self.lanes().len();
        for held in self.grants.iter_mut().take(lanes) {
            match self.source.extend(held, &request).await {
                Ok(Extension::Granted(grant))
                    if grant.worker == held.worker && check_grant(config, &grant).is_ok() =>
                {
                    *held = grant;
                }
                Ok(_) => return Ok(false),
                Err(error) => return Err(GeneratorError::Source(error)),
            }
        }
        self.growth_ms = request.growth_ms;
        self.apply_overlap(&config.layout, cursor);
        Ok(true)
    }

    fn window_ms(&self, config: &Config) -> u32 {
        config.window_ms.max(self.source.min_window_ms())
    }

    /// Inlined, so that a source which is inlined too sees a fixed layout as a constant.
    #[inline(always)]
    fn request(&self, config: &Config, cursor: &impl Cursor, now: UnixMillis) -> WindowRequest {
        let layout = &config.layout;
        WindowRequest {
            layout: *layout,
            now,
            next: cursor.position().next_time(layout, now),
            window_ms: self.window_ms(config),
            growth_ms: layout.spec().tick_ms,
            required_scope: config.required_scope,
        }
    }

    fn apply_overlap(&mut self, layout: &Layout, cursor: &mut impl Cursor) {
        let [first, others @ ..] = self.lanes() else { return };
        let Window { mut from, mut until } = first.window;
        for grant in others {
            from = from.or_later(grant.window.from);
            until = until.or_earlier(grant.window.until);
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
