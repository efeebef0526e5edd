//! What you need to write a store of your own, or to wrap one.
//!
//! | to provide | implement |
//! |---|---|
//! | counters, stock and holds | [`Backend`], and pass it to [`Store::new`] |
//! | the same on tables and transactions, with Tallymark's rules | [`Database`] and [`Tables`] too |
//! | a journal, and settings that the store keeps | [`JournalTable`] too |
//! | stock that is lent to devices | [`Tables::keeps_devices`] and the two methods after it |
//! | a pool of worker ids, which a server needs | [`PoolStorage`] |
//! | leases by rules of your own | [`LeaseProvider`] |
//!
//! [`register_scheme`] lets [`open`](crate::open) and [`Builder::lease`](crate::Builder::lease) find
//! a back end by its URL. The `tallymark-conformance` crate checks one.
//!
//! This wrapper counts the requests that reach a store:
//!
//! ```
//! use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
//!
//! use tallymark::{
//!     Answer, CounterStore, Error, InMemory, Request, Store,
//!     backend::{Backend, Span, Table, Visit, register_scheme},
//! };
//!
//! static REQUESTS: AtomicUsize = AtomicUsize::new(0);
//!
//! #[derive(Debug)]
//! struct Counting(Store);
//!
//! impl Backend for Counting {
//!     fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
//!         REQUESTS.fetch_add(requests.len(), Relaxed);
//!         self.0.run(requests)
//!     }
//!
//!     fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
//!         self.0.list(table, span, visit)
//!     }
//!
//!     fn wrapped(&self) -> Option<&dyn Backend> {
//!         Some(&self.0)
//!     }
//! }
//!
//! let memory = InMemory::new().open()?;
//! register_scheme("counted", move |_| Ok(Store::new(Counting(memory.clone()))))?;
//! assert_eq!(tallymark::open("counted:")?.next("invoice")?, 1);
//! assert_eq!(REQUESTS.load(Relaxed), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use tallymark_core::step::ItemChange;
pub use tallymark_pool::Leases;
use tallymark_pool::{PoolConfigUpdate, WorkerPool};
pub use tallymark_std::{
    Setting,
    backend::{
        Backend, Call, CallAnswer, Database, DeviceAnswer, DeviceEntry, DeviceOutcome, DeviceRow,
        DeviceStep, FieldChange, HeldLease, JournalTable, LeaseGrant, LeaseProvider, LeaseRequest,
        LockedRow, MissingPoolPolicy, PoolStep, PoolStorage, Purpose, RowSwap, Span, Table, Tables,
        Visit, check_restored_entries, not_implemented, run_as_call,
    },
    date_of, outcome_unknown,
};

pub use crate::schemes::{OpenRequest, register_scheme};
use crate::{Error, Layout, Store};

/// Text forms of stocks, holds, request keys and the journal's lines, for a back end to store. Every
/// later release reads what these functions write.
pub mod text {
    pub use tallymark_std::backend::text::{
        continues_transaction, entry_from_text, hold_from_text, hold_to_text, key_record_from_text,
        key_record_to_text, names_in_line, stock_from_text, stock_to_text, time_of_line,
    };
}

/// Gives a store a pool of worker ids for `layout`, unless it has one, so that generators can lease
/// from it without a server. It refuses to change the layout of a pool that has been used.
///
/// The leases of a new pool begin one lease time ahead, above any that a lost pool granted, unless
/// its storage [says](PoolStorage::missing_pool_policy) that it never had one.
///
/// ```
/// use tallymark::{Builder, InMemory, Layout, backend};
///
/// let store = InMemory::new().open()?;
/// backend::create_pool(&store, Layout::TWITTER)?;
/// backend::register_scheme("test", move |_| Ok(store.clone()))?;
/// let id = Builder::new().lease("test:").build()?.next_id()?;
/// assert!((512..=1023).contains(&Layout::TWITTER.decode(id)?.worker));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn create_pool(store: &Store, layout: Layout) -> Result<(), Error> {
    let policy = store.pool().map(PoolStorage::missing_pool_policy);
    let is_first = policy == Some(MissingPoolPolicy::New);
    let update = PoolConfigUpdate { layout: Some(layout), is_first, ..PoolConfigUpdate::default() };
    WorkerPool::of(store)?.open(&update).map(drop)
}
