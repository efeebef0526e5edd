//! What differs between operating systems: locks, folders and the host's identity.

mod folder;
mod host;
mod inspect;
mod lock;
mod positioned;

pub use folder::{check_no_stray_space, create_folder, has_had_records, sync_folder};
pub(crate) use folder::{file_names, lock_folder};
pub(crate) use host::Host;
pub use inspect::{FileSystem, FolderReport, inspect_folder};
pub(crate) use lock::{Attempt, LockFile};
pub(crate) use positioned::{read_start, write_all_at};
