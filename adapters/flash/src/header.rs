//! The record that starts a bank. Numbers are little-endian.
//!
//! ```text
//! 0      2         3      4          8          12     14      16           17     18  20    24
//! | "Tm" | version | kind | sequence | bank_len | bank | banks | record_len | word | 0 | CRC |
//! ```
//!
//! Every later version keeps the first three bytes, and a CRC in the last four of these 24.

use crate::{
    geometry::{Geometry, Kind, MAX_WORD},
    record::WORKER_LEN,
};

pub(crate) const HEADER_LEN: u32 = 24;
const MAGIC: [u8; 2] = *b"Tm";
const VERSION: u8 = 1;

/// A header without its checksum, as five words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header([u32; 5]);

impl Header {
    pub fn new(geometry: &Geometry, sequence: u32, bank: u16, banks: u16) -> Self {
        let [t, m] = MAGIC;
        Self([
            u32::from_le_bytes([t, m, VERSION, geometry.kind as u8]),
            sequence,
            geometry.bank_len,
            u32::from(bank) | u32::from(banks) << 16,
            geometry.record_len | geometry.word << 8,
        ])
    }

    /// Reads a copy whose checksum holds.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = [0; 5];
        for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        (words[0] as u16 == u16::from_le_bytes(MAGIC)).then_some(Self(words))
    }

    pub fn encode(&self, bytes: &mut [u8]) {
        for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(self.0) {
            *bytes = word.to_le_bytes();
        }
    }

    pub fn is_newer(&self) -> bool {
        (self.0[0] >> 16) as u8 > VERSION
    }

    /// Goes up by one with each bank that is started.
    pub fn sequence(&self) -> u32 {
        self.0[1]
    }

    pub fn bank(&self) -> u16 {
        self.0[3] as u16
    }

    pub fn banks(&self) -> u16 {
        (self.0[3] >> 16) as u16
    }

    /// Whether it is the header that `bank` of such a region would have.
    pub fn fits(&self, geometry: &Geometry, bank: u16, banks: u16) -> bool {
        self.0.iter().eq(&Self::new(geometry, self.sequence(), bank, banks).0)
    }

    /// The geometry that it describes, taking each bank for one page.
    pub fn geometry(&self) -> Option<Geometry> {
        let kind =
            [Kind::Worker, Kind::Store].into_iter().find(|&kind| kind as u32 == self.0[0] >> 24)?;
        let (bank_len, record_len, word) = (self.0[2], self.0[4] & 0xFF, self.0[4] >> 8);
        let geometry = Geometry { kind, word, page: bank_len, record_len, bank_len };
        let sound = (1..=MAX_WORD).contains(&word) && record_len >= WORKER_LEN;
        (sound && bank_len >= geometry.first_slot() + 2 * geometry.slot_len()).then_some(geometry)
    }
}
