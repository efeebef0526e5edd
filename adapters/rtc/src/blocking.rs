//! The files of `dual/`, which use the bus, with their `async` and `.await` taken out.

use embedded_hal::i2c::I2c;
use maybe_async::must_be_sync as form;

#[path = "dual/rtc.rs"]
mod rtc;
#[path = "dual/wall_clock.rs"]
mod wall_clock;

pub use rtc::Rtc;
pub use wall_clock::WallClock;
