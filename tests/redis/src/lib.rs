//! Real Redis servers on loopback, a proxy that misbehaves, and what else tests share.
//!
//! `TALLYMARK_TEST_REDIS` names another server program than `redis-server`.

#![expect(missing_docs, reason = "names say it")]

mod proxy;
mod server;

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

pub use proxy::{Mischief, Proxy};
pub use server::{Server, free_port};

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(60), "waited a minute for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_distinct<T: Ord>(values: Vec<T>) {
    assert_many_distinct(values, 2);
}

#[track_caller]
pub fn assert_many_distinct<T: Ord>(mut values: Vec<T>, at_least: usize) {
    values.sort_unstable();
    assert!(values.len() >= at_least, "only {} values", values.len());
    assert!(values.is_sorted_by(|a, b| a < b), "a value was repeated");
}

/// Runs `work` on each of `count` threads at once.
pub fn racing<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (ready, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let race = |at| scope.spawn(move || (ready.wait(), work(at)).1);
        (0..count).map(race).collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect()
    })
}
