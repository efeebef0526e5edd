//! The lock-free generator.
//!
//! Uniqueness rests on one word: `next` only rises, and an id belongs to the caller who moved
//! `next` past it. The other words only say which numbers may be ids.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{
    Config, ConfigError, GeneratorError,
    atomics::{AtomicBool, AtomicU32, AtomicU64},
    cursor::Cursor,
    plan::{Lanes, Position, check_batch, plan},
};
use crate::{Clock, Grant, Id, IdRange, Layout, Stamped, UnixMillis};

/// A generator that threads and interrupts share without a lock. It holds up to `LANES` worker
/// ids, and its ids rise strictly.
///
/// It never calls a source. A [`Keeper`](crate::Keeper) does, and until that has granted a window,
/// or once the window ends, calls get [`IdError::WindowEnded`](crate::IdError::WindowEnded).
///
/// On a microcontroller without 64-bit atomics each step is a short critical section, so the
/// program must provide a `critical-section` implementation. One without compare-and-swap also
/// needs portable-atomic's `critical-section` or `unsafe-assume-single-core` feature.
#[derive(Debug)]
pub struct SharedGenerator<const LANES: usize = 1> {
    next: OwnLine,
    /// The end of a run that `next` has entered, or 0. A stale one is harmless: `next` is past it.
    run_end: AtomicU64,
    step: u64,
    unopened_tick: AtomicU64,
    opened_at: AtomicU32,
    window_end: AtomicU64,
    spread_turn: AtomicU32,
    kept: AtomicBool,
    config: Config,
    lanes: [AtomicU32; LANES],
}

/// Keeps the word that every caller writes away from those that they only read.
#[derive(Debug)]
#[cfg_attr(target_pointer_width = "64", repr(align(128)))]
struct OwnLine(AtomicU64);

/// loom's atomics have no `const` constructors.
macro_rules! constructor {
    ($($constness:ident)?; $lanes:expr) => {
        /// Makes a generator with no window yet. It can be a `static`.
        pub $($constness)? fn new(config: Config) -> Result<Self, ConfigError> {
            match config.check_with_room(LANES) {
                Err(error) => Err(error),
                Ok(()) => Ok(Self {
                    next: OwnLine(AtomicU64::new(Position::start().next)),
                    run_end: AtomicU64::new(0),
                    step: config.layout.step(),
                    unopened_tick: AtomicU64::new(Position::start().unopened_tick),
                    opened_at: AtomicU32::new(Position::start().opened_at),
                    window_end: AtomicU64::new(Position::start().window_end),
                    spread_turn: AtomicU32::new(Position::start().spread_turn),
                    kept: AtomicBool::new(false),
                    config,
                    lanes: $lanes,
                }),
            }
        }
    };
}

impl<const LANES: usize> SharedGenerator<LANES> {
    #[cfg(not(tallymark_loom))]
    constructor!(const; [const { AtomicU32::new(0) }; LANES]);
    #[cfg(tallymark_loom)]
    constructor!(; core::array::from_fn(|_| AtomicU32::new(0)));

    /// The next id.
    pub fn next_id<C: Clock>(&self, clock: C) -> Result<Id, GeneratorError<C::Error>> {
        self.take(clock, 1).map(|(ids, _)| Id::new(ids.0.start))
    }

    /// The next id, flagged with whether its time can be believed.
    pub fn next_stamped<C: Clock>(
        &self,
        mut clock: C,
    ) -> Result<Stamped, GeneratorError<C::Error>> {
        let (ids, now) = self.take(&mut clock, 1)?;
        Ok(Stamped::judge(Id::new(ids.0.start), &self.config.layout, now, clock.is_true_time()))
    }

    /// From 1 to `max` consecutive ids: as many as one lane has left in the tick.
    pub fn next_batch<C: Clock>(
        &self,
        clock: C,
        max: u64,
    ) -> Result<IdRange, GeneratorError<C::Error>> {
        check_batch(&self.config.layout, max)?;
        self.take(clock, max).map(|(ids, _)| ids)
    }

