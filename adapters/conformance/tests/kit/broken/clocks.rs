use std::{convert::Infallible, time::Duration};

use tallymark::{Clock, UnixMillis};
use tallymark_conformance::{ClockFixture, checks::clocks};

use crate::support::{ManualClock, START};

const TELLS_LOCAL_TIME: u8 = 1;
const TELLS_WHOLE_SECONDS: u8 = 2;
const DROPS_FRACTIONS: u8 = 3;

super::finds! { Flawed:
    a_time_zone: TELLS_LOCAL_TIME, clocks::it_tells_the_true_time_or_says_that_it_does_not, "is not the true time";
    whole_seconds: TELLS_WHOLE_SECONDS, clocks::it_counts_milliseconds, "counted 0 ms";
    time_lost_to_rounding: DROPS_FRACTIONS, clocks::frequent_readings_lose_no_time, "counted 0 ms";
}

#[derive(Clone, Default)]
struct Flawed<const FLAW: u8> {
    time: ManualClock,
    last_us: u64,
    counted_ms: u64,
}

impl<const FLAW: u8> Clock for Flawed<FLAW> {
    type Error = Infallible;

    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        let (now, now_us) = (self.time.now(), self.time.elapsed_us());
        self.counted_ms += (now_us - std::mem::replace(&mut self.last_us, now_us)) / 1000;
        Ok(match FLAW {
            TELLS_LOCAL_TIME => now.plus(3_600_000),
            TELLS_WHOLE_SECONDS => UnixMillis(now.0 / 1000 * 1000),
            DROPS_FRACTIONS => START.plus(self.counted_ms),
            _ => now,
        })
    }
}

impl<const FLAW: u8> ClockFixture for Flawed<FLAW> {
    type Clock = Self;

    fn open(&self) -> Self {
        self.clone()
    }

    fn true_time(&self) -> UnixMillis {
        self.time.now()
    }

    fn pass_time(&self, time: Duration) {
        self.time.pass(time);
    }
}
