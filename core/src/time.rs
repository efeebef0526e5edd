use core::{convert::Infallible, fmt, str::FromStr};

use crate::UtcDateTime;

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
    pub const fn plus(self, ms: u64) -> Self {
        Self(self.0.saturating_add(ms))
    }

    /// Milliseconds from `earlier` to this time; 0 if `earlier` is later.
    pub const fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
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

/// A fixed distance from UTC, which decides where a Sid's day begins.
///
/// ```
/// # use tallymark_core::UtcOffset;
/// assert_eq!("+08:00".parse::<UtcOffset>()?.minutes(), 480);
/// assert!("Asia/Shanghai".parse::<UtcOffset>().is_err());
/// # Ok::<(), tallymark_core::OffsetError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct UtcOffset(i16);

/// Not an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("expected a UTC offset from -18:00 to +18:00, such as +08:00")]
#[non_exhaustive]
pub struct OffsetError;

impl UtcOffset {
    /// No offset.
    pub const UTC: Self = Self(0);

    /// The offset `minutes` east of UTC, at most 18 hours either way.
    pub const fn from_minutes(minutes: i16) -> Result<Self, OffsetError> {
        if minutes.unsigned_abs() <= 18 * 60 { Ok(Self(minutes)) } else { Err(OffsetError) }
    }

    /// Minutes east of UTC.
    pub const fn minutes(self) -> i16 {
        self.0
    }

    pub(crate) const fn millis(self) -> i64 {
        self.0 as i64 * 60_000
    }
}

impl FromStr for UtcOffset {
    type Err = OffsetError;

    /// Reads `+08:00`, `+0800`, `+08`, `+8`, `Z` and `UTC`.
    fn from_str(text: &str) -> Result<Self, OffsetError> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("z") || text.eq_ignore_ascii_case("utc") {
            return Ok(Self::UTC);
        }
        let (sign, rest) = match text.split_at_checked(1) {
            Some(("+", rest)) => (1, rest),
            Some(("-", rest)) => (-1, rest),
            _ => return Err(OffsetError),
        };
        let (hours, minutes) = match rest.split_once(':') {
            Some(parts) => parts,
            None if rest.len() == 4 => rest.split_at_checked(2).ok_or(OffsetError)?,
            None => (rest, "00"),
        };
        match (digits(hours, 2).or(digits(hours, 1)), digits(minutes, 2)) {
            (Some(hours), Some(minutes @ 0..60)) => {
                Self::from_minutes(sign * (hours * 60 + minutes) as i16)
            }
            _ => Err(OffsetError),
        }
    }
}

impl fmt::Display for UtcOffset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, minutes) = (if self.0 < 0 { '-' } else { '+' }, self.0.unsigned_abs());
        write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    }
}

fn fields<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[u32; N]> {
    let mut parts = text.split(separator);
    let mut values = [0; N];
    for (value, width) in values.iter_mut().zip(widths) {
        *value = digits(parts.next()?, width)?;
    }
    parts.next().is_none().then_some(values)
}

fn digits(text: &str, width: usize) -> Option<u32> {
    let plain = text.len() == width && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| plain)
}
