//! The one decision that both generators make: which ids come next.

use super::{ClockPolicy, Config, IdError};
use crate::{FitError, Layout, UnixMillis, wide};

/// Where a generator stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    /// Every number below this is used or passed over.
    pub next: u64,
    /// No id has been stamped with this tick or a later one.
    pub unopened_tick: u64,
    /// The low word of the clock's tick when a tick was last opened. It only paces a generator that
    /// leads, which waits one tick too long if the word comes round again.
    pub opened_at: u32,
    /// The first tick outside the window; 0 without a grant.
    pub window_end: u64,
    /// Goes up with each tick opened, and picks its first sequence number.
    pub spread_turn: u32,
}

impl Position {
    #[inline(always)]
    pub const fn start() -> Self {
        let zero = wide::opaque_zero();
        Self {
            next: zero,
            unopened_tick: zero,
            opened_at: u32::MAX,
            window_end: zero,
            spread_turn: 0,
        }
    }

    /// The earliest tick that may yet be opened.
    fn next_tick(&self, layout: &Layout) -> u64 {
        wide::min(wide::max(self.unopened_tick, layout.unpack(self.next).0), layout.tick_count())
    }

    /// The start of that tick, or of the one that `now` is in if that is later.
    pub fn next_time(&self, layout: &Layout, now: UnixMillis) -> UnixMillis {
        layout.tick_start(wide::max(self.next_tick(layout), layout.ticks_ended_by(now)))
    }

    /// Whether the window has a tick left to open, at `clock_tick` or later.
    pub fn has_room(&self, layout: &Layout, clock_tick: u64) -> bool {
        self.next_tick(layout).max(clock_tick) < self.window_end
    }

    /// How far the tick of the last id, or the start of the window, is ahead of `now`.
    pub fn lead_ms(&self, layout: &Layout, now: UnixMillis) -> u64 {
        let tick = layout.unpack(self.next).0;
        let tick = if tick == self.unopened_tick { tick.saturating_sub(1) } else { tick };
        if self.next == 0 { 0 } else { layout.tick_start(tick).since(now) }
    }
}

/// The ids that one lane has left in one tick: from `first`, a layout's step apart, below `end`.
pub(super) struct Run {
    pub first: u64,
    pub end: u64,
    pub tick: u64,
    pub clock_tick: u64,
    pub opens_tick: bool,
}

impl Run {
    /// The position after at most `count` ids, which is 1 or more, are taken.
    pub fn after(&self, layout: &Layout, count: u64) -> u64 {
        if layout.sequence_is_lowest() {
            // In this form the compiler sees that one id always fits.
            self.first + 1 + (count - 1).min(self.end - self.first - 1)
        } else {
            self.first + layout.step()
        }
    }
}

/// A generator's worker ids.
pub(super) trait Lanes {
    /// The lowest that is `worker` or more. Only called while there is a window.
    fn lane_from(&self, worker: u32) -> Option<u32>;
}

/// Finds the next run.
pub(super) fn plan(
    config: &Config,
    position: &Position,
    now: UnixMillis,
    lanes: &impl Lanes,
) -> Result<Run, IdError> {
    let layout = &config.layout;
    let clock_tick = layout.tick_at(now)?;
    if position.window_end == 0 {
        return Err(IdError::WindowEnded);
    }
    let floor = position.next.max(layout.tick_floor(clock_tick));
    let (tick, worker, mut sequence) =
        first_slot(layout, floor, lanes).ok_or(IdError::WindowEnded)?;
    let opens_tick = tick >= position.unopened_tick;
    if opens_tick {
        sequence = sequence.max(position.spread_turn & (u32::from(config.spread) - 1));
    }
    let first = layout.pack(tick, worker, sequence);
    if tick >= layout.tick_count() || first >= layout.ceiling() {
        let last = layout.last_valid_time();
        return Err(FitError::AfterEnd { time: UnixMillis(last.0 + 1), last }.into());
    }
    if tick > clock_tick {
        permit_lead(config, position, now, clock_tick, tick)?;
    }
    if tick >= position.window_end {
        return Err(IdError::WindowEnded);
    }
    let end = layout.pack(tick, worker, layout.max_sequence()).min(layout.ceiling() - 1) + 1;
    Ok(Run { first, end, tick, clock_tick, opens_tick })
}

/// An error unless the layout can give a batch of at most `max` ids.
pub(super) fn check_batch(layout: &Layout, max: u64) -> Result<(), IdError> {
    if !layout.sequence_is_lowest() {
        Err(IdError::NoBatches)
    } else if max == 0 {
        Err(IdError::EmptyBatch)
    } else {
        Ok(())
    }
}

/// The tick, worker and sequence of the generator's lowest id that is `floor` or more.
fn first_slot(layout: &Layout, floor: u64, lanes: &impl Lanes) -> Option<(u64, u32, u32)> {
    let (tick, worker, sequence) = layout.unpack(floor);
    Some(match lanes.lane_from(worker) {
        Some(lane) if lane > worker && layout.sequence_is_lowest() => (tick, lane, 0),
        Some(lane) => (tick, lane, sequence),
        None if !layout.sequence_is_lowest() && sequence < layout.max_sequence() => {
            (tick, lanes.lane_from(0)?, sequence + 1)
        }
        None => (tick + 1, lanes.lane_from(0)?, 0),
    })
}

/// Applies the policies to a `tick` that the clock has not reached.
fn permit_lead(
    config: &Config,
    position: &Position,
    now: UnixMillis,
    clock_tick: u64,
    tick: u64,
) -> Result<(), IdError> {
    let layout = &config.layout;
    let (lead, opens_tick) = (tick - clock_tick, tick >= position.unopened_tick);
    let retry_in_ms = layout.rest_of_tick_ms(clock_tick, now);
    let tick_full = Err(IdError::TickFull { retry_in_ms });
    match config.clock_policy {
        ClockPolicy::NeverLead { .. } if opens_tick && lead == 1 => tick_full,
        ClockPolicy::NeverLead { tolerance_ms } => match layout.tick_start(tick).since(now) {
            wait_ms if wait_ms <= tolerance_ms.into() => {
                Err(IdError::ClockCatchingUp { retry_in_ms: wait_ms as u32 })
            }
            behind_ms => Err(IdError::ClockBehind { behind_ms }),
        },
        ClockPolicy::Lead => {
            let borrowable = layout.whole_ticks(config.borrow_ms().into());
            // One tick past what may be borrowed is a full tick; further, the clock is behind,
            // and each of its ticks pays for one of ours.
            let paid = lead > borrowable + 1 && position.opened_at != clock_tick as u32;
            if !opens_tick || lead <= borrowable || paid { Ok(()) } else { tick_full }
        }
    }
}
