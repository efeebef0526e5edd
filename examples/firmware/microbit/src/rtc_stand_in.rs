use core::hint::black_box;

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, Operation};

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
