//! Calls the pool's script. Every action is safe to repeat.

use std::{str::FromStr, sync::Arc, time::Duration};

use redis::Cmd;
use tallymark_std::{Error, ErrorKind};

use crate::{
    address::Address,
    link::{Call, Link},
    script::{self, Script},
};

#[derive(Debug)]
pub(super) struct Client {
    pub link: Link,
    script: Script,
    key: String,
}

/// What follows the `ok` of a reply.
pub(super) struct Fields {
    fields: std::vec::IntoIter<String>,
    address: Arc<Address>,
}

impl Client {
    pub fn new(address: Arc<Address>) -> Self {
        let script = Script::new(script::POOL);
        Self { script, key: address.key("pool"), link: Link::new(address) }
    }

    pub fn call(
        &mut self,
        action: &str,
        arguments: impl Fn(&mut Cmd) -> &mut Cmd,
    ) -> Result<Fields, Error> {
        self.call_within(self.link.address.timeout, action, arguments)
    }

    pub fn call_within(
        &mut self,
        patience: Duration,
        action: &str,
        arguments: impl Fn(&mut Cmd) -> &mut Cmd,
    ) -> Result<Fields, Error> {
        let call = Call {
            script: &self.script,
            keys: &[&self.key],
            waits_for_replicas: action != "release",
            patience,
        };
        let reply: Vec<String> = self.link.call(&call, &mut false, |command, is_first| {
            arguments(command.arg(action).arg(is_first));
        })?;
        let mut fields = Fields { fields: reply.into_iter(), address: self.link.address.clone() };
        let key = &self.key;
        let (kind, why) = match fields.next::<String>()?.as_str() {
            "ok" => return Ok(fields),
            "missing" => (
                ErrorKind::NoWorkerId,
                format!("the pool {key} is missing; create it with `tallymark redis init`"),
            ),
            "full" => (ErrorKind::NoWorkerId, "no worker id is free".into()),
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
            "skew" => {
                let seconds = fields.next::<f64>()? / 1e3;
                let side = if seconds > 0.0 { "ahead of" } else { "behind" };
                (
                    ErrorKind::Clock,
                    format!(
                        "this host's clock is {:.1} s {side} its own; set them right",
                        seconds.abs()
                    ),
                )
            }
            _ => return Err(fields.damaged()),
        };
        Err(Error::new(kind, format!("{}: {why}", self.link.address)))
    }
}

impl Fields {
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
