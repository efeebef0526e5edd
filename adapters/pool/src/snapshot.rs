//! A pool as a whole: to show, and to import.

use std::collections::{BTreeMap, HashMap};

use tallymark_core::{UnixMillis, UtcOffset};
use tallymark_std::{Error, SystemClock};

use crate::{
    Owner, OwnerKind, PoolConfig, PoolConfigUpdate, UsedAhead, WorkerPool, check_sid_offset,
    config::{self, Start},
    fields::Fields,
    permanent::claim,
};

/// Everything in a pool, apart from the tokens of its leases.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct PoolSnapshot {
    pub config: PoolConfig,
    pub now: UnixMillis,
    /// No new lease begins earlier.
    pub not_before: UnixMillis,
    /// 0 before the first.
    pub last_allocated: u32,
    pub sid_offset: Option<UtcOffset>,
    /// In rising order, without those that are free to be given out now.
    pub workers: Vec<PoolWorker>,
    /// What repairs have left for leases to skip.
    pub used_ahead: Vec<UsedAhead>,
}

/// One worker id of a pool.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct PoolWorker {
    pub worker: u32,
    pub state: WorkerUse,
    pub is_retired: bool,
    pub owners: Vec<Owner>,
    /// No later holder may stamp an earlier time. For a lease, the end of its window.
    pub not_before: UnixMillis,
    /// The longest window that its device has enrolled with.
    pub window_ms: Option<u32>,
}

/// What a worker id is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named for what they are")]
pub enum WorkerUse {
    Free,
    Permanent,
    Leased,
    /// It has two owners, or has one although it is retired or left out.
    Conflict,
    Retired,
    LeftOut,
}

/// What an import did.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    /// How many worker ids gained an owner or a state.
    pub added: u32,
    /// How many were there already.
    pub unchanged: u32,
    /// Those that are now in conflict.
    pub conflicts: Vec<PoolWorker>,
    /// How many permanent worker ids are left.
    pub free: usize,
}

impl PoolSnapshot {
    /// A pool with the default settings, in which hosts own these worker ids.
    pub fn of_hosts(hosts: BTreeMap<u32, Vec<String>>, last_allocated: u32) -> Result<Self, Error> {
        let (now, none) = (SystemClock::read(), HashMap::new());
        let (mut blank, update) = (Fields::new(&none, now), PoolConfigUpdate::default());
        let config = config::apply_update(&mut blank, &update, Start::NEWEST)?;
        let owner = |name| Owner { kind: OwnerKind::Host, name, since: now };
        let entry = |(worker, names): (u32, Vec<String>)| PoolWorker {
            worker,
            state: WorkerUse::Permanent,
            is_retired: false,
            owners: names.into_iter().map(owner).collect(),
            not_before: UnixMillis(0),
            window_ms: None,
        };
        let workers = hosts.into_iter().map(entry).collect();
        let (not_before, used_ahead) = (UnixMillis(0), Vec::new());
        Ok(Self { config, now, not_before, last_allocated, sid_offset: None, workers, used_ahead })
    }

    pub(crate) fn read(fields: &Fields, config: PoolConfig) -> Result<Self, Error> {
        let known = fields.workers_with(&['o', 'w', 'x']).into_iter();
        let mut workers: Vec<_> =
            known.map(|worker| PoolWorker::read(fields, worker)).collect::<Result<_, _>>()?;
        workers.retain(|it| it.state != WorkerUse::Free || it.not_before > fields.now);
        let last_allocated = fields.get("last_allocated")?.unwrap_or(0);
        let sid_offset = fields.get("sid_offset")?;
        let (now, not_before) = (fields.now, fields.pool_not_before()?);
        let used_ahead = fields.used_ahead()?;
        Ok(Self { config, now, not_before, last_allocated, sid_offset, workers, used_ahead })
    }
}

impl WorkerUse {
    /// Every use.
    pub const ALL: [Self; 6] =
        [Self::Free, Self::Permanent, Self::Leased, Self::Conflict, Self::Retired, Self::LeftOut];

    /// In lower case.
    pub fn name(self) -> &'static str {
        ["free", "permanent", "leased", "conflict", "retired", "left_out"][self as usize]
    }
}

