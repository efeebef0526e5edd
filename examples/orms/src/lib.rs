//! One table of orders, written and read by each library.

#[cfg(test)]
mod tests;
pub mod with_diesel;
pub mod with_sea_orm;
pub mod with_sqlx;

use tallymark::Id;

pub const TABLE: &str = "CREATE TABLE orders (id BIGINT PRIMARY KEY, replaces BIGINT)";

/// An order's id, and that of the order which it replaces.
pub type Order = (Id, Option<Id>);
