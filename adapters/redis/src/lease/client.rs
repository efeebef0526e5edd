//! Calls the pool's script. Every action is safe to repeat.

use std::{str::FromStr, sync::Arc, time::Duration};

use redis::Cmd;
use tallymark_core::{Layout, UnixMillis, UtcOffset, Window};
use tallymark_pool::{ALL_AHEAD, MOVED, check_sid_offset, clock_is_off};
use tallymark_std::{
    Error, ErrorKind, Warning,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
};

use crate::{
    address::Address,
    inspect::replicas_against_a_split,
    link::{Call, Link},
    script::{self, Script},
};

#[derive(Debug)]
pub(crate) struct Client {
    pub link: Link,
    script: Script,
    key: String,
    /// How many replicas the node had at the last acquisition.
    connected_replicas: u16,
    has_warned: bool,
}

/// What follows the `ok` of a reply.
pub(super) struct ReplyFields {
    fields: std::vec::IntoIter<String>,
    address: Arc<Address>,
}

impl Client {
    pub fn new(address: Arc<Address>) -> Self {
        let script = Script::new(script::POOL);
        let (key, link) = (address.key("pool"), Link::new(address));
        Self { script, key, link, connected_replicas: 0, has_warned: false }
    }

    pub(super) fn call(
        &mut self,
        action: &str,
        arguments: impl Fn(&mut Cmd) -> &mut Cmd,
    ) -> Result<ReplyFields, Error> {
        self.call_within(None, action, arguments)
    }

    fn call_within(
        &mut self,
        retry_for: Option<Duration>,
        action: &str,
        arguments: impl Fn(&mut Cmd) -> &mut Cmd,
    ) -> Result<ReplyFields, Error> {
        let call = Call {
            script: &self.script,
            keys: &[&self.key],
            waits_for_replicas: action != "release",
            retry_for: retry_for.unwrap_or(self.link.address.timeout),
        };
        let replicas = self.link.address.replicas;
        let reply: Vec<String> = self.link.call(&call, &mut false, |command, is_first| {
            arguments(command.arg(action).arg(is_first).arg(replicas));
        })?;
        let mut fields =
            ReplyFields { fields: reply.into_iter(), address: self.link.address.clone() };
        let key = &self.key;
        let (kind, why) = match fields.next::<String>()?.as_str() {
            "ok" => return Ok(fields),
            "missing" => (
                ErrorKind::NoWorkerId,
                format!("the pool {key} is missing; create it with `tallymark redis init`"),
            ),
            "full" => (ErrorKind::NoWorkerId, "no worker id is free".into()),
            "ahead" => (ErrorKind::Clock, ALL_AHEAD.into()),
            "moved" => (ErrorKind::Suspended, MOVED.into()),
            "newer" => (
                ErrorKind::NewerFormat,
                format!("{key} is from a newer release; upgrade Tallymark"),
            ),
            "layout" => (
                ErrorKind::InvalidInput,
                format!("the pool's layout is {}", fields.next::<String>()?),
            ),
            "in use" => (
                ErrorKind::Refused,
                format!(
                    "worker id {} is on lease, or has ids ahead of the clock",
                    fields.next::<u32>()?
                ),
            ),
            "skew" => (ErrorKind::Clock, clock_is_off(fields.next()?)),
            _ => return Err(fields.damaged()),
        };
        Err(Error::new(kind, format!("{}: {why}", self.link.address)))
    }
}

impl LeaseProvider for Client {
    fn location(&self) -> String {
        self.link.address.to_string()
    }

    fn layout(&mut self) -> Result<Layout, Error> {
        self.call("layout", |command| command)?.next()
    }

    fn admit_sid_offset(&mut self, offset: UtcOffset) -> Result<(), Error> {
        let stored = self.call("sid_offset", |command| command.arg(offset.to_string()))?.next()?;
        check_sid_offset(&self.link.address, stored, offset)
    }

    fn acquire(&mut self, wanted: &LeaseRequest) -> Result<LeaseGrant, Error> {
        let mut fields = self.call("acquire", |command| {
            command
                .arg(wanted.token)
                .arg(wanted.layout.to_string())
                .arg(wanted.now().0)
                .arg(wanted.next.0)
        })?;
        let worker = fields.next()?;
        let window = Window { from: UnixMillis(fields.next()?), until: UnixMillis(fields.next()?) };
        let lease_time = Duration::from_millis(fields.next()?);
        self.connected_replicas = fields.next()?;
        Ok(LeaseGrant::new(worker, window, lease_time))
    }

    fn renew(
        &mut self,
        held: &[HeldLease],
        retry_for: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error> {
        let mut fields = self.call_within(retry_for, "renew", |command| command.arg(held))?;
        held.iter().map(|_| fields.next().map(|end| (end > 0).then_some(UnixMillis(end)))).collect()
    }

    fn release(
        &mut self,
        held: HeldLease,
        used_until: UnixMillis,
        retry_for: Option<Duration>,
    ) -> Result<(), Error> {
        self.call_within(retry_for, "release", |command| command.arg(held).arg(used_until.0))
            .map(drop)
    }

    /// Only for a URL that waits for replicas, and so seems to be safe.
    fn take_warnings(&mut self) -> Vec<Warning> {
        let wanted = self.link.address.replicas;
        let needed = replicas_against_a_split(self.connected_replicas);
        let warns = (1..needed).contains(&wanted) && !self.has_warned;
        self.has_warned |= warns;
        Vec::from_iter(warns.then_some(Warning::TooFewReplicas { wanted, needed }))
    }
}

impl ReplyFields {
    pub fn next<T: FromStr>(&mut self) -> Result<T, Error> {
        self.fields.next().and_then(|field| field.parse().ok()).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        let (address, key) = (&self.address, self.address.key("pool"));
        Error::new(
            ErrorKind::Damaged,
            format!("{address}: {key} is damaged; delete it, and run `tallymark redis init`"),
        )
    }
}
