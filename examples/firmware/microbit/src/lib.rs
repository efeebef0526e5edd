//! The micro:bit's nRF51: its flash controller and its timers.

#![no_std]

pub mod budget;
mod nvmc;
mod register;
pub mod timers;

use core::ops::Range;

// Its critical section is what the logger uses.
use cortex_m as _;
pub use nvmc::Nvmc;

pub const WORKER_REGION: Range<u32> = 0x3E000..0x3E800;
pub const STORE_REGION: Range<u32> = 0x3E800..0x40000;
