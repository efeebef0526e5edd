//! Gregorian dates. Date libraries stop at the year 9999; a 48-bit layout ends after it.

pub(crate) const DAY_MS: u64 = 86_400_000;

/// Years are counted from March here, which puts the leap day last.
const DAYS_FROM_YEAR_ZERO_TO_1970: u64 = 719_468;
const DAYS_IN_400_YEARS: u64 = 146_097;
const DAYS_IN_4_YEARS: u32 = 1_461;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Date {
    pub year: u32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// The date `days` after 1970-01-01, for any number of days that `u64` milliseconds span.
    #[inline]
    pub fn from_days(days: u64) -> Self {
        let quarter_days = 4 * (days + DAYS_FROM_YEAR_ZERO_TO_1970) + 3;
        let century = (quarter_days / DAYS_IN_400_YEARS) as u32;
        Self::after_first_of_march(century * 100, (quarter_days % DAYS_IN_400_YEARS) as u32 / 4)
    }

    /// The date `days` after 1 March of `year`, while every fourth year after it is a leap year.
    #[inline]
    pub fn after_first_of_march(year: u32, days: u32) -> Self {
        let quarter_days = 4 * days + 3;
        let year = year + quarter_days / DAYS_IN_4_YEARS;
        let in_year = quarter_days % DAYS_IN_4_YEARS / 4;
        let after_march = (5 * in_year + 2) / 153;
        let day = in_year - days_before(after_march) + 1;
        if after_march < 10 {
            Self { year, month: after_march + 3, day }
        } else {
            Self { year: year + 1, month: after_march - 9, day }
        }
    }

    /// Days since 1970-01-01; `None` for an earlier date or one that does not exist.
    pub fn to_days(self) -> Option<u64> {
        if self.year < 1970 || !(1..=12).contains(&self.month) || !(1..=31).contains(&self.day) {
            return None;
        }
        let year = u64::from(self.year) - u64::from(self.month < 3);
        let in_year = days_before((self.month + 9) % 12) + self.day - 1;
        let leap_days = year / 4 - year / 100 + year / 400;
        let days = year * 365 + leap_days + u64::from(in_year) - DAYS_FROM_YEAR_ZERO_TO_1970;
        (Self::from_days(days) == self).then_some(days)
    }
}

/// From March on, month lengths repeat every five months and 153 days.
#[inline]
fn days_before(months_after_march: u32) -> u32 {
    (153 * months_after_march + 2) / 5
}
