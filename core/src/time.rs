use core::{convert::Infallible, fmt};

use crate::{TimeLimits, UtcDateTime, wide};

/// Tells the time. It may be wrong or step back: uniqueness does not rest on it.
pub trait Clock {
    /// Why the time could not be read.
    type Error;

    /// The present time.
    fn now(&mut self) -> Result<UnixMillis, Self::Error>;

    /// False while the clock knows that it only counts, and does not tell the true time.
    fn is_true_time(&self) -> bool {
        true
    }

    /// True if the clock has already made sure of any jump, so that a generator need not refuse
    /// the first reading after a long pause.
    fn confirms_jumps(&self) -> bool {
        false
    }

    /// Whether its reading `now` is plausible, given that the source's window ends at `stored_end`.
    ///
    /// A generator asks before it stores a window in a source that has a
    /// [`stored_window`](crate::WorkerIdSource::stored_window). After a no, it reads the clock
    /// once more, so a clock that counts on from a reading should drop that reading. The default
    /// applies [`TimeLimits::DEFAULT`].
    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        TimeLimits::DEFAULT.with_known_time(stored_end).allows(now)
    }
}

impl<C: Clock + ?Sized> Clock for &mut C {
    type Error = C::Error;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, Self::Error> {
        C::now(self)
    }

    fn is_true_time(&self) -> bool {
        C::is_true_time(self)
    }

    fn confirms_jumps(&self) -> bool {
        C::confirms_jumps(self)
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        C::accepts(self, now, stored_end)
    }
}

/// Reads a clock off the fast path, so that these places share one copy of a `now` that is inlined.
pub(crate) fn read<C: Clock>(clock: &mut C) -> Result<UnixMillis, C::Error> {
    clock.now()
}

/// A time is a clock that stands still, for callers that bring their own reading.
impl Clock for UnixMillis {
    type Error = Infallible;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        Ok(*self)
    }
}

/// Milliseconds since 1970-01-01 UTC, shown as RFC 3339.
///
/// ```
/// # use tallymark_core::UnixMillis;
/// assert_eq!(UnixMillis(1_387_886_498_127).to_string(), "2013-12-24T12:01:38.127Z");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct UnixMillis(pub u64);

impl UnixMillis {
    /// The time `ms` later, stopping at the largest one.
    #[must_use]
    #[inline]
    pub const fn plus(self, ms: u64) -> Self {
        Self(wide::saturating_add(self.0, ms))
    }

    /// Milliseconds from `earlier` to this time; 0 if `earlier` is later.
    #[inline]
    pub const fn since(self, earlier: Self) -> u64 {
        wide::saturating_sub(self.0, earlier.0)
    }

    #[inline]
    pub(crate) const fn or_later(self, other: Self) -> Self {
        Self(wide::max(self.0, other.0))
    }

    #[inline]
    pub(crate) const fn or_earlier(self, other: Self) -> Self {
        Self(wide::min(self.0, other.0))
    }

    /// Reads `2020-01-01`, `2020-01-01T08:00:00Z` or `2020-01-01T08:00:00.250Z`.
    pub(crate) fn parse_utc(text: &str) -> Option<Self> {
        let (date, time) = text.split_once(['T', 't']).unwrap_or((text, "00:00:00Z"));
        let [year, month, day] = fields(date, '-', [4, 2, 2])?;
        let time = time.strip_suffix(['Z', 'z'])?;
        let (time, fraction) = time.split_once('.').unwrap_or((time, "000"));
        let [hour, minute, second] = fields(time, ':', [2, 2, 2])?;
        let [milli] = fields(fraction, '.', [3])?;
        let [month, day, hour, minute, second] =
            [month, day, hour, minute, second].map(|field| field as u8);
        Some(UtcDateTime { year, month, day, hour, minute, second }.to_unix()?.plus(milli.into()))
    }
}

impl fmt::Display for UnixMillis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let UtcDateTime { year, month, day, hour, minute, second } = (*self).into();
        let milli = self.0 % 1000;
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z")
    }
}

pub(crate) fn fields<const N: usize>(
    text: &str,
    separator: char,
    widths: [usize; N],
) -> Option<[u32; N]> {
    let mut parts = text.split(separator);
    let mut values = [0; N];
    for (value, width) in values.iter_mut().zip(widths) {
        *value = digits(parts.next()?, width)?;
    }
    parts.next().is_none().then_some(values)
}

pub(crate) fn digits(text: &str, width: usize) -> Option<u32> {
    let plain = text.len() == width && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| plain)
}
