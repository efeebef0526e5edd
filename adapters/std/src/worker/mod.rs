//! Worker ids kept in a folder that idworker's Java client can share.

mod admin;
mod claim;
mod folder;
mod holding;
mod ledger;
mod lock_files;
mod sid_offset;
mod source;
mod standing;
mod state;

pub use admin::{Repair, WorkerInfo};
pub use folder::WorkerFolder;
pub(crate) use lock_files::owner_and_worker;
pub use source::WorkerFiles;
pub use standing::{Claimed, Standing};
pub use state::{Origin, WorkerState};
