//! A database with 1,000,000 open holds, beside one with 100,000.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use tallymark::{CounterStore, HoldOp, HoldStore, MAX_BATCH, Request, Stock, StockOp, Store};
use tallymark_postgres_rig::Server;

use super::{database, stocked};
use crate::{
    callers::in_turns,
    report::{Target, row},
};

const SMALL: u64 = 100_000;
const LARGE: u64 = 1_000_000;
/// They share half of the holds. The other half are on `bench`.
const OTHER_STOCKS: u64 = 1000;
const CALLS: u32 = 100;
const TTL: Option<Duration> = Some(Duration::from_secs(86_400));

/// It is given the key of an open hold, a different one each time.
type Work = fn(&mut Store, &str);

const WORK: [(&str, Work); 4] = [
    ("counter", |store, _| assert!(store.next("bench").unwrap() > 0)),
    ("reserve", |store, _| assert_eq!(store.reserve("bench", 1).unwrap(), 1)),
    ("hold then complete", |store, old| {
        let key = format!("{old}/new");
        assert!(store.create_hold(&key, &[("bench", 1)], TTL).unwrap().changed);
        assert!(store.complete_hold(&key).unwrap().changed);
    }),
    ("completing an old hold", |store, old| assert!(store.complete_hold(old).unwrap().changed)),
];

pub fn run(_: &Path) {
    let [mut small, mut large] = [SMALL, LARGE].map(Shop::filled);
    for (what, work) in WORK {
        let [ours, peer] = in_turns([&mut || large.time(work), &mut || small.time(work)]);
        let what = format!("PostgreSQL {what}, among 1,000,000 open holds");
        row(&what, "µs", ours, ("100,000", peer), Target::AtMost(2.0));
    }
}

struct Shop {
    store: Store,
    holds: u64,
    calls: u64,
    _database: Server,
}

impl Shop {
    fn filled(holds: u64) -> Self {
        let database = database();
        let store = stocked(&database.url());
        let apply = |requests: Vec<Request<'_>>| {
            assert!(store.batch(&requests).unwrap().iter().all(Result::is_ok));
        };
        let names = Vec::from_iter((0..OTHER_STOCKS).map(|at| format!("item-{at}")));
        let init = StockOp::Init(Stock::MAX_UNITS);
        apply(names.iter().map(|name| Request::stock(name, init)).collect());
        let items = Vec::from_iter(names.iter().flat_map(|it| [[("bench", 1)], [(&**it, 1)]]));
        for first in (0..holds).step_by(MAX_BATCH) {
            let keys = Vec::from_iter((first..holds).take(MAX_BATCH).map(key));
            let creates = items.iter().cycle().map(|items| HoldOp::Create { items, ttl: TTL });
            apply(keys.iter().zip(creates).map(|(key, op)| Request::hold(key, op)).collect());
        }
        // Otherwise the database would do these in the middle of the measuring.
        database.run("VACUUM ANALYZE");
        database.run("CHECKPOINT");
        Self { store, holds, calls: 0, _database: database }
    }

    /// The mean microseconds of `work`.
    fn time(&mut self, work: Work) -> f64 {
        let started = Instant::now();
        for _ in 0..CALLS {
            self.calls += 1;
            // A prime stride visits holds all over the table, and none twice.
            work(&mut self.store, &key(self.calls * 7919 % self.holds));
        }
        started.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS)
    }
}

fn key(order: u64) -> String {
    format!("order-{order:010}")
}
