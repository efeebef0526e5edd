//! Reading the journal of a SQLite store with 10,000,000 entries, beside one with 1,000,000.

use std::{path::Path, process::Command, time::Instant};

use tallymark::{
    CounterStore, HoldOp, JournalKeep, JournalQuery, MAX_BATCH, Request, Sqlite, Stock, StockOp,
    Store,
};

use crate::{
    callers::in_turns,
    pipe::peak_megabytes,
    report::{Target, row},
};

const SMALL: u64 = 1_000_000;
const LARGE: u64 = 10_000_000;
/// This many stocks have 100 entries each, spread evenly over all of the journal.
const RARE_STOCKS: u64 = 20;

/// As the first argument, has the benchmark read a whole journal, and print its rate and peak memory.
pub const READER: &str = "--read-journal";

pub fn run(scratch: &Path) {
    let paths = ["small.db", "large.db"].map(|name| scratch.join(name));
    let [small, large] = [fill(&paths[0], SMALL), fill(&paths[1], LARGE)];

    let reader = Command::new(std::env::current_exe().unwrap()).arg(READER).arg(&paths[1]).output();
    let printed = String::from_utf8(reader.unwrap().stdout).unwrap();
    let [rate, megabytes] = [0, 1].map(|at| printed.lines().nth(at).unwrap().parse().unwrap());
    row("reading 10,000,000 journal entries", "k/s", rate, ("limit", 500.0), Target::AtLeast(1.0));
    row("the reader's peak memory", "MB", megabytes, ("limit", 64.0), Target::AtMost(1.0));

    for (what, name, entries, target) in [
        ("the latest 100 entries of a rare name", rare as fn(_) -> _, 100, Target::AtMost(2.0)),
        ("the latest 100 entries of a busy name", |_| "busy".into(), 100, Target::AtMost(2.0)),
        ("the 2 entries of an old hold", |at| key(at * 499), 2, Target::ReportOnly),
    ] {
        let time = |store| time_latest(store, name, entries);
        let [ours, peer] = in_turns([&mut || time(&large), &mut || time(&small)]);
        row(&format!("{what}, among 10,000,000"), "µs", ours, ("1,000,000", peer), target);
    }
}

pub fn print_rate_and_memory(path: &Path) {
    let (store, started) = (Sqlite::new(path).open().unwrap(), Instant::now());
    let (mut query, mut read) = (JournalQuery::new(), 0);
    loop {
        let page = store.journal(&query).unwrap();
        for entry in &page.entries {
            read += 1;
            assert_eq!(entry.cursor.position(), read);
        }
        if page.is_last() {
            break;
        }
        query.after = Some(page.next);
    }
    assert!(read >= LARGE);
    let rate = read as f64 / started.elapsed().as_secs_f64() / 1e3;
    println!("{rate}\n{}", peak_megabytes(std::process::id()));
}

fn rare(number: u64) -> String {
    format!("rare-{number:02}")
}

fn key(order: u64) -> String {
    format!("order-{order:010}")
}

/// Nearly every entry creates or completes a hold on one stock.
fn fill(path: &Path, entries: u64) -> Store {
    let mut store = Sqlite::new(path).without_sync().open().unwrap();
    store.keep_journal(JournalKeep::Forever).unwrap();
    store.init("busy", Stock::MAX_UNITS, false).unwrap();
    let (orders, stocks) = (entries / 2, Vec::from_iter((0..RARE_STOCKS).map(rare)));
    let orders_apart = orders / 100 / RARE_STOCKS;
    for first in (0..orders).step_by(MAX_BATCH / 4) {
        let keys = Vec::from_iter((first..orders).take(MAX_BATCH / 4).map(key));
        let mut requests = Vec::new();
        for (order, key) in (first..).zip(&keys) {
            let create = HoldOp::Create { items: &[("busy", 1)], ttl: None };
            requests.extend([create, HoldOp::Complete].map(|op| Request::hold(key, op)));
            if order % orders_apart == 0 {
                let turn = order / orders_apart;
                let op = if turn < RARE_STOCKS { StockOp::Init(1) } else { StockOp::Restock(1) };
                requests.push(Request::stock(&stocks[(turn % RARE_STOCKS) as usize], op));
            }
        }
        assert!(store.batch(&requests).unwrap().iter().all(Result::is_ok));
    }
    store
}

/// The mean microseconds to read a name's latest entries.
fn time_latest(store: &Store, name: fn(u64) -> String, entries: usize) -> f64 {
    let started = Instant::now();
    for name in (0..RARE_STOCKS).map(name) {
        let page = store.journal(&JournalQuery::new().name(&name).last(100)).unwrap();
        assert_eq!(page.entries.len(), entries);
    }
    started.elapsed().as_secs_f64() * 1e6 / RARE_STOCKS as f64
}
