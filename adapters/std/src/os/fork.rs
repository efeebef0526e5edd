//! Keeps a forked child from using what it inherited.

use std::{
    fs::File,
    io,
    ops::Deref,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// How many forks lie between this process and the first that used Tallymark.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a process from its forked children. A pid cannot: a descendant may be given the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(u64);

impl Process {
    pub fn current() -> Self {
        handlers::install();
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

/// A file that a forked child closes at once. A lock lasts while any copy of its descriptor is
/// open, so a child's copy would keep it after its owner had died.
#[derive(Debug)]
pub struct PrivateFile {
    /// Always `Some`, until dropped.
    file: Option<File>,
    owner: Process,
}

impl PrivateFile {
    /// Takes the file that `open` gives.
    pub fn open(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let owner = Process::current();
        Ok(Self { file: Some(handlers::open_tracked(open)?), owner })
    }

    /// Whether an ancestor of this process opened it.
    pub fn is_inherited(&self) -> bool {
        !self.owner.is_current()
    }
}

impl Deref for PrivateFile {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("taken only by drop")
    }
}

impl Drop for PrivateFile {
    fn drop(&mut self) {
        match self.file.take() {
            // Closed at the fork, and its number may be another file's by now.
            Some(file) if self.is_inherited() => std::mem::forget(file),
            Some(file) => handlers::close_tracked(file),
            None => {}
        }
    }
}

/// Runs `callback` when the process exits normally.
#[expect(unsafe_code, reason = "only C has exit handlers")]
pub(crate) fn at_exit(callback: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: the declaration is ISO C's, and the callback is a plain function.
    unsafe { atexit(callback) };
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "fork handlers and raw descriptors are libc's")]
mod handlers {
    use std::{
        cell::Cell,
        fs::File,
        io,
        os::fd::{AsRawFd, RawFd},
        sync::{
            Mutex, MutexGuard,
            atomic::{
                AtomicBool,
                Ordering::{Acquire, Relaxed, Release},
            },
        },
    };

    type Tracked = MutexGuard<'static, Vec<RawFd>>;

    use crate::os::fork_gate::{self, Closed};

    thread_local! {
        /// The forking thread holds the list across the fork, so the child's copy is complete.
        static HELD_FOR_FORK: Cell<Option<(Closed, Tracked)>> = const { Cell::new(None) };
    }

    fn tracked() -> Tracked {
        static OPEN: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
        crate::os::locked(&OPEN)
    }

    /// A `Once` could be forked while locked, so racing threads may each install the handlers,
    /// which do no harm when they run twice.
    pub fn install() {
        static INSTALLED: AtomicBool = AtomicBool::new(false);
        if !INSTALLED.load(Acquire) {
            // SAFETY: the handlers are plain functions that do not unwind.
            let status =
                unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
            INSTALLED.store(status == 0, Release);
        }
    }

    pub fn open_tracked(open: impl FnOnce() -> io::Result<File>) -> io::Result<File> {
        let mut tracked = tracked();
        let file = open()?;
        tracked.push(file.as_raw_fd());
        Ok(file)
    }

    pub fn close_tracked(file: File) {
        let mut tracked = tracked();
        tracked.retain(|&fd| fd != file.as_raw_fd());
        drop(file);
    }

    extern "C" fn before() {
        let hold = || Some((fork_gate::close(), tracked()));
        let _ = HELD_FOR_FORK.try_with(|held| held.set(held.take().or_else(hold)));
    }

    extern "C" fn in_parent() {
        let _ = HELD_FOR_FORK.try_with(Cell::take);
    }

    extern "C" fn in_child() {
        super::FORKS.fetch_add(1, Relaxed);
        crate::coarse_clock::after_fork();
        if let Ok(Some((_gates, mut tracked))) = HELD_FOR_FORK.try_with(Cell::take) {
            for fd in tracked.drain(..) {
                // SAFETY: its `PrivateFile` now counts as inherited, and never uses or closes it.
                unsafe { libc::close(fd) };
            }
        }
    }
}

#[cfg(not(unix))]
mod handlers {
    use std::{fs::File, io};

    pub fn install() {}

    pub fn open_tracked(open: impl FnOnce() -> io::Result<File>) -> io::Result<File> {
        open()
    }

    pub fn close_tracked(_file: File) {}
}
