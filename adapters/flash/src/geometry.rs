//! Where things are in a region.
//!
//! ```text
//! region   | bank 0 | bank 1 | ... |                    a ring; each bank is whole pages
//! bank     | header | slot | slot | ... | seal slot |
//! header   | copy A | copy B |                          each copy padded to whole words
//! slot     | copy A | copy B |
//! ```

use core::ops::Range;

use crate::header::HEADER_LEN;

/// The largest word, for writing or reading.
pub(crate) const MAX_WORD: u32 = 32;

/// What a region is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Worker = 1,
    Store = 2,
}

/// How a bank is divided. Its header records this, so it does not depend on the firmware that reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub version: u8,
    pub word: u32,
    /// With its checksum, without padding.
    pub record_len: u32,
    pub bank_len: u32,
}

impl Geometry {
    /// Banks are the fewest pages that have `slots` slots beside the seal's.
    pub const fn new(version: u8, word: u32, record_len: u32, slots: u32, page: u32) -> Self {
        let mut geometry = Self { version, word, record_len, bank_len: 0 };
        let needed = geometry.first_slot() + (slots + 1) * geometry.slot_len();
        geometry.bank_len = needed.next_multiple_of(page);
        geometry
    }

    #[inline(always)]
    pub const fn padded(&self, len: u32) -> u32 {
        quotient((len + self.word).wrapping_sub(1), self.word) * self.word
    }

    #[inline(always)]
    pub const fn slot_len(&self) -> u32 {
        2 * self.padded(self.record_len)
    }

    #[inline(always)]
    pub const fn first_slot(&self) -> u32 {
        2 * self.padded(HEADER_LEN)
    }

    /// How many slots of a bank take records.
    pub const fn slots(&self) -> u32 {
        self.count_slots()
    }

    /// The same, inlined for a geometry that is constant.
    #[inline(always)]
    pub const fn count_slots(&self) -> u32 {
        quotient(self.bank_len.saturating_sub(self.first_slot()), self.slot_len()).saturating_sub(1)
    }

    #[inline(always)]
    pub const fn is_like(&self, other: &Self) -> bool {
        self.first_slot() == other.first_slot()
            && self.slot_len() == other.slot_len()
            && self.record_len == other.record_len
            && self.bank_len == other.bank_len
    }

    pub const fn seal_slot(&self) -> u32 {
        self.first_slot() + self.slots() * self.slot_len()
    }
}

/// What follows from a chip and a region's purpose, so it is known when compiling.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub kind: Kind,
    pub page: u32,
    pub write_size: u32,
    /// What format 1 makes of them.
    pub older: Geometry,
    /// What a new region gets, if it has room for three such banks.
    pub newest: Geometry,
    /// The smallest bank that will do otherwise.
    pub min_bank_len: u32,
    /// 0, unless banks have [a fixed geometry](crate::bank::Banks::FIXED). Then bit N is set if a word
    /// of N + 1 bytes gives that geometry.
    pub alike_words: u32,
}

impl Plan {
    /// The geometry that `region` gets when it is provisioned or upgraded.
    #[inline(always)]
    pub fn geometry_for(&self, region: Region) -> Geometry {
        if self.min_bank_len == self.newest.bank_len {
            return self.newest;
        }
        // With a third bank, one can wear out.
        let third = quotient(region.len, 3 * self.page) * self.page;
        let half = quotient(region.len / 2, self.page) * self.page;
        let most = if third >= self.min_bank_len { third } else { half };
        Geometry { bank_len: self.newest.bank_len.min(most), ..self.newest }
    }

    /// Whether both formats have their slots in the same places.
    #[inline(always)]
    pub const fn formats_are_alike(&self) -> bool {
        self.older.is_like(&self.newest)
    }

    pub const fn fixed(&self) -> Option<Geometry> {
        if self.alike_words == 0 { None } else { Some(self.newest) }
    }
}

/// A region's place in the flash. Pages that do not fill a last bank stay unused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub start: u32,
    pub len: u32,
}

impl Region {
    #[inline]
    pub fn new(range: Range<u32>, page: u32, bank_len: u32, capacity: usize) -> Option<Self> {
        let whole_pages = range.start.is_multiple_of(page) && range.end.is_multiple_of(page);
        let region = Self { start: range.start, len: range.end.checked_sub(range.start)? };
        let has_banks = matches!(region.banks(bank_len), 2..=0xFFFF);
        (whole_pages && has_banks && range.end as usize <= capacity).then_some(region)
    }

    #[inline(always)]
    pub fn banks(self, bank_len: u32) -> u32 {
        quotient(self.len, bank_len)
    }

    pub fn end(self) -> u32 {
        self.start + self.len
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end() && other.start < self.end()
    }
}

/// A division that links no panic. It gives 0 for a divisor of 0.
#[inline(always)]
pub(crate) const fn quotient(dividend: u32, divisor: u32) -> u32 {
    match dividend.checked_div(divisor) {
        Some(quotient) => quotient,
        None => 0,
    }
}
