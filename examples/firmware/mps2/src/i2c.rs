use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};

/// Writing raises the given lines, and reading gives their levels.
const RAISE: *mut u32 = 0x4002_A000 as _;
const LOWER: *mut u32 = 0x4002_A004 as _;
const SCL: u32 = 1;
const SDA: u32 = 2;

/// The shield's I2C port, driven line by line. The emulator needs no delays.
pub struct BitBangedI2c;

impl ErrorType for BitBangedI2c {
    type Error = ErrorKind;
}

impl I2c for BitBangedI2c {
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        let outcome = operations.iter_mut().try_for_each(|operation| transfer(address, operation));
        for (line, high) in [(SDA, false), (SCL, true), (SDA, true)] {
            set(line, high);
        }
        outcome
    }
}

/// Each operation gets a start of its own, which is all that the RTC's driver needs.
fn transfer(address: u8, operation: &mut Operation) -> Result<(), ErrorKind> {
    for (line, high) in [(SDA, true), (SCL, true), (SDA, false), (SCL, false)] {
        set(line, high);
    }
    match operation {
        Operation::Write(bytes) => {
            [address << 1].iter().chain(*bytes).try_for_each(|&byte| send(byte))
        }
        Operation::Read(bytes) => {
            send(address << 1 | 1)?;
            let count = bytes.len();
            for (byte, nth) in bytes.iter_mut().zip(1..) {
                *byte = exchange(0xFF);
                // Acknowledges all but the last.
                clock_bit(nth == count);
            }
            Ok(())
        }
    }
}

fn send(byte: u8) -> Result<(), ErrorKind> {
    exchange(byte);
    if clock_bit(true) {
        Err(ErrorKind::NoAcknowledge(NoAcknowledgeSource::Unknown))
    } else {
        Ok(())
    }
}

fn exchange(byte: u8) -> u8 {
    (0..8).rev().fold(0, |read, bit| read << 1 | u8::from(clock_bit(byte >> bit & 1 == 1)))
}

/// Puts out one bit, and returns what the data line then reads.
fn clock_bit(high: bool) -> bool {
    set(SDA, high);
    set(SCL, true);
    // SAFETY: it is the port's register, and reading has no effect.
    let level = unsafe { RAISE.read_volatile() } & SDA != 0;
    set(SCL, false);
    level
}

fn set(line: u32, high: bool) {
    // SAFETY: these are the port's registers, which nothing else uses.
    unsafe { if high { RAISE } else { LOWER }.write_volatile(line) }
}
