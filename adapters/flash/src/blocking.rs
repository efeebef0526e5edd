//! The files of `dual/`, which use the flash, with their `async` and `.await` taken out.

use embedded_storage::nor_flash::NorFlash;
use maybe_async::must_be_sync as form;
use tallymark_core::{CounterStore, WorkerIdSource};

#[path = "dual/journal.rs"]
pub(crate) mod journal;
#[path = "dual/medium.rs"]
pub(crate) mod medium;
#[path = "dual/store.rs"]
mod store;
#[path = "dual/worker.rs"]
mod worker;

pub use store::FlashStore;
pub use worker::FlashWorker;
