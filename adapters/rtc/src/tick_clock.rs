use tallymark_core::{Clock, Layout, UnixMillis};

use crate::{Ticks, TimeUnknown, ticks::Stopwatch};

/// Not whole seconds, so that resyncs meet the wall clock's second at every phase.
const DEFAULT_PERIOD_MS: u32 = 60_618;
const RETRY_MS: u32 = 1_000;
/// A reading is up to a second old by rounding, and a little more by the bus.
const READING_AGE_MS: u64 = 1_050;

/// What a clock does while the time is invalid: before its first resync, after one that failed,
/// and after going unread for a whole period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WhenInvalid {
    /// Give an error, so that no id is issued.
    Fail,
    /// Keep counting, from the layout's epoch if the time was never known. The generator then goes
    /// on from its stored window, and flags its ids as not truly timed.
    GoOn(Layout),
}

/// A clock that a [`WallClock`](crate::WallClock) can resync.
pub trait Adjust {
    /// Takes a fresh reading, which may be rounded down to the second; `None` if there is none.
    ///
    /// The reading is believed, however far ahead. For a source that can misread, use
    /// [`WallClock::resync`](crate::WallClock::resync), which reads twice.
    fn adjust(&mut self, reading: Option<UnixMillis>);
}

/// Counts milliseconds by [`Ticks`] from its last resync. It never touches a bus, and never goes
/// backwards: when it finds itself ahead, it runs at half speed until that is made up.
///
/// ```
/// use core::cell::Cell;
/// use tallymark_core::{Clock, UnixMillis};
/// use tallymark_rtc::{Adjust, FnTicks, TickClock, TimeUnknown, WhenInvalid};
///
/// let timer = Cell::new(0xFFF0);
/// let mut clock = TickClock::new(FnTicks::<_, 1_000, 16>(|| timer.get()), WhenInvalid::Fail);
/// assert_eq!(clock.now(), Err(TimeUnknown));
///
/// clock.adjust(Some(UnixMillis(1_800_000_000_000)));
/// timer.set(0x0010);
/// assert_eq!(clock.now(), Ok(UnixMillis(1_800_000_000_032)));
/// ```
#[derive(Debug)]
pub struct TickClock<T> {
    now: UnixMillis,
    stopwatch: Stopwatch<T>,
    /// How much longer to run at half speed: twice the lead.
    slow_for_ms: u32,
    resync_in_ms: u32,
    period_ms: u32,
    is_valid: bool,
    goes_on: bool,
    may_step_back: bool,
}

impl<T: Ticks> TickClock<T> {
    /// A clock whose first resync is due at once, and the rest about once a minute.
    pub const fn new(ticks: T, when_invalid: WhenInvalid) -> Self {
        let (now, goes_on) = match when_invalid {
            WhenInvalid::Fail => (UnixMillis(0), false),
            WhenInvalid::GoOn(layout) => (layout.spec().epoch, true),
        };
        Self {
            now,
            stopwatch: Stopwatch::new(ticks),
            slow_for_ms: 0,
            resync_in_ms: 0,
            period_ms: DEFAULT_PERIOD_MS,
            is_valid: false,
            goes_on,
            may_step_back: false,
        }
    }

    /// Sets the time between resyncs. If the clock goes unread for longer than that, its ticks are
    /// not believed, and the time is invalid until the next resync.
    #[must_use]
    pub const fn with_period_ms(mut self, period_ms: u32) -> Self {
        self.period_ms = period_ms;
        self
    }

    /// Whether it is time for a resync. Also resync after a sleep that stops or outlasts the ticks.
    #[inline]
    pub fn is_resync_due(&mut self) -> bool {
        self.count_ticks();
        self.resync_in_ms == 0
    }

    /// Makes a resync due, and lets it set the clock back at once. Call it after correcting a wall
    /// clock that was far ahead. Ids stay unique, but those already issued keep their time.
    pub fn start_over(&mut self) {
        (self.may_step_back, self.resync_in_ms) = (true, 0);
    }

    /// The time as of the last call that counted ticks.
    #[inline]
    pub(crate) fn counted_time(&self) -> Result<UnixMillis, TimeUnknown> {
        if self.is_valid || self.goes_on { Ok(self.now) } else { Err(TimeUnknown) }
    }

    #[inline]
    fn count_ticks(&mut self) {
        if let Some(ms) = self.stopwatch.lap_ms() {
            self.advance(ms);
        }
    }

    fn advance(&mut self, ms: u64) {
        // A timer that was restarted looks like one that has run for most of a wrap.
        let Some(short_ms) = u32::try_from(ms).ok().filter(|&ms| ms <= self.period_ms) else {
            (self.is_valid, self.resync_in_ms) = (false, 0);
            return;
        };
        let slow_for_ms = self.slow_for_ms.saturating_sub(short_ms);
        self.now = self.now.plus((short_ms - (self.slow_for_ms / 2 - slow_for_ms / 2)).into());
        self.slow_for_ms = slow_for_ms;
        self.resync_in_ms = self.resync_in_ms.saturating_sub(short_ms);
    }
}

impl<T: Ticks> Adjust for TickClock<T> {
    fn adjust(&mut self, reading: Option<UnixMillis>) {
        self.count_ticks();
        self.is_valid = reading.is_some();
        self.resync_in_ms = match reading {
            Some(reading) => {
                if core::mem::take(&mut self.may_step_back) {
                    self.now = reading;
                }
                let lead_ms = self.now.since(reading.plus(READING_AGE_MS));
                self.slow_for_ms = lead_ms.min((u32::MAX / 2).into()) as u32 * 2;
                self.now = self.now.max(reading);
                self.period_ms
            }
            None if self.goes_on => RETRY_MS.min(self.period_ms),
            None => 0,
        };
    }
}

impl<A: Adjust + ?Sized> Adjust for &mut A {
    fn adjust(&mut self, reading: Option<UnixMillis>) {
        A::adjust(self, reading);
    }
}

impl<T: Ticks> Clock for TickClock<T> {
    type Error = TimeUnknown;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, TimeUnknown> {
        self.count_ticks();
        self.counted_time()
    }

    /// Also false while it is seconds ahead, as after the wall clock was set back.
    fn is_true_time(&self) -> bool {
        self.is_valid && self.slow_for_ms <= 2 * READING_AGE_MS as u32
    }

    fn confirms_jumps(&self) -> bool {
        true
    }
}
