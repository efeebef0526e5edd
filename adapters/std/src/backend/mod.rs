//! What a back end implements. `tallymark::backend` re-exports it, and has the overview.

mod database;
mod finding;
mod lease;
mod pool;
mod store;
pub mod text;

pub use database::{Database, Tables};
pub use finding::{Finding, Severity};
pub use lease::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest};
pub use pool::{FieldChange, MissingPoolPolicy, NEWEST_POOL_FORMAT, PoolStep, PoolStorage};
pub use store::{Backend, Span, Table, Visit, check_retention, continue_if, sees_holds};
