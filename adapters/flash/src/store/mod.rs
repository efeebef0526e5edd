//! A store's contents: in RAM, as the rules see them, and as records.

mod fields;
mod ledger;
#[cfg(feature = "lending")]
mod loans;
mod records;
mod room;
mod row;
mod table;
mod value;

pub use self::value::Value;
pub(crate) use self::{
    ledger::{Rows, read_outcomes},
    records::{Part, RECORD_LEN, StoreRecords},
    room::{Room, Sizes},
    row::{Row, RowKind},
    table::Table,
};
