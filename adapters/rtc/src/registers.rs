//! The time as RTC chips keep it: in BCD, one register for each field.

use tallymark_core::{UnixMillis, UtcDateTime};

use crate::chips::Chip;

const YEAR_2000: UnixMillis = UnixMillis(946_684_800_000);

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
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let hours = days_since_2000(year.into(), month.into(), day.into())? * 24 + u32::from(hour);
    let seconds = (hours * 60 + u32::from(minute)) * 60 + u32::from(second);
    // In halves, as a 64-bit product would link a routine of its own on a small chip.
    let ms = (u64::from((seconds >> 16) * 1000) << 16) + u64::from((seconds & 0xFFFF) * 1000);
    Some(UnixMillis(YEAR_2000.0 + ms))
}

/// `None` for a date that does not exist. In this century every fourth year is a leap year, so it
/// takes 250 bytes less than the full calendar.
fn days_since_2000(year: u32, month: u32, day: u32) -> Option<u32> {
    let (mut days, day) = (year * 365 + year.div_ceil(4), day.wrapping_sub(1));
    for earlier in 1..13 {
        let len = match earlier {
            2 => 28 + u32::from(year.is_multiple_of(4)),
            _ => 30 + (earlier + earlier / 8) % 2,
        };
        if earlier == month {
            return (day < len).then(|| days + day);
        }
        days += len;
    }
    None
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
