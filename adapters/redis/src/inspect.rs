//! What a node's settings can lose.

use std::sync::Arc;

use redis::cmd;
use tallymark_std::{
    Error, Finding,
    Severity::{self, Fail, Warn},
};

use crate::{address::Address, link::Link};

const NO_SYNC_ON_REWRITE: &str = "nothing is synced while Redis rewrites its log or saves a snapshot, \
    so a power cut then loses changes, and values repeat; set no-appendfsync-on-rewrite no";

/// Checks a node's version, eviction, persistence and replication. An error is a bad URL.
pub fn inspect(url: &str) -> Result<Vec<Finding>, Error> {
    Ok(node(&mut Link::new(Arc::new(Address::parse(url)?))))
}

pub(crate) fn node(link: &mut Link) -> Vec<Finding> {
    let info = match link.query::<String>(&cmd("INFO")) {
        Ok(info) => info,
        // A managed service may have renamed the command away.
        Err(error)
            if ["NOPERM", "unknown command"].iter().any(|it| error.to_string().contains(it)) =>
        {
            let message = format!(
                "{error}; without INFO its settings are unknown, and a failover can go unnoticed"
            );
            return vec![Finding::new(Warn, "Redis", message)];
        }
        Err(error) => return vec![Finding::new(Fail, "Redis", error)],
    };
    let field = |name: &str| {
        info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or("")
    };
    let mut setting = |name: &str| {
        link.query::<(String, String)>(cmd("CONFIG").arg("GET").arg(name))
            .ok()
            .map(|(_, value)| value)
    };
    let pauses_syncing = setting("no-appendfsync-on-rewrite").is_some_and(|value| value == "yes");
    let has_log = field("aof_enabled") == "1";
    let persistence = match persistence(has_log, setting("appendfsync"), setting("save")) {
        (Severity::Ok, _) if pauses_syncing => (Warn, NO_SYNC_ON_REWRITE.into()),
        found => found,
    };
    let replicas = field("connected_slaves").parse().unwrap_or(0);
    [
        ("Redis", version(&link.address, field("redis_version"))),
        ("Redis eviction", eviction(field("maxmemory_policy"))),
        ("Redis persistence", persistence),
        ("Redis replication", replication(field("role"), replicas, link.address.replicas)),
    ]
    .map(|(check, (severity, message))| Finding::new(severity, check, message))
    .into()
}

pub(crate) fn version(address: &Address, version: &str) -> (Severity, String) {
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    match numbers[..] >= [6, 2][..] {
        true => (Severity::Ok, format!("{address} is version {version}")),
        false => (Fail, format!("{address} is version {version}; 6.2 or later is needed")),
    }
}

/// Only Icicle's short lock has a time to live, so the volatile policies leave the rest alone.
fn eviction(policy: &str) -> (Severity, String) {
    match policy.starts_with("allkeys") {
        true => (
            Warn,
            format!("{policy} can evict counters and leases; set maxmemory-policy noeviction"),
        ),
        false => (Severity::Ok, format!("the policy is {policy}")),
    }
}

fn persistence(has_log: bool, sync: Option<String>, save: Option<String>) -> (Severity, String) {
    let loss = match (has_log, sync.as_deref(), save.as_deref()) {
        (true, Some("always"), _) => return (Severity::Ok, "every change is synced first".into()),
        (true, None, _) => {
            "appendfsync cannot be read, and a power cut loses changes unless it is always"
        }
        (true, ..) => "a power cut loses the last seconds",
        (false, _, Some("")) => "there is none, so a restart loses everything",
        (false, ..) => "a crash loses every change since the last snapshot",
    };
    (Warn, format!("{loss}, and values then repeat; set appendonly yes and appendfsync always"))
}

/// The fewest replicas that make a majority of the nodes with their master. Only one side of a split
/// can have that many.
pub(crate) fn replicas_against_a_split(connected: u16) -> u16 {
    connected.div_ceil(2)
}

fn replication(role: &str, connected: u16, wanted: u16) -> (Severity, String) {
    let needed = replicas_against_a_split(connected);
    match connected {
        _ if role != "master" => (Fail, "this node is a replica; name its master".into()),
        _ if connected < wanted => {
            (Fail, format!("the URL wants {wanted} replicas, and {connected} are connected"))
        }
        0 => (Severity::Ok, "there are no replicas to fail over to".into()),
        _ if connected == wanted => (Severity::Ok, "every replica acknowledges each change".into()),
        _ if wanted > 0 && wanted < needed => (
            Warn,
            format!(
                "with replicas={wanted} of {connected}, a split in the network can leave two masters, \
                 which give out the same values and ids; replicas={needed} prevents that, and with \
                 replicas={connected} no failover loses a change"
            ),
        ),
        _ => (Warn, format!("a failover can lose changes; add replicas={connected} to the URL")),
    }
}
