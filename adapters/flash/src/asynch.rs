//! The same, for `async` flash drivers: compiled from the same source, with the same format.
//!
//! Dropping a call's future is as safe as a power cut.

#![allow(clippy::duplicate_mod, reason = "one source, two forms")]

use embedded_storage_async::nor_flash::NorFlash;
use maybe_async::must_be_async as maybe_async;
use tallymark_core::asynch::{CounterStore, HoldStore, WorkerIdSource};

#[path = "maybe_async/grants.rs"]
mod grants;
#[path = "maybe_async/journal.rs"]
mod journal;
#[cfg(feature = "lending")]
#[path = "maybe_async/lending.rs"]
mod lending;
#[path = "maybe_async/medium.rs"]
mod medium;
#[path = "maybe_async/mount.rs"]
mod mount;
#[path = "maybe_async/relocate.rs"]
mod relocate;
#[path = "maybe_async/replay.rs"]
mod replay;
#[path = "maybe_async/rescue.rs"]
mod rescue;
#[path = "maybe_async/shared.rs"]
mod shared;
#[path = "maybe_async/store.rs"]
mod store;
#[path = "maybe_async/till.rs"]
mod till;
#[path = "maybe_async/vacate.rs"]
mod vacate;
#[path = "maybe_async/worker.rs"]
mod worker;

pub use shared::SharedRegion;
pub use store::FlashStore;
pub use worker::FlashWorker;
