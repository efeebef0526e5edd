//! The time of one id, in bursts that stay below the layout's cap.

use std::{
    hint::{black_box, spin_loop},
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Instant, SystemTime},
};

use ferroid::{
    generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator},
    id::SnowflakeTwitterId,
    time::{MonotonicClock, TWITTER_EPOCH},
};
use tallymark::Layout;

use crate::report::{Target, median, row};

const BURST: usize = 1_000;
const BURSTS: u128 = 500;
const ROUNDS: usize = 5;

pub fn run(scratch: &Path) {
    let builder = crate::builder(scratch).layout(Layout::TWITTER);
    let clock = MonotonicClock::<1>::with_epoch(TWITTER_EPOCH);

    let mut own = builder.build().unwrap();
    let basic = BasicSnowflakeGenerator::<SnowflakeTwitterId, _>::new(1, clock.clone());
    let (ours, peer) = in_turns(
        || bursts(now_ms(), || own.next_id().unwrap().get()),
        || bursts(now_ms(), || basic.next_id(|_| spin_loop()).to_raw()),
    );
    row("one id, own generator", "ns", ours, ("ferroid basic", peer), Target::AtMost(1.0));

    let shared = builder.build_shared().unwrap();
    let atomic = AtomicSnowflakeGenerator::<SnowflakeTwitterId, _>::new(2, clock);
    for (threads, work, target) in [
        (1, "one id, shared generator", Target::AtMost(0.9)),
        (2, "one id, shared generator, 2 threads", Target::ReportOnly),
    ] {
        let (ours, peer) = in_turns(
            || on_threads(threads, || shared.next_id().unwrap().get()),
            || on_threads(threads, || atomic.next_id(|_| spin_loop()).to_raw()),
        );
        row(work, "ns", ours, ("ferroid atomic", peer), target);
    }

    let word = AtomicU64::new(0);
    let (ours, floor) = in_turns(
        || on_threads(1, || shared.next_id().unwrap().get()),
        || on_threads(1, || word.fetch_add(1, Relaxed)),
    );
    row("the same, 1 thread", "ns", ours, ("a bare `fetch_add`", floor), Target::ReportOnly);
}

#[derive(Default)]
struct Samples {
    ns_per_id: Vec<f64>,
    ids: Vec<u64>,
}

impl Samples {
    fn add(&mut self, more: Self) {
        self.ns_per_id.extend(more.ns_per_id);
        self.ids.extend(more.ids);
    }

    fn median_if_distinct(mut self) -> f64 {
        self.ids.sort_unstable();
        assert!(self.ids.is_sorted_by(|a, b| a < b), "an id was repeated");
        median(self.ns_per_id)
    }
}

/// Alternates the two, so that a slow spell of the machine falls on both.
fn in_turns(mut ours: impl FnMut() -> Samples, mut peer: impl FnMut() -> Samples) -> (f64, f64) {
    let (mut of_ours, mut of_peer) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        of_ours.add(ours());
        of_peer.add(peer());
    }
    (of_ours.median_if_distinct(), of_peer.median_if_distinct())
}

fn on_threads(threads: usize, next: impl Fn() -> u64 + Sync) -> Samples {
    let (start_ms, mut all) = (now_ms() + 2, Samples::default());
    thread::scope(|scope| {
        let running: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| bursts(start_ms, &next))).collect();
        running.into_iter().for_each(|thread| all.add(thread.join().unwrap()));
    });
    all
}

/// One burst in the middle of each millisecond, so that each pays for starting a tick.
#[inline(never)]
fn bursts(start_ms: u128, mut next: impl FnMut() -> u64) -> Samples {
    let (mut samples, mut ids) = (Samples::default(), [0; BURST]);
    for ms in start_ms + 1..=start_ms + BURSTS {
        while now_us() < ms * 1_000 + 500 {
            spin_loop();
        }
        let started = Instant::now();
        for id in &mut ids {
            // Keeps the compiler from treating the burst as one step.
            *id = black_box(next());
        }
        samples.ns_per_id.push(started.elapsed().as_nanos() as f64 / BURST as f64);
        samples.ids.extend(ids);
    }
    samples
}

fn now_us() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros()
}

fn now_ms() -> u128 {
    now_us() / 1_000
}
