//! One Redis server on loopback, which keeps nothing on disk.

use std::{path::Path, time::Instant};

use tallymark::{
    Builder, CounterStore, IdGenerator, Layout, Stock, Store,
    redis::{Icicle, Pool, PoolSettings},
};
use tallymark_redis_rig::Server;

use crate::{
    callers::{in_turns, on_tasks, on_threads},
    report::{Target, row},
    sqlite::reserve,
};

/// The least that a change which checks a token must do.
const READ_AND_WRITE: &str = "local value = (redis.call('HGET', KEYS[1], 'n') or 0) + 1
    redis.call('HSET', KEYS[1], 'n', value) return value";

pub fn run(scratch: &Path) {
    let server = Server::start("");
    let mut settings = PoolSettings::default();
    (settings.shard, settings.layout, settings.is_first) = (Some(1), Some(Layout::TWITTER), true);
    Pool::at(&server.url()).unwrap().init(&settings).unwrap();
    icicle(&server);
    store(&server);

    let builders =
        [Builder::new().lease(server.url()), crate::builder(scratch).layout(Layout::TWITTER)];
    let [mut leased, mut filed] = builders.map(|builder| builder.lanes(255).build().unwrap());
    let [ours, peer] =
        in_turns([&mut || millions_a_second(&mut leased), &mut || millions_a_second(&mut filed)]);
    row("ids on a lease, 255 lanes", "M/s", ours, ("on worker files", peer), Target::AtLeast(0.95));
}

fn icicle(server: &Server) {
    let mut icicle = Icicle::connect([server.url()]).unwrap();
    let (started, mut count, mut end) = (Instant::now(), 0, 0);
    while started.elapsed().as_secs() < 4 {
        let batch = icicle.next_batch(Icicle::MAX_BATCH).unwrap().as_range();
        assert!(batch.start >= end, "ids did not rise");
        (count, end) = (count + batch.end - batch.start, batch.end);
    }
    let rate = count as f64 / started.elapsed().as_secs_f64() / 1e6;
    row(
        "Icicle ids in full batches",
        "M/s",
        rate,
        ("the layout's cap", 4.096),
        Target::AtLeast(0.9),
    );
}

fn store(server: &Server) {
    let mut store = tallymark::open(&server.url()).unwrap();
    store.init("bench", Stock::MAX_UNITS, false).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let connect = || server.connection().unwrap();
    let (mut alone, mut other, mut crowd) =
        ([connect()], [connect()], [(); 64].map(|()| connect()));
    let incr = |connection: &mut redis::Connection| {
        redis::cmd("INCR").arg("bench").query(connection).unwrap()
    };
    let next = |store: &mut Store| store.next("bench").unwrap();

    let script = redis::Script::new(READ_AND_WRITE);
    let scripted =
        |connection: &mut redis::Connection| script.key("scripted").invoke(connection).unwrap();

    let [floor, one, one_peer, many, reserves, tasks, peer] = in_turns([
        &mut || on_threads(&mut other, scripted),
        &mut || on_threads(&mut [store.clone()], next),
        &mut || on_threads(&mut alone, incr),
        &mut || on_threads(&mut vec![store.clone(); 64], next),
        &mut || on_threads(&mut vec![store.clone(); 64], reserve),
        &mut || on_tasks(&runtime, 64, &store),
        &mut || on_threads(&mut crowd, incr),
    ]);
    row("Redis counter, 1 caller", "k/s", one, ("`INCR`", one_peer), Target::ReportOnly);
    row(
        "a script that only reads and writes",
        "k/s",
        floor,
        ("`INCR`", one_peer),
        Target::ReportOnly,
    );
    for (work, ours, least) in [
        ("Redis counter, 64 threads", many, 1.0),
        ("Redis reserve, 64 threads", reserves, 1.0),
        ("Redis counter, 64 tokio tasks", tasks, 3.0),
    ] {
        row(work, "k/s", ours, ("`INCR` on 64 connections", peer), Target::AtLeast(least));
    }
}

/// With this many lanes the generator, and not the layout, sets the pace.
#[inline(never)]
fn millions_a_second(ids: &mut IdGenerator) -> f64 {
    const COUNT: u32 = 60_000_000;
    let (started, mut last) = (Instant::now(), ids.next_id().unwrap());
    for _ in 0..COUNT {
        let id = ids.next_id().unwrap();
        assert!(id > last, "ids did not rise");
        last = id;
    }
    f64::from(COUNT) / started.elapsed().as_secs_f64() / 1e6
}
