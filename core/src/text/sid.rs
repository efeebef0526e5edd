//! idworker's Sids: the local date as `yyMMdd`, then the number
//! `milliseconds since local midnight << 21 | worker << 11 | sequence`.

use super::{
    decimal::{self, EIGHT_DIGITS, eight_digits},
    id_text::CAPACITY,
    radix,
};
use crate::{
    Codec, Format, Id, IdText, TextError, UnixMillis,
    calendar::{DAY_MS, Date},
};

pub(super) const LONG_LEN: usize = 21;
/// The Java client pads the number to 14 digits only.
pub(super) const JAVA_LEN: usize = 20;
pub(super) const SHORT_LEN: usize = 16;
const DATE_LEN: usize = 6;
const SHORT_ALPHABET: &[u8; 28] = b"0123456789ABCDFGHKMNPRSTWXYZ";
const WORKER_SHIFT: u32 = 11;
const TIME_SHIFT: u32 = 21;

/// Local milliseconds from 2000 up to 2100. A wider span would give two ids one Sid.
const CENTURY: core::ops::Range<u64> = 946_684_800_000..4_102_444_800_000;

const FIRST_DAY: u32 = (CENTURY.start / DAY_MS) as u32;

/// The characters `MMdd` for each day of a leap year. Looking them up beats computing them.
#[expect(clippy::indexing_slicing, reason = "runs only while compiling")]
static MONTHS_AND_DAYS: [u32; 366] = {
    let (mut table, mut at) = ([0; 366], 0);
    while at < table.len() {
        let Date { month, day, .. } = Date::from_days(FIRST_DAY as u64 + at as u64);
        let digits = [(month / 10) as u8, (month % 10) as u8, (day / 10) as u8, (day % 10) as u8];
        table[at] = u32::from_le_bytes(digits) | u32::from_le_bytes([b'0'; 4]);
        at += 1;
    }
    table
};

#[inline(always)]
pub(super) fn write_long(codec: &Codec, id: Id) -> Result<IdText, TextError> {
    let (date, number) = split(codec, id)?;
    // The number has 15 digits, so the date's last digit takes the place of a 16th.
    let high = eight_digits(number / EIGHT_DIGITS) & !0xFF | (date >> 56);
    Ok(IdText::from_words([date << 8, high, eight_digits(number % EIGHT_DIGITS)], LONG_LEN))
}

#[inline]
pub(super) fn write_short(codec: &Codec, id: Id) -> Result<IdText, TextError> {
    let (date, number) = split(codec, id)?;
    let mut bytes = [b'0'; CAPACITY];
    for (byte, digit) in bytes.iter_mut().skip(CAPACITY - SHORT_LEN - 2).zip(date.to_le_bytes()) {
        *byte = digit;
    }
    radix::write_tail(&mut bytes, SHORT_LEN - DATE_LEN, number, SHORT_ALPHABET);
    Ok(IdText::from_tail(bytes, SHORT_LEN))
}

pub(super) fn read_long(codec: &Codec, text: &str) -> Result<Id, TextError> {
    let parts = text.split_at_checked(DATE_LEN);
    let parts = parts.filter(|_| matches!(text.len(), JAVA_LEN | LONG_LEN));
    let (date, number) = parts.ok_or(TextError::Malformed(Format::Sid))?;
    join(codec, decimal::read(date, Format::Sid)?, decimal::read(number, Format::Sid)?)
}

pub(super) fn read_short(codec: &Codec, text: &str) -> Result<Id, TextError> {
    let parts = text.split_at_checked(DATE_LEN).filter(|_| text.len() == SHORT_LEN);
    let (date, number) = parts.ok_or(TextError::Malformed(Format::ShortSid))?;
    let number = radix::read(number.bytes(), SHORT_ALPHABET, Format::ShortSid)?;
    join(codec, decimal::read(date, Format::ShortSid)?, number)
}

/// The characters `00yyMMdd` as a word, and the number.
#[inline(always)]
fn split(codec: &Codec, id: Id) -> Result<(u64, u64), TextError> {
    codec.check_format(Format::Sid)?;
    let parts = codec.layout.decode(id)?;
    let local = parts.time.0.wrapping_add_signed(codec.offset.millis());
    if !CENTURY.contains(&local) {
        return Err(TextError::SidYear);
    }
    // In this century every fourth year is a leap year, 2000 among them.
    let quarter_days = 4 * ((local / DAY_MS) as u32 - FIRST_DAY);
    let (year, in_year) = (quarter_days / 1461, quarter_days % 1461 / 4);
    let skips_leap_day = !year.is_multiple_of(4) && in_year >= 31 + 28;
    let month_and_day = MONTHS_AND_DAYS.get((in_year + u32::from(skips_leap_day)) as usize);
    let year = u32::from_le_bytes([b'0', b'0', b'0' + (year / 10) as u8, b'0' + (year % 10) as u8]);
    let date = u64::from(year) | u64::from(*month_and_day.ok_or(TextError::SidYear)?) << 32;
    let low = u64::from(parts.worker) << WORKER_SHIFT | u64::from(parts.sequence);
    Ok((date, (local % DAY_MS) << TIME_SHIFT | low))
}

fn join(codec: &Codec, date: u64, number: u64) -> Result<Id, TextError> {
    let date = date as u32;
    let date = Date { year: 2000 + date / 10_000, month: date / 100 % 100, day: date % 100 };
    let in_day = number >> TIME_SHIFT;
    let days = date.to_days().filter(|_| in_day < DAY_MS).ok_or(TextError::SidDate)?;
    let time = UnixMillis((days * DAY_MS + in_day).wrapping_add_signed(-codec.offset.millis()));
    let worker = (number >> WORKER_SHIFT) as u32 & codec.layout.max_worker();
    let id = codec.layout.compose(time, worker, number as u32 & codec.layout.max_sequence())?;
    // With ticks longer than a millisecond, only a tick's start is some id's time.
    if codec.layout.decode(id)?.time == time { Ok(id) } else { Err(TextError::SidDate) }
}
