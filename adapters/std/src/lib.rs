//! Tallymark on an operating system: generators that wait, worker files, and the file store.
//!
//! Programs use it through the `tallymark` crate, with its `std` feature.

mod cached;
mod clock;
mod coarse_clock;
mod decimal_run;
mod duration;
mod error;
mod file_store;
mod generator;
mod lease;
mod os;
mod pool;
mod record;
#[cfg(feature = "tokio")]
mod runtime;
mod store;
mod warning;
mod worker;

pub use cached::CachedCounter;
pub use clock::SystemClock;
pub use duration::parse_duration;
pub use error::{Error, ErrorKind};
pub use file_store::FileStore;
#[cfg(feature = "tokio")]
pub use generator::AsyncIdGenerator;
pub use generator::{IdGenerator, MAX_LANES, SharedIdGenerator};
pub use os::{FileSystem, FolderReport, inspect_folder};
#[cfg(feature = "tokio")]
pub use store::AsyncStore;
pub use store::{Answer, Entry, Finding, MAX_BATCH, Severity, Store};
pub use warning::Warning;
pub use worker::{Origin, Repair, WorkerFolder, WorkerInfo, WorkerState};
// For the facade, which builds generators from them.
#[doc(hidden)]
pub use {
    generator::{Setup, process_wide},
    warning::Warner,
    worker::WorkerFiles,
};

/// What Tallymark's other adapters build on. It is not for programs, and may change in any release.
#[doc(hidden)]
pub mod adapter {
    #[cfg(feature = "tokio")]
    pub use crate::runtime::off_runtime;
    pub use crate::{
        decimal_run::write_decimal_run,
        error::{IoContext, outcome_unknown},
        generator::keep_until_exit,
        lease::{HeldLease, LEAST_TOKEN, LeaseGrant, LeaseProvider, LeaseRequest, Leases},
        os::{
            ProcessLocal, create_folder,
            fork_gate::{NoFork, while_in_a_library},
            locked, random, sync_folder,
        },
        store::{
            Backend, Span, Table, Visit, check_retention, continue_if, list, sees_holds, store_on,
            text,
        },
        worker::{Ownership, ReportedWorker},
    };

    /// A server's pool of permanent and leased worker ids.
    pub mod pool {
        pub use crate::pool::*;
    }
}
