//! Worker ids: those of an idworker server's folder, or of another pool.

use tallymark::{Error, Store};
use tallymark_pool::{PoolWorker, WorkerPool};

use crate::{Event, Source, error::invalid, source::Content};

/// What [`import_pool`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolImportReport {
    /// How many worker ids gained an owner or a state.
    pub added: u64,
    /// How many the pool had already.
    pub unchanged: u64,
    /// How many are now in conflict. Each gets a warning.
    pub conflicts: u64,
    /// How many permanent worker ids are left to give out.
    pub free: u64,
}

/// Adds worker ids to a store's pool, all or none, and removes nothing. A store with no pool takes
/// the settings too. A dry run changes nothing.
///
/// It needs the store that keeps the pool. A server's URL is refused as unsupported.
pub fn import_pool(
    source: &Source<'_>,
    store: &Store,
    dry_run: bool,
    on_event: impl FnMut(Event),
) -> Result<PoolImportReport, Error> {
    let (pool, had_leases, warnings) = match &source.content {
        Content::Pool(pool) => (pool, true, &[][..]),
        Content::Folder(pool, warnings) => (pool, false, &warnings[..]),
        Content::Entries(_) => return Err(invalid("the source has no worker ids; use `import`")),
    };
    let imported = WorkerPool::of(store)?.import(pool, had_leases, dry_run)?;
    let conflicts = imported.conflicts.iter().map(conflict_warning);
    warnings.iter().cloned().chain(conflicts).map(Event::Warning).for_each(on_event);
    Ok(PoolImportReport {
        added: imported.added.into(),
        unchanged: imported.unchanged.into(),
        conflicts: imported.conflicts.len() as u64,
        free: imported.free as u64,
    })
}

pub fn conflict_warning(entry: &PoolWorker) -> String {
    let owners: Vec<_> = entry.owners.iter().map(|owner| &owner.name).collect();
    let retired = if entry.is_retired { ", and is retired" } else { "" };
    format!("worker id {} is in conflict: it has the owners {owners:?}{retired}", entry.worker)
}
