//! The state of idworker's original server: a lock file for each claim, and `workerid.index`.

use std::{collections::BTreeMap, fs, io, path::Path};

use tallymark_core::Layout;
use tallymark_std::{Error, ErrorKind, IoContext};

use crate::{os::LockFile, worker::owner_and_worker};

const INDEX: &str = "workerid.index";

/// What was found in the original server's folder.
#[derive(Clone, Debug)]
pub struct IdworkerFolder {
    /// The owners of each worker id, as `<ipv4>.<user>`.
    pub owners: BTreeMap<u32, Vec<String>>,
    /// The worker id that it gave out last, or 0.
    pub last_allocated: u32,
    /// What an operator should hear of.
    pub warnings: Vec<String>,
}

impl IdworkerFolder {
    /// Reads it, and changes nothing.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let (mut owners, mut warnings) = (BTreeMap::<u32, Vec<String>>::new(), Vec::new());
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.doing("list", folder)?;
        let mut names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        names.sort_unstable();
        for name in names.iter().map(|name| name.to_string_lossy()) {
            match owner_and_worker(&name) {
                // What macOS adds to an archive.
                _ if name.starts_with("._") => {}
                Some((owner, worker)) if Layout::IDWORKER.check_worker(worker).is_ok() => {
                    owners.entry(worker).or_default().push(storable(owner));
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
        Ok(Self { owners, last_allocated, warnings })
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
