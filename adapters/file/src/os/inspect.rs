use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tallymark_std::{Error, ErrorKind, IoContext, os::random};

use super::{Attempt, LockFile};

/// Whether a folder is fit to keep state in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FolderReport {
    /// The folder itself, or if it does not exist yet, its nearest parent that does.
    pub inspected: PathBuf,
    /// Whether a file can be created, written and synced there.
    pub writing: Result<(), Error>,
    /// Whether a lock keeps a second holder out; `None` if no file could be made to try.
    pub locking: Option<Result<(), Error>>,
    /// What kind of file system it is on.
    pub file_system: FileSystem,
}

/// What a file system means for the state on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileSystem {
    /// None of the kinds below.
    Local,
    /// Locks and syncs depend on a server and on mount options. Has the file system's name.
    Network(&'static str),
    /// Lost on a reboot, or with the container. Has the file system's name.
    Volatile(&'static str),
    /// This system does not say.
    Unknown,
}

/// Tries writing and locking in `folder` with a scratch file, which is removed again.
pub fn inspect_folder(folder: &Path) -> FolderReport {
    let inspected = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    let scratch = inspected.join(format!(".tallymark-probe-{:016x}", random().unwrap_or(0)));
    let writing = try_writing(&scratch).doing("write in", inspected);
    let locking = writing.is_ok().then(|| try_locking(&scratch));
    let _ = fs::remove_file(&scratch);
    let file_system = file_system(inspected);
    FolderReport { inspected: inspected.to_owned(), writing, locking, file_system }
}

fn try_writing(path: &Path) -> io::Result<()> {
    let mut file = fs::File::create_new(path)?;
    file.write_all(b"probe")?;
    file.sync_all()
}

fn try_locking(path: &Path) -> Result<(), Error> {
    let (mut first, mut second) =
        (LockFile::open_or_create(path)?, LockFile::open_or_create(path)?);
    if first.try_hold()? == Attempt::Held && second.try_hold()? == Attempt::Busy {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Io,
        "file locks do not work there: they must admit exactly one holder",
    ))
}

#[cfg(target_os = "linux")]
fn file_system(path: &Path) -> FileSystem {
    let Ok(found) = nix::sys::statfs::statfs(path) else { return FileSystem::Unknown };
    // The magic numbers of statfs(2).
    match found.filesystem_type().0 as u32 {
        0x6969 => FileSystem::Network("NFS"),
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => FileSystem::Network("SMB"),
        0x0102_1997 => FileSystem::Network("9p"),
        0x00C3_6400 => FileSystem::Network("Ceph"),
        0x5346_414F | 0x6B41_4653 => FileSystem::Network("AFS"),
        0x6573_5546 => FileSystem::Network("FUSE"),
        0x0102_1994 => FileSystem::Volatile("tmpfs"),
        0x8584_58F6 => FileSystem::Volatile("ramfs"),
        0x794C_7630 => FileSystem::Volatile("overlayfs"),
        _ => FileSystem::Local,
    }
}

#[cfg(not(target_os = "linux"))]
fn file_system(_path: &Path) -> FileSystem {
    FileSystem::Unknown
}
