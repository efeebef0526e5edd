//! Tallymark on an operating system: errors, the clock, forks, generators that wait, [`Store`], and
//! the traits that a back end implements.
//!
//! Programs use it through the `tallymark` crate, with its `std` feature. What that crate does not
//! re-export is internal, and may change in any release.

pub mod backend;
mod backoff;
mod cached;
mod clock;
mod coarse_clock;
mod decimal_run;
mod decode;
pub mod devices;
mod duration;
mod error;
mod gateway;
mod generator;
mod in_memory;
mod journal;
mod long_wait;
pub mod os;
#[cfg(feature = "tokio")]
mod runtime;
mod shared_store;
#[cfg(feature = "spool")]
mod snapshot_spool;
mod store;
mod time_zone;
mod warning;

pub use backend::{Finding, Severity, TransactionAnswer};
pub use backoff::Backoff;
pub use cached::CachedCounter;
pub use clock::SystemClock;
pub use decimal_run::write_decimal_run;
pub use decode::{DecodeWarning, Decoded, Decoder};
pub use duration::{duration_text, parse_duration};
pub use error::{Error, ErrorKind, IoContext, outcome_unknown};
pub use gateway::{Gateway, GatewayChange, GatewayStorage, GatewayUpdate, borrowed_row};
pub use generator::{
    IdGenerator, MAX_LANES, Setup, SharedIdGenerator, keep_until_exit, process_wide,
};
pub use in_memory::InMemory;
pub use journal::{
    Cursor, JournalChange, JournalEntry, JournalItem, JournalKeep, JournalPage, JournalQuery,
    journal_op,
};
pub use long_wait::{LockWait, on_long_wait};
#[cfg(feature = "tokio")]
pub use shared_store::AsyncSharedStore;
pub use shared_store::{SharedKeyed, SharedStore};
#[cfg(feature = "spool")]
pub use snapshot_spool::{SnapshotSpool, snapshot_order};
pub use store::{
    Answer, Entry, EntryView, HoldRecord, IMPORT_CHECKPOINT, MAX_BATCH, SUSPENDED_OFFSET, Setting,
    Store, StoreSettings, StoreStatus, SuspendReason,
};
pub use time_zone::date_of;
pub use warning::{Warner, Warning, epoch_warning};
#[cfg(feature = "tokio")]
pub use {generator::AsyncIdGenerator, runtime::off_runtime, store::AsyncStore};
