//! The client of a Tallymark server, and of idworker's original one.
//!
//! Programs use it through the `tallymark` crate, with its `http` feature. Nothing here is public
//! API: it may change in any release.

mod address;
mod allocator;
mod calls;
mod client;
mod devices;
mod idworker;
mod journal;
mod naming;
mod pool;
mod properties;
mod reporter;
mod session;
mod status;
mod store;
#[cfg(feature = "tls")]
mod tls;
mod transport;

pub use address::is_http_url;
pub use allocator::Allocator;
pub use client::Client;
pub use properties::choose_server;
pub use store::open_store;
