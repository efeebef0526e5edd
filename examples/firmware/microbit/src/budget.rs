//! What the programs that `cargo xtask size` compares have in common.

use core::hint::black_box;

use embedded_hal::i2c::I2c;
use embedded_storage::nor_flash::{NorFlash, ReadNorFlash};
use tallymark::rtc::Ticks;

use crate::{Nvmc, RtcStandIn, timers::Uptime};

/// Links the board's drivers, so that they do not count as Tallymark's.
pub fn use_drivers() -> Uptime {
    let mut uptime = Uptime::start();
    black_box(uptime.count());
    let _ = black_box(RtcStandIn.transaction(0, black_box(&mut [])));
    let _ = black_box(Nvmc.read(black_box(0), black_box(&mut [])));
    let _ = black_box(Nvmc.write(black_box(0), black_box(&[])));
    let _ = black_box(Nvmc.erase(black_box(0), black_box(0)));
    uptime
}

/// Ends QEMU.
#[inline(never)]
pub fn finish(succeeded: bool) -> ! {
    semihosting::process::exit(if black_box(succeeded) { 0 } else { 1 })
}
