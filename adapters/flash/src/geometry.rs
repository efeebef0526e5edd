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

/// What follows from the chip and the records alone, so it is known when compiling.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub kind: Kind,
    pub word: u32,
    pub page: u32,
    /// With its checksum, without padding.
    pub record_len: u32,
    pub bank_len: u32,
}

/// Inlined throughout, so that a chip's geometry folds to constants.
impl Geometry {
    /// Banks are the fewest pages that hold `names` records twice over, so that at least half of
    /// each bank takes new writes.
    pub const fn new(kind: Kind, word: u32, page: u32, record_len: u32, names: u32) -> Self {
        let mut geometry = Self { kind, word, page, record_len, bank_len: 0 };
        let needed = geometry.first_slot() + (2 * names + 2) * geometry.slot_len();
        geometry.bank_len = needed.next_multiple_of(page);
        geometry
    }

    #[inline(always)]
    pub const fn padded(&self, len: u32) -> u32 {
        len.next_multiple_of(self.word)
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
    #[inline(always)]
    pub const fn slots(&self) -> u32 {
        (self.bank_len - self.first_slot()) / self.slot_len() - 1
    }

    #[inline(always)]
    pub const fn seal_slot(&self) -> u32 {
        self.first_slot() + self.slots() * self.slot_len()
    }
}

/// A region's place in the flash. Pages that do not fill a last bank stay unused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub start: u32,
    pub banks: u16,
}

impl Region {
    pub fn new(geometry: &Geometry, range: Range<u32>, capacity: usize) -> Option<Self> {
        let whole_pages =
            range.start.is_multiple_of(geometry.page) && range.end.is_multiple_of(geometry.page);
        let banks = u16::try_from(range.end.checked_sub(range.start)? / geometry.bank_len).ok()?;
        (whole_pages && banks >= 2 && range.end as usize <= capacity)
            .then_some(Self { start: range.start, banks })
    }
}
