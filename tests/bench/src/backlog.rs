//! How long other names wait while 1,000,000 holds of one stock expire in a SQLite store.

use std::{
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tallymark::{
    CounterStore, HoldOp, HoldStore, MAX_BATCH, Request, Sqlite, Stock, Store, SystemClock,
};

use crate::report::{Target, quantile, row};

const HOLDS: u64 = 1_000_000;
const TTL: Option<Duration> = Some(Duration::from_secs(600));
const BETWEEN_CALLS: Duration = Duration::from_millis(5);

/// As the first argument, has the benchmark call other names until the backlog is gone, and print its p99.
pub const NEIGHBOUR: &str = "--beside-backlog";

pub fn run(scratch: &Path) {
    let path = scratch.join("store.db");
    fill(&path);
    let store = an_hour_later(&path);
    let mut neighbour = Command::new(std::env::current_exe().unwrap());
    let neighbour = neighbour.arg(NEIGHBOUR).arg(&path).stdout(Stdio::piped()).spawn().unwrap();

    let (reads, here) = thread::scope(|scope| {
        // What a server does, and a buyer who has to wait for the stock.
        scope.spawn(|| store.expire_due_holds().unwrap());
        scope.spawn(|| {
            assert_eq!(store.clone().reserve("seats", HOLDS).unwrap(), HOLDS);
            store.clone().next("done").unwrap();
        });
        let reads = scope.spawn(|| {
            p99_until_done(store.clone(), |store, _| {
                let stock = store.stock("seats").unwrap().unwrap();
                assert_eq!(stock.held(), 0);
            })
        });
        let here =
            p99_until_done(store.clone(), |store, turn| call_another_name(store, "here", turn));
        (reads.join().unwrap(), here)
    });
    let printed = String::from_utf8(neighbour.wait_with_output().unwrap().stdout).unwrap();
    for (work, p99) in [
        ("other names while 1,000,000 holds expire, p99", here),
        ("the same from another process", printed.trim().parse().unwrap()),
        ("reading the expired stock meanwhile, p99", reads),
    ] {
        row(work, "ms", p99, ("limit", 50.0), Target::AtMost(1.0));
    }
}

pub fn print_p99(path: &Path) {
    let call = |store: &mut Store, turn| call_another_name(store, "there", turn);
    println!("{}", p99_until_done(an_hour_later(path), call));
}

fn an_hour_later(path: &Path) -> Store {
    Sqlite::new(path).clock(|| SystemClock::read().plus(3_600_000)).open().unwrap()
}

/// One hold in 10,000 is on one of the other stocks.
fn fill(path: &Path) {
    let mut store = Sqlite::new(path).without_sync().open().unwrap();
    for (name, units) in [("seats", HOLDS), ("here", Stock::MAX_UNITS), ("there", Stock::MAX_UNITS)]
    {
        store.init(name, units, false).unwrap();
    }
    for first in (0..HOLDS).step_by(MAX_BATCH) {
        let keys = Vec::from_iter((first..).take(MAX_BATCH).map(|at| format!("order-{at:010}")));
        let create = HoldOp::Create { items: &[("seats", 1)], ttl: TTL };
        let requests = Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)));
        assert!(store.batch(&requests).unwrap().iter().all(Result::is_ok));
        store.create_hold(&format!("other-{first}"), &[("here", 1), ("there", 1)], TTL).unwrap();
    }
}

fn call_another_name(store: &mut Store, name: &str, turn: u64) {
    let key = format!("{name}-{}", turn / 4);
    match turn % 4 {
        0 => assert!(store.next(name).unwrap() > 0),
        1 => assert_eq!(store.reserve(name, 1).unwrap(), 1),
        2 => assert!(store.create_hold(&key, &[(name, 1)], TTL).unwrap().changed),
        _ => assert!(store.complete_hold(&key).unwrap().changed),
    }
}

/// In milliseconds.
fn p99_until_done(mut store: Store, call: impl Fn(&mut Store, u64)) -> f64 {
    let mut times = Vec::new();
    while store.counter("done").unwrap().is_none() {
        thread::sleep(BETWEEN_CALLS);
        let started = Instant::now();
        call(&mut store, times.len() as u64);
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    quantile(times, 0.99)
}
