use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tallymark::{Error, ErrorKind, Store};
use tallymark_std::{backend::Backend, os::locked};
use tokio::time::timeout;

use crate::{
    response::ApiError,
    service::{SILENT, STORE_TIMEOUT},
};

/// Whether a part worked when it was last tried. While it does not, requests are refused at once,
/// and do not pile up behind it.
#[derive(Debug)]
pub(crate) struct Health {
    part: &'static str,
    is_down: AtomicBool,
    why: Mutex<Option<ApiError>>,
}

impl Health {
    pub fn new(part: &'static str) -> Self {
        Self { part, is_down: false.into(), why: Mutex::default() }
    }

    pub fn check(&self) -> Result<(), ApiError> {
        if self.is_down.load(Relaxed) {
            locked(&self.why).clone().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }

    /// Notes how `probe` ends. The part is down while it is late, and it is still awaited, so that
    /// probes do not pile up.
    pub async fn follow(&self, probe: impl Future<Output = Result<(), Error>>) {
        let mut probe = std::pin::pin!(probe);
        let outcome = match timeout(STORE_TIMEOUT, &mut probe).await {
            Ok(outcome) => outcome,
            Err(_) => {
                self.note(Err(Error::new(ErrorKind::Unavailable, SILENT)));
                probe.await
            }
        };
        self.note(outcome);
    }

    pub fn note(&self, outcome: Result<(), Error>) {
        let (part, new) = (self.part, outcome.err().map(refusal));
        let mut why = locked(&self.why);
        match (&*why, &new) {
            (Some(_), None) => tracing::info!(part, "up"),
            (old, Some(ApiError(new))) if old.as_ref().is_none_or(|old| old.0.code != new.code) => {
                tracing::error!(part, code = new.code, reason = new.detail, "down");
            }
            _ => {}
        }
        self.is_down.store(new.is_some(), Relaxed);
        *why = new;
    }
}

/// Takes a local store's write lock, and writes nothing. SQLite still reads while a process is stopped
/// inside a transaction.
pub(crate) fn try_locking(store: &Store) -> Result<(), Error> {
    match store.folder().and(store.pool()) {
        Some(storage) => storage.update(true, &mut |_, _| Ok(Vec::new())),
        None => Ok(()),
    }
}

/// The reply to requests while a part is down. It is always a 503, as they change nothing.
pub(crate) fn refusal(error: Error) -> ApiError {
    let mut problem = match error.kind() {
        ErrorKind::Damaged
        | ErrorKind::NewerFormat
        | ErrorKind::RolledBack
        | ErrorKind::Suspended
        | ErrorKind::NoWorkerId
        | ErrorKind::Clock => error.into(),
        _ => ApiError::new("unavailable", error),
    };
    (problem.0.status, problem.0.title) = (503, "Service Unavailable".into());
    problem
}
