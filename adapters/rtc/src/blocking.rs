//! The files of `maybe_async/`, which use the bus, with their `async` and `.await` taken out.

use embedded_hal::{delay::DelayNs, i2c::I2c};
use maybe_async::must_be_sync as maybe_async;

#[path = "maybe_async/rtc.rs"]
mod rtc;
#[path = "maybe_async/wall_clock.rs"]
mod wall_clock;

pub use rtc::Rtc;
pub use wall_clock::WallClock;
