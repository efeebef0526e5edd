//! What the two programs that `cargo xtask size` compares have in common.

use core::hint::black_box;

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, Operation};
use embedded_storage::nor_flash::{NorFlash, ReadNorFlash};
use tallymark::rtc::Ticks;

use crate::{Nvmc, timers::Uptime};

/// The emulated micro:bit has no RTC, so this answers as one, unseen by the optimiser.
pub struct RtcStandIn;

impl ErrorType for RtcStandIn {
    type Error = ErrorKind;
}

impl I2c for RtcStandIn {
    #[inline(never)]
    fn transaction(&mut self, _address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        if let [_, Operation::Read(bytes)] = black_box(operations) {
            let time = [0x00, 0x00, 0x12, 3, 0x01, 0x01, 0x31];
            bytes.iter_mut().zip(black_box(&time)).for_each(|(byte, value)| *byte = *value);
        }
        black_box(Ok(()))
    }
}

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
