//! A connection that is closed before every fork.
//!
//! SQLite notes its POSIX locks in memory that a child inherits, though the locks stay behind. Even
//! a new connection in the child would trust those notes, and run unlocked.

use std::{
    cell::Cell,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, Once, Weak},
    time::{Duration, Instant},
};

use rusqlite::{Connection, OpenFlags};
use tallymark_std::os::{NoFork, locked, while_in_a_library};

use crate::{error::SqlError, file::Pinned, schema};

/// The page cache is most of a store's memory. `fullfsync` is for macOS, whose `fsync` only reaches
/// the drive's cache.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA cache_size = -16000;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;
    PRAGMA fullfsync = ON;
    PRAGMA cell_size_check = ON;
    PRAGMA trusted_schema = OFF;
";

/// Locked only while forks are held off, as is each slot.
static SLOTS: Mutex<Vec<Weak<Mutex<Option<Open>>>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(crate) struct Slot(Arc<Mutex<Option<Open>>>);

#[derive(Debug)]
pub(crate) struct Open {
    pub db: Connection,
    /// Until then, the write lock is left to other processes.
    pub idle_until: Cell<Option<Instant>>,
    files: [Pinned; 3],
}

impl Slot {
    pub fn new() -> Self {
        static HOOKED: Once = Once::new();
        let no_fork = while_in_a_library();
        HOOKED.call_once(|| no_fork.before_each_fork(close_all));
        let (slot, mut slots) = (Arc::default(), locked(&SLOTS));
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        Self(slot)
    }

    pub fn lock<'a>(&'a self, _no_fork: &'a NoFork) -> MutexGuard<'a, Option<Open>> {
        locked(&self.0)
    }

    pub fn is_in_use(&self, _no_fork: &NoFork) -> bool {
        self.0.try_lock().is_err()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *self.lock(&while_in_a_library()) = None;
    }
}

impl Open {
    pub fn new(path: &Path, file: &Pinned, sync: bool) -> Result<Self, SqlError> {
        file.check_in_place()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags)?;
        // Callers wait with the connection and the fork gate let go.
        db.busy_timeout(Duration::ZERO)?;
        db.set_prepared_statement_cache_capacity(80);
        schema::check_owner(&db)?;
        db.pragma_update(None, "synchronous", if sync { "FULL" } else { "NORMAL" })?;
        db.execute_batch(SETTINGS)?;
        // Opens the log of a backup that was not in WAL mode.
        let version = schema::check_version(&db)?;
        // A file of an older version opens as it always has.
        if version == schema::VERSION {
            file.check_has_one_name()?;
        }
        let [log, log_index] = file.companions()?;
        if sync {
            log.sync()?;
        }
        Ok(Self { db, idle_until: Cell::new(None), files: [file.clone(), log, log_index] })
    }

    pub fn check_in_place(&self) -> Result<(), SqlError> {
        Ok(self.files.iter().try_for_each(Pinned::check_in_place)?)
    }
}

fn close_all() {
    locked(&SLOTS).iter().filter_map(Weak::upgrade).for_each(|slot| *locked(&slot) = None);
}
