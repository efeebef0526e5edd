//! An id as a `BIGINT` column.
//!
//! The column has the id's 64 bits, so one of 2^63 or more is negative there. sea-orm has no way to
//! refuse a value, and all three libraries must agree on what a row means.

#[cfg(feature = "diesel")]
mod diesel;
#[cfg(feature = "sea-orm")]
mod sea_orm;
#[cfg(feature = "sqlx")]
mod sqlx;

use crate::Id;

#[cfg(any(feature = "sea-orm", feature = "sqlx"))]
const fn to_column(id: Id) -> i64 {
    id.get().cast_signed()
}

const fn from_column(value: i64) -> Id {
    Id::new(value.cast_unsigned())
}
