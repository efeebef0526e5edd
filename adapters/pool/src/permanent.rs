//! The rules of permanent worker ids, whose windows stay with their owners.

use std::{error, fmt, ops::RangeInclusive};

use tallymark_core::{Layout, UnixMillis};
use tallymark_std::{Error, ErrorKind};

use crate::{
    Owner, OwnerKind, PoolConfig, PoolWorker, WorkerPool, WorkerUse, fields::Fields,
    leasing::in_turn, records::OwnerRecord,
};

/// A permanent worker id, and the time that its owner's ids must not come before.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct Allocation {
    pub worker: u32,
    pub not_before: UnixMillis,
}

/// How a host's worker ids stand.
#[derive(Clone, Debug, Default)]
pub struct Synced {
    /// All that it has, apart from retired ones.
    pub workers: Vec<u32>,
    /// Those of its own, or that it named, which are not its alone.
    pub contested: Vec<u32>,
    /// The latest not-before time of the others.
    pub not_before: UnixMillis,
}

/// The cause of a refusal that keeps one owner from draining the pool.
#[derive(Clone, Copy, Debug)]
pub struct OwnerLimit(usize);

impl WorkerPool {
    /// A new worker id for a host. `most` is how many it may have; by default half of the range.
    pub fn allocate(&self, host: &str, most: Option<u32>) -> Result<Allocation, Error> {
        OwnerKind::Host.check(host)?;
        self.change(|fields, config| {
            let allocation = allocate(fields, &config, OwnerKind::Host, host)?;
            check_share(fields, &config.permanent, host, most).map(|()| allocation)
        })
    }

    /// Records the worker ids that a host says it has, whoever else has them. Those that it had
    /// under a `former` name change to the new one, so that a host which still goes by that is a conflict.
    pub fn sync(
        &self,
        host: &str,
        former: Option<&str>,
        workers: &[u32],
        most: Option<u32>,
    ) -> Result<Synced, Error> {
        OwnerKind::Host.check(host)?;
        self.change(|fields, config| {
            let mut added = Vec::new();
            for &worker in workers {
                let mut record = fields.owner_record(worker)?;
                if former.is_some_and(|former| {
                    record.owners.len() == 1 && record.has(OwnerKind::Host, former)
                }) {
                    record.owners.clear();
                    fields.put_owner_record(&config, worker, &record)?;
                }
                let owner = Owner { kind: OwnerKind::Host, name: host.into(), since: fields.now };
                added.extend(claim(fields, &config, worker, owner)?.then_some(worker));
            }
            for range in [&config.permanent, &config.leases] {
                if added.iter().any(|worker| range.contains(worker)) {
                    check_share(fields, range, host, most)?;
                }
            }
            sync_result(fields, host, workers)
        })
    }

    /// A device's worker id. One that enrols again has lost its window, which may reach one ahead.
    pub fn enrol(&self, serial: &str, window_ms: u32) -> Result<Allocation, Error> {
        OwnerKind::Device.check(serial)?;
        self.change(|fields, config| {
            let is_its = |(_, record): &(u32, OwnerRecord)| record.has(OwnerKind::Device, serial);
            let Some((worker, _)) = fields.owner_records()?.into_iter().find(is_its) else {
                let new = allocate(fields, &config, OwnerKind::Device, serial)?;
                fields.note_window(new.worker, window_ms)?;
                return Ok(Allocation { not_before: fields.now, ..new });
            };
            if PoolWorker::read(fields, worker)?.state != WorkerUse::Permanent {
                let message = format!("the device's worker id, {worker}, is in conflict");
                return Err(Error::new(ErrorKind::Refused, message));
            }
            let longest_ms = fields.note_window(worker, window_ms)?;
            let ahead = fields.now.plus(longest_ms.into());
            Ok(Allocation { worker, not_before: fields.not_before(worker)?.max(ahead) })
        })
    }

    /// Takes a worker id out of use; with `owner`, drops only that claim, unless it is the last.
    pub fn retire(&self, worker: u32, owner: Option<&str>) -> Result<PoolWorker, Error> {
        self.change(|fields, config| {
            config.layout.check_worker(worker)?;
            let mut record = fields.owner_record(worker)?;
            // As it is listed, or by its name alone.
            let is_it = |it: &Owner, name: &str| {
                it.name == name || format!("{}={}", it.kind.name(), it.name) == name
            };
            if let Some(name) = owner.filter(|name| !record.owners.iter().any(|it| is_it(it, name)))
            {
                return Err(refused(format!("worker id {worker} has no owner {name:?}")));
            }
            record.owners.retain(|it| owner.is_some_and(|name| !is_it(it, name)));
            record.is_retired |= record.owners.iter().all(|it| it.kind == OwnerKind::Lease);
            fields.put_owner_record(&config, worker, &record)?;
            PoolWorker::read(fields, worker)
        })
    }

