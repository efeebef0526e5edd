//! The SQLite store, synced, on one contended name.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::Path,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tallymark::{CounterStore, HoldOp, MAX_BATCH, Name, Request, Sqlite, Stock, StockOp, Store};

use crate::{
    callers::{in_turns, on_tasks, on_threads},
    report::{Target, row},
};

const BASELINE: &str = "plain SQLite";

pub fn run(scratch: &Path) {
    let mut plain = [plain_database(&scratch.join("plain.db"))];
    let mut baseline = || on_threads(&mut plain, plain_next);
    let store = stocked(&scratch.join("store.db"));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let next = |store: &mut Store| store.next("bench").unwrap();

    let [peer, one, many, reserves, tasks] = in_turns([
        &mut baseline,
        &mut || on_threads(&mut [store.clone()], next),
        &mut || on_threads(&mut vec![store.clone(); 64], next),
        &mut || on_threads(&mut vec![store.clone(); 64], reserve),
        &mut || on_tasks(&runtime, 64, &store),
    ]);
    for (work, ours, times) in [
        ("SQLite counter, 1 caller", one, 0.8),
        ("SQLite counter, 64 threads", many, 10.0),
        ("SQLite reserve, 64 threads", reserves, 10.0),
        ("SQLite counter, 64 tokio tasks", tasks, 10.0),
    ] {
        row(work, "k/s", ours, (BASELINE, peer), Target::AtLeast(times));
    }

    let mut ordered = Checkout::new(&scratch.join("ordered.db"), |order| order);
    let mut random = Checkout::new(&scratch.join("random.db"), scramble);
    let [peer, ordered, random] =
        in_turns([&mut baseline, &mut || ordered.round(), &mut || random.round()]);
    let work = "hold then complete, in batches";
    let peer = (BASELINE, peer);
    row(&format!("{work}, time-ordered keys"), "k/s", ordered, peer, Target::AtLeast(40.0));
    row(&format!("{work}, random keys"), "k/s", random, peer, Target::AtLeast(10.0));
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

fn stocked(path: &Path) -> Store {
    let mut store = Sqlite::new(path).open().unwrap();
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
struct Checkout {
    store: Store,
    orders: u64,
    key_of: fn(u64) -> u64,
}

impl Checkout {
    fn new(path: &Path, key_of: fn(u64) -> u64) -> Self {
        Self { store: stocked(path), orders: 0, key_of }
    }

    /// One batch that creates holds and another that completes them, in thousands a second.
    fn round(&mut self) -> f64 {
        let orders = self.orders..self.orders + MAX_BATCH as u64;
        self.orders = orders.end;
        let keys: Vec<_> = orders.map(|order| format!("{:020}", (self.key_of)(order))).collect();
        let create = HoldOp::Create { items: &[("bench", 1)], ttl: Some(Duration::from_secs(600)) };
        let started = Instant::now();
        for op in [create, HoldOp::Complete] {
            let requests: Vec<_> = keys.iter().map(|key| Request::hold(key, op)).collect();
            let answers = self.store.batch(&requests).unwrap();
            assert!(answers.into_iter().all(|answer| answer.unwrap().changed));
        }
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(self.store.stock("bench").unwrap().unwrap().completed(), self.orders);
        2.0 * keys.len() as f64 / seconds / 1e3
    }
}
