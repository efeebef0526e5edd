//! Tallymark on Redis: a store, leases of worker ids, and Icicle ids.
//!
//! Programs use it through the `tallymark` crate, with its `redis` feature. Everything is named by
//! a URL, which the manual's page on Redis describes.

mod address;
mod connect;
mod connection;
mod icicle;
mod inspect;
mod lease;
mod link;
mod script;
mod socket;
mod store;
#[cfg(feature = "tls")]
mod tls;

pub use icicle::{Icicle, IcicleNode, NodeError};
pub use inspect::inspect;
pub use lease::{Lease, Pool, PoolInfo, PoolSettings};
// For the facade, which does not re-export it.
pub use store::open_store;
