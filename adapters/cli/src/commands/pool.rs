//! A server's pool of worker ids, reached through the server or directly in its store.

use clap::Args;
use serde_json::json;
use tallymark::{Error, Store, UnixMillis};
use tallymark_http::{Client, is_http_url};
use tallymark_pool::{PoolSnapshot, PoolWorker, Rewound, WorkerPool, WorkerUse};

use crate::{
    args::Global,
    failure::{Failure, tell},
    output::Output,
};

#[derive(Debug, Args)]
pub struct PoolLocation {
    // `open` reads TALLYMARK_SERVER. If clap did, `worker list` on a client would list the pool.
    /// The server that keeps the pool [default: the pool in --store, or else TALLYMARK_SERVER's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

pub enum Pool {
    InStore(WorkerPool),
    OnServer(Client),
}

impl PoolLocation {
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    pub fn open(&self, global: &Global) -> Result<Pool, Failure> {
        let variable = std::env::var("TALLYMARK_SERVER")
            .ok()
            .filter(|url| is_http_url(url) && !global.has_store_url());
        match self.server.as_deref().or(variable.as_deref()) {
            Some(url) => Ok(Pool::OnServer(global.client(url)?)),
            None => Pool::of(&global.open_store()?, global),
        }
    }
}

impl Pool {
    /// The pool of the store that the global options name.
    pub fn of(store: &Store, global: &Global) -> Result<Self, Failure> {
        Ok(match global.store_server() {
            Some(url) => Self::OnServer(global.client(url)?),
            None => Self::InStore(WorkerPool::of(store)?),
        })
    }

    pub fn snapshot(&self) -> Result<PoolSnapshot, Error> {
        match self {
            Self::InStore(pool) => pool.snapshot(),
            Self::OnServer(client) => client.snapshot(),
        }
    }

    pub fn retire(&self, worker: u32, owner: Option<&str>) -> Result<PoolWorker, Error> {
        match self {
            Self::InStore(pool) => pool.retire(worker, owner),
            Self::OnServer(client) => client.retire(worker, owner),
        }
    }

    pub fn free(&self, worker: u32, not_before: UnixMillis) -> Result<PoolWorker, Error> {
        match self {
            Self::InStore(pool) => pool.free(worker, not_before),
            Self::OnServer(client) => client.free(worker, not_before),
        }
    }

    pub fn repair(
        &self,
        worker: Option<u32>,
        wrong_from: Option<UnixMillis>,
    ) -> Result<Vec<Rewound>, Error> {
        match self {
            Self::InStore(pool) => pool.repair(worker, wrong_from),
            Self::OnServer(client) => client.repair(worker, wrong_from),
        }
    }

    pub fn has_permanent_workers(&self) -> bool {
        let is_permanent = |entry: &PoolWorker| entry.is_retired || !entry.owners.is_empty();
        self.snapshot().is_ok_and(|snapshot| snapshot.workers.iter().any(is_permanent))
    }
}

pub fn print(entry: &PoolWorker, output: &mut Output) -> Result<(), Failure> {
    let (worker, state) = (entry.worker, entry.state.name());
    let time = Some(entry.not_before).filter(|time| time.0 > 0).map(|time| time.to_string());
    let mut plain = format!("{worker} {state}");
    if entry.is_retired && entry.state == WorkerUse::Conflict {
        plain += " retired";
    }
    plain.extend(time.iter().map(|time| format!(" not_before={time}")));
    plain
        .extend(entry.owners.iter().map(|owner| format!("\t{}={}", owner.kind.name(), owner.name)));
    output.result(plain, || {
        let owners = entry.owners.iter();
        let owners: Vec<_> = owners
            .map(|it| json!({ "kind": it.kind.name(), "name": it.name, "since": it.since.to_string() }))
            .collect();
        json!({ "worker": worker, "state": state, "retired": entry.is_retired, "not_before": time, "owners": owners })
    })
}

/// Prints what was repaired, and fails if anything was left.
pub fn print_repair(done: &[Rewound], output: &mut Output) -> Result<(), Failure> {
    for &Rewound { worker, old_end, new_end } in done {
        let Some(new_end) = new_end else { continue };
        let (new, old) = (new_end.to_string(), old_end.to_string());
        match worker {
            Some(worker) => output.result(
                format_args!("{worker} window_end={new} was={old}"),
                || json!({ "worker": worker, "window_end": new, "was": old }),
            ),
            None => output.result(
                format_args!("pool not_before={new} was={old}"),
                || json!({ "worker": null, "not_before": new, "was": old }),
            ),
        }?;
    }
    let left = Vec::from_iter(done.iter().filter(|it| it.new_end.is_none()).map(|it| it.old_end));
    let Some(earliest) = left.iter().min() else {
        tell(match done {
            [] => "no worker id needs repair",
            _ => "restart any server or client that made ids while the clock was wrong",
        });
        return Ok(());
    };
    Err(Failure::Refused(format!(
        "{} worker ids were not repaired: they may have used every time from now to {earliest} or \
         later. Check the clock. If they were spoiled before the pool was upgraded, it has no record \
         of their earlier leases; give the earliest time that the wrong clock showed, with --wrong-from",
        left.len()
    )))
}
