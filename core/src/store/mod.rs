//! Counters and stock. An operation is plain data that turns a state into a state and an outcome;
//! a store makes that step atomic and durable.

mod counter;
mod error;
mod memory;
mod name;
mod stock;

pub use counter::CounterOp;
pub use error::{Refusal, StoreError};
pub use memory::{MemoryFull, MemoryStore};
pub use name::Name;
pub use stock::{Stock, StockOp, StockOutcome};
