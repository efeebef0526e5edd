use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tallymark::{Error, ErrorKind};
use tallymark_std::os::locked;

use crate::response::ApiError;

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
