//! A real SQLite store on a machine that can crash in the middle of a commit.

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tallymark_core::UnixMillis;
use tallymark_sqlite::Sqlite;
use tallymark_std::Store;
use tempfile::TempDir;

pub struct Machine {
    pub store: Store,
    pub clock: Arc<AtomicU64>,
    folder: TempDir,
    crashes: u32,
}

impl Machine {
    pub fn new(now: UnixMillis) -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(AtomicU64::new(now.0)));
        Self { store: open(folder.path().join("0.db"), &clock), clock, folder, crashes: 0 }
    }

    /// Runs `call`, and starts again from a disk that has only `percent` of what it added to the log.
    pub fn crash_during(&mut self, percent: usize, call: impl FnOnce(&Store)) {
        let read = |suffix| fs::read(self.file(suffix)).unwrap_or_default();
        let (file, old_log) = (read(""), read("-wal"));
        call(&self.store);
        let mut log = read("-wal");
        // A log that was recycled is overwritten in place.
        let same = log.iter().zip(&old_log).take_while(|(new, old)| new == old).count();
        log.truncate(same + (log.len() - same) * percent / 100);
        self.crashes += 1;
        fs::write(self.file(""), file).unwrap();
        fs::write(self.file("-wal"), log).unwrap();
        self.store = open(self.file(""), &self.clock);
    }

    fn file(&self, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("{}.db{suffix}", self.crashes))
    }
}

fn open(path: PathBuf, clock: &Arc<AtomicU64>) -> Store {
    let clock = clock.clone();
    Sqlite::new(path).without_sync().clock(move || UnixMillis(clock.load(Relaxed))).open().unwrap()
}
