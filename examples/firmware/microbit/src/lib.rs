//! The micro:bit's nRF51: its flash controller and its timers.

#![no_std]

pub mod budget;
mod ecc;
pub mod host;
mod nvmc;
mod register;
pub mod rng;
mod rtc_stand_in;
pub mod stack;
pub mod timers;

use core::ops::Range;

// Its critical section is what the logger uses.
use cortex_m as _;
pub use ecc::NvmcWithEcc;
pub use nvmc::Nvmc;
pub use rtc_stand_in::RtcStandIn;

pub const TILL_REGION: Range<u32> = 0x3A000..0x3E000;
pub const WORKER_REGION: Range<u32> = 0x3E000..0x3E800;
pub const STORE_REGION: Range<u32> = 0x3E800..0x40000;
