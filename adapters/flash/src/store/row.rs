//! One counter, stock, hold, request key or other thing that a store keeps, as bytes.
//!
//! ```text
//! | kind | name's length | name | fields |          no fields: it has been deleted
//! ```

use super::fields::Fields;
use crate::record::checksum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    Counter = 1,
    Stock = 2,
    Hold = 3,
    Key = 4,
    Worker = 5,
    LentStock = 6,
    Loan = 7,
    Incarnation = 8,
    Credential = 9,
}

impl RowKind {
    pub fn is_for_lending(self) -> bool {
        self as u8 >= Self::LentStock as u8
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row<'a>(pub &'a [u8]);

impl<'a> Row<'a> {
    pub fn kind(self) -> Option<RowKind> {
        use RowKind::*;
        [Counter, Stock, Hold, Key, Worker, LentStock, Loan, Incarnation, Credential]
            .get(usize::from(*self.0.first()?).wrapping_sub(1))
            .copied()
    }

    pub fn is(self, kind: RowKind) -> bool {
        self.0.first() == Some(&(kind as u8))
    }

    /// Its kind and name, which tell it from other rows. `None` while they are incomplete.
    pub fn key(self) -> Option<&'a [u8]> {
        self.0.get(..2 + usize::from(*self.0.get(1)?))
    }

    pub fn name_bytes(self) -> &'a [u8] {
        self.key().and_then(|key| key.get(2..)).unwrap_or_default()
    }

    pub fn name(self) -> Option<&'a str> {
        str::from_utf8(self.name_bytes()).ok()
    }

    pub fn fields(self) -> Fields<'a> {
        Fields(self.key().and_then(|key| self.0.get(key.len()..)).unwrap_or_default())
    }

    pub fn is_deleted(self) -> bool {
        self.fields().is_empty()
    }

    /// Whether a newer row may take its room: it is deleted, a request key, or a hold that has ended.
    pub fn gives_way(self) -> bool {
        self.is_deleted()
            || self.is(RowKind::Key)
            || (self.is(RowKind::Hold) && self.fields().0.first() != Some(&0))
    }

    /// What it adds to the digest of its table.
    pub fn digest(self) -> u32 {
        if self.is_deleted() { 0 } else { checksum(self.0) }
    }
}
