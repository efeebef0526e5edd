use tallymark_core::{Clock, Layout, TimeLimits, UnixMillis};

use crate::{Adjust, Ticks, TimeUnknown, ticks::Stopwatch};

/// Not whole seconds, so that resyncs meet the wall clock's second at every phase.
const DEFAULT_PERIOD_MS: u32 = 60_618;
const MINUTE_BITS: u32 = 16;
const RETRY_MS: u32 = 1_000;
/// A reading is up to a second old by rounding, and a little more by the bus.
const READING_AGE_MS: u32 = 1_050;
/// The known time may come from a machine in another time zone, or with a clock that is off.
const KNOWN_TIME_SLACK_MS: u64 = 86_400_000;

/// What a clock does while the time is invalid: before its first resync, after one that failed
/// outside its holdover, and after going unread for longer than both its period and its holdover.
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
    /// 0 whenever the clock has no time to give.
    resync_in_ms: u32,
    period_ms: u32,
    holdover_ms: u32,
    /// What is left of the holdover.
    holds_for_ms: u32,
    limits: TimeLimits,
    /// In [`minutes`]: no earlier reading is believed.
    earliest: u32,
    /// In [`minutes`]: how far the last reading was from the count, if it awaits a second one.
    suspect_step: u32,
    evidence: Evidence,
    is_valid: bool,
    goes_on: bool,
    may_step_back: bool,
}

/// What the clock can judge a reading by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Evidence {
    /// Nothing: only the stored window can tell whether the first reading is too late.
    None,
    /// Its own count, from a reading that the stored window has yet to confirm.
    Unconfirmed,
    /// Its own count and the stored window.
    Confirmed,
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
            holdover_ms: 0,
            holds_for_ms: 0,
            limits: TimeLimits::DEFAULT,
            earliest: minutes(now),
            suspect_step: 0,
            evidence: Evidence::None,
            is_valid: false,
            goes_on,
            may_step_back: false,
        }
    }

    /// Sets the time between resyncs. If the clock goes unread for longer than both that and its
    /// holdover, its ticks are not believed, and the time is invalid until the next resync.
    #[must_use]
    pub const fn with_period_ms(mut self, period_ms: u32) -> Self {
        self.period_ms = period_ms;
        self
    }

    /// Keeps the time valid for that long after each good reading, whatever resyncs fail, and no
    /// longer. The ticks must run all that while, through sleep too.
    ///
    /// Meanwhile, a reading that is minutes from the count is believed once a second one agrees.
    #[must_use]
    pub const fn with_holdover_ms(mut self, holdover_ms: u32) -> Self {
        self.holdover_ms = holdover_ms;
        self
    }

    /// Sets which readings are plausible. One that is too late for `limits`, or over a day before
    /// their known time, counts as a failed resync.
    #[must_use]
    pub const fn with_limits(mut self, limits: TimeLimits) -> Self {
        let earliest =
            minutes(UnixMillis(limits.known_time().0.saturating_sub(KNOWN_TIME_SLACK_MS)));
        if earliest > self.earliest {
            self.earliest = earliest;
        }
        self.limits = limits;
        self
    }

    /// Makes `time` the known time of its limits, and a resync due. Call it with a time that you
    /// are sure of, so that readings near it are believed however far ahead they are.
    pub fn trust(&mut self, time: UnixMillis) {
        (self.limits, self.resync_in_ms) = (self.limits.with_known_time(time), 0);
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

    /// The time, if it has not changed since ticks were last counted, and no resync is due.
    #[inline(always)]
    pub(crate) fn unchanged_time(&mut self) -> Option<UnixMillis> {
        if self.stopwatch.is_within_ms() && self.resync_in_ms != 0 { Some(self.now) } else { None }
    }

    /// The time as of the last call that counted ticks.
    #[inline]
    pub(crate) fn counted_time(&self) -> Result<UnixMillis, TimeUnknown> {
        if self.is_valid || self.goes_on { Ok(self.now) } else { Err(TimeUnknown) }
    }

    fn count_ticks(&mut self) {
        // A timer that was restarted looks like one that has run for most of a wrap.
        let longest_ms = self.period_ms.max(self.holdover_ms);
        let Some(ms) = self.stopwatch.lap_ms().filter(|&ms| ms <= longest_ms) else {
            return self.invalidate();
        };
        let slow_for_ms = self.slow_for_ms.saturating_sub(ms);
        self.now = self.now.plus((ms - (self.slow_for_ms / 2 - slow_for_ms / 2)).into());
        self.slow_for_ms = slow_for_ms;
        self.resync_in_ms = self.resync_in_ms.saturating_sub(ms);
        if self.holds_for_ms > ms {
            self.holds_for_ms -= ms;
        } else if self.holds_for_ms > 0 {
            self.invalidate();
        }
    }

    fn invalidate(&mut self) {
        (self.is_valid, self.holds_for_ms, self.resync_in_ms) = (false, 0, 0);
    }

    fn believes(&mut self, reading: UnixMillis) -> bool {
        let is_small = |step: u32| step.wrapping_add(1) <= 2;
        let step = minutes(reading).wrapping_sub(minutes(self.now));
        let suspect_step = core::mem::replace(&mut self.suspect_step, step);
        let is_in_doubt = self.holds_for_ms > 0 && !self.may_step_back && !is_small(step);
        minutes(reading) >= self.earliest
            && (self.evidence == Evidence::None || self.limits.raised_to(self.now).allows(reading))
            && (!is_in_doubt || is_small(step.wrapping_sub(suspect_step)))
    }

    fn follow(&mut self, reading: UnixMillis) {
        if core::mem::take(&mut self.may_step_back) || reading > self.now {
            self.now = reading;
        }
        let lead_ms = (self.now.0 - reading.0).min((u32::MAX / 2).into()) as u32;
        self.slow_for_ms = lead_ms.saturating_sub(READING_AGE_MS) * 2;
        (self.resync_in_ms, self.holds_for_ms) = (self.period_ms, self.holdover_ms);
        (self.is_valid, self.suspect_step) = (true, 0);
        if self.evidence == Evidence::None {
            self.evidence = Evidence::Unconfirmed;
        }
    }

    fn miss_resync(&mut self) {
        if self.holds_for_ms > 0 {
            self.resync_in_ms = self.period_ms / 4;
        } else {
            self.is_valid = false;
            self.resync_in_ms = if self.goes_on { RETRY_MS.min(self.period_ms) } else { 0 };
        }
    }
}