    /// The id after the last one, by one atomic add and without a clock; `None` when
    /// [`next_id`](Self::next_id) must decide.
    ///
    /// It is as unique as any other, but carries the last id's time. Call it only while you know
    /// by cheaper means that the clock has not moved.
    #[inline]
    pub fn next_in_tick(&self) -> Option<Id> {
        let (run_end, step) = (self.run_end.load(Acquire), self.step);
        if run_end == 0 {
            return None;
        }
        let id = self.next.0.fetch_add(step, Relaxed);
        if id + step < run_end {
            return Some(Id::new(id));
        }
        // Closing the run keeps callers that spin on a full tick from pushing `next` along.
        self.run_end.store(0, Relaxed);
        (id < run_end).then_some(Id::new(id))
    }

    /// How far the generator's timestamps are ahead of `now`.
    pub fn lead_ms(&self, now: UnixMillis) -> u64 {
        self.position().lead_ms(&self.config.layout, now)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Stops issuing and makes room for a new keeper, releasing nothing.
    ///
    /// This is for the child of a `fork`, where the keeper is the parent's. That keeper must never
    /// be used or dropped afterwards.
    pub fn forget_keeper(&self) {
        Cursor::stop(&mut &*self, &self.config.layout);
        self.kept.store(false, Release);
    }

    pub(crate) fn admit_keeper(&self) -> Result<(), ConfigError> {
        if self.kept.swap(true, AcqRel) { Err(ConfigError::AlreadyKept) } else { Ok(()) }
    }

    /// Also returns the clock's reading. Repeats only when another caller got an id meanwhile.
    fn take<C: Clock>(
        &self,
        mut clock: C,
        count: u64,
    ) -> Result<(IdRange, UnixMillis), GeneratorError<C::Error>> {
        loop {
            let position = self.position();
            // Read second: a reading older than the position would look like a step back.
            let now = clock.now().map_err(GeneratorError::Clock)?;
            let run = plan(&self.config, &position, now, self)?;
            if run.opens_tick {
                // Before the swap, so that whoever stops the generator sees every tick in use.
                self.opened_at.store(run.clock_tick as u32, Relaxed);
                self.unopened_tick.fetch_max(run.tick + 1, Release);
                self.spread_turn.store(position.spread_turn.wrapping_add(1), Relaxed);
            }
            let after = run.after(&self.config.layout, count);
            if self.next.0.compare_exchange(position.next, after, AcqRel, Relaxed).is_ok() {
                self.run_end.store(if after < run.end { run.end } else { 0 }, Release);
                return Ok((IdRange(run.first..after), now));
            }
        }
    }
}

impl<const LANES: usize> Lanes for SharedGenerator<LANES> {
    fn lane_from(&self, worker: u32) -> Option<u32> {
        let lanes = self.lanes.get(..self.config.lanes.into())?;
        let at = lanes.partition_point(|lane| lane.load(Relaxed) < worker);
        // Lanes that change under a caller fail its swap, but must not mislead its arithmetic.
        lanes.get(at).map(|lane| lane.load(Relaxed)).filter(|&lane| lane >= worker)
    }
}

impl<const LANES: usize> Cursor for &SharedGenerator<LANES> {
    fn position(&self) -> Position {
        // `next` first: a swap against it then proves that the window was still in force.
        Position {
            next: self.next.0.load(Acquire),
            window_end: self.window_end.load(Acquire),
            unopened_tick: self.unopened_tick.load(Acquire),
            opened_at: self.opened_at.load(Relaxed),
            spread_turn: self.spread_turn.load(Relaxed),
        }
    }

    fn set_lanes(&mut self, grants: &[Grant], spread_turn: u32) {
        for (lane, grant) in self.lanes.iter().zip(grants) {
            lane.store(grant.worker, Relaxed);
        }
        self.spread_turn.store(spread_turn, Relaxed);
    }

    fn set_window(&mut self, layout: &Layout, from: u64, end: u64) {
        self.next.0.fetch_max(layout.tick_floor(from), AcqRel);
        self.window_end.store(end, Release);
    }

    fn stop(&mut self, layout: &Layout) -> u64 {
        self.window_end.store(0, Release);
        // Moving `next` fails the swap of every caller that saw the window.
        let moved = |next| (next < layout.ceiling()).then(|| next + self.step);
        let _ = self.next.0.fetch_update(AcqRel, Acquire, moved);
        let unopened_tick = self.unopened_tick.load(Acquire);
        self.next.0.fetch_max(layout.tick_floor(unopened_tick), AcqRel);
        self.run_end.store(0, Relaxed);
        unopened_tick
    }
}