impl PoolWorker {
    pub(crate) fn read(fields: &Fields, worker: u32) -> Result<Self, Error> {
        let (record, is_left_out) = (fields.owner_record(worker)?, fields.is_left_out(worker)?);
        let state = match record.owners.len() {
            0 if record.is_retired => WorkerUse::Retired,
            0 if is_left_out => WorkerUse::LeftOut,
            0 if fields.lease_record(worker)?.is_live(fields.now) => WorkerUse::Leased,
            0 => WorkerUse::Free,
            1 if !record.is_retired && !is_left_out => WorkerUse::Permanent,
            _ => WorkerUse::Conflict,
        };
        let is_retired = record.is_retired;
        let not_before =
            if record.is_taken() { fields.not_before(worker)? } else { fields.last_end(worker)? };
        let window_ms = fields.get(&format!("d{worker}"))?;
        Ok(Self { worker, state, is_retired, owners: record.owners, not_before, window_ms })
    }
}

impl WorkerPool {
    /// The pool as it stands.
    pub fn snapshot(&self) -> Result<PoolSnapshot, Error> {
        self.read(PoolSnapshot::read)
    }

    /// Adds another pool's worker ids, all or none, and takes nothing away. A pool that does not
    /// exist yet takes its settings too. If the other `had_leases`, some may still be out, so
    /// this pool takes the longer lease time, and its new leases start that far ahead.
    pub fn import(
        &self,
        other: &PoolSnapshot,
        had_leases: bool,
        is_dry_run: bool,
    ) -> Result<Imported, Error> {
        let start = self.start()?;
        let import = |fields: &mut Fields| import(fields, other, had_leases, start);
        self.step(!is_dry_run, |fields| match is_dry_run {
            true => import(&mut fields.clone()),
            false => import(fields),
        })
    }
}

fn import(
    fields: &mut Fields,
    other: &PoolSnapshot,
    had_leases: bool,
    start: Start,
) -> Result<Imported, Error> {
    let PoolConfig { layout, permanent, leases, lease_time } = other.config.clone();
    let mut update = PoolConfigUpdate { layout: Some(layout), ..PoolConfigUpdate::default() };
    match PoolConfig::read(fields)? {
        None => {
            update.permanent = Some(permanent).filter(|range| !range.is_empty());
            (update.leases, update.lease_time) = (Some(leases), Some(lease_time));
        }
        Some(own) => update.lease_time = had_leases.then(|| lease_time.max(own.lease_time)),
    }
    let config = config::apply_update(fields, &update, start)?;
    if let Some(offset) = other.sid_offset {
        check_sid_offset("the store", fields.get("sid_offset")?.unwrap_or(offset), offset)?;
        fields.put("sid_offset", offset);
    }
    if !fields.has("last_allocated") && layout.check_worker(other.last_allocated).is_ok() {
        fields.put("last_allocated", other.last_allocated);
    }
    let mut imported = Imported::default();
    for entry in &other.workers {
        let is_new = add(fields, &config, entry)?;
        *(if is_new { &mut imported.added } else { &mut imported.unchanged }) += 1;
        let now = PoolWorker::read(fields, entry.worker)?;
        imported.conflicts.extend((now.state == WorkerUse::Conflict).then_some(now));
    }
    other.used_ahead.iter().try_for_each(|&used| fields.add_used_ahead(used))?;
    for worker in config.permanent {
        imported.free += usize::from(PoolWorker::read(fields, worker)?.state == WorkerUse::Free);
    }
    if had_leases {
        fields.raise_not_before(fields.now.plus(PoolConfig::existing(fields)?.lease_ms()))?;
    }
    Ok(imported)
}

/// Returns whether anything was new.
fn add(fields: &mut Fields, config: &PoolConfig, entry: &PoolWorker) -> Result<bool, Error> {
    let worker = entry.worker;
    let before = (fields.owner_record(worker)?, fields.is_left_out(worker)?);
    if entry.state == WorkerUse::LeftOut {
        fields.put(&format!("x{worker}"), 1);
    } else {
        config.layout.check_worker(worker)?;
    }
    for owner in &entry.owners {
        owner.kind.check(&owner.name)?;
        claim(fields, config, worker, owner.clone())?;
    }
    if entry.not_before > fields.now {
        config.layout.check_time(entry.not_before)?;
    }
    if let Some(window_ms) = entry.window_ms {
        fields.note_window(worker, window_ms)?;
    }
    let mut record = fields.owner_record(worker)?;
    record.is_retired |= entry.is_retired;
    record.not_before = record.not_before.max(entry.not_before);
    fields.put_owner_record(config, worker, &record)?;
    Ok(before != (record, fields.is_left_out(worker)?))
}
