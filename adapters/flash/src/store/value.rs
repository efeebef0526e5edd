//! The state of a counter or a stock, and its record in format 1. Numbers are little-endian.
//!
//! ```text
//! counter   | tag | value: 8 | 16 unused | name's length: 1 | name | CRC |
//! stock     | tag | available: 8 | reserved: 8 | completed: 8 | name's length: 1 | name | CRC |
//! ```

use tallymark_core::Stock;

use super::{
    room::Sizes,
    row::{Row, RowKind},
    table::Table,
};
use crate::record::{CRC_LEN, tag};

const ENTRY_HEAD: usize = 26;

/// The state of one name; `None` if it is missing or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Value {
    /// A counter's.
    Counter(Option<i64>),
    /// A stock's.
    Stock(Option<Stock>),
    /// That of a stock which a server has lent to the device.
    LentStock(Stock),
}

impl Value {
    pub(crate) const fn record_len(name_len: usize) -> u32 {
        (ENTRY_HEAD + name_len) as u32 + CRC_LEN
    }

    /// `None` for a row of another kind.
    pub(crate) fn of(row: Row<'_>) -> Option<Self> {
        let fields = (!row.is_deleted()).then(|| row.fields());
        match (row.kind()?, fields) {
            (RowKind::Counter, fields) => Some(Self::Counter(fields.map(|mut it| it.signed()))),
            (RowKind::Stock, Some(mut fields)) => Some(Self::Stock(Some(fields.stock()?))),
            (RowKind::Stock, None) => Some(Self::Stock(None)),
            (RowKind::LentStock, Some(mut fields)) => fields.stock().map(Self::LentStock),
            _ => None,
        }
    }

    pub(crate) fn kind(&self) -> RowKind {
        if let Self::Counter(_) = self { RowKind::Counter } else { RowKind::Stock }
    }

    /// Makes it the table's new row.
    pub(crate) fn push<R: Sizes>(&self, table: &mut Table<R>, name: &str) {
        table.begin_named(self.kind(), name);
        match self {
            Self::Counter(Some(value)) => table.push_signed(*value),
            Self::Stock(Some(stock)) => table.push_stock(stock),
            _ => {}
        }
    }

    /// Writes the record of a counter's or a stock's row into `record`, which is zeros.
    pub(crate) fn encode_row(row: Row<'_>, record: &mut [u8]) -> Option<()> {
        let ([first, numbers @ .., name_len], name) =
            record.split_first_chunk_mut::<ENTRY_HEAD>()?;
        let (mut fields, is_stock) = (row.fields(), row.is(RowKind::Stock));
        *first = if is_stock { tag::STOCK } else { tag::COUNTER };
        *first |= if row.is_deleted() { tag::DELETED } else { 0 };
        for bytes in numbers.as_chunks_mut().0 {
            *bytes = if is_stock { fields.number() } else { fields.signed() as u64 }.to_le_bytes();
        }
        *name_len = row.name_bytes().len() as u8;
        name.iter_mut().zip(row.name_bytes()).for_each(|(place, byte)| *place = *byte);
        Some(())
    }

    pub(crate) fn decode(record: &[u8]) -> Option<(&str, Self)> {
        let ([first, numbers @ .., name_len], name) = record.split_first_chunk::<ENTRY_HEAD>()?;
        let &[one, two, three] = numbers.as_chunks().0 else { return None };
        let [one, two, three] = [one, two, three].map(u64::from_le_bytes);
        let value = match (first & !tag::DELETED, first & tag::DELETED == 0) {
            (tag::COUNTER, present) => Self::Counter(present.then_some(one as i64)),
            (tag::STOCK, true) => Self::Stock(Some(Stock::new(one, two, three).ok()?)),
            (tag::STOCK, false) => Self::Stock(None),
            _ => return None,
        };
        let name = str::from_utf8(name.get(..usize::from(*name_len))?).ok()?;
        Some((tallymark_core::Name::new(name).ok()?.as_str(), value))
    }
}
