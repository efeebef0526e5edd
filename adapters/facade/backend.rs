//! What you need to write a store of your own, or to wrap one.
//!
//! | to provide | implement |
//! |---|---|
//! | counters, stock and holds | [`Backend`], and pass it to [`Store::new`](crate::Store::new) |
//! | the same on tables and transactions, with Tallymark's rules | [`Database`] and [`Tables`] too |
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
//! register_scheme("counted", |_| Ok(Store::new(Counting(InMemory::new().open()?))))?;
//! assert_eq!(tallymark::open("counted:")?.next("invoice")?, 1);
//! assert_eq!(REQUESTS.load(Relaxed), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use tallymark_pool::Leases;
pub use tallymark_std::{
    backend::{
        Backend, Database, FieldChange, HeldLease, LeaseGrant, LeaseProvider, LeaseRequest,
        MissingPoolPolicy, PoolStep, PoolStorage, Span, Table, Tables, Visit, check_retention,
        text,
    },
    os::ProcessLocal,
    outcome_unknown,
};

pub use crate::schemes::{OpenRequest, register_scheme};
