//! Tallymark on PostgreSQL.
//!
//! Programs use it through the `tallymark` crate, with its `postgres` feature. What that crate does not
//! re-export is internal, and may change in any release.
//!
//! The rules run in the core. One statement locks and reads rows, the rules decide, and one statement
//! writes: that is a *step*. A store takes its steps in transactions of its own, and a [`Schema`] takes
//! the same steps in the caller's.

mod caller;
mod connect;
mod inspect;
mod schema;
mod step;
mod store;

pub use caller::{AsyncInTransaction, AsyncSql, InTransaction, Sql, SqlError};
pub use schema::Schema;
pub use store::open_store;
