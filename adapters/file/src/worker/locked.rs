//! One worker id in this process's hands: its locks, its claim and its state.

use tallymark_core::UnixMillis;
use tallymark_std::Error;

use super::{
    Origin, Ownership, WorkerFolder, WorkerState, claim::Claim, state::WORKER_FILE,
    windows::WindowHistory,
};
use crate::{
    os::{Attempt, Host, LockFile},
    record,
};

/// The locks on a worker id's files. The fields drop in order, so whoever next locks the state file
/// finds the rest free.
#[derive(Debug)]
pub(super) struct Locks {
    pub claim: Option<Claim>,
    lock_files: Vec<LockFile>,
    pub state_file: LockFile,
}

impl Locks {
    /// Locks every file of `worker`, creating its own if need be; `None` if one is busy.
    pub fn try_take(
        folder: &WorkerFolder,
        worker: u32,
        origin_if_new: Origin,
        claim: Option<Claim>,
    ) -> Result<Option<Self>, Error> {
        // First, so that a holder whose state file was deleted does not get a blank one beside it.
        let mut lock_files = Vec::new();
        if !folder.hold_lock_files(worker, &mut lock_files)? {
            return Ok(None);
        }
        let path = folder.state_path(worker);
        if !path.exists() {
            WORKER_FILE.create(&path, &WorkerState::new(worker, origin_if_new).encode())?;
        }
        let Some(mut state_file) = LockFile::open(&path)? else { return Ok(None) };
        let held = state_file.try_hold()? == Attempt::Held && state_file.is_in_place()?;
        Ok(held.then_some(Self { claim, lock_files, state_file }))
    }
}

#[derive(Debug)]
pub(super) struct LockedWorker {
    locks: Locks,
    pub state: WorkerState,
}

impl LockedWorker {
    pub fn read(locks: Locks, worker: u32) -> Result<Self, Error> {
        let state = WorkerState::read(&locks.state_file, worker)?;
        Ok(Self { locks, state })
    }

    /// Makes sure that a newcomer, ours or Java's, finds this worker id locked, under every
    /// name it has by now.
    pub fn hold_every_lock_file(
        &mut self,
        folder: &WorkerFolder,
        host: &Host,
    ) -> Result<bool, Error> {
        folder.create_lock_file(host, self.state.worker)?;
        folder.hold_lock_files(self.state.worker, &mut self.locks.lock_files)
    }

    /// Whether the state file is still in place, and as we last wrote it.
    pub fn is_intact(&self) -> Result<bool, Error> {
        if !self.locks.state_file.is_in_place()? {
            return Ok(false);
        }
        match WorkerState::read(&self.locks.state_file, self.state.worker) {
            Err(error) if record::is_unreadable(&error) => Ok(false),
            read => Ok(read? == self.state),
        }
    }

    pub fn change<T>(
        &mut self,
        sync: bool,
        change: impl FnOnce(&mut WindowHistory) -> T,
    ) -> Result<T, Error> {
        let mut state = self.state.clone();
        let outcome = change(&mut state.windows);
        self.store(state, sync).map(|()| outcome)
    }

    /// Records the ownership that a server has reported.
    pub fn record_ownership(&mut self, ownership: &Ownership) -> Result<(), Error> {
        let mut state = self.state.clone();
        state.record_ownership(ownership);
        self.store(state, true)
    }

    /// Changes the file first, and memory only if that succeeds.
    fn store(&mut self, state: WorkerState, sync: bool) -> Result<(), Error> {
        let file = &self.locks.state_file;
        // Read afresh, so that a copy damaged meanwhile is mended first.
        WORKER_FILE.write(file, &WORKER_FILE.read(file)?, &state.encode(), sync)?;
        self.state = state;
        Ok(())
    }

    /// Shows the host's other folders the latest time in use, which after a repair lies ahead.
    pub fn note_use(&self) -> Result<(), Error> {
        self.locks
            .claim
            .as_ref()
            .map_or(Ok(()), |claim| claim.note_end(self.state.windows.latest()))
    }

    /// Whether another folder may have stamped ids with times that this one has yet to reach.
    pub fn is_used_ahead_elsewhere(&self, next: UnixMillis) -> bool {
        let windows = &self.state.windows;
        let claim = self.locks.claim.as_ref();
        claim.is_some_and(|claim| claim.is_noted_after(windows.until.max(next), windows.latest()))
    }
}
