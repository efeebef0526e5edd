//! The time as RTC chips keep it: in BCD, one register for each field.

use tallymark_core::{UnixMillis, UtcDateTime};

use crate::chips::Chip;

/// The most registers that any chip is read for.
pub(crate) type Registers = [u8; 17];

/// Some bits of one register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits {
    pub address: u8,
    pub mask: u8,
}

impl Bits {
    pub const fn new(address: u8, mask: u8) -> Self {
        Self { address, mask }
    }

    pub fn of(self, registers: &Registers) -> u8 {
        registers.get(usize::from(self.address)).map_or(0, |value| value & self.mask)
    }
}

/// A century bit is ignored. Libraries disagree on its meaning, and a reading 100 years ahead
/// would be of no use.
pub(crate) fn decode(chip: &Chip, registers: &Registers) -> Option<UnixMillis> {
    let mut values = [0; 6];
    for (value, field) in values.iter_mut().zip(&chip.fields) {
        *value = from_bcd(field.of(registers))?;
    }
    let [second, minute, mut hour, day, month, year] = values;
    if chip.twelve_hour.of(registers) != 0 {
        // The PM bit has read as 20.
        let (on_the_dial, noon) = if hour > 20 { (hour - 20, 12) } else { (hour, 0) };
        hour = match on_the_dial {
            1..12 => noon + on_the_dial,
            12 => noon,
            _ => return None,
        };
    }
    UtcDateTime { year: 2000 + u32::from(year), month, day, hour, minute, second }.to_unix()
}

/// The address of the seconds, then the seven registers from there, in 24-hour mode.
pub(crate) fn encode(chip: &Chip, time: UnixMillis) -> Option<[u8; 8]> {
    let UtcDateTime { year, month, day, hour, minute, second } = time.into();
    let year = year.checked_sub(2000).filter(|&year| year < 100)? as u8;
    // 1970 began on a Thursday.
    let after_monday = ((time.0 / 86_400_000 + 3) % 7) as u8;
    let weekday = if chip.sunday_is_0 { (after_monday + 1) % 7 } else { after_monday + 1 };

    let [first, ..] = chip.fields;
    // The one register that no field names is the weekday's.
    let mut bytes = [weekday; 8];
    let [address, registers @ ..] = &mut bytes;
    *address = first.address;
    for (field, value) in chip.fields.iter().zip([second, minute, hour, day, month, year]) {
        *registers.get_mut(usize::from(field.address - first.address))? = to_bcd(value);
    }
    Some(bytes)
}

fn from_bcd(byte: u8) -> Option<u8> {
    let (tens, ones) = (byte >> 4, byte & 0x0F);
    (tens < 10 && ones < 10).then_some(tens * 10 + ones)
}

fn to_bcd(value: u8) -> u8 {
    value / 10 * 16 + value % 10
}
