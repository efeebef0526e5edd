//! The SQLite store with 1,000,000 counters, stocks and open holds, beside one with 100,000 of each.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use tallymark::{
    CounterOp, CounterStore, HoldOp, HoldStore, JournalKeep, MAX_BATCH, Request, Sqlite, StockOp,
    Store,
};

use crate::{
    callers::in_turns,
    pipe::peak_megabytes,
    report::{Target, row},
    sqlite::scramble,
};

const SMALL: u64 = 100_000;
const LARGE: u64 = 1_000_000;
const CALLS: u32 = 400;
const TTL: Option<Duration> = Some(Duration::from_secs(86_400));

/// As the first argument, has the benchmark use a large store and print its own peak memory.
pub const MEMORY_PROBE: &str = "--memory-of";

type Work = fn(&mut Store, &str);

const WORK: [(&str, Work); 3] = [
    ("counter", |store, name| assert!(store.next(name).unwrap() > 0)),
    ("reserve", |store, name| assert_eq!(store.reserve(name, 1).unwrap(), 1)),
    ("hold then complete", |store, name| {
        let key = format!("{name}/{}", store.stock(name).unwrap().unwrap().completed());
        assert!(store.create_hold(&key, &[(name, 1)], TTL).unwrap().changed);
        assert!(store.complete_hold(&key).unwrap().changed);
    }),
];

pub fn run(scratch: &Path) {
    let paths = ["small.db", "large.db"].map(|name| scratch.join(name));
    let [mut small, mut large] = [(&paths[0], SMALL), (&paths[1], LARGE)].map(|(path, size)| {
        fill(path, size);
        Shop::open(path, size)
    });
    for (what, work) in WORK {
        let [ours, peer] = in_turns([&mut || large.time(work), &mut || small.time(work)]);
        let what = format!("{what}, 1,000,000 names and open holds");
        row(&what, "µs", ours, ("100,000", peer), Target::AtMost(2.0));
    }
    drop((small, large));

    let this = std::env::current_exe().unwrap();
    let probe = Command::new(&this).arg(MEMORY_PROBE).arg(&paths[1]).output().unwrap();
    let megabytes = str::from_utf8(&probe.stdout).unwrap().trim().parse().unwrap();
    row("their peak memory", "MB", megabytes, ("limit", 64.0), Target::AtMost(1.0));

    let command = |path: &Path| {
        let mut command = Command::new(this.with_file_name("tallymark"));
        command.env_clear().env("TALLYMARK_STORE", format!("sqlite:{}", path.display()));
        let started = Instant::now();
        assert!(
            command.args(["stock", "reserve", &name(0), "1"]).output().unwrap().status.success()
        );
        started.elapsed().as_secs_f64() * 1e3
    };
    let [ours, peer] = in_turns([&mut || command(&paths[1]), &mut || command(&paths[0])]);
    let what = "`tallymark stock reserve` on that store, start to exit";
    row(what, "ms", ours, ("100,000", peer), Target::AtMost(2.0));
}

/// Works until the page cache is full, then lists everything.
pub fn print_peak_memory(path: &Path) {
    let mut shop = Shop::open(path, LARGE);
    for (_, work) in WORK.repeat(20) {
        shop.time(work);
    }
    let mut entries = 0;
    let counted = shop.store.snapshot(|_| {
        entries += 1;
        std::ops::ControlFlow::Continue(())
    });
    assert!(counted.is_ok() && entries >= 3 * LARGE);
    println!("{}", peak_megabytes(std::process::id()));
}

fn name(number: u64) -> String {
    format!("item-{number:010}")
}

fn fill(path: &Path, size: u64) {
    let store = Sqlite::new(path).open().unwrap();
    store.keep_journal(JournalKeep::Off).unwrap();
    for first in (0..size).step_by(MAX_BATCH / 4) {
        let names: Vec<_> = (first..size).take(MAX_BATCH / 4).map(name).collect();
        let items: Vec<_> = names.iter().map(|name| [(name.as_str(), 1)]).collect();
        let requests = items.iter().flat_map(|items @ [(name, _)]| {
            [
                Request::counter(name, CounterOp::Set(0)),
                Request::stock(name, StockOp::Init(1000)),
                Request::hold(name, HoldOp::Create { items, ttl: TTL }),
            ]
        });
        assert!(store.batch(&requests.collect::<Vec<_>>()).unwrap().iter().all(Result::is_ok));
    }
}

struct Shop {
    store: Store,
    size: u64,
    calls: u64,
}

impl Shop {
    fn open(path: &Path, size: u64) -> Self {
        Self { store: Sqlite::new(path).open().unwrap(), size, calls: 0 }
    }

    /// The mean microseconds of `work` on random names, checkpoints included.
    fn time(&mut self, work: Work) -> f64 {
        let started = Instant::now();
        for _ in 0..CALLS {
            self.calls += 1;
            work(&mut self.store, &name(scramble(self.calls) % self.size));
        }
        started.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS)
    }
}
