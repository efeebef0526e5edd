//! Tallymark on an operating system: generators that wait, worker files, and the file store.
//!
//! Programs use it through the `tallymark` crate, with its `std` feature.

mod clock;
mod error;
mod generator;
mod os;
mod pulse;
mod record;
mod store;
mod warning;
mod worker;

pub use clock::SystemClock;
pub use error::{Error, ErrorKind};
#[cfg(feature = "tokio")]
pub use generator::AsyncIdGenerator;
pub use generator::{IdGenerator, MAX_LANES, Setup, SharedIdGenerator, process_wide};
pub use os::{FileSystem, FolderReport, inspect_folder};
pub use store::FileStore;
pub use warning::{Warner, Warning};
pub use worker::{Origin, Repair, WorkerFiles, WorkerFolder, WorkerInfo, WorkerState};
