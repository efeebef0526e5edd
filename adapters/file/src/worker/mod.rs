//! Worker ids kept in a folder that idworker's Java client can share.

mod admin;
mod claim;
mod folder;
mod java;
mod lock_files;
mod locked;
mod ownership;
mod sid_offset;
mod source;
mod state;
mod windows;

pub use admin::{Repair, WorkerInfo};
pub use folder::WorkerFolder;
pub use java::JAVA_PROPERTIES;
pub(crate) use lock_files::owner_and_worker;
pub use ownership::{Ownership, ReportedWorker};
pub use source::WorkerFiles;
pub use state::{Origin, WorkerState};
