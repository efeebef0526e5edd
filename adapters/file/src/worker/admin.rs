//! Listing and repairing a folder's worker ids.

use std::{collections::BTreeSet, path::PathBuf};

use tallymark_core::UnixMillis;
use tallymark_std::{Error, ErrorKind};

use super::{
    Origin, WorkerFolder, WorkerState,
    claim::Claim,
    locked::{LockedWorker, Locks},
    state::WORKER_FILE,
    windows::WindowHistory,
};
use crate::os::{Host, LockFile};

/// One worker id of a folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The worker id.
    pub worker: u32,
    /// Whether a process, ours or Java's, holds it now.
    pub held: bool,
    /// Its stored state. One that only Java has used has never had a window.
    pub state: Result<WorkerState, Error>,
}

/// What [`WorkerFolder::repair`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repair {
    /// The window's end before; `None` if the file was damaged.
    pub old_end: Option<UnixMillis>,
    /// The window's end now.
    pub new_end: UnixMillis,
}

impl WorkerFolder {
    /// Every worker id in the folder, in rising order. It changes nothing.
    pub fn list(&self) -> Result<Vec<WorkerInfo>, Error> {
        let (host, java_names) = (Host::detect(), self.java_names()?);
        let mut workers: BTreeSet<u32> = java_names.iter().map(|name| name.worker).collect();
        workers.extend(self.stored_workers()?);
        let describe = |worker: u32| {
            let javas = java_names.iter().filter(|name| name.worker == worker);
            let javas = javas.map(|name| self.path().join(&name.file_name));
            let held = any_held(javas.chain([self.state_path(worker)]))?;
            let state = WorkerState::peek(&self.state_path(worker), worker).map(|state| {
                let state = state.unwrap_or_else(|| WorkerState::new(worker, Origin::Adopted));
                WorkerState { scope: state.scope_on(&host, self.layout().max_worker()), ..state }
            });
            Ok(WorkerInfo { worker, held, state })
        };
        workers.into_iter().map(describe).collect()
    }

    /// Brings a window that a wrong clock left in the future back to `now`, as far as that is
    /// safe. The times already used stay on record, and later windows step over them.
    pub fn repair(&self, worker: u32, now: UnixMillis) -> Result<Repair, Error> {
        let mut locked = LockedWorker::read(self.lock_for_repair(worker)?, worker)?;
        let old_end = Some(locked.state.window_end());
        locked.change(true, |windows| windows.rewind(now))?;
        Ok(finish(&locked, old_end))
    }

    /// Rewrites a worker file, even a damaged one, on the caller's word that no id of `worker`
    /// carries the time `not_before` or a later one. If that is untrue, ids can repeat.
    pub fn reset(&self, worker: u32, not_before: UnixMillis) -> Result<Repair, Error> {
        let locks = self.lock_for_repair(worker)?;
        let old_end = match WorkerState::read(&locks.state_file, worker) {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let mut state = WorkerState::new(worker, Origin::Adopted);
                state.windows = WindowHistory::starting_at(not_before);
                WORKER_FILE.overwrite(&locks.state_file, &state.encode())?;
                None
            }
            read => Some(read?.window_end()),
        };
        let mut locked = LockedWorker::read(locks, worker)?;
        locked.change(true, |windows| *windows = WindowHistory::starting_at(not_before))?;
        Ok(finish(&locked, old_end))
    }

    fn lock_for_repair(&self, worker: u32) -> Result<Locks, Error> {
        let path = self.state_path(worker);
        if !path.exists() {
            let message = format!("worker id {worker} has no file in {}", self.path().display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let claim = Claim::try_take(self, &Host::detect(), worker).ok().flatten();
        Locks::try_take(self, worker, Origin::Adopted, claim)?.ok_or_else(|| {
            let message = format!("worker id {worker} is in use; stop its process, then repair it");
            Error::new(ErrorKind::Refused, message)
        })
    }
}

fn finish(locked: &LockedWorker, old_end: Option<UnixMillis>) -> Repair {
    let new_end = locked.state.window_end();
    // If the note stays high, the worker id is passed over, which is safe.
    let _ = locked.note_use();
    Repair { old_end, new_end }
}

fn any_held(paths: impl Iterator<Item = PathBuf>) -> Result<bool, Error> {
    for path in paths {
        if let Some(file) = LockFile::open_to_read(&path)?
            && file.is_held_elsewhere()?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
