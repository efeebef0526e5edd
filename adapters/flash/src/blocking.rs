//! The files of `maybe_async/`, which use the flash, with their `async` and `.await` taken out.

use embedded_storage::nor_flash::NorFlash;
use maybe_async::must_be_sync as maybe_async;
use tallymark_core::{CounterStore, WorkerIdSource};

#[path = "maybe_async/journal.rs"]
pub(crate) mod journal;
#[path = "maybe_async/medium.rs"]
pub(crate) mod medium;
#[path = "maybe_async/store.rs"]
mod store;
#[path = "maybe_async/worker.rs"]
mod worker;

pub use store::FlashStore;
pub use worker::FlashWorker;
