//! Keeps a host's worker folders, such as the web server's and cron's, off each other's worker ids.
//!
//! A claim has two parts. A lock that dies with its process covers the time it is held. A note of
//! the window's end, in places that all users share, covers ids that were stamped ahead of the
//! clock by a process that has since gone.

use std::{
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use tallymark_core::UnixMillis;
use tallymark_std::{Error, IoContext, SystemClock};

use super::WorkerFolder;
use crate::os::{Host, file_names};

/// The number is the version of the notes' format.
const SHARED_FOLDER: &str = "tallymark-claims-1";
/// systemd's `RemoveIPC` deletes a user's files in `/dev/shm`, so notes are copied to these. It takes
/// both: `PrivateTmp` hides `/var/tmp` from a service, and on some systems only root can write `/run/lock`.
const PLACES_OF_COPIES: [&str; 2] = ["/run/lock", "/var/tmp"];
const NOTE_LEN: usize = 20;
const KEEP_NOTES_MS: u64 = 7 * 86_400_000;

#[derive(Debug)]
pub(super) struct Claim {
    _lock: host_lock::Lock,
    folder: PathBuf,
    folders_of_copies: Vec<PathBuf>,
    /// Starts the name of every folder's note on this worker id.
    prefix: String,
    own_note: String,
}

impl Claim {
    /// `None` if a live process on this host has claimed `worker`.
    pub fn try_take(
        folder: &WorkerFolder,
        host: &Host,
        worker: u32,
    ) -> Result<Option<Self>, Error> {
        let prefix = format!("{}.{worker}.", folder.layout_key());
        // The default place is not part of the name, since it may differ between users of one host.
        let realm = folder.claim_dir.as_ref().map(|dir| dir.as_os_str().as_encoded_bytes());
        let lock_name = format!("tallymark.{:08x}.{prefix}", crc32fast::hash(realm.unwrap_or(&[])));
        let owner = crc32fast::hash(folder.path().as_os_str().as_encoded_bytes());
        let places = PLACES_OF_COPIES.map(Path::new).into_iter();
        let places = places.filter(|place| realm.is_none() && place.is_dir());
        let folders_of_copies = places.map(|place| place.join(SHARED_FOLDER)).collect();
        let folder = folder.claim_dir.clone().unwrap_or_else(default_place).join(SHARED_FOLDER);
        let own_note = format!("{prefix}{}.{owner:08x}", user_tag(host));
        let lock = host_lock::try_take(&folder, &lock_name)?;
        Ok(lock.map(|_lock| Self { _lock, folder, folders_of_copies, prefix, own_note }))
    }

    /// Whether any note on the worker id is later than `time`. This folder's counts only if it
    /// differs from `own_latest`, as it does when the folder was deleted and made anew.
    pub fn is_noted_after(&self, time: UnixMillis, own_latest: UnixMillis) -> bool {
        let folders = self.folders_of_copies.iter().chain([&self.folder]);
        let mut notes = folders.flat_map(|folder| self.notes(folder));
        notes
            .any(|(end, path)| end > time && (!path.ends_with(&self.own_note) || end != own_latest))
    }

    fn notes(&self, folder: &Path) -> impl Iterator<Item = (UnixMillis, PathBuf)> {
        let names = file_names(folder).unwrap_or_default().into_iter();
        let paths =
            names.filter(|name| name.starts_with(&self.prefix)).map(|name| folder.join(name));
        paths.filter_map(|path| Some((read_note(&path)?, path)))
    }

    /// Removes notes that ran out a week ago, or folders that come and go would pile them up.
    fn tidy(&self, folder: &Path, now: UnixMillis) {
        for (_, path) in self.notes(folder).filter(|(end, _)| now.since(*end) > KEEP_NOTES_MS) {
            let _ = fs::remove_file(path);
        }
    }

    pub fn note_end(&self, end: UnixMillis) -> Result<(), Error> {
        for folder in &self.folders_of_copies {
            // Many hosts and containers let us write only one of them, or neither.
            let _ = self.write_note(folder, end);
        }
        self.write_note(&self.folder, end)
    }

    fn write_note(&self, folder: &Path, end: UnixMillis) -> Result<(), Error> {
        let path = folder.join(&self.own_note);
        if !path.exists() {
            self.tidy(folder, end.min(SystemClock::read()));
        }
        let written = create_shared(folder).and_then(|()| {
            let mut note = guarded().write(true).create(true).open(&path)?;
            // Whatever the umask, other users must be able to read it.
            #[cfg(unix)]
            note.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
            note.write_all(format!("{:0NOTE_LEN$}", end.0).as_bytes())
        });
        written.doing("write", &path)
    }
}

fn read_note(path: &Path) -> Option<UnixMillis> {
    let mut digits = [0; NOTE_LEN];
    guarded().read(true).open(path).ok()?.read_exact(&mut digits).ok()?;
    str::from_utf8(&digits).ok()?.parse().ok().map(UnixMillis)
}

/// systemd gives services a `/tmp` of their own, but leaves `/dev/shm` shared.
fn default_place() -> PathBuf {
    let shared = ["/dev/shm", "/tmp"].map(PathBuf::from).into_iter().find(|path| path.is_dir());
    shared.unwrap_or_else(std::env::temp_dir)
}

/// Other users can put links and pipes in the shared folder.
fn guarded() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NOFOLLOW | libc::O_NONBLOCK,
    );
    options
}

fn create_shared(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        fs::create_dir_all(folder)?;
        #[cfg(unix)]
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o1777))?;
    }
    Ok(())
}

#[cfg(unix)]
fn user_tag(_host: &Host) -> String {
    nix::unistd::geteuid().to_string()
}

#[cfg(not(unix))]
fn user_tag(host: &Host) -> String {
    host.user.clone()
}

/// An abstract socket: it needs no folder, and any user can bind it.
#[cfg(target_os = "linux")]
mod host_lock {
    use std::{
        io,
        os::{
            fd::OwnedFd,
            linux::net::SocketAddrExt,
            unix::net::{SocketAddr, UnixDatagram},
        },
        path::Path,
    };

    use tallymark_std::{Error, IoContext, os::PrivateFile};

    pub type Lock = PrivateFile;

    pub fn try_take(_folder: &Path, name: &str) -> Result<Option<Lock>, Error> {
        let bind = || UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?);
        match PrivateFile::open(|| Ok(OwnedFd::from(bind()?).into())) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => Ok(None),
            bound => bound.map(Some).doing("bind the abstract socket", Path::new(name)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod host_lock {
    use std::path::Path;

    use tallymark_std::{Error, IoContext};

    use crate::os::{Attempt, LockFile};

    pub type Lock = LockFile;

    pub fn try_take(folder: &Path, name: &str) -> Result<Option<Lock>, Error> {
        super::create_shared(folder).doing("create the folder", folder)?;
        let path = folder.join(format!("{name}lock"));
        // Read access is enough to lock a file, and is all that we have to another user's file.
        let mut file = match LockFile::open_to_read(&path)? {
            Some(file) => file,
            None => LockFile::open_or_create(&path)?,
        };
        Ok((file.try_hold()? == Attempt::Held).then_some(file))
    }
}
