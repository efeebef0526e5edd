//! A synced counter on one name.

use std::{
    fs::{self, OpenOptions},
    io::{Read, Seek, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use tallymark::{CounterStore, FileStore};

use crate::report::{Target, median, row};

const ROUNDS: usize = 25;
const ROUND: Duration = Duration::from_millis(120);

pub fn run(scratch: &Path) {
    let (store, plain) = (FileStore::open(scratch).unwrap(), scratch.join("plain"));
    fs::write(&plain, format!("{:020}", 0)).unwrap();
    for (threads, work, times) in
        [(1, "synced file counter, 1 thread", 0.9), (64, "synced file counter, 64 threads", 10.0)]
    {
        let (mut ours, mut peer) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(thousands_a_second(threads, || store.clone().next("bench").unwrap()));
            peer.push(thousands_a_second(threads, || plain_next(&plain)));
        }
        let peer = ("open, `flock`, write, sync", median(peer));
        row(work, "k/s", median(ours), peer, Target::AtLeast(times));
    }
}

fn plain_next(path: &Path) -> i64 {
    let mut file = OpenOptions::new().read(true).write(true).open(path).unwrap();
    fs2::FileExt::lock_exclusive(&file).unwrap();
    let mut digits = [0; 20];
    file.read_exact(&mut digits).unwrap();
    let value = str::from_utf8(&digits).unwrap().parse::<i64>().unwrap() + 1;
    file.rewind().unwrap();
    file.write_all(format!("{value:020}").as_bytes()).unwrap();
    file.sync_data().unwrap();
    value
}

fn thousands_a_second(threads: usize, next: impl Fn() -> i64 + Sync) -> f64 {
    let started = Instant::now();
    let count =
        || std::iter::from_fn(|| (started.elapsed() < ROUND).then(&next)).collect::<Vec<_>>();
    let mut values: Vec<i64> = thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(count)).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let seconds = started.elapsed().as_secs_f64();
    values.sort_unstable();
    assert!(values.is_sorted_by(|a, b| a + 1 == *b), "a value was repeated or skipped");
    values.len() as f64 / seconds / 1e3
}
