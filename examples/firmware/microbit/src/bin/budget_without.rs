//! The board's drivers alone.

#![no_std]
#![no_main]

use microbit::budget::{finish, use_drivers};

#[cortex_m_rt::entry]
fn main() -> ! {
    use_drivers();
    finish(true)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    finish(false)
}