impl<T: Ticks> Adjust for TickClock<T> {
    fn adjust(&mut self, reading: Option<UnixMillis>) {
        self.offer(reading);
    }

    fn offer(&mut self, reading: Option<UnixMillis>) -> bool {
        self.count_ticks();
        let believed = reading.filter(|&reading| self.believes(reading));
        match believed {
            Some(reading) => self.follow(reading),
            None => self.miss_resync(),
        }
        believed.is_some()
    }
}

impl<T: Ticks> Clock for TickClock<T> {
    type Error = TimeUnknown;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, TimeUnknown> {
        if !self.stopwatch.is_within_ms() {
            self.count_ticks();
        }
        self.counted_time()
    }

    /// Also false while it is seconds ahead, as after the wall clock was set back.
    fn is_true_time(&self) -> bool {
        self.is_valid && self.slow_for_ms <= 2 * READING_AGE_MS
    }

    fn confirms_jumps(&self) -> bool {
        true
    }

    /// Judges the first reading, which nothing else could. Later ones are judged as they come.
    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        self.limits = self.limits.raised_to(stored_end);
        if self.evidence == Evidence::Unconfirmed && !self.limits.allows(self.now) {
            self.now = UnixMillis((u64::from(self.earliest) + 1) << MINUTE_BITS);
            self.slow_for_ms = 0;
            self.invalidate();
        }
        self.evidence = Evidence::Confirmed;
        now <= self.now
    }
}

/// Rough minutes, of 65.5 seconds: a shift is cheaper than a division. They wrap after 8,900 years.
const fn minutes(time: UnixMillis) -> u32 {
    (time.0 >> MINUTE_BITS) as u32
}
