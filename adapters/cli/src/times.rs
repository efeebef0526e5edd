//! Times as people type and read them.

use std::{str::FromStr, time::Duration};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};
use tallymark::{SystemClock, UnixMillis, UtcOffset};

const DAY_MS: i64 = 86_400_000;

/// A day or a moment, which may still lack its offset.
#[derive(Clone, Copy, Debug)]
pub enum TimeArgument {
    Day(Date),
    Local(DateTime),
    Exact(i64),
}

impl FromStr for TimeArgument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let read = if text.eq_ignore_ascii_case("now") {
            Some(Self::Exact(SystemClock::read().0 as i64))
        } else if !text.contains(['T', 't', ' ', ':']) {
            text.parse().ok().map(Self::Day)
        } else if let Ok(moment) = text.parse::<Timestamp>() {
            Some(Self::Exact(moment.as_millisecond()))
        } else {
            // A zone's name without an offset would be dropped silently.
            text.parse().ok().filter(|_| !text.contains('[')).map(Self::Local)
        };
        read.ok_or(
            "expected a date that exists, like 2026-12-25, 2026-12-25T08:30:00Z, or now".into(),
        )
    }
}

impl TimeArgument {
    /// Its first millisecond.
    pub fn start(self, offset: UtcOffset) -> UnixMillis {
        since_1970(self.unix_ms(offset))
    }

    /// Its last millisecond.
    pub fn end(self, offset: UtcOffset) -> UnixMillis {
        since_1970(self.unix_ms(offset) + if matches!(self, Self::Day(_)) { DAY_MS - 1 } else { 0 })
    }

    fn unix_ms(self, offset: UtcOffset) -> i64 {
        let local = match self {
            Self::Exact(ms) => return ms,
            Self::Day(date) => date.into(),
            Self::Local(local) => local,
        };
        let since = local.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH));
        since.as_millis() as i64 - i64::from(offset.minutes()) * 60_000
    }
}

fn since_1970(ms: i64) -> UnixMillis {
    UnixMillis(ms.try_into().unwrap_or(0))
}

/// A span like "3 hours".
pub fn roughly(ms: u64) -> indicatif::HumanDuration {
    indicatif::HumanDuration(Duration::from_millis(ms))
}
