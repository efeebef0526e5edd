//! The store's files, as the file system shows them.
//!
//! Nothing here opens the database or its `-shm` file: closing any descriptor of a file drops every
//! POSIX lock that the process has on it, SQLite's included.

use std::{
    fs::{self, Metadata, OpenOptions},
    io,
    path::{Path, PathBuf},
};

use rusqlite::Connection;
use tallymark_file::{create_folder, sync_folder};
use tallymark_std::{Error, ErrorKind, IoContext, os::random};

use crate::{error::SqlError, schema};

/// SQLite's smallest page. It would take a shorter file for a new one, and delete its log.
const SHORTEST_DATABASE: u64 = 512;

/// A path, and which file it led to.
#[derive(Clone, Debug)]
pub(crate) struct Pinned {
    path: PathBuf,
    identity: (u64, u64),
}

impl Pinned {
    /// The database at `path`, if there is one.
    pub fn find(path: &Path) -> Result<Option<Self>, Error> {
        let shown = path.display();
        // The log first, as a new database appears before its log does.
        let log = beside(path, "-wal");
        let has_log = metadata(&log)?.is_some_and(|log| log.len() > 0);
        let (kind, message) = match metadata(path)? {
            None if !has_log => return Ok(None),
            None => (
                ErrorKind::Damaged,
                format!(
                    "{shown} is missing, but its log {} is there; put the store back, or remove the \
                     log to start from nothing",
                    log.display()
                ),
            ),
            Some(found) if !found.is_file() => {
                (ErrorKind::InvalidInput, format!("{shown} is not a file"))
            }
            Some(found) if found.len() < SHORTEST_DATABASE => (
                ErrorKind::Damaged,
                format!(
                    "{shown} is damaged or no store: it has {} bytes; restore a backup, or remove it \
                     to start from nothing",
                    found.len()
                ),
            ),
            Some(found) => return Ok(Some(Self { path: path.into(), identity: identity(&found) })),
        };
        Err(Error::new(kind, message))
    }

    /// The log and its index, which exist while a connection is open.
    pub fn companions(&self) -> Result<[Self; 2], Error> {
        let real = fs::canonicalize(&self.path).doing("find", &self.path)?;
        let pin = |path: PathBuf| {
            let identity = identity(&fs::metadata(&path).doing("find", &path)?);
            Ok::<_, Error>(Self { path, identity })
        };
        Ok([pin(beside(&real, "-wal"))?, pin(beside(&real, "-shm"))?])
    }

    /// Each name of a file gets its own log, so their users would not see each other's changes.
    pub fn check_has_one_name(&self) -> Result<(), Error> {
        if metadata(&self.path)?.is_none_or(|found| links(&found) <= 1) {
            return Ok(());
        }
        let message = format!(
            "{} has another name (a hard link), so values could repeat; remove the name that is not \
             in use, which `find -samefile` finds",
            self.path.display()
        );
        Err(Error::new(ErrorKind::Io, message))
    }

    /// Other processes would not see what is written to a file that lost its name.
    pub fn check_in_place(&self) -> Result<(), Error> {
        if self.is_quickly_seen()
            || metadata(&self.path)?.is_some_and(|found| identity(&found) == self.identity)
        {
            return Ok(());
        }
        let message = format!(
            "{} was deleted, moved or replaced while in use; stop everything that uses the store, \
             and check it",
            self.path.display()
        );
        Err(Error::new(ErrorKind::Io, message))
    }

    /// Asks for no timestamps. Linux would refresh them at the next write, which slows its sync.
    #[cfg(target_os = "linux")]
    fn is_quickly_seen(&self) -> bool {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        statx(CWD, &self.path, AtFlags::empty(), StatxFlags::INO).is_ok_and(|found| {
            (makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino) == self.identity
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn is_quickly_seen(&self) -> bool {
        false
    }

    /// For the log. After a crash it can hold a change that was never synced, which a repeated
    /// request would acknowledge without a write of its own.
    pub fn sync(&self) -> Result<(), Error> {
        let file = OpenOptions::new().read(true).write(cfg!(windows)).open(&self.path);
        file.and_then(|file| file.sync_data()).doing("sync", &self.path)
    }
}

/// Makes a whole database appear at once, unless another process is first. An empty or partial one
/// is then always damage.
pub(crate) fn create(path: &Path) -> Result<(), SqlError> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let draft = folder.join(format!(".tallymark-draft-{:016x}", random()?));
    let file = fs::File::create_new(&draft).doing("create", path)?;
    let draft = tempfile::TempPath::try_from_path(draft).doing("create", path)?;

    let db = Connection::open(&draft)?;
    db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    schema::create(&db, tallymark_std::Cursor::fresh(0)?)?;
    db.execute_batch("PRAGMA journal_mode = WAL")?;
    db.close().map_err(|(_, cause)| cause)?;
    file.sync_all().doing("create", path)?;
    // Before it has its name: closing it later would drop the locks of a connection to it.
    drop(file);

    match draft.persist_noclobber(path).map_err(|failure| failure.error) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        placed => placed.doing("create", path)?,
    }
    Ok(sync_folder(folder)?)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn metadata(path: &Path) -> Result<Option<Metadata>, Error> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some).doing("find", path),
    }
}

#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

/// Windows does not let an open database be replaced.
#[cfg(not(unix))]
fn identity(_file: &Metadata) -> (u64, u64) {
    (0, 0)
}

#[cfg(unix)]
fn links(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(file)
}

/// The standard library does not tell there.
#[cfg(not(unix))]
fn links(_file: &Metadata) -> u64 {
    1
}
