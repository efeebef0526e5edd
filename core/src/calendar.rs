//! Gregorian dates. Date libraries stop at the year 9999; a 48-bit layout ends after it.

use core::{fmt, str::FromStr};

use crate::{Refusal, UnixMillis, time::fields};

pub(crate) const DAY_MS: u64 = 86_400_000;

/// Years are counted from March here, which puts the leap day last.
const DAYS_FROM_YEAR_ZERO_TO_1970: u64 = 719_468;
const DAYS_IN_400_YEARS: u64 = 146_097;
const DAYS_IN_4_YEARS: u32 = 1_461;

/// A date and a time of day in UTC, as a real-time clock keeps them.
///
/// ```
/// # use tallymark_core::{UnixMillis, UtcDateTime};
/// let leap_day = UtcDateTime { year: 2028, month: 2, day: 29, hour: 12, minute: 0, second: 0 };
/// assert_eq!(leap_day.to_unix().map(UtcDateTime::from), Some(leap_day));
/// assert_eq!(UtcDateTime { year: 2027, ..leap_day }.to_unix(), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the usual meanings; months and days count from 1")]
pub struct UtcDateTime {
    pub year: u32,
    pub month: u8,
    pub day: u8,
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
}

impl UtcDateTime {
    /// The start of that second; `None` if it does not exist, or is outside 1970 to 9999.
    pub fn to_unix(self) -> Option<UnixMillis> {
        let Self { year, month, day, hour, minute, second } = self;
        let days = Date { year, month: month.into(), day: day.into() }.to_days()?;
        let seconds = (u32::from(hour) * 60 + u32::from(minute)) * 60 + u32::from(second);
        (hour < 24 && minute < 60 && second < 60)
            .then(|| UnixMillis(days * DAY_MS + u64::from(seconds * 1000)))
    }
}

/// Drops the milliseconds.
impl From<UnixMillis> for UtcDateTime {
    fn from(time: UnixMillis) -> Self {
        let Date { year, month, day } = Date::from_days(time.0 / DAY_MS);
        let seconds = (time.0 % DAY_MS) as u32 / 1000;
        let [month, day, hour, minute, second] =
            [month, day, seconds / 3600, seconds / 60 % 60, seconds % 60].map(|field| field as u8);
        Self { year, month, day, hour, minute, second }
    }
}

/// A day from 1970 to 9999. Its text is like `2026-11-30`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Date {
    pub(crate) year: u32,
    pub(crate) month: u32,
    pub(crate) day: u32,
}

impl FromStr for Date {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let [year, month, day] = fields(text, '-', [4, 2, 2]).ok_or(Refusal::BadDate)?;
        Self::new(year, month, day).ok_or(Refusal::BadDate)
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

impl Date {
    /// That day, if it exists. Months and days count from 1.
    pub fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        let date = Self { year, month, day };
        // The day is bounded first, as it is added to a number of days.
        (day <= 31 && date.to_days().is_some()).then_some(date)
    }

    /// The date in UTC at that time, unless it is after 9999.
    pub fn in_utc(time: UnixMillis) -> Option<Self> {
        Some(Self::from_days(time.0 / DAY_MS)).filter(|date| date.year <= 9999)
    }

    /// Its year, month and day.
    pub const fn parts(self) -> (u32, u32, u32) {
        (self.year, self.month, self.day)
    }

    /// The date `days` after 1970-01-01, for any number of days that `u64` milliseconds span.
    pub(crate) const fn from_days(days: u64) -> Self {
        let quarter_days = 4 * (days + DAYS_FROM_YEAR_ZERO_TO_1970) + 3;
        let century = (quarter_days / DAYS_IN_400_YEARS) as u32;
        let in_century = (quarter_days % DAYS_IN_400_YEARS) as u32 | 3;
        let year = century * 100 + in_century / DAYS_IN_4_YEARS;
        let in_year = in_century % DAYS_IN_4_YEARS / 4;
        let after_march = (5 * in_year + 2) / 153;
        let day = in_year - days_before(after_march) + 1;
        if after_march < 10 {
            Self { year, month: after_march + 3, day }
        } else {
            Self { year: year + 1, month: after_march - 9, day }
        }
    }

    /// Days since 1970-01-01; `None` for a date outside 1970 to 9999, or one that does not exist.
    pub(crate) fn to_days(self) -> Option<u64> {
        if !(1970..=9999).contains(&self.year) || !(1..=12).contains(&self.month) {
            return None;
        }
        let (year, after_march) = match self.month {
            ..3 => (self.year - 1, self.month + 9),
            _ => (self.year, self.month - 3),
        };
        // Divides by 100 without a division, which small chips lack.
        let centuries = |year: u32| (year * 5243) >> 19;
        let first_of_march = year * 365 + year / 4 - centuries(year) + centuries(year) / 4;
        let month_len = match self.month {
            2 if centuries(self.year) * 100 == self.year => {
                28 + u32::from(self.year.is_multiple_of(16))
            }
            2 => 28 + u32::from(self.year.is_multiple_of(4)),
            _ => 30 + (self.month + self.month / 8) % 2,
        };
        let days = first_of_march + days_before(after_march) + self.day.checked_sub(1)?;
        (self.day <= month_len).then(|| u64::from(days) - DAYS_FROM_YEAR_ZERO_TO_1970)
    }
}

/// From March on, month lengths repeat every five months and 153 days.
#[inline]
const fn days_before(months_after_march: u32) -> u32 {
    (153 * months_after_march + 2) / 5
}
