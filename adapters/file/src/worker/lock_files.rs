//! The empty lock files that hold a worker id even if its state file is deleted. They are never
//! unlinked.
//!
//! In the `idworker` layout they are Java's: `<ipv4>.<user>.lock.<4 digits>`. An empty file of the
//! same name in `tallymark/made` says that we made one, so a lock file without it shows that Java
//! uses the folder. Other layouts have one beside each worker file.

use std::{
    fs, io,
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use tallymark_std::{Error, IoContext};

use super::WorkerFolder;
use crate::os::{Attempt, Host, LockFile, file_names};

#[derive(Debug)]
pub(super) struct JavaName {
    pub file_name: String,
    pub worker: u32,
    address: Ipv4Addr,
    user: String,
}

impl JavaName {
    fn parse(file_name: String) -> Option<Self> {
        let (owner, worker) = owner_and_worker(&file_name)?;
        let (address, user) = owner.split_at(owner.match_indices('.').nth(3)?.0);
        let (address, user) = (address.parse().ok()?, user[1..].to_owned());
        Some(Self { file_name, worker, address, user })
    }

    pub fn owner(&self) -> String {
        format!("{}.{}", self.address, self.user)
    }

    /// Any of the host's addresses counts, as Java may list them in another order.
    pub fn belongs_to(&self, host: &Host) -> bool {
        self.user == host.user && host.addresses.contains(&self.address)
    }
}

/// Splits `OWNER.lock.0312`.
pub(crate) fn owner_and_worker(file_name: &str) -> Option<(&str, u32)> {
    let (owner, digits) = file_name.rsplit_once(".lock.")?;
    let four_digits = digits.len() == 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((owner, digits.parse().ok().filter(|_| four_digits)?))
}

impl WorkerFolder {
    pub(super) fn is_javas(&self, name: &JavaName) -> bool {
        !self.made_dir().join(&name.file_name).exists()
    }

    /// Makes a lock file that we made count as Java's.
    pub(super) fn cede_to_java(&self, file_name: impl AsRef<Path>) {
        let _ = fs::remove_file(self.made_dir().join(file_name));
    }

    pub(super) fn java_names(&self) -> Result<Vec<JavaName>, Error> {
        if !self.is_shared_with_java() {
            return Ok(Vec::new());
        }
        Ok(file_names(self.path())?.into_iter().filter_map(JavaName::parse).collect())
    }

    /// Creates the lock file that a newcomer on this host would look for, unless it exists.
    pub(super) fn create_lock_file(&self, host: &Host, worker: u32) -> Result<(), Error> {
        if !self.is_shared_with_java() {
            return touch(&self.plain_lock_file(worker));
        }
        let name = format!("{}.lock.{worker:04}", host.owner());
        let (path, mark) = (self.path().join(&name), self.made_dir().join(&name));
        if path.exists() {
            return Ok(());
        }
        // The mark comes first, so that nobody takes our file for Java's.
        fs::create_dir_all(self.made_dir()).doing("create the folder", &self.made_dir())?;
        touch(&mark)?;
        touch(&path)
    }

    /// Adds every lock file of `worker` to `held`. False if one is busy.
    pub(super) fn hold_lock_files(
        &self,
        worker: u32,
        held: &mut Vec<LockFile>,
    ) -> Result<bool, Error> {
        held.retain(|file| file.is_in_place().unwrap_or(true));
        let javas = self.java_names()?.into_iter().filter(|name| name.worker == worker);
        let javas = javas.map(|name| self.path().join(name.file_name));
        for path in javas.chain([self.plain_lock_file(worker)]) {
            if held.iter().any(|file| file.path() == path) {
                continue;
            }
            let Some(mut file) = LockFile::open(&path)? else { continue };
            match file.try_hold()? {
                Attempt::Held => held.push(file),
                Attempt::Busy => return Ok(false),
                Attempt::BusyByPosixLock => {
                    self.cede_to_java(path.file_name().unwrap_or_default());
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn plain_lock_file(&self, worker: u32) -> PathBuf {
        self.state_path(worker).with_extension("lock")
    }

    fn made_dir(&self) -> PathBuf {
        self.state_dir().join("made")
    }
}

fn touch(path: &Path) -> Result<(), Error> {
    match fs::File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created.map(drop).doing("create", path),
    }
}
