//! Ids taken one by one, flat out, over several windows.

use std::{path::Path, time::Instant};

use tallymark::{Id, Layout, SystemClock};

use crate::report::{Target, row};

const SECONDS: f64 = 6.0;
const CAP_PER_LANE: f64 = 2.048;

pub fn run(scratch: &Path) {
    for (lanes, work, share) in
        [(1, "sustained, one worker id", 0.99), (64, "sustained, 64 lanes", 0.9)]
    {
        let cap = ("the layout's cap", CAP_PER_LANE * f64::from(lanes));
        row(work, "M/s", millions_a_second(scratch, lanes), cap, Target::AtLeast(share));
    }
}

fn millions_a_second(scratch: &Path, lanes: u16) -> f64 {
    let mut generator = crate::builder(scratch).lanes(lanes).build().unwrap();
    let (started, mut count, mut last) = (Instant::now(), 0u64, Id::new(0));
    while started.elapsed().as_secs_f64() < SECONDS {
        for _ in 0..1024 {
            let id = generator.next_id().unwrap();
            assert!(id > last, "ids did not rise");
            last = id;
        }
        count += 1024;
        let stamped = Layout::IDWORKER.decode(last).unwrap().time;
        assert!(stamped <= SystemClock::read(), "an id ran ahead of the clock");
    }
    count as f64 / started.elapsed().as_secs_f64() / 1e6
}
