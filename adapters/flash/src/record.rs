//! The records in a bank's slots. Numbers are little-endian, and each record ends in a CRC-32.
//!
//! ```text
//! worker    | tag | window's end: 7 bytes | worker id: 4 | CRC |
//! counter   | tag | value: 8 | 16 unused | name's length: 1 | name | CRC |
//! stock     | tag | available: 8 | reserved: 8 | completed: 8 | name's length: 1 | name | CRC |
//! seal      | tag | unused | CRC |
//! ```

use crc::{CRC_32_ISO_HDLC, Crc, NoTable};
use tallymark_core::{Name, Stock, UnixMillis};

use crate::FlashError;

const CRC_LEN: u32 = 4;
pub(crate) const WORKER_LEN: u32 = 12 + CRC_LEN;
const ENTRY_HEAD: usize = 26;

/// Tags have few bits set, so that even a write cut at its first byte tends to show.
const WORKER: u8 = 1;
const COUNTER: u8 = 2;
const STOCK: u8 = 4;
const DELETED: u8 = 8;
pub(crate) const SEAL: u8 = 16;

/// Room for one copy. Some drivers write straight from the buffer, and need it aligned.
#[repr(align(4))]
pub(crate) struct Buffer<const LEN: usize>(pub [u8; LEN]);

/// For a header or a worker record, padded to any word.
pub(crate) const SMALL_BUFFER: usize = 48;
/// For an entry with the longest name, likewise.
pub(crate) const LARGE_BUFFER: usize = 264;

#[inline(never)]
fn checksum(bytes: &[u8]) -> u32 {
    // A table would take an eighth of the code budget.
    const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);
    CRC.checksum(bytes)
}

/// The checksum of a copy that is `len` long, if it holds.
pub(crate) fn verify(copy: &[u8], len: u32) -> Option<u32> {
    let (body, stored) = copy.get(..len as usize)?.split_last_chunk()?;
    Some(checksum(body)).filter(|&crc| crc == u32::from_le_bytes(*stored))
}

/// Puts the checksum at the end of a copy that is `len` long, and returns it.
pub(crate) fn sign(copy: &mut [u8], len: u32) -> Option<u32> {
    let (body, stored) = copy.get_mut(..len as usize)?.split_last_chunk_mut()?;
    let crc = checksum(body);
    *stored = crc.to_le_bytes();
    Some(crc)
}

/// What a provisioned device knows of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Identity {
    /// Its worker id.
    pub worker: u32,
    /// Every id so far is from before this time. After provisioning, it is the not-before time.
    pub window_end: UnixMillis,
}

impl Identity {
    /// A record has seven bytes for it.
    pub(crate) fn check_time<E>(time: UnixMillis) -> Result<(), FlashError<E>> {
        if time.0 >> 56 == 0 { Ok(()) } else { Err(FlashError::TimeOutOfRange) }
    }

    pub(crate) fn encode<E>(&self, record: &mut [u8; SMALL_BUFFER]) -> Result<(), FlashError<E>> {
        Self::check_time(self.window_end)?;
        let [a, b, c, d, e, f, g, _] = self.window_end.0.to_le_bytes();
        let [w, x, y, z] = self.worker.to_le_bytes();
        if let Some(start) = record.first_chunk_mut() {
            *start = [WORKER, a, b, c, d, e, f, g, w, x, y, z];
        }
        Ok(())
    }

    pub(crate) fn decode(record: &[u8]) -> Option<Self> {
        let [WORKER, a, b, c, d, e, f, g, w, x, y, z, ..] = *record else { return None };
        let window_end = UnixMillis(u64::from_le_bytes([a, b, c, d, e, f, g, 0]));
        Some(Self { worker: u32::from_le_bytes([w, x, y, z]), window_end })
    }
}

/// The state of one name; `None` if it is missing or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Value {
    /// A counter's.
    Counter(Option<i64>),
    /// A stock's.
    Stock(Option<Stock>),
}

impl Value {
    pub(crate) const fn record_len(name_len: usize) -> u32 {
        (ENTRY_HEAD + name_len) as u32 + CRC_LEN
    }

    pub(crate) fn counter(self) -> Option<i64> {
        if let Self::Counter(value) = self { value } else { None }
    }

    pub(crate) fn stock(self) -> Option<Stock> {
        if let Self::Stock(stock) = self { stock } else { None }
    }

    pub(crate) fn is_stock(&self) -> bool {
        matches!(self, Self::Stock(_))
    }

    pub(crate) fn is_missing(&self) -> bool {
        matches!(self, Self::Counter(None) | Self::Stock(None))
    }

    pub(crate) fn encode(&self, name: &str) -> Buffer<LARGE_BUFFER> {
        let (tag, numbers) = match *self {
            Self::Counter(Some(value)) => (COUNTER, [value as u64, 0, 0]),
            Self::Stock(Some(s)) => (STOCK, [s.available(), s.reserved(), s.completed()]),
            Self::Counter(None) => (COUNTER | DELETED, [0; 3]),
            Self::Stock(None) => (STOCK | DELETED, [0; 3]),
        };
        let numbers = numbers.into_iter().flat_map(u64::to_le_bytes);
        let bytes = [tag].into_iter().chain(numbers).chain([name.len() as u8]).chain(name.bytes());
        let mut buffer = Buffer([0; LARGE_BUFFER]);
        buffer.0.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
        buffer
    }

    pub(crate) fn decode(record: &[u8]) -> Option<(&str, Self)> {
        let ([tag, numbers @ .., name_len], name) = record.split_first_chunk::<ENTRY_HEAD>()?;
        let &[first, second, third] = numbers.as_chunks().0 else { return None };
        let [first, second, third] = [first, second, third].map(u64::from_le_bytes);
        let value = match (tag & !DELETED, tag & DELETED == 0) {
            (COUNTER, present) => Self::Counter(present.then_some(first as i64)),
            (STOCK, true) => Self::Stock(Some(Stock::new(first, second, third).ok()?)),
            (STOCK, false) => Self::Stock(None),
            _ => return None,
        };
        let name = str::from_utf8(name.get(..usize::from(*name_len))?).ok()?;
        Some((Name::new(name).ok()?.as_str(), value))
    }
}
