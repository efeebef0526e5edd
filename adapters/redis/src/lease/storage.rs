//! The pool's hash, for a server: read whole, and changed only if what was read still stands.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use redis::{Cmd, FromRedisValue};
use tallymark_core::UnixMillis;
use tallymark_std::{
    Error, ErrorKind,
    adapter::{
        LeaseProvider, ProcessLocal, locked, outcome_unknown,
        pool::{Change, Fields, MissingPoolPolicy, PoolStorage, Work},
        random,
    },
};

use super::client::Client;
use crate::{
    address::Address,
    link::{Call, Link},
    script::{self, Script},
};

#[derive(Debug)]
pub(crate) struct RedisPool {
    address: Arc<Address>,
    script: Script,
    link: ProcessLocal<Mutex<Option<Link>>>,
}

impl RedisPool {
    pub fn new(address: Arc<Address>) -> Self {
        Self { address, script: Script::new(script::POOL_FIELDS), link: ProcessLocal::new() }
    }

    fn call<T: FromRedisValue>(
        &self,
        link: &mut Link,
        action: &str,
        arguments: impl Fn(&mut Cmd),
    ) -> Result<T, Error> {
        let call = Call {
            script: &self.script,
            keys: &[&self.address.key("pool")],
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

    fn transact(&self, may_write: bool, work: Work<'_>) -> Result<(), Error> {
        let mut link = locked(self.link.get());
        let link = link.get_or_insert_with(|| Link::new(self.address.clone()));
        let started = Instant::now();
        while started.elapsed() < self.address.timeout {
            let (now, stored): (u64, HashMap<String, String>) = self.call(link, "read", |_| {})?;
            let mut fields = Fields::new(stored, UnixMillis(now));
            work(&mut fields)?;
            // A repeat changes nothing, but what it acknowledges may not have reached the replicas.
            if !(fields.have_changed() || may_write && self.address.replicas > 0) {
                return Ok(());
            }
            let nonce = random()?;
            let is_committed = self.call(link, "commit", |command| {
                command.arg(nonce);
                for Change { name, old, new } in fields.touched() {
                    command.arg(name).arg(old.unwrap_or("")).arg(new.unwrap_or(""));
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
        if self.address.creates_store {
            MissingPoolPolicy::MayBeLost
        } else {
            MissingPoolPolicy::Lost
        }
    }

    fn own_lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        Some(Box::new(Client::new(self.address.clone())))
    }
}
