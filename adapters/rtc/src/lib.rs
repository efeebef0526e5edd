//! A millisecond clock for firmware, without a heap.
//!
//! A [`WallClock`], such as an [`Rtc`] chip, knows the date but counts whole seconds and sits on a
//! slow bus. The firmware's [`Ticks`] are quick and fine, but know no date. These join the two:
//!
//! | clock | reads the wall clock |
//! |---|---|
//! | [`RtcClock`] | by itself, when a resync is due |
//! | [`TickClock`] | only in [`WallClock::resync`] |
//! | [`SharedClock`] | likewise, and can be a `static` that interrupts read |

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod adjust;
pub mod asynch;
mod blocking;
mod chips;
mod error;
mod registers;
mod rtc_clock;
mod shared_clock;
mod tick_clock;
mod ticks;

pub use adjust::Adjust;
pub use blocking::{Rtc, WallClock};
pub use chips::Switchover;
pub use error::{ClockError, RtcError, TimeUnknown};
pub use rtc_clock::{FnClock, RtcClock};
pub use shared_clock::SharedClock;
pub use tick_clock::{TickClock, WhenInvalid};
pub use ticks::{FnTicks, Ticks};
