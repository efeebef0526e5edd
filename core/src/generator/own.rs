use super::{
    Config, ConfigError, GeneratorError, IdError, Settings,
    cursor::Cursor,
    plan::{Lanes, Position, check_batch, plan},
};
use crate::{
    Clock, Grant, Id, IdRange, Layout, Scope, Stamped, UnixMillis, WorkerIdSource,
    blocking::grant_set::GrantSet, time::read, wide,
};

type Outcome<T, C, S> =
    Result<T, GeneratorError<<C as Clock>::Error, <S as WorkerIdSource>::Error>>;

/// A generator with one owner. It needs no atomics, and holds up to `LANES` worker ids.
///
/// Its ids rise strictly. It never waits: see [`IdError::retry_in_ms`]. Dropping it releases
/// nothing, which is as safe as a crash.
///
/// ```
/// use tallymark_core::*;
///
/// /// A real source keeps `end` on durable storage.
/// struct Worker7 { end: UnixMillis }
///
/// impl WorkerIdSource for Worker7 {
///     type Error = core::convert::Infallible;
///
///     fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
///         let window = request.window_after(self.end);
///         self.end = window.until;
///         Ok(Grant::new(7, window, Scope::Global, window.until.0))
///     }
///
///     fn extend(&mut self, grant: &Grant, ask: &WindowRequest) -> Result<Extension, Self::Error> {
///         let mut grant = *grant;
///         self.end = ask.extended_end(self.end);
///         grant.window.until = self.end;
///         Ok(Extension::Granted(grant))
///     }
///
///     fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
///         self.end = grant.end_after_release(used_until);
///         Ok(())
///     }
/// }
///
/// let (frozen_clock, source) = (UnixMillis(1_800_000_000_000), Worker7 { end: UnixMillis(0) });
/// let mut ids: Generator<_, _> = Generator::new(Config::default(), frozen_clock, source)?;
/// assert_eq!(Layout::IDWORKER.decode(ids.next_id()?)?.worker, 7);
/// assert_eq!(ids.next_batch(5_000)?.len(), 2_047);
/// assert_eq!(ids.next_id(), Err(IdError::TickFull { retry_in_ms: 1 }.into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Generator<C, S, const LANES: usize = 1, K = Config> {
    cursor: OwnCursor,
    step: u64,
    settings: K,
    clock: C,
    grants: GrantSet<S, LANES>,
}

#[derive(Debug)]
struct OwnCursor {
    position: Position,
    /// Ids below this are in the run that was last planned.
    run_end: u64,
    /// The clock's reading when it was planned.
    planned_at: UnixMillis,
}

impl<C: Clock, S: WorkerIdSource, const LANES: usize, K: Settings> Generator<C, S, LANES, K> {
    /// Makes a generator that acquires its worker ids at the first call.
    pub fn new(settings: K, clock: C, source: S) -> Result<Self, ConfigError> {
        settings.get().check_with_room(LANES)?;
        let step = settings.get().layout.step();
        let cursor =
            OwnCursor { position: Position::start(), run_end: 0, planned_at: UnixMillis(0) };
        Ok(Self { cursor, step, settings, clock, grants: GrantSet::new(source) })
    }

    /// The next id. It calls the source when the window has ended.
    #[inline]
    pub fn next_id(&mut self) -> Outcome<Id, C, S> {
        let now = self.clock.now().map_err(GeneratorError::Clock)?;
        match self.next_if_planned_at(now) {
            Some(id) => Ok(id),
            None => self.take_or_renew(now, 1).map(|ids| Id::new(ids.0.start)),
        }
    }

    /// The next id, flagged with whether its time can be believed.
    pub fn next_stamped(&mut self) -> Outcome<Stamped, C, S> {
        let id = self.next_id()?;
        let now = self.cursor.planned_at;
        Ok(Stamped::judge(id, &self.settings.get().layout, now, self.clock.is_true_time()))
    }

    /// The next id, or [`IdError::WindowEnded`]. It never calls the source, so it suits an
    /// interrupt whose main loop calls [`prepare`](Self::prepare).
    #[inline]
    pub fn next_granted_id(&mut self) -> Result<Id, GeneratorError<C::Error>> {
        let now = self.clock.now().map_err(GeneratorError::Clock)?;
        match self.next_if_planned_at(now) {
            Some(id) => Ok(id),
            None => Ok(Id::new(self.take(now, 1)?.0.start)),
        }
    }

