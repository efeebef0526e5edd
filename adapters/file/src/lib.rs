//! Tallymark in plain files: folders of worker ids, and the file store.
//!
//! Programs use it through the `tallymark` crate, with its `std` feature. What that crate does not
//! re-export is internal, and may change in any release.

mod idworker_folder;
mod os;
mod record;
mod store;
mod worker;

pub use idworker_folder::IdworkerFolder;
pub use os::{
    FileSystem, FolderReport, check_no_stray_space, create_folder, has_had_records, inspect_folder,
    sync_folder,
};
pub use store::FileStore;
pub use worker::{
    JAVA_PROPERTIES, Origin, Ownership, Repair, ReportedWorker, WorkerFiles, WorkerFolder,
    WorkerInfo, WorkerState,
};
