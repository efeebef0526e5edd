//! Processes on one store, killed at random and forked, while they log what was acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
    thread,
    time::Duration,
};

use tallymark::{CounterStore, Entry, HoldState, HoldStore, JournalKeep, Severity};
use tallymark_redis_rig::Server;

use crate::{sqlite_journal::all_entries, support::*};

/// Starts three at a time, and kills each after a seeded, uneven while. Gives all that they logged.
fn run_and_kill(host: &Host, role: &str, url: &str) -> Vec<u64> {
    let mut logged = Vec::new();
    for round in 0..12 {
        let start = |at: u64| host.start(&[role, url, &((round * 3 + at) << 32).to_string()]);
        for (at, mut actor) in (0..).zip([0, 1, 2].map(start)) {
            // Some die while they open, or create, the store.
            logged.extend((at > 0).then(|| actor.number()));
            thread::sleep(Duration::from_micros((round * 7919 + at * 3571) % 20_000));
            logged.extend(actor.kill());
        }
    }
    logged
}

fn url(host: &Host) -> String {
    format!("sqlite:{}", host.path("store.db").display())
}

#[test]
fn killed_checkouts_lose_nothing_acknowledged_and_apply_nothing_twice() {
    let (host, redis) = (Host::new(), Server::start(""));
    kill_checkouts(&host, &url(&host));
    kill_checkouts(&host, &redis.url());
}

fn kill_checkouts(host: &Host, url: &str) {
    let logged = run_and_kill(host, "checkout", url);
    let mut store = tallymark::open(url).unwrap();
    let (mut states, mut keys) = (BTreeMap::new(), 0);
    let visit = |entry| {
        match entry {
            Entry::Hold { key, hold, .. } => drop(states.insert(key, hold.state())),
            Entry::Key { .. } => keys += 1,
            _ => {}
        }
        ControlFlow::Continue(())
    };
    store.snapshot(visit).unwrap();

    // An actor logs its order's number times 4, plus the step that was acknowledged.
    assert!(logged.len() > 100);
    for (key, step) in logged.iter().map(|line| ((line / 4).to_string(), line % 4)) {
        assert!(states[&key] == HoldState::Completed || step == 0);
        if step == 2 {
            store.with_key(&key).next("invoice").unwrap();
        }
    }
    // Two of the keys made the stocks.
    assert_eq!(store.counter("invoice").unwrap(), Some(keys - 2));
    let count = |state| states.values().filter(|found| **found == state).count() as u64;
    for (name, each) in [("a", 1), ("b", 2)] {
        let stock = store.stock(name).unwrap().unwrap();
        let (open, sold) = (each * count(HoldState::Open), each * count(HoldState::Completed));
        assert_eq!(
            [stock.available(), stock.reserved(), stock.completed()],
            [(1 << 40) - open - sold, open, sold]
        );
    }
    assert!(store.inspect().iter().all(|finding| finding.severity != Severity::Fail));
}

#[test]
fn killed_sales_are_whole_or_absent_and_the_journal_has_them_all() {
    let (host, redis) = (Host::new(), Server::start(""));
    kill_sales(&host, &url(&host));
    tallymark::open(&redis.url()).unwrap().keep_journal(JournalKeep::Default).unwrap();
    kill_sales(&host, &redis.url());
}

fn kill_sales(host: &Host, url: &str) {
    let logged = run_and_kill(host, "sales", url);
    let mut store = tallymark::open(url).unwrap();
    let (mut open, mut sold) = (0, BTreeSet::new());
    let listed = store.list_holds("", &mut |key, hold, items| {
        assert_eq!(items.len(), if hold.is_open() { 1 } else { 2 });
        open += u64::from(hold.is_open());
        sold.extend((!hold.is_open()).then(|| key.to_owned()));
        ControlFlow::Continue(())
    });
    listed.unwrap();
    assert!(logged.len() >= 24 && logged.iter().all(|order| sold.contains(&order.to_string())));
    let count = sold.len() as u64;
    assert_eq!(store.counter("INV-{N}").unwrap(), Some(count as i64));

    let entries = all_entries(&store, None).unwrap();
    assert_eq!(entries.len() as u64, 2 + open + 4 * count);
    let in_sales = Vec::from_iter(entries.iter().filter(|entry| entry.transaction.is_some()));
    for (sale, number) in in_sales.chunks(3).zip(1..) {
        assert!(sale.iter().all(|entry| entry.transaction == Some(sale[0].cursor.position())));
        assert_eq!(sale[1].counter(), Some(("INV-{N}", Some(number))));
        assert!(sold.remove(&sale[2].name));
    }
    let replayed = BTreeMap::from_iter(entries.iter().flat_map(|entry| entry.stocks()));
    for (name, reserved, completed) in [("a", open, count), ("b", 0, 2 * count)] {
        let stock = store.stock(name).unwrap().unwrap();
        assert_eq!((stock.reserved(), stock.completed()), (reserved, completed));
        assert_eq!(replayed[name], Some(stock));
    }
    assert!(store.inspect().iter().all(|finding| finding.severity != Severity::Fail));
}

#[test]
fn cached_blocks_of_killed_processes_never_overlap() {
    let host = Host::new();
    for url in [url(&host), format!("file:{}", host.path("files").display())] {
        assert_distinct(run_and_kill(&host, "cached", &url));
    }
}

#[test]
fn children_forked_among_busy_threads_get_their_own_connections_and_blocks() {
    let (host, redis) = (Host::new(), Server::start(""));
    for url in [url(&host), redis.url()] {
        let lines = host.start(&["fork", "store", &url]).finish();
        assert!(lines.len() > 200);
        assert_distinct(lines);
    }
}

#[test]
fn forked_children_take_leases_of_their_own_and_hand_them_back() {
    let (host, redis) = (Host::new(), Server::start(""));
    let pool = tallymark::redis::Pool::at(&redis.url()).unwrap();
    pool.init(&Default::default()).unwrap();
    for form in ["own", "shared", "no-setup"] {
        let lines = Actor::start(host.command(&["fork", form]).env("TALLYMARK_LEASE", redis.url()))
            .finish();
        let ids = Vec::from_iter(
            lines.iter().map(|line| line.split_once(' ').unwrap().1.parse::<u64>().unwrap()),
        );
        assert_eq!(BTreeSet::from_iter(ids.iter().map(|&id| parts(id).worker)).len(), 3);
        assert_distinct(ids);
        assert_eq!(pool.info().unwrap().leased, 0);
    }
}

#[test]
fn a_child_that_outlives_its_parent_loses_nothing() {
    let host = Host::new();
    let mut actor = host.start(&["fork", "orphan", &url(&host)]);
    // The parent, closing what it takes for the last connection, would delete the child's log.
    assert_eq!([actor.number(), actor.number()], [1, 2]);
    let input = actor.child.stdin.take();
    assert!(actor.child.wait().unwrap().success());
    assert_eq!(tallymark::open(&url(&host)).unwrap().next("n").unwrap(), 3);
    drop(input);
    assert_eq!(actor.number(), 4);
}
