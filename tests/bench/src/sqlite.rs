//! The SQLite store, synced, on one contended name.

use std::{
    convert::identity,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tallymark::{
    CounterStore, Day, HoldOp,
    JournalKeep::{self, Default, Off},
    MAX_BATCH, Name, Request, Sqlite, Stock, StockOp, Store, Transaction,
};

use crate::{
    callers::{in_turns, on_tasks, on_threads},
    report::{
        Target::{self, AtLeast, AtMost, ReportOnly},
        row,
    },
    server::Running,
};

const BASELINE: &str = "plain SQLite";
const CREATE: HoldOp<'_> =
    HoldOp::Create { items: &[("bench", 1)], ttl: Some(Duration::from_secs(600)) };

pub fn by_callers(scratch: &Path) {
    let mut plain = [plain_database(&scratch.join("plain.db"))];
    let mut baseline = || on_threads(&mut plain, plain_next);
    let open = |name: &str, keep| stocked(&scratch.join(name), keep);
    let (store, journaled) = (open("store.db", Off), open("journaled.db", Default));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let next = |store: &mut Store| store.next("bench").unwrap();

    let [peer, one, journaled_one, many, journaled_many, reserves, tasks] = in_turns([
        &mut baseline,
        &mut || on_threads(&mut [store.clone()], next),
        &mut || on_threads(&mut [journaled.clone()], next),
        &mut || on_threads(&mut vec![store.clone(); 64], next),
        &mut || on_threads(&mut vec![journaled.clone(); 64], next),
        &mut || on_threads(&mut vec![store.clone(); 64], reserve),
        &mut || on_tasks(&runtime, 64, &store),
    ]);
    print("SQLite counter, 1 caller", one, peer, AtLeast(0.8));
    print("SQLite counter, 64 threads", many, peer, AtLeast(10.0));
    print("SQLite reserve, 64 threads", reserves, peer, AtLeast(10.0));
    print("SQLite counter, 64 tokio tasks", tasks, peer, AtLeast(10.0));
    print("journal on: counter, 1 caller", journaled_one, peer, AtLeast(0.75));
    print("journal on: counter, 64 threads", journaled_many, peer, AtLeast(18.0));

    let mut sales = Sales { store: open("sales.db", Default), held: 0, sold: 0.into() };
    let [peer, sales] = in_turns([&mut baseline, &mut || sales.round()]);
    print("journal on: keyed sale, 64 threads", sales, peer, AtLeast(8.0));
}

pub fn in_batches(scratch: &Path) {
    let mut plain = [plain_database(&scratch.join("plain.db"))];
    let mut baseline = || on_threads(&mut plain, plain_next);
    let checkout = |name, keep, key_of| Checkout::new(stocked(&scratch.join(name), keep), key_of);
    let [mut a, mut b, mut c, mut d] = [
        checkout("ordered.db", Off, identity),
        checkout("journaled-ordered.db", Default, identity),
        checkout("random.db", Off, scramble),
        checkout("journaled-random.db", Default, scramble),
    ];
    let [peer, ordered, journaled_ordered, random, journaled_random] = in_turns([
        &mut baseline,
        &mut || a.round(),
        &mut || b.round(),
        &mut || c.round(),
        &mut || d.round(),
    ]);
    let work = "hold then complete, in batches";
    print(&format!("{work}, time-ordered keys"), ordered, peer, AtLeast(40.0));
    print(&format!("{work}, random keys"), random, peer, AtLeast(10.0));
    print(
        &format!("journal on: {work}, time-ordered keys"),
        journaled_ordered,
        peer,
        AtLeast(50.0),
    );
    print(&format!("journal on: {work}, random keys"), journaled_random, peer, ReportOnly);
}

/// The same batches through `/v1/batch`, from two clients, on a store with its journal.
pub fn through_a_server(scratch: &Path) {
    let mut plain = [plain_database(&scratch.join("plain.db"))];
    let path = scratch.join("served.db");
    drop(stocked(&path, Default));
    let server = Running::serve(&format!("sqlite:{}", path.display()), &["--first"]);
    let client = || tallymark::open(&format!("http://{}", server.address())).unwrap();
    let mut checkout = Checkout { stores: vec![client(), client()], orders: 0, key_of: identity };
    let [peer, ours] =
        in_turns([&mut || on_threads(&mut plain, plain_next), &mut || checkout.round()]);
    let work = "journal on: hold then complete, through `/v1/batch`";
    print(work, ours, peer, AtLeast(35.0));
    row("that server's peak memory", "MB", server.peak_megabytes(), ("limit", 64.0), AtMost(1.0));
}

fn print(work: &str, ours: f64, peer: f64, target: Target) {
    row(work, "k/s", ours, (BASELINE, peer), target);
}

/// Numbers in no order, the same in every run.
pub fn scramble(number: u64) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(number)
}

