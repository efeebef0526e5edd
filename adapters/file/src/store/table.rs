//! The files of one kind of entry, and the locked read-change-write on them.

use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tallymark_core::{Name, StoreError};
use tallymark_std::{Error, ErrorKind, IoContext, StoreStatus, os::ProcessLocal, outcome_unknown};

use super::{entry::Stored, group::Groups, status};
use crate::{
    os::{LockFile, file_names},
    record::Record,
};

/// Each retry means that another caller deleted the name in between.
const MAX_ATTEMPTS: u32 = 10_000;

type Reply<E> = Result<<E as Stored>::Outcome, StoreError<Error>>;

#[derive(Debug)]
pub(super) struct Folder {
    pub path: PathBuf,
    pub has_existed: AtomicBool,
}

impl Folder {
    /// A folder that was unmounted or deleted must not pass for an empty one.
    pub fn check_still_there(&self) -> Result<(), Error> {
        if self.has_existed.load(Relaxed) {
            self.path.metadata().doing("find the store", &self.path)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
struct Change<Op> {
    op: Op,
    sync: bool,
}

#[derive(Debug)]
pub(super) struct Table<E: Stored>(ProcessLocal<Groups<Change<E::Op>, Reply<E>>>);

impl<E: Stored> Table<E> {
    pub const fn new() -> Self {
        Self(ProcessLocal::new())
    }

    pub fn apply(&self, folder: &Folder, name: Name<'_>, op: E::Op, sync: bool) -> Reply<E> {
        let name = name.as_str();
        if op == E::GET {
            let entry = read::<E>(folder, &folder.path.join(E::file_name(name)));
            let state = entry.map_err(StoreError::Store)?.map(|(_, state)| state);
            return Ok(E::apply(op, state)?.1);
        }
        let serve = |changes: &[Change<E::Op>]| match commit::<E>(folder, name, changes) {
            Ok(outcomes) => outcomes,
            Err(error) => changes.iter().map(|_| Err(StoreError::Store(error.clone()))).collect(),
        };
        self.0.get().submit(name, Change { op, sync }, serve).unwrap_or_else(|| {
            let message = "the thread that was writing this change panicked";
            Err(StoreError::Store(outcome_unknown(Error::new(ErrorKind::Other, message))))
        })
    }

    pub fn list(
        folder: &Folder,
        after: &str,
        visit: &mut dyn FnMut(&str, E) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        folder.check_still_there()?;
        let (mut entries, mut errors) = (Vec::new(), Vec::new());
        for file_name in file_names(&folder.path)?.iter().filter(|name| E::is_file_name(name)) {
            match read::<E>(folder, &folder.path.join(file_name)) {
                Ok(entry) => entries.extend(entry.filter(|(name, _)| name.as_str() > after)),
                Err(error) => errors.push(error),
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let _ = entries.iter().try_for_each(|(name, state)| visit(name, *state));
        match &errors[..] {
            [] => Ok(()),
            [only] => Err(only.clone()),
            [first, more @ ..] => Err(Error::new(
                first.kind(),
                format!("{first} ({} more cannot be read)", more.len()),
            )),
        }
    }
}

/// Needs no write access. A file deleted meanwhile says so in its last record.
fn read<E: Stored>(folder: &Folder, path: &Path) -> Result<Option<(String, E)>, Error> {
    let Some(file) = LockFile::open_to_read(path)? else {
        return folder.check_still_there().map(|()| None);
    };
    file.wait_shared()?;
    let record = E::KIND.read(&file)?;
    let (name, state) = decode::<E>(&record, path, |name| path.ends_with(E::file_name(name)))?;
    Ok(state.map(|state| (name.to_owned(), state)))
}

/// Applies `changes` in order and stores the result, all under one lock.
fn commit<E: Stored>(
    folder: &Folder,
    name: &str,
    changes: &[Change<E::Op>],
) -> Result<Vec<Reply<E>>, Error> {
    let path = folder.path.join(E::file_name(name));
    let apply_all = |state| {
        Ok::<_, Error>(apply_all::<E>(&status::suspension(&folder.path)?, name, state, changes))
    };
    for _ in 0..MAX_ATTEMPTS {
        let Some(file) = LockFile::open(&path)? else {
            folder.check_still_there()?;
            match apply_all(None)? {
                (None, outcomes) => return Ok(outcomes),
                _ => E::KIND.create(&path, &E::encode(name, None))?,
            }
            continue;
        };
        folder.has_existed.store(true, Relaxed);
        file.wait_exclusive()?;
        let record = E::KIND.read(&file)?;
        let (_, before) = decode::<E>(&record, &path, |stored| stored == name)?;
        // Only a file that says "absent" is ever unlinked. Asking for every file would make Linux
        // refresh its timestamp on each write, which slows the sync by half.
        if before.is_none() && !file.is_in_place()? {
            continue;
        }
        // The status is read under the name's lock, so a move that marks this file misses no change.
        let (after, outcomes) = apply_all(before)?;
        // Also when the changes cancel out: what was read may not be on disk yet.
        if outcomes.iter().any(Result::is_ok) {
            let sync = changes.iter().any(|change| change.sync);
            E::KIND.write(&file, &record, &E::encode(name, after), sync)?;
        }
        if after.is_none() && cfg!(unix) {
            // Only tidying: the record says that the entry is gone.
            let _ = fs::remove_file(&path);
        }
        return Ok(outcomes);
    }
    Err(Error::new(ErrorKind::Io, format!("{} vanishes whenever it is opened", path.display())))
}

fn apply_all<E: Stored>(
    status: &StoreStatus,
    name: &str,
    mut state: Option<E>,
    changes: &[Change<E::Op>],
) -> (Option<E>, Vec<Reply<E>>) {
    let apply = |change: &Change<E::Op>| {
        status.check(&E::request(name, change.op))?;
        let (after, outcome) = E::apply(change.op, state)?;
        state = after;
        Ok(outcome)
    };
    let outcomes = changes.iter().map(apply).collect();
    (state, outcomes)
}

/// A record under another name's file name is damage too.
fn decode<'a, E: Stored>(
    record: &'a Record,
    path: &Path,
    belongs_here: impl Fn(&str) -> bool,
) -> Result<(&'a str, Option<E>), Error> {
    let entry = E::decode(&record.body).filter(|(name, _)| belongs_here(name));
    entry.ok_or_else(|| E::KIND.damaged(path))
}
