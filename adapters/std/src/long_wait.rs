//! Tells a program that a call has waited long for another process's lock.

use std::{
    path::Path,
    sync::{
        OnceLock,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread,
    time::Duration,
};

const LONG: Duration = Duration::from_secs(2);

static REPORT: OnceLock<fn(&str)> = OnceLock::new();

/// Has `report` called with a message whenever a wait for a lock reaches two seconds. Only the first
/// call counts. Without one, waits are not watched.
pub fn on_long_wait(report: fn(&str)) {
    let _ = REPORT.set(report);
}

/// A wait for a lock, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct LockWait(#[expect(dead_code, reason = "held for its drop")] Option<Sender<()>>);

impl LockWait {
    /// Call it once the lock on `path` has been found taken. A thread keeps the time, since `flock`
    /// has no timeout.
    pub fn begin(path: &Path) -> Self {
        Self(REPORT.get().map(|report| {
            let ((end, ended), path) = (channel(), path.to_owned());
            // Without a thread, the wait merely goes unreported.
            let _ = thread::Builder::new().name("tallymark-wait".into()).spawn(move || {
                if ended.recv_timeout(LONG) == Err(RecvTimeoutError::Timeout) {
                    report(&format!(
                        "still waiting for {}, which another process has kept locked for {LONG:?}; \
                         if that process is stopped, continue it or end it",
                        path.display()
                    ));
                }
            });
            end
        }))
    }
}
