//! Counters, stock and holds. An operation is plain data that turns a state into a state and an
//! outcome; a store makes that step atomic and durable.

mod counter;
mod digest;
mod error;
mod fingerprint;
mod hold;
mod hold_op;
mod items;
pub mod ledger;
mod memory;
mod name;
mod number;
mod request;
pub mod step;
mod stock;
mod transaction;

pub use counter::CounterOp;
pub use error::{Refusal, StoreError};
pub use fingerprint::items_fingerprint;
pub use hold::{Hold, HoldDetails, HoldItem, HoldState};
pub use hold_op::{HoldOp, HoldOutcome};
pub use memory::{MemoryFull, MemoryStore};
pub use name::Name;
pub use number::{CounterName, Day, Number, NumberText, Pattern};
pub use request::{KeyRecord, Op, Outcome, Reply, Request};
pub use stock::{Stock, StockOp, StockOutcome};
pub use transaction::{Transaction, TransactionError};
