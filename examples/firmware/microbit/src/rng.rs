//! The chip's generator of true random numbers.

use crate::register::Register;

const START: Register = Register(0x4000_D000);
const STOP: Register = Register(0x4000_D004);
const IS_READY: Register = Register(0x4000_D100);
const CORRECT_BIAS: Register = Register(0x4000_D504);
const VALUE: Register = Register(0x4000_D508);

pub fn random() -> u64 {
    CORRECT_BIAS.write(1);
    START.write(1);
    let bytes = [(); 8].map(|()| {
        IS_READY.write(0);
        while IS_READY.read() == 0 {}
        VALUE.read() as u8
    });
    STOP.write(1);
    u64::from_le_bytes(bytes)
}
