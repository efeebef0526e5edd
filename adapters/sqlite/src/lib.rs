//! Counters, stock, holds and request keys in one SQLite file.
//!
//! Programs use it through the `tallymark` crate, with its `sqlite` feature.

mod backend;
mod chain;
mod connection;
mod database;
mod error;
mod file;
mod inspect;
mod journal;
mod pool;
mod read_ahead;
mod row_buffer;
mod rows;
mod scan;
mod schema;
mod settings;
mod status;
mod stock_holds;
mod table;
mod tables;

use std::{
    fmt,
    panic::RefUnwindSafe,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tallymark_core::{UnixMillis, ledger::DEFAULT_RETENTION};
use tallymark_std::{Error, Store, SystemClock, backend::check_retention, os::ProcessLocal};

use crate::{backend::SqliteBackend, database::DatabaseFile};

/// The settings of a SQLite store. Any number of threads and processes can share its file.
///
/// ```
/// # use tallymark_core::CounterStore;
/// # use tallymark_sqlite::Sqlite;
/// # let folder = tempfile::tempdir()?;
/// let mut store = Sqlite::new(folder.path().join("shop.db")).open()?;
/// assert_eq!(store.next("invoice")?, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sqlite {
    path: PathBuf,
    sync: bool,
    retention: Duration,
    lock_timeout: Duration,
    clock: Arc<dyn Fn() -> UnixMillis + Send + Sync + RefUnwindSafe>,
}

impl Sqlite {
    /// The default settings, for the store in the file at `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            sync: true,
            retention: DEFAULT_RETENTION,
            lock_timeout: Duration::from_secs(30),
            clock: Arc::new(SystemClock::read),
        }
    }

    /// Keeps the holds that this handle ends, and the request keys that it uses, for this long in
    /// place of 24 hours.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// Waits this long for another process's change, in place of 30 seconds.
    pub fn lock_timeout(self, lock_timeout: Duration) -> Self {
        Self { lock_timeout, ..self }
    }

    /// Times holds and request keys by this clock, in place of the system's.
    pub fn clock(
        self,
        clock: impl Fn() -> UnixMillis + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Acknowledges changes before they are on disk. They outlast a crash of the process, but a
    /// power cut can lose them, and then values repeat and stock is oversold.
    pub fn without_sync(self) -> Self {
        Self { sync: false, ..self }
    }

    /// Opens the store. The file, and its folder, are created by the first change.
    pub fn open(self) -> Result<Store, Error> {
        check_retention(self.retention)?;
        let database = DatabaseFile::open(&self)?;
        Ok(Store::new(SqliteBackend { database, settings: self, pool_rows: ProcessLocal::new() }))
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sqlite").field("path", &self.path).finish_non_exhaustive()
    }
}
