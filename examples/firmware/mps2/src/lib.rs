//! The MPS2 AN386: its bit-banged I2C port and a timer.

#![no_std]

mod i2c;

// Its critical section is what the logger and the shared generator use.
use cortex_m as _;
pub use i2c::BitBangedI2c;
use tallymark::rtc::Ticks;

const TIMER_CONTROL: *mut u32 = 0x4000_0000 as _;
const TIMER_VALUE: *mut u32 = 0x4000_0004 as _;
const TIMER_RELOAD: *mut u32 = 0x4000_0008 as _;

/// Timer 0, which counts down through all 32 bits.
pub struct Timer;

impl Timer {
    pub fn start() {
        // SAFETY: these are the timer's registers, which nothing else uses.
        unsafe {
            TIMER_RELOAD.write_volatile(u32::MAX);
            // It wraps after a second, to show that the clock copes.
            TIMER_VALUE.write_volatile(Self::HZ);
            TIMER_CONTROL.write_volatile(1);
        }
    }
}

impl Ticks for Timer {
    const HZ: u32 = 25_000_000;

    fn count(&mut self) -> u32 {
        // SAFETY: reading the timer's value has no effect.
        !unsafe { TIMER_VALUE.read_volatile() }
    }
}
