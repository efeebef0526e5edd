//! Counters, stock and holds. An operation is plain data that turns a state into a state and an
//! outcome; a store makes that step atomic and durable.

mod counter;
mod error;
mod fingerprint;
mod hold;
pub mod ledger;
mod memory;
mod name;
mod request;
mod stock;

pub use counter::CounterOp;
pub use error::{Refusal, StoreError};
pub use hold::{Hold, HoldItem, HoldOp, HoldOutcome, HoldState};
pub use memory::{MemoryFull, MemoryStore};
pub use name::Name;
pub use request::{KeyRecord, Op, Outcome, Reply, Request};
pub use stock::{Stock, StockOp, StockOutcome};
