//! The state of idworker's original server: a lock file for each claim, and `workerid.index`.

use std::{collections::BTreeMap, fs, io, path::Path};

use tallymark_core::{Layout, UnixMillis};

use super::{
    Fields, MissingPoolPolicy, Owner, OwnerKind, PoolConfigUpdate, PoolSnapshot, PoolWorker,
    WorkerUse, config,
};
use crate::{
    Error, ErrorKind, SystemClock, error::IoContext, os::LockFile, worker::owner_and_worker,
};

const INDEX: &str = "workerid.index";

/// What was found in the original server's folder.
#[derive(Clone, Debug)]
pub struct IdworkerFolder {
    /// Its worker ids, in a pool of the default settings.
    pub snapshot: PoolSnapshot,
    /// What an operator should hear of.
    pub warnings: Vec<String>,
}

impl IdworkerFolder {
    /// Reads it, and changes nothing.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let (now, mut warnings) = (SystemClock::read(), Vec::new());
        let mut owners = BTreeMap::<u32, Vec<Owner>>::new();
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.doing("list", folder)?;
        let mut names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        names.sort_unstable();
        for name in names.iter().map(|name| name.to_string_lossy()) {
            match owner_and_worker(&name) {
                // What macOS adds to an archive.
                _ if name.starts_with("._") => {}
                Some((owner, worker)) if Layout::IDWORKER.check_worker(worker).is_ok() => {
                    let owner = Owner { kind: OwnerKind::Host, name: storable(owner), since: now };
                    owners.entry(worker).or_default().push(owner);
                }
                _ if name.contains(".lock.") => {
                    warnings.push(format!("{name:?} names no worker id, and is passed over"));
                }
                _ => {}
            }
        }
        let index = folder.join(INDEX);
        if owners.is_empty() && !index.exists() {
            let message = format!(
                "{} has neither {INDEX} nor lock files; name the server's .idworkers folder",
                folder.display()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let last_allocated = last_allocated(&index, &mut warnings)?;
        let entry = |(worker, owners)| PoolWorker {
            worker,
            state: WorkerUse::Permanent,
            is_retired: false,
            owners,
            not_before: UnixMillis(0),
            window_ms: None,
        };
        let workers = owners.into_iter().map(entry).collect();
        let blank = &mut Fields::new(Default::default(), now);
        let config =
            config::apply_update(blank, &PoolConfigUpdate::default(), MissingPoolPolicy::New)?;
        let snapshot = PoolSnapshot { config, now, last_allocated, sid_offset: None, workers };
        Ok(Self { snapshot, warnings })
    }
}

/// The original took any text for an owner. The worker id is in use whatever its owner is called.
fn storable(owner: &str) -> String {
    let name = owner.replace(|c: char| c.is_control() || ";:,".contains(c), "_");
    if name.is_empty() { "_".into() } else { name[..name.floor_char_boundary(200)].into() }
}

/// It says only where the search for a free worker id begins, so one that is unreadable costs nothing.
fn last_allocated(index: &Path, warnings: &mut Vec<String>) -> Result<u32, Error> {
    let Some(file) = LockFile::open_to_read(index)? else {
        warnings.push(format!("there is no {INDEX}; is this a client's folder, not the server's?"));
        return Ok(0);
    };
    if file.is_held_elsewhere()? {
        warnings.push("the original server is still running; stop it, and import again".into());
    }
    let bytes = fs::read(index).doing("read", index)?;
    let last = bytes.try_into().ok().map(u64::from_be_bytes).filter(|&last| last < 1024);
    if last.is_none() {
        warnings.push(format!("{INDEX} is damaged, so the search for free worker ids begins at 1"));
    }
    Ok(last.unwrap_or(0) as u32)
}
