//! What the server does once its store answers for the first time.

use tallymark::{Error, Severity, Store};
use tallymark_pool::{PoolConfigUpdate, PoolSnapshot, WorkerPool, check_sid_offset};
use tallymark_std::backend::LeaseProvider;

use crate::Settings;

/// Creates the pool, or gives it these settings. It blocks.
pub(crate) fn open_pool(pool: &WorkerPool, settings: &Settings) -> Result<PoolSnapshot, Error> {
    let update = PoolConfigUpdate {
        layout: settings.layout,
        permanent: settings.permanent_workers.clone(),
        leases: settings.lease_workers.clone(),
        lease_time: settings.lease_time,
        only_if_unused: false,
        is_first: settings.is_first,
    };
    let (is_new, snapshot) = (!pool.exists()?, pool.open(&update)?);
    if let Some((stored, given)) = snapshot.sid_offset.zip(settings.utc_offset) {
        check_sid_offset("the store", stored, given)?;
    }
    let store = pool.location();
    tracing::info!(
        store,
        is_new,
        layout = %snapshot.config.layout,
        permanent = ?snapshot.config.permanent,
        leases = ?snapshot.config.leases,
        "pool opened"
    );
    if is_new && !settings.listen.ip().to_canonical().is_loopback() {
        tracing::warn!(
            store,
            "created a new pool for a server that is open to the network; if another server serves \
             the same clients, or did so before, it must have this same store, or ids and values repeat"
        );
    }
    Ok(snapshot)
}

/// Logs what `tallymark doctor` would find wrong. It blocks, on a large store for long.
pub(crate) fn log_findings(store: &Store, snapshot: &PoolSnapshot) {
    for found in snapshot.clock_finding().into_iter().chain(store.inspect()) {
        let (check, reason) = (found.check, found.message);
        match found.severity {
            Severity::Ok => {}
            Severity::Warn => tracing::warn!(check, reason, "doctor"),
            Severity::Fail => tracing::error!(check, reason, "doctor"),
        }
    }
}
