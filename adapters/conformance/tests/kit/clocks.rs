//! The system's clock, and those for firmware on simulated hardware.

use std::{convert::Infallible, thread, time::Duration, time::SystemTime};

use tallymark::{
    Layout, SystemClock, UnixMillis,
    rtc::{FnClock, RtcClock, SharedClock, TickClock, Ticks, WallClock, WhenInvalid},
};
use tallymark_conformance::{ClockFixture, conformance};

use crate::support::ManualClock;

#[derive(Default)]
struct System;

impl ClockFixture for System {
    type Clock = SystemClock;

    fn open(&self) -> SystemClock {
        SystemClock
    }

    fn true_time(&self) -> UnixMillis {
        UnixMillis(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64)
    }

    fn pass_time(&self, time: Duration) {
        thread::sleep(time);
    }
}

conformance!(System: clock);

/// A 16-bit timer on a watch crystal, which wraps soon after the start.
struct Timer(ManualClock);

impl Ticks for Timer {
    const HZ: u32 = 32_768;
    const BITS: u32 = 16;

    fn count(&mut self) -> u32 {
        (self.0.elapsed_us() * 32_768 / 1_000_000) as u32 + 65_000
    }
}

type Chip = FnClock<Box<dyn FnMut() -> Result<UnixMillis, Infallible>>>;

/// It tells whole seconds.
fn chip(time: &ManualClock) -> Chip {
    let now = time.reader();
    FnClock(Box::new(move || Ok(UnixMillis(now().0 / 1000 * 1000))))
}

fn ticking(time: &ManualClock) -> TickClock<Timer> {
    TickClock::new(Timer(time.clone()), WhenInvalid::Fail)
}

fn resynced(time: &ManualClock) -> TickClock<Timer> {
    let mut clock = ticking(time);
    chip(time).resync(&mut clock).unwrap();
    clock
}

macro_rules! simulated {
    ($($name:ident: $clock:ty = $open:expr;)*) => {$(
        mod $name {
            use super::*;

            #[derive(Default)]
            struct Simulated(ManualClock);

            impl ClockFixture for Simulated {
                type Clock = $clock;

                fn open(&self) -> $clock {
                    let open: fn(&ManualClock) -> $clock = $open;
                    open(&self.0)
                }

                fn true_time(&self) -> UnixMillis {
                    self.0.now()
                }

                fn pass_time(&self, time: Duration) {
                    self.0.pass(time);
                }
            }

            conformance!(Simulated: clock);
        }
    )*};
}

simulated! {
    rtc: RtcClock<Chip, Timer> = |time| RtcClock::new(chip(time), ticking(time));
    tick: TickClock<Timer> = resynced;
    shared: &'static SharedClock<Timer> = |time| Box::leak(SharedClock::new(resynced(time)).into());
    never_set: TickClock<Timer> =
        |time| TickClock::new(Timer(time.clone()), WhenInvalid::GoOn(Layout::IDWORKER));
}
