//! The rules of leases. Redis's `pool.lua` repeats them, and a test compares the two.

use std::{ops::RangeInclusive, time::Duration};

use tallymark_core::{Layout, UnixMillis, UtcOffset, Window};
use tallymark_std::{
    Error, ErrorKind,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
};

use crate::{
    PoolConfig, WorkerPool, config::NO_POOL, fields::Fields, leases::MAX_WAIT_MS,
    records::LeaseRecord, stretches::Stretches,
};

/// Why there is no lease, when every worker id was passed over.
pub const ALL_AHEAD: &str = "every worker id may have been used up to a time that is far ahead of \
    the pool's clock; check the clocks, and run `tallymark doctor`, which says how to repair the pool";

/// Why a client whose clock is `ahead_ms` of the pool's gets no lease.
pub fn clock_is_off(ahead_ms: i64) -> String {
    let side = if ahead_ms > 0 { "ahead of" } else { "behind" };
    let seconds = ahead_ms.unsigned_abs() as f64 / 1e3;
    format!("this host's clock is {seconds:.1} s {side} the pool's clock; synchronise the clocks")
}

impl LeaseProvider for WorkerPool {
    fn location(&self) -> String {
        self.storage().map(|storage| storage.location()).unwrap_or_default()
    }

    fn layout(&mut self) -> Result<Layout, Error> {
        let config = self.step(false, |fields| PoolConfig::read(fields))?;
        let missing =
            || Error::new(ErrorKind::NoWorkerId, format!("{}: {NO_POOL}", self.location()));
        config.map(|config| config.layout).ok_or_else(missing)
    }

    fn admit_sid_offset(&mut self, offset: UtcOffset) -> Result<(), Error> {
        self.admit_sids(Some(offset)).map(drop)
    }

    fn acquire(&mut self, wanted: &LeaseRequest) -> Result<LeaseGrant, Error> {
        self.change(|fields, config| acquire(fields, &config, wanted))
    }

    fn renew(
        &mut self,
        held: &[HeldLease],
        _: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error> {
        self.change(|fields, config| {
            let end = |&held| Ok(renew(fields, &config, held)?.map(|window| window.until));
            held.iter().map(end).collect()
        })
    }

    fn release(
        &mut self,
        held: HeldLease,
        used_until: UnixMillis,
        _: Option<Duration>,
    ) -> Result<(), Error> {
        self.change(|fields, config| release(fields, &config, held, used_until))
    }
}

fn acquire(
    fields: &mut Fields,
    config: &PoolConfig,
    wanted: &LeaseRequest,
) -> Result<LeaseGrant, Error> {
    let (now, lease_time) = (fields.now, config.lease_time);
    let ahead_ms = wanted.now().0.wrapping_sub(now.0).cast_signed();
    if wanted.layout != config.layout {
        let message = format!("the pool's layout is {}", config.layout);
        return Err(Error::new(ErrorKind::InvalidInput, message));
    } else if ahead_ms.unsigned_abs() > (config.lease_ms() / 3).max(1000) {
        return Err(Error::new(ErrorKind::Clock, clock_is_off(ahead_ms)));
    }
    if let Some(worker) = fields.get(&format!("t{}", wanted.token))?
        && let Some(window) = renew(fields, config, (worker, wanted.token))?
    {
        return Ok(LeaseGrant::new(worker, window, lease_time));
    }
    // A `next` in the future must not push the window past one lease time.
    let earliest = fields.pool_not_before()?.max(wanted.next.min(now));
    let (expires, latest) = (now.plus(config.lease_ms()), config.latest_start(now));
    let (mut is_any_ahead, mut is_any_leased) = (false, false);
    // Round robin, so that a worker id is reused as late as possible.
    for worker in in_turn(&config.leases, fields.require("cursor")?) {
        let last = fields.lease_record(worker)?;
        if last.expires > now && last.expires <= latest {
            is_any_leased = true;
            continue;
        }
        // The owner record is checked too, in case the `x` field was lost.
        if fields.has(&format!("x{worker}")) || fields.owner_record(worker)?.is_taken() {
            continue;
        }
        let whole = Window { from: last.until.max(earliest), until: expires };
        let Window { from, until } = fit(whole, &fields.times_to_skip(worker)?, wanted.next);
        if from.max(last.expires) > latest {
            is_any_ahead = true;
            continue;
        }
        let lease = LeaseRecord { token: Some(wanted.token), from, until, expires };
        fields.put_next_lease(worker, lease, fields.used_times(worker)?)?;
        fields.put("cursor", worker);
        fields.put("used", 1);
        return Ok(LeaseGrant::new(worker, lease.window(), lease_time));
    }
    Err(match is_any_ahead && !is_any_leased {
        true => Error::new(ErrorKind::Clock, ALL_AHEAD),
        false => Error::new(ErrorKind::NoWorkerId, "no worker id is free"),
    })
}

/// Starts a window after the used times that its holder would reach at once, and ends it before the rest.
fn fit(Window { mut from, mut until }: Window, used: &Stretches, next: UnixMillis) -> Window {
    for stretch in used.iter() {
        if stretch.from < from.max(next).plus(MAX_WAIT_MS) {
            from = from.max(stretch.until);
        } else {
            until = until.min(stretch.from);
        }
    }
    Window { from, until: until.max(from) }
}

fn renew(
    fields: &mut Fields,
    config: &PoolConfig,
    held: HeldLease,
) -> Result<Option<Window>, Error> {
    let (old, expires) = (fields.lease_record(held.0)?, fields.now.plus(config.lease_ms()));
    if old.token != Some(held.1) || old.expires <= fields.now {
        return Ok(None);
    }
    let new =
        LeaseRecord { until: old.until.max(expires), expires: old.expires.max(expires), ..old };
    // Its holder goes on to the end of the window that it has, and then acquires anew.
    if fields.times_to_skip(held.0)?.overlap(new.window()) {
        return Ok(None);
    }
    fields.put_lease_record(held.0, new)?;
    Ok(Some(new.window()))
}

fn release(
    fields: &mut Fields,
    config: &PoolConfig,
    (worker, token): HeldLease,
    used_until: UnixMillis,
) -> Result<(), Error> {
    let LeaseRecord { token: holder, from, until, .. } = fields.lease_record(worker)?;
    if holder != Some(token) {
        return Ok(());
    }
    // The holder may have used a renewal that the store has lost, so the stored end is no limit.
    let latest = until.max(fields.now.plus(config.lease_ms()));
    let until = used_until.min(latest).max(from);
    fields.put_lease_record(worker, LeaseRecord { from, until, ..LeaseRecord::default() })
}

/// Each of `workers` once, beginning after `last`.
pub(crate) fn in_turn(
    workers: &RangeInclusive<u32>,
    last: u32,
) -> impl Iterator<Item = u32> + use<> {
    let later = workers.clone().filter(move |&worker| worker > last);
    later.chain(workers.clone().filter(move |&worker| worker <= last))
}