    /// Lets a retired worker id be given out again, from `not_before` on.
    pub fn free(&self, worker: u32, not_before: UnixMillis) -> Result<PoolWorker, Error> {
        self.change(|fields, config| {
            config.layout.check_worker(worker).and(config.layout.check_time(not_before))?;
            let record = fields.owner_record(worker)?;
            if !record.is_retired {
                return Err(refused(format!("worker id {worker} is not retired; retire it first")));
            } else if let Some(Owner { name, .. }) = record.owners.first() {
                return Err(refused(format!(
                    "{name:?} has claimed worker id {worker} since it was retired; see that it has \
                     stopped, and retire it again"
                )));
            }
            fields.remove(&format!("d{worker}"));
            fields.put_owner_record(
                &config,
                worker,
                &OwnerRecord { not_before, ..OwnerRecord::default() },
            )?;
            PoolWorker::read(fields, worker)
        })
    }
}

/// The first unused one after the last allocated. One whose time has not come is passed over, since
/// Java knows nothing of windows.
fn allocate(
    fields: &mut Fields,
    config: &PoolConfig,
    kind: OwnerKind,
    name: &str,
) -> Result<Allocation, Error> {
    // A suspended store may have forgotten an owner.
    fields.status.check_open()?;
    for worker in in_turn(&config.permanent, fields.get("last_allocated")?.unwrap_or(0)) {
        let not_before = fields.not_before(worker)?;
        if fields.owner_record(worker)?.is_taken()
            || not_before > fields.now
            || fields.is_left_out(worker)?
            || (worker == 0 && config.layout == Layout::IDWORKER)
        {
            continue;
        }
        claim(fields, config, worker, Owner { kind, name: name.into(), since: fields.now })?;
        fields.put("last_allocated", worker);
        return Ok(Allocation { worker, not_before });
    }
    Err(Error::new(ErrorKind::NoWorkerId, "no worker id is free"))
}

/// Returns whether the claim is new.
pub(crate) fn claim(
    fields: &mut Fields,
    config: &PoolConfig,
    worker: u32,
    owner: Owner,
) -> Result<bool, Error> {
    config.layout.check_worker(worker)?;
    let mut record = fields.owner_record(worker)?;
    if record.has(owner.kind, &owner.name) {
        return Ok(false);
    }
    if fields.lease_record(worker)?.is_live(fields.now) {
        record.add(Owner { kind: OwnerKind::Lease, name: "lease".into(), since: fields.now });
    }
    record.add(owner);
    fields.put_owner_record(config, worker, &record).map(|()| true)
}

fn sync_result(fields: &Fields, host: &str, named: &[u32]) -> Result<Synced, Error> {
    let mut synced = Synced::default();
    for (worker, record) in fields.owner_records()? {
        let is_its = record.has(OwnerKind::Host, host);
        synced.workers.extend((is_its && !record.is_retired).then_some(worker));
        if is_its && PoolWorker::read(fields, worker)?.state == WorkerUse::Permanent {
            synced.not_before = synced.not_before.max(fields.not_before(worker)?);
        } else if is_its || named.contains(&worker) {
            synced.contested.push(worker);
        }
    }
    Ok(synced)
}

fn check_share(
    fields: &Fields,
    range: &RangeInclusive<u32>,
    host: &str,
    most: Option<u32>,
) -> Result<(), Error> {
    let most = most.map_or((range.clone().count() / 2).max(1), |most| most as usize);
    let is_its = |(worker, record): &&(u32, OwnerRecord)| {
        range.contains(worker) && record.has(OwnerKind::Host, host)
    };
    match fields.owner_records()?.iter().filter(is_its).count() <= most {
        true => Ok(()),
        false => Err(Error::with_source(ErrorKind::NoWorkerId, OwnerLimit(most), OwnerLimit(most))),
    }
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Refused, message)
}

impl fmt::Display for OwnerLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let most = self.0;
        write!(f, "one owner may have {most} worker ids; retire some, or raise the server's limit")
    }
}

impl error::Error for OwnerLimit {}
