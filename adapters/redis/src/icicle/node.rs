use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark_std::{
    Error,
    os::{ProcessLocal, locked},
};

use crate::{
    address::Address,
    link::{Call, Link},
    script::Script,
};

/// How a call failed. Its text must include Redis's error reply, if there was one.
pub type NodeError = Box<dyn std::error::Error + Send + Sync>;

/// One Redis node, through a client of your choice. Give the client a timeout.
pub trait IcicleNode: Send {
    /// Names the node in errors, so it should have no password.
    fn name(&self) -> String;

    /// Runs `script` with these keys and arguments, and gives the integers of its reply.
    fn eval(
        &mut self,
        script: &'static str,
        keys: &[&str],
        arguments: &[&str],
    ) -> Result<Vec<i64>, NodeError>;
}

pub(super) struct Node {
    address: Arc<Address>,
    link: ProcessLocal<Mutex<Option<(Link, Script)>>>,
}

impl Node {
    pub fn at(url: &str) -> Result<Self, Error> {
        Ok(Self { address: Arc::new(Address::parse(url)?), link: ProcessLocal::new() })
    }
}

impl IcicleNode for Node {
    fn name(&self) -> String {
        self.address.to_string()
    }

    /// Tries once, as the caller can turn to another node.
    fn eval(
        &mut self,
        script: &'static str,
        keys: &[&str],
        arguments: &[&str],
    ) -> Result<Vec<i64>, NodeError> {
        let mut link = locked(self.link.get());
        let (link, script) =
            link.get_or_insert_with(|| (Link::new(self.address.clone()), Script::new(script)));
        let call = Call {
            script,
            keys,
            waits_for_replicas: arguments != ["0"],
            retry_for: Duration::ZERO,
        };
        Ok(link.call(&call, &mut false, |command, _| _ = command.arg(arguments))?)
    }
}
