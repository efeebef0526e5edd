//! Real Redis servers on loopback, for tests and the benchmark.
//!
//! `TALLYMARK_TEST_REDIS` names another server program than `redis-server`.

#![expect(missing_docs, reason = "names say it")]

mod proxy;
mod server;

use std::{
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
