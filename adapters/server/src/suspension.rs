//! What the server last saw of its store's status.

use std::sync::Mutex;

use tallymark::{Error, Store, StoreStatus, SuspendReason};
use tallymark_std::os::locked;

#[derive(Debug, Default)]
pub(crate) struct Suspension(Mutex<StoreStatus>);

impl Suspension {
    pub fn last_seen(&self) -> StoreStatus {
        locked(&self.0).clone()
    }

    pub fn has(&self, reason: SuspendReason) -> bool {
        locked(&self.0).has(reason)
    }

    pub fn resumed_ms(&self) -> u64 {
        locked(&self.0).resumed_ms
    }

    /// Reads the status again, and logs a change. It blocks.
    pub fn refresh(&self, store: &Store) -> Result<StoreStatus, Error> {
        let new = store.status()?;
        let old = std::mem::replace(&mut *locked(&self.0), new.clone());
        match new.check_open() {
            _ if old.reasons().eq(new.reasons()) => {}
            Ok(()) => tracing::info!("the store is open again"),
            Err(error) => tracing::error!(reason = %error, "suspended"),
        }
        Ok(new)
    }
}
