//! What the examples share: logging and leaving through semihosting, and a stand-in for flash.

#![no_std]

mod ram_flash;

use defmt_semihosting as _;
pub use ram_flash::RamFlash;

/// Ends QEMU with status 0.
pub fn finish() -> ! {
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    semihosting::process::exit(1)
}
