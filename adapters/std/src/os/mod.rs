//! Living in someone else's process: forks, poisoned locks and random numbers.

mod fork;
pub(crate) mod fork_gate;
mod mutex;
mod process_local;
mod random;

pub use fork::PrivateFile;
pub(crate) use fork::{Process, at_exit};
pub use fork_gate::{NoFork, while_in_a_library};
pub use mutex::locked;
pub use process_local::ProcessLocal;
pub use random::{random, random_bytes};