    /// The id after the last one, without reading the clock; `None` when its lane is used up.
    ///
    /// It is as unique as any other, but carries the last id's time. Call it only while you know
    /// by cheaper means that the clock has not moved.
    #[inline]
    pub fn next_in_tick(&mut self) -> Option<Id> {
        let id = self.cursor.position.next;
        if id >= self.cursor.run_end {
            return None;
        }
        self.cursor.position.next = id + self.step;
        Some(Id::new(id))
    }

    /// From 1 to `max` consecutive ids: as many as one lane has left in the tick.
    pub fn next_batch(&mut self, max: u64) -> Outcome<IdRange, C, S> {
        check_batch(&self.settings.get().layout, max)?;
        let now = self.clock.now().map_err(GeneratorError::Clock)?;
        self.take_or_renew(now, max)
    }

    /// Acquires a window if there is none, and extends one that is in its last quarter.
    pub fn prepare(&mut self) -> Outcome<(), C, S> {
        self.grants.prepare(self.settings.get(), &mut self.cursor, &mut self.clock)
    }

    /// Hands back the worker ids and the unused part of the window. A later call acquires anew.
    pub fn release(&mut self) -> Result<(), S::Error> {
        self.grants.release(&self.settings.get().layout, &mut self.cursor)
    }

    /// How far the generator's timestamps are ahead of its clock.
    pub fn lead_ms(&mut self) -> Result<u64, C::Error> {
        Ok(self.cursor.position.lead_ms(&self.settings.get().layout, self.clock.now()?))
    }

    /// The grants held, one per lane, by rising worker id.
    pub fn grants(&self) -> &[Grant] {
        self.grants.grants()
    }

    /// The weakest scope among the grants held.
    pub fn scope(&self) -> Option<Scope> {
        self.grants.scope()
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        self.settings.get()
    }

    /// The clock.
    pub fn clock_mut(&mut self) -> &mut C {
        &mut self.clock
    }

    /// The source.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.grants.source
    }

    /// Gives back the clock and the source, without releasing.
    pub fn into_parts(self) -> (C, S) {
        (self.clock, self.grants.source)
    }

    #[inline]
    fn next_if_planned_at(&mut self, now: UnixMillis) -> Option<Id> {
        if now != self.cursor.planned_at {
            return None;
        }
        self.grants.clear_suspect();
        self.next_in_tick()
    }

    fn take_or_renew(&mut self, now: UnixMillis, count: u64) -> Outcome<IdRange, C, S> {
        // Without a window, even a time outside the layout goes to `renew`, which doubts it first.
        if self.cursor.position.window_end != 0 {
            match self.take(now, count) {
                Err(IdError::WindowEnded) => {}
                taken => return Ok(taken?),
            }
        }
        let now = self.grants.renew(self.settings.get(), &mut self.cursor, &mut self.clock, now)?;
        // The source took time. If it took longer than the window lasts, the old reading serves.
        let later = read(&mut self.clock).map_err(GeneratorError::Clock)?;
        match self.take(later, count) {
            Err(IdError::WindowEnded) => Ok(self.take(now, count)?),
            taken => Ok(taken?),
        }
    }

    fn take(&mut self, now: UnixMillis, count: u64) -> Result<IdRange, IdError> {
        let position = &mut self.cursor.position;
        let run = plan(self.settings.get(), position, now, &self.grants)?;
        if run.opens_tick {
            position.unopened_tick = run.tick + 1;
            position.opened_at = run.clock_tick as u32;
            position.spread_turn = position.spread_turn.wrapping_add(1);
        }
        position.next = run.after(&self.settings.get().layout, count);
        self.cursor.run_end = run.end;
        self.cursor.planned_at = now;
        self.grants.clear_suspect();
        Ok(IdRange(run.first..self.cursor.position.next))
    }
}

impl<S: WorkerIdSource, const LANES: usize> Lanes for GrantSet<S, LANES> {
    #[inline(always)]
    fn lane_from(&self, worker: u32) -> Option<u32> {
        // A plain loop, which the compiler takes out for one lane even when optimising for size.
        for grant in self.lanes() {
            if grant.worker >= worker {
                return Some(grant.worker);
            }
        }
        None
    }
}

impl Cursor for OwnCursor {
    fn position(&self) -> Position {
        self.position
    }

    fn set_lanes(&mut self, _read_from_the_grant_set: &[Grant], spread_turn: u32) {
        self.position.spread_turn = spread_turn;
    }

    fn set_window(&mut self, layout: &Layout, from: u64, end: u64) {
        self.position.next = wide::max(self.position.next, layout.tick_floor(from));
        self.position.window_end = end;
    }

    fn stop(&mut self, layout: &Layout) -> u64 {
        self.set_window(layout, self.position.unopened_tick, 0);
        self.position.unopened_tick
    }
}
