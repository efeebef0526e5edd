//! How old the timestamp of the first id after a pause is.

use std::{
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use tallymark::Layout;

use crate::report::{Target, quantile, row};

pub fn run(scratch: &Path) {
    let mut generator = crate::builder(scratch).build().unwrap();
    let mut ages_ms = Vec::new();
    // Pauses from 0.1 to 10 ms meet the coarse clock running, stopping and stopped.
    for turn in 0..1_000 {
        for _ in 0..1_000 {
            generator.next_id().unwrap();
        }
        thread::sleep(Duration::from_micros(100 + turn * 37 % 100 * 100));
        let id = generator.next_id().unwrap();
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1e3;
        ages_ms.push(now_ms - Layout::IDWORKER.decode(id).unwrap().time.0 as f64);
    }
    let work = "age of the first timestamp after a pause, p99";
    row(work, "ms", quantile(ages_ms, 0.99), ("limit", 2.0), Target::AtMost(1.0));
}
