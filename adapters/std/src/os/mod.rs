//! What differs between operating systems: forks, locks, folders and the host's identity.

mod folder;
mod fork;
pub mod fork_gate;
mod host;
mod inspect;
mod lock;
mod mutex;
mod positioned;
mod process_local;

pub use folder::{create_folder, sync_folder};
pub(crate) use folder::{file_names, lock_folder};
pub(crate) use fork::{PrivateFile, Process, at_exit};
pub(crate) use host::Host;
pub use host::random;
pub use inspect::{FileSystem, FolderReport, inspect_folder};
pub(crate) use lock::{Attempt, LockFile};
pub use mutex::locked;
pub(crate) use positioned::{read_start, write_all_at};
pub use process_local::ProcessLocal;
