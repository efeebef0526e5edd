//! The Redis adapter, on real servers.

mod backlog;
mod comparison;
mod conformance;
mod damage;
mod deployments;
mod devices;
mod icicle;
mod journal;
mod lease_rules;
mod leases;
mod pool_backup;
mod pool_clock;
mod pool_failover;
mod sales;
mod store;
mod suspension;
mod upgrade;

use std::time::Duration;

use tallymark::{
    Error, ErrorKind, HoldOp, Request, Store,
    backend::{Backend, Call, CallAnswer},
};
use tallymark_redis_rig::{Server, assert_distinct};

const DATA: &str = "tallymark:{default}:store";
const INDEX: &str = "tallymark:{default}:index";
const MINUTE: Option<Duration> = Some(Duration::from_secs(60));
const HOUR_MS: i64 = 3_600_000;

fn open(url: &str) -> Store {
    tallymark::open(url).unwrap()
}

/// Sends the calls once, as a `Store` sends those of concurrent callers.
fn run_calls(store: &Store, calls: &[Call<'_>]) -> Vec<CallAnswer> {
    store.wrapped().unwrap().run_calls(calls)
}

/// Makes `count` holds that last a minute, each with `units(index)` of the stock.
fn hold_many(store: &Store, stock: &str, count: u64, units: impl Fn(u64) -> u64) {
    let holds =
        Vec::from_iter((0..count).map(|at| (format!("{stock}/{at}"), [(stock, units(at))])));
    for holds in holds.chunks(10_000) {
        let creates = holds
            .iter()
            .map(|(key, items)| Request::hold(key, HoldOp::Create { items, ttl: MINUTE }));
        assert!(store.batch(&Vec::from_iter(creates)).unwrap().iter().all(Result::is_ok));
    }
}

/// How many members of the index begin with this letter.
fn members(server: &Server, kind: char) -> u64 {
    server.run(&format!("ZLEXCOUNT {INDEX} ({kind} ({}", char::from(kind as u8 + 1)))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, impl Into<Error>>,
    kind: ErrorKind,
    text: &str,
) {
    let error = outcome.map_err(Into::into).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
