//! Expires holds on time, so that the journal shows them although nobody asks for their stock.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use tallymark::Error;
use tallymark_std::{
    backend::{BACKLOG_PAUSE, Backend},
    off_runtime,
};
use tokio::{sync::Mutex, time::sleep};

use crate::service::Service;

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(crate) struct Expiry {
    /// One step at a time, so that other calls never wait behind several.
    turn: Mutex<()>,
    has_caller_stepped: AtomicBool,
}

impl Expiry {
    /// A call that was postponed has expired some holds itself.
    pub fn note_callers_step(&self) {
        self.has_caller_stepped.store(true, Relaxed);
    }
}

impl Service {
    /// It works in short steps, and so can be dropped at any time.
    pub async fn keep_expiring(&self) {
        let mut last_failure = None;
        loop {
            // A store that is down or suspended is the probe's to look at.
            let is_open =
                self.store_health.check().is_ok() && !self.suspension.last_seen().is_suspended();
            let outcome = if is_open { self.expire_some().await } else { Ok(false) };
            let failure = outcome.as_ref().err();
            if let Some(error) = failure.filter(|error| Some(error.kind()) != last_failure) {
                tracing::warn!(reason = %error, "cannot expire holds");
            }
            last_failure = failure.map(Error::kind);
            // While callers keep the store busy with their own stocks' holds, more steps only delay others.
            if self.expiry.has_caller_stepped.swap(false, Relaxed) || !outcome.unwrap_or(false) {
                sleep(LOOK_EVERY).await;
            }
        }
    }

    /// Expires a bounded number of holds, and says whether more may be due.
    pub async fn expire_some(&self) -> Result<bool, Error> {
        let _turn = self.expiry.turn.lock().await;
        let (store, resumed_ms) = (self.store.blocking(), self.suspension.resumed_ms());
        let started = Instant::now();
        let outcome = off_runtime(move || store.expire_some()).await;
        match &outcome {
            // Long enough, on a slow machine too, for the calls that queued up behind the step.
            Ok(true) => sleep((started.elapsed() / 2).clamp(BACKLOG_PAUSE, LOOK_EVERY)).await,
            Ok(false) => {}
            Err(error) => self.note_failure(error.kind(), resumed_ms).await,
        }
        outcome
    }
}
