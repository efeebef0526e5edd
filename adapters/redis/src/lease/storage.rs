//! The pool's hash, for the rules in Rust: read whole, and changed only if what was read still stands.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use redis::{Cmd, FromRedisValue};
use tallymark_core::UnixMillis;
use tallymark_std::{
    Error, ErrorKind, SUSPENDED_OFFSET,
    backend::{FieldChange, MissingPoolPolicy, NEWEST_POOL_FORMAT, PoolStep, PoolStorage},
    os::{ProcessLocal, locked, random},
    outcome_unknown,
};

use crate::{
    address::Address,
    link::{Call, Link},
    script::{self, Script},
};

#[derive(Debug)]
pub(crate) struct RedisPool {
    address: Arc<Address>,
    policy: MissingPoolPolicy,
    script: Script,
    link: ProcessLocal<Mutex<Option<Link>>>,
}

impl RedisPool {
    pub fn new(address: Arc<Address>, policy: MissingPoolPolicy) -> Self {
        Self {
            address,
            policy,
            script: Script::new(script::POOL_FIELDS),
            link: ProcessLocal::new(),
        }
    }

    fn call<T: FromRedisValue>(
        &self,
        link: &mut Link,
        action: &str,
        arguments: impl Fn(&mut Cmd),
    ) -> Result<T, Error> {
        let key = self.address.key(if action == "store_format" { "store" } else { "pool" });
        let call = Call {
            script: &self.script,
            keys: &[&key],
            waits_for_replicas: action == "commit",
            retry_for: self.address.timeout,
        };
        let mut may_have_run = false;
        let reply = link.call(&call, &mut may_have_run, |command, is_first| {
            arguments(command.arg(action).arg(is_first));
        });
        reply.map_err(|error| match may_have_run && action == "commit" {
            true => outcome_unknown(error),
            false => error,
        })
    }
}

impl PoolStorage for RedisPool {
    fn location(&self) -> String {
        self.address.to_string()
    }

    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error> {
        let mut link = locked(self.link.get());
        let link = link.get_or_insert_with(|| Link::new(self.address.clone()));
        let started = Instant::now();
        while started.elapsed() < self.address.timeout {
            let (now, stored): (u64, HashMap<String, String>) = self.call(link, "read", |_| {})?;
            let changes = step(&stored, UnixMillis(now))?;
            // A repeat changes nothing, but what it acknowledges may not have reached the replicas.
            if !(changes.iter().any(FieldChange::is_write)
                || may_write && self.address.replicas > 0)
            {
                return Ok(());
            }
            let nonce = random()?;
            let is_committed = self.call(link, "commit", |command| {
                command.arg(nonce);
                for FieldChange { name, old, new } in &changes {
                    command.arg(name).arg(&[old, new].map(|it| it.as_deref().unwrap_or("")));
                }
            })?;
            if is_committed {
                return Ok(());
            }
        }
        let message = format!("{}: others kept changing the pool; try again", self.address);
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    fn missing_pool_policy(&self) -> MissingPoolPolicy {
        self.policy
    }

    fn new_pool_format(&self) -> Result<u32, Error> {
        let mut link = locked(self.link.get());
        let link = link.get_or_insert_with(|| Link::new(self.address.clone()));
        let stored: Option<u16> = self.call(link, "store_format", |_| {})?;
        let is_old = stored.is_some_and(|format| format % SUSPENDED_OFFSET == 1);
        Ok(if is_old { 1 } else { NEWEST_POOL_FORMAT })
    }
}
