//! Drivers for the core's generators: they wait, survive a fork, and release when dropped.

#[cfg(feature = "tokio")]
mod alarm;
#[cfg(feature = "tokio")]
mod asynchronous;
mod driver;
mod own;
mod process_wide;
mod retry_budget;
mod setup;
mod shared;
mod source;

#[cfg(feature = "tokio")]
pub use asynchronous::AsyncIdGenerator;
pub use own::IdGenerator;
pub use process_wide::{keep_until_exit, process_wide};
pub use setup::Setup;
pub use shared::SharedIdGenerator;

/// The most lanes in one generator. With worker files, each keeps three descriptors open.
pub const MAX_LANES: usize = 256;
