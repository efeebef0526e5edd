//! Which readings of a clock are too late to be true.

use crate::{Clock, UnixMillis, calendar::DAY_MS};

/// Times are kept in units of 2^16 ms, about a minute, which fit in one word of a small chip.
const UNIT_BITS: u32 = 16;
/// An earlier time says nothing of the present: it is a not-before time of 0, a layout's epoch, or
/// an RTC that was never set.
const YEAR_2026: u32 = units(UnixMillis(1_767_225_600_000));
const YEAR_2090: u32 = units(UnixMillis(3_786_912_000_000));

/// How late a device's clock can plausibly be: at most a gap past the newest time that is known.
///
/// A generator adds what its source has stored to what is known. While nothing after 2025 is
/// known, any time before 2090 is plausible. The limits are exact to about a minute.
///
/// ```
/// use tallymark_core::{TimeLimits, UnixMillis};
///
/// const DAY_MS: u64 = 86_400_000;
/// const BUILT: UnixMillis = UnixMillis(1_800_000_000_000);
/// const LIMITS: TimeLimits = TimeLimits::DEFAULT.with_known_time(BUILT).with_max_gap_days(900);
///
/// let later = BUILT.plus(1_000 * DAY_MS);
/// assert!(!LIMITS.allows(later));
/// assert!(LIMITS.raised_to(BUILT.plus(200 * DAY_MS)).allows(later));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TimeLimits {
    max_gap: u32,
    known: u32,
}

impl TimeLimits {
    /// No known time, and a gap of 19 years: just short of the 1,024 weeks by which a GPS receiver
    /// can be wrong.
    pub const DEFAULT: Self = Self { known: 0, max_gap: 0 }.with_max_gap_days(6_940);

    /// Sets a time that is known to have come, such as when the firmware was built.
    #[must_use]
    pub const fn with_known_time(self, time: UnixMillis) -> Self {
        Self { known: units(time), ..self }
    }

    /// Sets the longest that the device can go without issuing an id, time on a shelf included.
    #[must_use]
    pub const fn with_max_gap_days(self, days: u16) -> Self {
        // Rounded up, so that a gap of exactly that length is allowed.
        Self { max_gap: units(UnixMillis(days as u64 * DAY_MS)) + 1, ..self }
    }

    /// The same limits, with `time` as the known time if that is later.
    #[must_use]
    pub fn raised_to(self, time: UnixMillis) -> Self {
        Self { known: self.known.max(units(time)), ..self }
    }

    /// The known time, rounded down.
    pub const fn known_time(self) -> UnixMillis {
        UnixMillis((self.known as u64) << UNIT_BITS)
    }

    /// Whether `time` is early enough to be believed.
    #[inline(never)]
    pub fn allows(self, time: UnixMillis) -> bool {
        let is_known = self.known >= YEAR_2026;
        units(time) <= if is_known { self.known.saturating_add(self.max_gap) } else { YEAR_2090 }
    }
}

impl Default for TimeLimits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Gives [`TimeLimits`] to a clock that has no way to set them, in place of the default ones.
#[derive(Clone, Copy, Debug)]
pub struct LimitedClock<C> {
    /// Tells the time.
    pub clock: C,
    /// To accept a time that is far ahead and true, make it the known time.
    pub limits: TimeLimits,
}

impl<C: Clock> Clock for LimitedClock<C> {
    type Error = C::Error;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, C::Error> {
        self.clock.now()
    }

    fn is_true_time(&self) -> bool {
        self.clock.is_true_time()
    }

    fn confirms_jumps(&self) -> bool {
        self.clock.confirms_jumps()
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        self.limits.raised_to(stored_end).allows(now)
    }
}

#[inline(never)]
const fn units(time: UnixMillis) -> u32 {
    if time.0 >> (32 + UNIT_BITS) == 0 { (time.0 >> UNIT_BITS) as u32 } else { u32::MAX }
}
