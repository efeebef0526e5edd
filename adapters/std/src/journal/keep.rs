use std::{fmt, str::FromStr, time::Duration};

use tallymark_core::UnixMillis;

use crate::{Error, ErrorKind, parse_duration};

const HOUR_MS: u64 = 3_600_000;

/// Which entries a journal keeps. A store drops older ones as it adds new ones.
///
/// Its text is `off`, `default`, a count, a time such as `400d`, or `forever`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JournalKeep {
    /// None. Turning the journal off removes its entries, and voids its cursors.
    Off,
    /// The latest 1,000,000, and all of the last hour.
    Default,
    /// This many of the latest.
    Count(u64),
    /// Those that are younger than this.
    Age(Duration),
    /// All of them.
    Forever,
}

impl JournalKeep {
    /// An entry is kept if it is among this many of the latest, or younger than this many milliseconds.
    pub fn limits(self) -> (u64, u64) {
        match self {
            Self::Off => (0, 0),
            Self::Default => (1_000_000, HOUR_MS),
            Self::Count(count) => (count, 0),
            Self::Age(age) => (0, age.as_millis().try_into().unwrap_or(u64::MAX)),
            Self::Forever => (u64::MAX, 0),
        }
    }

    /// Whether it keeps an entry of this time, which `later` entries have followed.
    pub fn keeps(self, time: UnixMillis, later: u64, now: UnixMillis) -> bool {
        let (count, age_ms) = self.limits();
        later < count || now.since(time) < age_ms
    }

    /// Refuses a count or a time that is out of range.
    pub fn check(self) -> Result<Self, Error> {
        let (count, age_ms) = self.limits();
        let fits =
            matches!(self, Self::Off | Self::Forever) || (1..1 << 53).contains(&count.max(age_ms));
        let message =
            "a journal must keep from 1 to 2^53 - 1 entries or milliseconds; `off` keeps none";
        fits.then_some(self).ok_or_else(|| Error::new(ErrorKind::InvalidInput, message))
    }
}

impl fmt::Display for JournalKeep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Default => f.write_str("default"),
            Self::Count(count) => count.fmt(f),
            Self::Age(age) => f.write_str(&crate::duration_text(*age)),
            Self::Forever => f.write_str("forever"),
        }
    }
}

impl FromStr for JournalKeep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let expected = "expected a time like 400d, a count of entries, forever, default or off";
        let keep = match text.trim().to_lowercase().as_str() {
            "off" => Self::Off,
            "default" => Self::Default,
            "forever" => Self::Forever,
            other => {
                (other.parse().map(Self::Count).or_else(|_| parse_duration(other).map(Self::Age)))
                    .map_err(|_| Error::new(ErrorKind::InvalidInput, expected))?
            }
        };
        keep.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_survives_its_text() {
        for text in ["off", "default", "500", "400d", "90m", "1500ms", "forever"] {
            assert_eq!(text.parse::<JournalKeep>().unwrap().to_string(), text);
        }
        for text in ["", "0", "0s", "-1", "1,000", "always"] {
            assert_eq!(text.parse::<JournalKeep>().unwrap_err().kind(), ErrorKind::InvalidInput);
        }
    }

    #[test]
    fn the_default_keeps_the_latest_million_and_all_of_the_last_hour() {
        let keeps =
            |age_ms, later| JournalKeep::Default.keeps(UnixMillis(0), later, UnixMillis(age_ms));
        assert!(keeps(HOUR_MS, 999_999) && keeps(HOUR_MS - 1, 5_000_000));
        assert!(!keeps(HOUR_MS, 1_000_000));
    }
}
