use core::{fmt, str::FromStr};

use crate::time::digits;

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
