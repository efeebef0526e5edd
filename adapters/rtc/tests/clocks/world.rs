//! An RTC and a timer that a test drives.

use std::cell::Cell;

use tallymark_core::*;
use tallymark_rtc::*;

pub const T0: u64 = 1_800_000_000_000;

#[derive(Default)]
pub struct World {
    pub elapsed_us: Cell<u64>,
    /// What is added to each of the RTC's next readings; `None` is a failure.
    pub faults: Cell<Vec<Option<u64>>>,
    pub rtc_behind_ms: Cell<u64>,
    pub reads: Cell<u32>,
}

impl World {
    pub fn pass_ms(&self, ms: u64) {
        self.elapsed_us.update(|us| us + ms * 1000);
    }

    pub fn true_ms(&self) -> u64 {
        T0 + self.elapsed_us.get() / 1000
    }

    pub fn rtc(&self) -> impl WallClock<Error = ()> {
        FnClock(|| {
            self.reads.update(|reads| reads + 1);
            let mut faults = self.faults.take();
            let error = faults.pop().unwrap_or(Some(0));
            self.faults.set(faults);
            Ok(UnixMillis(
                (self.true_ms() - self.rtc_behind_ms.get()) / 1000 * 1000 + error.ok_or(())?,
            ))
        })
    }

    /// Ticks that run `ppm` fast, and wrap soon after the start.
    pub fn ticks<const HZ: u32, const BITS: u32>(&self, ppm: i64) -> impl Ticks {
        FnTicks::<_, HZ, BITS>(move || {
            let us = u128::from(self.elapsed_us.get()) * (1_000_000 + ppm) as u128 / 1_000_000;
            ((us * u128::from(HZ) / 1_000_000) as u32).wrapping_sub(5)
        })
    }

    pub fn clock(&self, when_invalid: WhenInvalid) -> impl Clock<Error = ClockError<()>> {
        RtcClock::new(self.rtc(), TickClock::new(self.ticks::<1000, 32>(0), when_invalid))
    }
}
