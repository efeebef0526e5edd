//! A counter that hands out cached blocks.

use std::{
    hint::black_box,
    path::Path,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Instant,
};

use tallymark::{CachedCounter, Sqlite};

use crate::{
    callers::in_turns,
    report::{Target, row},
};

const BLOCK: u32 = 1_000_000;
const VALUES: i64 = 20_000_000;

pub fn run(scratch: &Path) {
    let store = Sqlite::new(scratch.join("store.db")).open().unwrap();
    let (cached, bare) = (CachedCounter::new(store, "bench", BLOCK).unwrap(), AtomicI64::new(0));
    let (cached, bare) = black_box((&cached, &bare));
    let [ours, peer] = in_turns([&mut || nanoseconds(|| cached.next().unwrap()), &mut || {
        nanoseconds(|| bare.fetch_add(1, Relaxed))
    }]);
    row("cached block, on SQLite", "ns", ours, ("`fetch_add`", peer), Target::AtMost(1.25));
}

#[inline(never)]
fn nanoseconds(next: impl Fn() -> i64) -> f64 {
    let (first, started) = (next(), Instant::now());
    let sum = (0..VALUES).fold(0, |sum, _| sum + next());
    let time = started.elapsed();
    assert_eq!(sum, VALUES * first + VALUES * (VALUES + 1) / 2, "a value was repeated or skipped");
    time.as_secs_f64() * 1e9 / VALUES as f64
}
