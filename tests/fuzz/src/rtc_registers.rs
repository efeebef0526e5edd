//! The registers of an RTC chip. A time that is read must be of this century, and set and read back.

use std::convert::Infallible;

use embedded_hal::i2c::{ErrorType, I2c, Operation};
use tallymark::{
    UtcDateTime,
    rtc::{Rtc, WallClock},
};

struct Chip([u8; 16]);

pub fn check(input: &[u8]) {
    // So that text can stand for them.
    let registers =
        std::array::from_fn(|at| input.get(at).map_or(0, |byte| byte.wrapping_sub(b'0')));
    for mut rtc in [Rtc::ds3231, Rtc::ds1338].map(|new| new(Chip(registers))) {
        let Ok(time) = rtc.read() else { continue };
        assert!((2000..2100).contains(&UtcDateTime::from(time).year));
        assert_eq!(rtc.set(time).and_then(|()| rtc.read()), Ok(time));
    }
}

impl ErrorType for Chip {
    type Error = Infallible;
}

impl I2c for Chip {
    fn transaction(&mut self, _: u8, operations: &mut [Operation<'_>]) -> Result<(), Infallible> {
        let mut at = 0;
        for operation in operations {
            match operation {
                Operation::Read(bytes) => bytes.copy_from_slice(&self.0[at..][..bytes.len()]),
                Operation::Write(bytes) => {
                    at = bytes[0].into();
                    self.0[at..][..bytes.len() - 1].copy_from_slice(&bytes[1..]);
                }
            }
        }
        Ok(())
    }
}
