//! What a back end implements. `tallymark::backend` re-exports it, and has the overview.

mod call;
mod database;
mod devices;
pub(crate) mod fields;
mod finding;
mod lease;
mod pool;
mod store;
pub mod text;

pub use call::{
    BACKLOG_PAUSE, Call, CallAnswer, LockedRow, TransactionAnswer, not_implemented, run_as_call,
};
pub(crate) use call::{unanswered, unsupported};
pub use database::{Database, JOURNAL_PAGE_BYTES, JournalTable, Tables, read_journal_page};
pub use devices::{
    DeviceAnswer, DeviceEntry, DeviceOutcome, DeviceRow, DeviceStep, Purpose, RowSwap,
};
pub use finding::{Finding, Severity};
pub use lease::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest};
pub use pool::{FieldChange, MissingPoolPolicy, NEWEST_POOL_FORMAT, PoolStep, PoolStorage};
pub use store::{
    Backend, Span, Table, Visit, check_restored_entries, check_retention, continue_if, sees_holds,
};
