//! The rules of leases, which Redis's `pool.lua` repeats.

use std::{ops::RangeInclusive, time::Duration};

use tallymark_core::{UnixMillis, Window};

use super::{Fields, Shape, WorkerPool, records::Tenancy};
use crate::{
    Error, ErrorKind,
    lease::{Ask, Held, Leased, Lessor},
};

/// Why a client whose clock is `ahead_ms` of the pool's gets no lease.
pub fn clock_is_off(ahead_ms: i64) -> String {
    let side = if ahead_ms > 0 { "ahead of" } else { "behind" };
    let seconds = ahead_ms.unsigned_abs() as f64 / 1e3;
    format!("this host's clock is {seconds:.1} s {side} its own; set them right")
}

impl Lessor for WorkerPool {
    fn place(&self) -> String {
        self.storage().map(|storage| storage.place()).unwrap_or_default()
    }

    fn acquire(&mut self, ask: &Ask) -> Result<Leased, Error> {
        self.change(|fields, shape| acquire(fields, &shape, ask))
    }

    fn renew(
        &mut self,
        held: &[Held],
        _: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error> {
        self.change(|fields, shape| {
            let end = |&held| Ok(renew(fields, &shape, held)?.map(|window| window.until));
            held.iter().map(end).collect()
        })
    }

    fn release(
        &mut self,
        (worker, token): Held,
        used_until: UnixMillis,
        _: Option<Duration>,
    ) -> Result<(), Error> {
        self.change(|fields, _| match fields.tenancy(worker)? {
            Tenancy { token: holder, from, until, .. } if holder == Some(token) => {
                let until = used_until.min(until).max(from);
                fields.put_tenancy(worker, Tenancy { from, until, ..Tenancy::default() })
            }
            _ => Ok(()),
        })
    }
}

fn acquire(fields: &mut Fields, shape: &Shape, ask: &Ask) -> Result<Leased, Error> {
    let (now, lease_time) = (fields.now, shape.lease_time);
    let ahead_ms = ask.now().0.wrapping_sub(now.0).cast_signed();
    if ask.layout != shape.layout {
        let message = format!("the pool's layout is {}", shape.layout);
        return Err(Error::new(ErrorKind::InvalidInput, message));
    } else if ahead_ms.unsigned_abs() > (shape.lease_ms() / 3).max(1000) {
        return Err(Error::new(ErrorKind::Clock, clock_is_off(ahead_ms)));
    }
    if let Some(worker) = fields.get(&format!("t{}", ask.token))?
        && let Some(window) = renew(fields, shape, (worker, ask.token))?
    {
        return Ok(Leased { worker, window, lease_time });
    }
    // In turn, so that the one that has rested longest comes first.
    for worker in in_turn(&shape.leases, fields.require("cursor")?) {
        let last = fields.tenancy(worker)?;
        // An owner is reason enough, should its mark have been lost.
        if last.lapses > now
            || fields.has(&format!("x{worker}"))
            || fields.title(worker)?.is_taken()
        {
            continue;
        }
        let from = last.until.max(UnixMillis(fields.require("not_before")?)).max(ask.next.min(now));
        let lapses = now.plus(shape.lease_ms());
        let until = from.max(lapses);
        fields.put_tenancy(worker, Tenancy { token: Some(ask.token), from, until, lapses })?;
        fields.put("cursor", worker);
        fields.put("used", 1);
        return Ok(Leased { worker, window: Window { from, until }, lease_time });
    }
    Err(Error::new(ErrorKind::NoWorkerId, "no worker id is free"))
}

fn renew(fields: &mut Fields, shape: &Shape, held: Held) -> Result<Option<Window>, Error> {
    let (old, lapses) = (fields.tenancy(held.0)?, fields.now.plus(shape.lease_ms()));
    if old.token != Some(held.1) || old.lapses <= fields.now {
        return Ok(None);
    }
    let new = Tenancy { until: old.until.max(lapses), lapses: old.lapses.max(lapses), ..old };
    fields.put_tenancy(held.0, new)?;
    Ok(Some(Window { from: new.from, until: new.until }))
}

/// Each of `workers` once, beginning after `last`.
pub(super) fn in_turn(
    workers: &RangeInclusive<u32>,
    last: u32,
) -> impl Iterator<Item = u32> + use<> {
    let later = workers.clone().filter(move |&worker| worker > last);
    later.chain(workers.clone().filter(move |&worker| worker <= last))
}
