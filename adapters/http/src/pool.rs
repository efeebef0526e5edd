//! A server's pool: leases, devices, and what operators do.

use std::time::Duration;

use reqwest::Method;
use serde::{Serialize, de::IgnoredAny};
use tallymark_core::{Enrolment, Layout, UnixMillis, UtcOffset, Window};
use tallymark_pool::{PoolSnapshot, PoolWorker};
use tallymark_std::{
    Error, ErrorKind,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
};
use tallymark_wire as wire;
use tallymark_wire::{Text, to_json};

use crate::client::{Client, escaped, with_json};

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

    fn change_worker(
        &self,
        worker: u32,
        verb: &str,
        body: &impl Serialize,
    ) -> Result<PoolWorker, Error> {
        let (path, body) = (format!("/v1/workers/{worker}/{verb}"), to_json(body));
        let sent =
            self.attempt(Method::POST, &path, self.timeout(), |it| with_json(it, Some(&body)));
        let reply = sent.map_err(|failure| failure.into_error())?;
        self.parse::<wire::Worker>(&reply.body)?.into_entry().ok_or_else(|| self.garbled())
    }
}

impl LeaseProvider for Client {
    fn location(&self) -> String {
        self.url().into()
    }

    fn layout(&mut self) -> Result<Layout, Error> {
        Ok(self.get::<wire::Info>("/v1/info")?.layout.0)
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
}
