//! Ids taken one by one, flat out, over several windows.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use tallymark::{Id, IdGenerator, Layout, SystemClock};

use crate::report::{Target, row};

const SECONDS: f64 = 6.0;
pub const CAP_PER_LANE: f64 = 2.048;

pub struct Run {
    pub millions_a_second: f64,
    /// For 1,024 ids in a row.
    pub longest_wait: Duration,
}

pub fn run(scratch: &Path) {
    for (lanes, work, share) in
        [(1, "sustained, one worker id", 0.99), (64, "sustained, 64 lanes", 0.9)]
    {
        let cap = ("the layout's cap", CAP_PER_LANE * f64::from(lanes));
        let run = flat_out(&mut crate::builder(scratch).lanes(lanes).build().unwrap(), SECONDS);
        row(work, "M/s", run.millions_a_second, cap, Target::AtLeast(share));
    }
}

pub fn flat_out(generator: &mut IdGenerator, seconds: f64) -> Run {
    let (started, mut count, mut last) = (Instant::now(), 0u64, Id::new(0));
    let (mut elapsed, mut longest_wait) = (Duration::ZERO, Duration::ZERO);
    while elapsed.as_secs_f64() < seconds {
        for _ in 0..1024 {
            let id = generator.next_id().unwrap();
            assert!(id > last, "ids did not rise");
            last = id;
        }
        count += 1024;
        let stamped = Layout::IDWORKER.decode(last).unwrap().time;
        assert!(stamped <= SystemClock::read(), "an id ran ahead of the clock");
        let before = std::mem::replace(&mut elapsed, started.elapsed());
        longest_wait = longest_wait.max(elapsed - before);
    }
    Run { millions_a_second: count as f64 / elapsed.as_secs_f64() / 1e6, longest_wait }
}
