//! The record that starts a bank. Numbers are little-endian.
//!
//! ```text
//! 0      2         3      4          8          12     14      16           17     18             20    24
//! | "Tm" | version | kind | sequence | bank_len | bank | banks | record_len | word | prior erases | CRC |
//! ```
//!
//! Every later version keeps the first three bytes, and a CRC in the last four of these 24.

use crate::{
    Difference,
    geometry::{Geometry, Kind, MAX_WORD, Plan, Region, quotient},
    record::{self, WORKER_LEN},
};

pub(crate) const HEADER_LEN: u32 = 24;
pub(crate) const VERSION: u8 = 2;
const MAGIC: [u8; 2] = *b"Tm";

/// A header without its checksum, as five words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header([u32; 5]);

impl Header {
    /// That of the first bank of a ring.
    #[inline(always)]
    pub fn first(kind: Kind, geometry: Geometry, banks: u32, prior_erases: u32) -> Self {
        let [t, m] = MAGIC;
        Self([
            u32::from_le_bytes([t, m, geometry.version, kind as u8]),
            0,
            geometry.bank_len,
            banks << 16,
            geometry.record_len | geometry.word << 8 | prior_erases << 16,
        ])
    }

    /// Makes it that of the next bank of its ring.
    pub fn advance(&mut self) {
        self.0[1] = self.sequence().wrapping_add(1);
        self.0[3] = if self.bank() + 1 < self.banks() { self.0[3] + 1 } else { self.banks() << 16 };
    }

    /// Lets its ring begin at this bank.
    pub fn restart_sequence(&mut self) {
        self.0[1] = 0;
    }

    /// Whether a copy whose checksum holds is a header.
    #[inline(always)]
    pub fn is_ours(bytes: &[u8]) -> bool {
        bytes.first_chunk() == Some(&MAGIC)
    }

    #[inline(always)]
    pub fn decode(bytes: &[u8]) -> Self {
        let word = |at| record::word(bytes, at);
        Self([word(0), word(1), word(2), word(3), word(4)])
    }

    pub fn encode(&self, bytes: &mut [u8]) {
        for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *bytes = word.to_le_bytes();
        }
    }

    pub fn is_newer(&self) -> bool {
        self.geometry().version > VERSION
    }

    pub fn is_of(&self, kind: Kind) -> bool {
        self.0[0] >> 24 == kind as u32
    }

    pub fn is_in_ring_of(&self, other: &Self) -> bool {
        [self.0[0], self.0[2], self.0[4]] == [other.0[0], other.0[2], other.0[4]]
    }

    /// Goes up by one with each bank of a ring that is started or passed over.
    pub fn sequence(&self) -> u32 {
        self.0[1]
    }

    /// The wear from before this ring. It rises with each upgrade and move, so it also orders rings.
    pub fn prior_erases(&self) -> u32 {
        self.0[4] >> 16
    }

    /// Of two banks, the one with the higher rank is the later. It is above 0.
    pub fn rank(&self) -> u64 {
        u64::from(self.prior_erases()) << 32 | u64::from(self.sequence().wrapping_add(1))
    }

    /// How often the most worn page was erased.
    pub fn erases(&self) -> u32 {
        quotient(self.sequence(), self.banks()).saturating_add(self.prior_erases() + 1)
    }

    pub fn bank(&self) -> u32 {
        self.0[3] & 0xFFFF
    }

    pub fn banks(&self) -> u32 {
        self.0[3] >> 16
    }

    #[inline(always)]
    pub fn geometry(&self) -> Geometry {
        let ([_, _, version, _], [record_len, word, ..]) =
            (self.0[0].to_le_bytes(), self.0[4].to_le_bytes());
        Geometry { version, word: word.into(), record_len: record_len.into(), bank_len: self.0[2] }
    }

    /// Whether a release could have written it.
    pub fn is_sound(&self) -> bool {
        let geometry = self.geometry();
        (1..=MAX_WORD).contains(&geometry.word)
            && geometry.record_len >= WORKER_LEN
            && geometry.slots() >= 2
            && self.is_in_ring()
    }

    /// Why it cannot be the header at offset `at` of the flash, in `region`.
    #[inline(always)]
    pub fn difference(&self, plan: &Plan, region: Region, at: u32) -> Option<Difference> {
        let (stored, Plan { page, write_size, alike_words: words, .. }) = (self.geometry(), *plan);
        let geometry = if words == 0 { stored } else { plan.newest };
        let (is_sound, suits_writes) = if words == 0 {
            let copies = [stored.first_slot() / 2, stored.slot_len() / 2];
            (self.is_sound(), copies[0] % write_size == 0 && copies[1] % write_size == 0)
        } else {
            let suits_writes = words.checked_shr(stored.word.wrapping_sub(1)).unwrap_or(0) & 1 == 1;
            (stored.record_len == geometry.record_len && self.is_in_ring(), suits_writes)
        };
        let offset = self.bank().wrapping_mul(geometry.bank_len);
        if !self.is_of(plan.kind) || !is_sound {
            Some(Difference::Purpose)
        } else if !suits_writes {
            Some(Difference::WriteSize { region: stored.word, driver: write_size })
        } else if stored.bank_len != geometry.bank_len || !geometry.bank_len.is_multiple_of(page) {
            Some(Difference::PageSize { bank: stored.bank_len, driver: page })
        } else if region.banks(geometry.bank_len) != self.banks() || at - region.start != offset {
            let len = self.banks().saturating_mul(geometry.bank_len);
            Some(Difference::Place { start: i64::from(at) - i64::from(offset), len })
        } else {
            None
        }
    }

    #[inline(always)]
    fn is_in_ring(&self) -> bool {
        // So that the sequence cannot wrap round, which would put an older bank in force.
        self.bank() < self.banks() && self.sequence() < 1 << 31
    }
}
