//! A server's pool: leases, devices, and what operators do.

use std::{sync::Mutex, time::Duration};

use reqwest::Method;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tallymark_core::{Enrolment, Layout, UnixMillis, UtcOffset, Window};
use tallymark_pool::{PoolSnapshot, PoolWorker, Rewound};
use tallymark_std::{
    Error, ErrorKind, Warning,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
    os::locked,
};
use tallymark_wire as wire;
use tallymark_wire::{Text, to_json};

use crate::client::{Client, escaped, with_json};

/// The pools that have answered at one URL, and how many of them a warning has covered.
#[derive(Debug, Default)]
pub(crate) struct PoolsMet(Mutex<(Vec<u64>, usize)>);

impl PoolsMet {
    /// A server of an older release names no pool.
    fn note(&self, identity: Option<Text<u64>>) {
        let (met, _) = &mut *locked(&self.0);
        let new = identity.map(|it| it.0).filter(|identity| !met.contains(identity));
        met.extend(new);
    }

    fn has_news(&self) -> bool {
        let (met, reported) = &mut *locked(&self.0);
        met.len() > std::mem::replace(reported, met.len()).max(1)
    }
}

impl Client {
    /// The pool as it stands.
    pub fn snapshot(&self) -> Result<PoolSnapshot, Error> {
        self.get::<wire::Pool>("/v1/workers")?.into_snapshot().ok_or_else(|| self.garbled())
    }

    /// Enrols a device whose flash grants windows of this length.
    pub fn enrol(
        &self,
        serial: &str,
        layout: Option<Layout>,
        window_ms: u32,
    ) -> Result<Enrolment, Error> {
        // A URL cannot say these.
        if ["", ".", ".."].contains(&serial) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                format!("{serial:?} cannot be a serial number"),
            ));
        }
        let body = to_json(&wire::Enrol { layout: layout.map(Text), window_ms: Some(window_ms) });
        let path = format!("/v1/devices/{}", escaped(serial));
        let reply: serde_json::Value = self.repeatable(Method::PUT, &path, Some(&body), None)?;
        Enrolment::parse(&to_json(&reply)).map_err(|_| self.garbled())
    }

    /// Takes a worker id out of use, or drops one owner's claim.
    pub fn retire(&self, worker: u32, owner: Option<&str>) -> Result<PoolWorker, Error> {
        self.change_worker(worker, "retire", &wire::Retire { owner: owner.map(Into::into) })
    }

    /// Lets a retired worker id be given out again.
    pub fn free(&self, worker: u32, not_before: UnixMillis) -> Result<PoolWorker, Error> {
        self.change_worker(worker, "free", &wire::Free { not_before_ms: not_before.0 })
    }

    /// Brings back the worker ids that a wrong clock has left in the future.
    pub fn repair(
        &self,
        worker: Option<u32>,
        wrong_from: Option<UnixMillis>,
    ) -> Result<Vec<Rewound>, Error> {
        let body = wire::Repair { worker, wrong_from_ms: wrong_from.map(|time| time.0) };
        let done: wire::Repaired = self.post_once("/v1/workers/repair", &body)?;
        Ok(done.rewound.into_iter().map(Into::into).collect())
    }

    fn change_worker(
        &self,
        worker: u32,
        verb: &str,
        body: &impl Serialize,
    ) -> Result<PoolWorker, Error> {
        let entry: wire::Worker = self.post_once(&format!("/v1/workers/{worker}/{verb}"), body)?;
        entry.into_entry().ok_or_else(|| self.garbled())
    }

    fn post_once<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = to_json(body);
        let sent =
            self.attempt(Method::POST, path, self.timeout(), |it| with_json(it, Some(&body)));
        let reply = sent.map_err(|failure| failure.into_error())?;
        self.parse(&reply.body)
    }
}

impl LeaseProvider for Client {
    fn location(&self) -> String {
        self.url().into()
    }

    fn layout(&mut self) -> Result<Layout, Error> {
        let info: wire::Info = self.get("/v1/info")?;
        self.pools_met().note(info.pool);
        Ok(info.layout.0)
    }

    fn admit_sid_offset(&mut self, offset: UtcOffset) -> Result<(), Error> {
        let body = to_json(&wire::SidOffset { utc_offset: Text(offset) });
        self.repeatable::<IgnoredAny>(Method::PUT, "/v1/sid-offset", Some(&body), None).map(drop)
    }

    fn acquire(&mut self, wanted: &LeaseRequest) -> Result<LeaseGrant, Error> {
        // Each attempt has its own clock reading, or the wait would pass for skew.
        let lease: wire::Lease = self.repeating(Method::POST, "/v1/leases", None, |request| {
            let body = wire::Acquire {
                token: Some(Text(wanted.token)),
                layout: Some(Text(wanted.layout)),
                now_ms: Some(wanted.now().0),
                next_ms: Some(wanted.next.0),
            };
            with_json(request, Some(&to_json(&body)))
        })?;
        self.pools_met().note(lease.pool);
        let window = Window { from: UnixMillis(lease.from_ms), until: UnixMillis(lease.until_ms) };
        Ok(LeaseGrant::new(lease.worker, window, Duration::from_millis(lease.lease_ms)))
    }

    fn renew(
        &mut self,
        held: &[HeldLease],
        time_limit: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error> {
        let leases =
            held.iter().map(|&(worker, token)| wire::Holding { worker, token: Text(token) });
        let body = to_json(&wire::Renew { leases: leases.collect() });
        let renewed: wire::Renewed =
            self.repeatable(Method::POST, "/v1/leases/renew", Some(&body), time_limit)?;
        self.pools_met().note(renewed.pool);
        let ends = renewed.leases.iter().map(|lease| lease.until_ms.map(UnixMillis));
        let is_ours = renewed.leases.iter().map(|it| it.worker).eq(held.iter().map(|it| it.0));
        is_ours.then(|| ends.collect()).ok_or_else(|| self.garbled())
    }

    fn release(
        &mut self,
        (worker, token): HeldLease,
        used_until: UnixMillis,
        time_limit: Option<Duration>,
    ) -> Result<(), Error> {
        let body = to_json(&wire::Release {
            worker,
            token: Text(token),
            used_until_ms: Some(used_until.0),
        });
        self.repeatable::<IgnoredAny>(Method::POST, "/v1/leases/release", Some(&body), time_limit)
            .map(drop)
    }

    fn take_warnings(&mut self) -> Vec<Warning> {
        let warning = || Warning::AnotherPool { url: self.url().into() };
        Vec::from_iter(self.pools_met().has_news().then(warning))
    }
}
