//! The parts that use the bus, for `async` firmware. They are compiled from the same source as
//! their blocking namesakes, and resync the same clocks.

#![expect(async_fn_in_trait, reason = "embedded executors need no Send bound")]
#![allow(clippy::duplicate_mod, reason = "one source, two forms")]

use embedded_hal_async::{delay::DelayNs, i2c::I2c};
use maybe_async::must_be_async as maybe_async;

#[path = "maybe_async/rtc.rs"]
mod rtc;
#[path = "maybe_async/wall_clock.rs"]
mod wall_clock;

pub use rtc::Rtc;
pub use wall_clock::WallClock;
