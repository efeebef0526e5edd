//! Finding and mending the windows that a wrong clock has left in the future.

use tallymark_core::{UnixMillis, Window};
use tallymark_std::{Error, Finding, Severity};

use crate::{
    PoolConfig, PoolSnapshot, WorkerPool, WorkerUse, fields::Fields, records::LeaseRecord,
};

/// What a repair did to one worker id, or to the time before which no lease begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewound {
    /// `None` for the pool as a whole.
    pub worker: Option<u32>,
    /// Where its next lease would have begun.
    pub old_end: UnixMillis,
    /// Where it begins now. `None` if every time up to the old end may have been used.
    pub new_end: Option<UnixMillis>,
}

impl WorkerPool {
    /// Brings back the worker ids, or `only` one, whose windows end too far ahead to be leased. The
    /// times that they used stay on record, and later leases skip them.
    ///
    /// A pool of format 1 recorded only each worker id's last lease. Those that it spoiled need
    /// `wrong_from`: the caller's word that the wrong clock never showed an earlier time.
    pub fn repair(
        &self,
        only: Option<u32>,
        wrong_from: Option<UnixMillis>,
    ) -> Result<Vec<Rewound>, Error> {
        self.change(|fields, config| {
            fields.require_history("a repair")?;
            only.map(|worker| config.layout.check_worker(worker)).transpose()?;
            wrong_from.map(|time| config.layout.check_time(time)).transpose()?;
            let mut done = Vec::from_iter(rewind_pool(fields, &config, wrong_from)?);
            for worker in only.map_or_else(|| fields.workers_with(&['w']), |worker| vec![worker]) {
                done.extend(rewind_worker(fields, &config, worker, wrong_from)?);
            }
            Ok(done)
        })
    }
}

fn rewind_worker(
    fields: &mut Fields,
    config: &PoolConfig,
    worker: u32,
    wrong_from: Option<UnixMillis>,
) -> Result<Option<Rewound>, Error> {
    let (last, owners) = (fields.lease_record(worker)?, fields.owner_record(worker)?);
    let (old_end, latest) = (last.until.max(last.expires), config.latest_start(fields.now));
    // The time in an owner record is an operator's own choice.
    if owners.is_taken() || old_end <= latest.max(owners.not_before) {
        return Ok(None);
    }
    let mut used = fields.used_times(worker)?;
    if let Some(until) = wrong_from {
        // Leases from before the clock went wrong reach one lease time ahead at most.
        used = used.without(Window { from: fields.now.plus(config.lease_ms()), until });
        // A record that begins at 0 was imported, and is no lease's own.
        used = used.with((last.from.0 > 0).then_some(last.window()));
    }
    let end = used.first_gap(fields.now.max(owners.not_before));
    let new_end = (end <= latest.max(owners.not_before)).then_some(end);
    if new_end.is_some() {
        // A holder that still runs loses the lease, and its whole window counts as used.
        fields.put_next_lease(worker, LeaseRecord::ended_at(end), used)?;
    }
    Ok(Some(Rewound { worker: Some(worker), old_end, new_end }))
}

/// The pool's `not_before` stands for leases that were lost, or are another pool's. They were granted
/// after the last that is on record, and ended before it.
fn rewind_pool(
    fields: &mut Fields,
    config: &PoolConfig,
    wrong_from: Option<UnixMillis>,
) -> Result<Option<Rewound>, Error> {
    let (old_end, latest) = (fields.pool_not_before()?, config.latest_start(fields.now));
    if old_end <= latest {
        return Ok(None);
    }
    let granted_at = |end: UnixMillis| UnixMillis(end.0.saturating_sub(config.lease_ms()));
    let (raised_at, mut last_known) = (granted_at(old_end), None);
    for worker in fields.workers_with(&['w']) {
        let used = fields.used_times(worker)?;
        let earlier = used.iter().filter(|stretch| stretch.from < raised_at).last();
        last_known = last_known.max(earlier.map(|stretch| granted_at(stretch.until)));
    }
    let from = last_known.filter(|&time| time > latest).or(wrong_from).unwrap_or(raised_at);
    fields.skip_for_all(Window { from: from.min(raised_at), until: old_end })?;
    let new_end = fields.now.plus(config.lease_ms());
    fields.put("not_before", new_end.0);
    Ok(Some(Rewound { worker: None, old_end, new_end: Some(new_end) }))
}

impl PoolSnapshot {
    /// The name of [`clock_finding`](Self::clock_finding)'s check.
    pub const CLOCK_CHECK: &str = "pool clock";

    /// Says what is wrong if worker ids cannot be leased because their time has not come.
    pub fn clock_finding(&self) -> Option<Finding> {
        let (leases, latest) = (&self.config.leases, self.config.latest_start(self.now));
        let is_leasable = |state| matches!(state, WorkerUse::Free | WorkerUse::Leased);
        let (known, kept_out): (Vec<_>, Vec<_>) = (self.workers.iter())
            .filter(|entry| leases.contains(&entry.worker))
            .partition(|entry| is_leasable(entry.state));
        let usable = leases.clone().count() - kept_out.len();
        let ends = Vec::from_iter(known.iter().map(|it| it.not_before).filter(|&end| end > latest));
        let (severity, trouble) = if self.not_before > latest {
            (Severity::Fail, format!("no lease can begin before {}", self.not_before))
        } else {
            let (count, end) = (ends.len(), ends.iter().max()?);
            let trouble =
                format!("{count} of {usable} worker ids are passed over, some until {end}");
            (if count == usable { Severity::Fail } else { Severity::Warn }, trouble)
        };
        let message = format!(
            "{trouble}, while the pool's clock says {}; if a clock was wrong, set it right and \
             repair the pool",
            self.now
        );
        Some(Finding::new(severity, Self::CLOCK_CHECK, message))
    }
}
