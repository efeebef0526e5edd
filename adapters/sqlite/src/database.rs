//! Transactions on a file that may not exist yet, and that other processes lock.

use std::{
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tallymark_std::{
    Backoff, Error, ErrorKind, IoContext, LockWait,
    backend::BACKLOG_PAUSE,
    os::{NoFork, while_in_a_library},
};

use crate::{
    Sqlite,
    connection::{Open, Slot},
    error::SqlError,
    file::{self, Pinned},
    schema::{self, Version},
};

/// Short, as a busy neighbour leaves only brief gaps between its transactions.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
const FIRST_PAUSE: Duration = Duration::from_micros(50);

#[derive(Debug)]
pub(crate) struct DatabaseFile {
    path: PathBuf,
    sync: bool,
    lock_timeout: Duration,
    /// Set once the file has been seen, so that its loss does not pass for an empty store.
    file: OnceLock<Pinned>,
    slot: Slot,
    gives_way: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    /// Takes the write lock only if it comes to write.
    Read,
    Write,
}

impl DatabaseFile {
    pub fn open(settings: &Sqlite) -> Result<Self, Error> {
        let database = Self {
            path: std::path::absolute(&settings.path).doing("open the store", &settings.path)?,
            sync: settings.sync,
            lock_timeout: settings.lock_timeout,
            file: OnceLock::new(),
            slot: Slot::new(),
            gives_way: false.into(),
        };
        database.transact(Intent::Read, |_, _| Ok(()))?;
        Ok(database)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> Result<bool, Error> {
        Ok(self.find(&while_in_a_library())?.is_some())
    }

    pub fn check_has_one_name(&self) -> Result<(), Error> {
        self.find(&while_in_a_library())?.map_or(Ok(()), Pinned::check_has_one_name)
    }

    /// Leaves the file to other processes for a moment after the transaction that is under way. They
    /// only poll for the lock, so they would never get it from threads that take turns here.
    pub fn give_way(&self) {
        self.gives_way.store(true, Relaxed);
    }

    /// Waits for the transaction that another thread has under way, and says whether that gave way.
    pub fn another_thread_gives_way(&self) -> bool {
        let no_fork = while_in_a_library();
        self.slot.is_in_use(&no_fork)
            && self.slot.lock(&no_fork).as_ref().is_some_and(|open| open.idle_until.get().is_some())
    }

    /// Runs `work` in a transaction, again if another process was in the way, and commits it.
    pub fn transact<T>(
        &self,
        mut intent: Intent,
        mut work: impl FnMut(&Connection, Version) -> Result<T, SqlError>,
    ) -> Result<T, Error> {
        self.retry_while_busy(|no_fork| {
            if self.find(no_fork)?.is_none() {
                // Reads and refusals create nothing.
                let empty = Connection::open_in_memory()?;
                schema::create(&empty, crate::journal::ORIGIN)?;
                let (changes, outcome) =
                    (empty.total_changes(), work(&empty, Version::read(&empty)?)?);
                if empty.total_changes() == changes {
                    return Ok(outcome);
                }
                file::create(&self.path)?;
            }
            let mut slot = self.slot.lock(no_fork);
            let open = self.connected(&mut slot, no_fork)?;
            if let Some(until) = open.idle_until.take() {
                thread::sleep(until.saturating_duration_since(Instant::now()));
            }
            let outcome = Transaction::begin(open, intent).and_then(|(transaction, version)| {
                let outcome = work(&open.db, version)?;
                transaction.commit().map(|()| outcome)
            });
            if self.gives_way.swap(false, Relaxed) && outcome.is_ok() {
                open.idle_until.set(Some(Instant::now() + BACKLOG_PAUSE));
            }
            // A read that was kept from writing once would be again and again.
            intent = Intent::Write;
            outcome
        })
    }

    /// Keeps the present state in view, on a connection of its own, while writers go on.
    pub fn freeze(&self) -> Result<Frozen<'_>, Error> {
        let slot = Slot::new();
        self.retry_while_busy(|no_fork| {
            let mut slot = slot.lock(no_fork);
            let open = self.connected(&mut slot, no_fork)?;
            open.db.execute_batch("PRAGMA cache_size = -2000")?;
            // Closing the connection ends it.
            Transaction::begin(open, Intent::Read).map(std::mem::forget)
        })?;
        Ok(Frozen { path: &self.path, slot })
    }

    fn retry_while_busy<T>(
        &self,
        mut attempt: impl FnMut(&NoFork) -> Result<T, SqlError>,
    ) -> Result<T, Error> {
        let (mut backoff, mut waiting) = (Backoff::new(FIRST_PAUSE, LONGEST_PAUSE), None);
        loop {
            let outcome = attempt(&while_in_a_library());
            if !outcome.as_ref().is_err_and(SqlError::is_busy) || !backoff.wait(self.lock_timeout) {
                return outcome.map_err(|error| error.at(&self.path));
            }
            waiting.get_or_insert_with(|| LockWait::begin(&self.path));
        }
    }

    fn find(&self, _no_fork: &NoFork) -> Result<Option<&Pinned>, Error> {
        if self.file.get().is_none()
            && let Some(found) = Pinned::find(&self.path)?
        {
            self.file.get_or_init(|| found);
        }
        Ok(self.file.get())
    }

    fn connected<'a>(
        &self,
        slot: &'a mut Option<Open>,
        no_fork: &NoFork,
    ) -> Result<&'a Open, SqlError> {
        if let Some(open) = slot {
            return Ok(open);
        }
        let missing = || Error::new(ErrorKind::Io, format!("cannot find {}", self.path.display()));
        let file = self.find(no_fork)?.ok_or_else(missing)?;
        Ok(slot.insert(Open::new(&self.path, file, self.sync)?))
    }
}

pub(crate) struct Frozen<'a> {
    path: &'a Path,
    slot: Slot,
}

impl Frozen<'_> {
    pub fn read<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, SqlError>,
    ) -> Result<T, Error> {
        match &*self.slot.lock(&while_in_a_library()) {
            Some(open) => work(&open.db).map_err(|error| error.at(self.path)),
            None => {
                Err(Error::new(ErrorKind::Unavailable, "a fork ended the snapshot; start again"))
            }
        }
    }
}

/// Rolled back when dropped. rusqlite's own would prepare its statements anew each time.
struct Transaction<'a>(&'a Connection);

impl<'a> Transaction<'a> {
    fn begin(open: &'a Open, intent: Intent) -> Result<(Self, Version), SqlError> {
        let begin = if intent == Intent::Write { "BEGIN IMMEDIATE" } else { "BEGIN" };
        open.db.prepare_cached(begin)?.execute([])?;
        let transaction = Self(&open.db);
        open.check_in_place()?;
        Ok((transaction, Version::read(&open.db)?))
    }

    fn commit(self) -> Result<(), SqlError> {
        self.0.prepare_cached("COMMIT")?.execute([]).map(drop).map_err(SqlError::Commit)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            // If this fails too, so does the next BEGIN.
            let _ = self.0.execute_batch("ROLLBACK");
        }
    }
}
