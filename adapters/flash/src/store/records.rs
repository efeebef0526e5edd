//! A store's rows as records. In format 2 a row takes as many as it needs, each with one part of it:
//!
//! ```text
//! | flags and length | part: up to 27 bytes | CRC |
//! ```
//!
//! The rows of one change count only once the last part of the last has been written. That row is
//! followed by the digest of the whole table, which shows whether a damaged record still mattered.

use super::{
    room::Sizes,
    table::{RowIter, Table},
    value::Value,
};
use crate::{
    geometry::Geometry,
    record::{CRC_LEN, Records},
};

pub(crate) const RECORD_LEN: u32 = 32;
pub(super) const PART_LEN: usize = (RECORD_LEN - CRC_LEN) as usize - 1;
pub(super) const DIGEST_LEN: usize = 4;

/// A change ends only with a row, so no record starts with the `T` of a header.
const LEN_MASK: u8 = 0x1F;
const ENDS_ROW: u8 = 0x20;
const ENDS_CHANGE: u8 = 0x40;
const STARTS_ROW: u8 = 0x80;

/// A record of format 2.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a>(pub &'a [u8]);

impl<'a> Part<'a> {
    pub fn starts_row(self) -> bool {
        self.flags() & STARTS_ROW != 0
    }

    pub fn ends_row(self) -> bool {
        self.flags() & ENDS_ROW != 0
    }

    pub fn ends_change(self) -> bool {
        self.flags() & ENDS_CHANGE != 0
    }

    /// How many of the last bytes of its row are the table's digest instead.
    pub fn digest_len(self) -> usize {
        if self.ends_change() { DIGEST_LEN } else { 0 }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0.get(1..1 + usize::from(self.flags() & LEN_MASK)).unwrap_or_default()
    }

    fn flags(self) -> u8 {
        self.0.first().copied().unwrap_or_default()
    }
}

#[derive(Clone)]
pub(crate) struct StoreRecords<'a> {
    rows: RowIter<'a>,
    /// How many bytes of the first row have been yielded.
    done: usize,
    digest: u32,
}

impl<'a> StoreRecords<'a> {
    pub const NONE: Self = Self { rows: RowIter::NONE, done: 0, digest: 0 };

    pub fn snapshot<R: Sizes>(table: &'a Table<R>) -> Self {
        Self { rows: table.rows(), done: 0, digest: table.digest() }
    }

    pub fn changes<R: Sizes>(table: &'a Table<R>) -> Self {
        Self { rows: table.rows_after_mark(), ..Self::snapshot(table) }
    }
}

impl Records for StoreRecords<'_> {
    fn next(&mut self, geometry: Geometry, record: &mut [u8]) -> bool {
        let mut later = self.rows.clone();
        let Some(row) = later.next() else { return false };
        record.iter_mut().for_each(|byte| *byte = 0);
        if geometry.version == 1 {
            self.rows = later;
            return Value::encode_row(row, record).is_some();
        }
        let Some((flags, part)) = record.split_first_mut() else { return false };
        let digest = self.digest.to_le_bytes();
        let digest = if later.is_empty() { digest.as_slice() } else { &[] };
        *flags = if self.done == 0 { STARTS_ROW } else { 0 };
        for place in part.iter_mut().take(PART_LEN) {
            let after_row = || digest.get(self.done - row.0.len());
            *place = row.0.get(self.done).or_else(after_row).copied().unwrap_or_default();
            (*flags, self.done) = (*flags + 1, self.done + 1);
            if self.done >= row.0.len() + digest.len() {
                *flags |= if later.is_empty() { ENDS_ROW | ENDS_CHANGE } else { ENDS_ROW };
                (self.rows, self.done) = (later, 0);
                break;
            }
        }
        true
    }
}
