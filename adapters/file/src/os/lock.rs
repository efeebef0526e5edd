use std::{
    fs::{File, OpenOptions},
    io,
    path::{Path, PathBuf},
};

use fs2::FileExt;
use tallymark_std::{Error, IoContext, LockWait, os::PrivateFile};

/// One of `FileExt`'s methods. They are called by path, because `File` has methods of the same names.
type Lock = fn(&File) -> io::Result<()>;

/// An open file that can be locked, until it is dropped.
#[derive(Debug)]
pub(crate) struct LockFile {
    file: PrivateFile,
    path: PathBuf,
    has_posix_lock: bool,
}

/// How [`LockFile::try_hold`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attempt {
    Held,
    Busy,
    /// Busy under a POSIX lock alone, which is how Java holds a file.
    BusyByPosixLock,
}

impl LockFile {
    /// Opens a file for reading and writing; `None` if there is none.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        Self::if_present(path, OpenOptions::new().read(true).write(true))
    }

    pub fn open_to_read(path: &Path) -> Result<Option<Self>, Error> {
        Self::if_present(path, OpenOptions::new().read(true))
    }

    pub fn open_or_create(path: &Path) -> Result<Self, Error> {
        Self::with(path, OpenOptions::new().read(true).write(true).create(true)).doing("open", path)
    }

    fn if_present(path: &Path, options: &OpenOptions) -> Result<Option<Self>, Error> {
        match Self::with(path, options) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).doing("open", path),
        }
    }

    fn with(path: &Path, options: &OpenOptions) -> io::Result<Self> {
        let file = PrivateFile::open(|| options.open(path))?;
        Ok(Self { file, path: path.to_owned(), has_posix_lock: false })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn wait_exclusive(&self) -> Result<(), Error> {
        self.wait(FileExt::try_lock_exclusive, FileExt::lock_exclusive)
    }

    pub fn wait_shared(&self) -> Result<(), Error> {
        self.wait(FileExt::try_lock_shared, FileExt::lock_shared)
    }

    fn wait(&self, try_lock: Lock, lock: Lock) -> Result<(), Error> {
        if granted(try_lock(&self.file)).doing("lock", &self.path)? {
            return Ok(());
        }
        let _waiting = LockWait::begin(&self.path);
        loop {
            match lock(&self.file) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                locked => return locked.doing("lock", &self.path),
            }
        }
    }

    /// Takes both kinds of lock without waiting. On Linux, `flock` and POSIX locks do not see each
    /// other, and Java takes only the second.
    pub fn try_hold(&mut self) -> Result<Attempt, Error> {
        if !granted(FileExt::try_lock_exclusive(self.file())).doing("lock", &self.path)? {
            return Ok(Attempt::Busy);
        }
        self.has_posix_lock = granted(posix::try_lock(self.file())).doing("lock", &self.path)?;
        Ok(if self.has_posix_lock { Attempt::Held } else { Attempt::BusyByPosixLock })
    }

    /// Whether someone else has won [`try_hold`](Self::try_hold), or Java has the file.
    pub fn is_held_elsewhere(&self) -> Result<bool, Error> {
        posix::is_locked(self.file()).doing("test the lock of", &self.path)
    }

    /// Whether the path still leads to this file, in the process that opened it.
    pub fn is_in_place(&self) -> Result<bool, Error> {
        if self.file.is_inherited() {
            return Ok(false);
        }
        match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            named => named.and_then(|named| is_same(&named, self.file())).doing("find", &self.path),
        }
    }
}

impl Drop for LockFile {
    /// Closing is not enough: a program being spawned has copies of our descriptors for a moment.
    fn drop(&mut self) {
        if !self.file.is_inherited() {
            if self.has_posix_lock {
                let _ = posix::unlock(self.file());
            }
            let _ = FileExt::unlock(self.file());
        }
    }
}

fn granted(attempt: io::Result<()>) -> io::Result<bool> {
    match attempt {
        Err(error) if error.raw_os_error() == fs2::lock_contended_error().raw_os_error() => {
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

#[cfg(unix)]
fn is_same(named: &std::fs::Metadata, open: &File) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let open = open.metadata()?;
    Ok((named.dev(), named.ino()) == (open.dev(), open.ino()))
}

#[cfg(not(unix))]
fn is_same(named: &std::fs::Metadata, open: &File) -> io::Result<bool> {
    Ok(named.created()? == open.metadata()?.created()?)
}

/// Open-file-description locks: they conflict with POSIX locks, but belong to a descriptor rather
/// than to the process, so two generators in one process exclude each other too.
#[cfg(target_os = "linux")]
mod posix {
    use std::{fs::File, io};

    use nix::{
        errno::Errno,
        fcntl::{FcntlArg, fcntl},
    };

    fn whole_file(kind: libc::c_int) -> libc::flock {
        let whence = libc::SEEK_SET as _;
        libc::flock { l_type: kind as _, l_whence: whence, l_start: 0, l_len: 0, l_pid: 0 }
    }

    pub fn try_lock(file: &File) -> io::Result<()> {
        match fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file(libc::F_WRLCK))) {
            Err(Errno::EACCES) => Err(fs2::lock_contended_error()),
            locked => Ok(locked.map(drop)?),
        }
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file(libc::F_UNLCK))).map(drop)?)
    }

    pub fn is_locked(file: &File) -> io::Result<bool> {
        let mut found = whole_file(libc::F_WRLCK);
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut found))?;
        Ok(libc::c_int::from(found.l_type) != libc::F_UNLCK)
    }
}

/// Elsewhere the two kinds of lock see each other, so one is enough.
#[cfg(not(target_os = "linux"))]
mod posix {
    use std::{fs::File, io};

    pub fn try_lock(_file: &File) -> io::Result<()> {
        Ok(())
    }

    pub fn unlock(_file: &File) -> io::Result<()> {
        Ok(())
    }

    pub fn is_locked(file: &File) -> io::Result<bool> {
        Ok(!super::granted(fs2::FileExt::try_lock_shared(file))?)
    }
}