/// Gives the number of reserved units, which rises by one.
pub fn reserve(store: &mut Store) -> i64 {
    let outcome = store.apply_stock(Name::new("bench").unwrap(), StockOp::Reserve(1)).unwrap();
    outcome.stock.reserved() as i64
}

fn stocked(path: &Path, keep: JournalKeep) -> Store {
    let mut store = Sqlite::new(path).open().unwrap();
    store.keep_journal(keep).unwrap();
    store.init("bench", Stock::MAX_UNITS, false).unwrap();
    store
}

fn plain_database(path: &Path) -> (Connection, i64) {
    let db = Connection::open(path).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;
         INSERT INTO counters VALUES ('bench', 0)",
    )
    .unwrap();
    (db, 0)
}

fn plain_next((db, updates): &mut (Connection, i64)) -> i64 {
    let update = db.prepare_cached("UPDATE counters SET value = value + 1 WHERE name = ?");
    *updates += update.unwrap().execute(["bench"]).unwrap() as i64;
    *updates
}

/// A store that keeps every ended hold, so that it grows from round to round.
pub struct Checkout {
    /// One for each caller.
    stores: Vec<Store>,
    orders: u64,
    key_of: fn(u64) -> u64,
}

impl Checkout {
    pub fn new(store: Store, key_of: fn(u64) -> u64) -> Self {
        Self { stores: vec![store], orders: 0, key_of }
    }

    /// Each caller creates a batch of holds and completes them in another. In thousands a second.
    pub fn round(&mut self) -> f64 {
        let orders = self.orders..self.orders + (self.stores.len() * MAX_BATCH) as u64;
        self.orders = orders.end;
        let keys: Vec<_> = orders.map(|order| format!("{:020}", (self.key_of)(order))).collect();
        let sell = |store: &Store, keys: &[String]| {
            for op in [CREATE, HoldOp::Complete] {
                let requests: Vec<_> = keys.iter().map(|key| Request::hold(key, op)).collect();
                let answers = store.batch(&requests).unwrap();
                assert!(answers.into_iter().all(|answer| answer.unwrap().changed));
            }
        };
        let started = Instant::now();
        thread::scope(|scope| {
            for (store, keys) in self.stores.iter().zip(keys.chunks(MAX_BATCH)) {
                scope.spawn(|| sell(store, keys));
            }
        });
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(self.stores[0].stock("bench").unwrap().unwrap().completed(), self.orders);
        2.0 * keys.len() as f64 / seconds / 1e3
    }
}

/// A store in which each sale completes a hold and takes a number, in one transaction with a key.
struct Sales {
    store: Store,
    held: u64,
    sold: AtomicU64,
}

impl Sales {
    /// Makes more holds than a round can sell, and then times the sales, in thousands a second.
    fn round(&mut self) -> f64 {
        let key_of = |order: u64| format!("{order:020}");
        while self.held < *self.sold.get_mut() + 50_000 {
            let keys = Vec::from_iter((self.held..).take(MAX_BATCH).map(key_of));
            let requests = Vec::from_iter(keys.iter().map(|key| Request::hold(key, CREATE)));
            assert!(self.store.batch(&requests).unwrap().iter().all(Result::is_ok));
            self.held += MAX_BATCH as u64;
        }
        on_threads(&mut vec![self.store.clone(); 64], |store| {
            let (hold, pattern) = (key_of(self.sold.fetch_add(1, Relaxed)), "INV-{N:6}");
            let sale =
                [Request::hold(&hold, HoldOp::Complete), Request::number(pattern, Day::Today)];
            let replies =
                store.transaction(Transaction::new(&sale).with_key(&format!("{hold}/pay")));
            replies.unwrap()[1].number(pattern).unwrap().number().value
        })
    }
}
