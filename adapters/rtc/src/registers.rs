//! The registers that the DS3231, DS1307 and DS1338 have in common, all in BCD:
//!
//! | address | 0 | 1 | 2 | 3 | 4 | 5 | 6 |
//! |---|---|---|---|---|---|---|---|
//! | holds | second | minute | hour | weekday | day | month | year |
//! | flags | 0x80 halted | | 0x40 12-hour, 0x20 PM | | | 0x80 century | |

use tallymark_core::{UnixMillis, UtcDateTime};

pub(crate) const ADDRESS: u8 = 0x68;
/// Of the DS1307 and DS1338. The DS3231 reads 0 there.
pub(crate) const HALTED: u8 = 0x80;
const TWELVE_HOUR: u8 = 0x40;
const PM: u8 = 0x20;
const CENTURY: u8 = 0x80;

/// One bit of a register.
#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub address: u8,
    pub bit: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Chip {
    Ds3231,
    /// The DS1307 is a DS1338 whose stopped flag always reads 0.
    Ds1338,
}

impl Chip {
    /// Set by the chip whenever its oscillator stops, until it is cleared.
    pub fn stopped_flag(self) -> Flag {
        match self {
            Self::Ds3231 => Flag { address: 0x0F, bit: 0x80 },
            Self::Ds1338 => Flag { address: 0x07, bit: 0x20 },
        }
    }

    /// While set, the oscillator stops on battery power.
    pub fn battery_off_flag(self) -> Option<Flag> {
        matches!(self, Self::Ds3231).then_some(Flag { address: 0x0E, bit: 0x80 })
    }
}

/// The century bit is ignored. Libraries disagree on its meaning, and a reading 100 years ahead
/// would take the window there for good.
pub(crate) fn decode([second, minute, hour, _, day, month, year]: [u8; 7]) -> Option<UnixMillis> {
    let hour = if hour & TWELVE_HOUR == 0 {
        from_bcd(hour)?
    } else {
        let on_the_dial = from_bcd(hour & !(TWELVE_HOUR | PM)).filter(|h| (1..=12).contains(h))?;
        (if on_the_dial == 12 { 0 } else { on_the_dial }) + if hour & PM == 0 { 0 } else { 12 }
    };
    let (year, month) = (2000 + u32::from(from_bcd(year)?), from_bcd(month & !CENTURY)?);
    let (day, minute, second) = (from_bcd(day)?, from_bcd(minute)?, from_bcd(second)?);
    UtcDateTime { year, month, day, hour, minute, second }.to_unix()
}

/// In 24-hour mode, running, with Monday as weekday 1.
pub(crate) fn encode(time: UnixMillis) -> Option<[u8; 7]> {
    let UtcDateTime { year, month, day, hour, minute, second } = time.into();
    let year = year.checked_sub(2000).filter(|&year| year < 100)? as u8;
    // 1970 began on a Thursday.
    let weekday = ((time.0 / 86_400_000 + 3) % 7 + 1) as u8;
    Some(
        [second, minute, hour, weekday, day, month, year].map(|value| value / 10 * 16 + value % 10),
    )
}

fn from_bcd(byte: u8) -> Option<u8> {
    let (tens, ones) = (byte >> 4, byte & 0x0F);
    (tens < 10 && ones < 10).then_some(tens * 10 + ones)
}
