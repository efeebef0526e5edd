//! A coarse clock, which tells a generator for the price of one load that the time has not changed.
//!
//! While ids are in demand, a thread changes one word, the stamp, each millisecond. A generator notes
//! the stamp, reads the real clock, and need not read it again until the stamp changes. The thread
//! starts with the first burst and parks when the burst ends, so an idle process has no wake-ups.
//! If it runs late, ids carry a slightly older time; they are unique all the same.

use std::{
    sync::{
        OnceLock,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    thread::{self, Thread},
    time::Duration,
};

use tallymark_core::UnixMillis;

use crate::{clock::since_1970, os::ProcessLocal};

/// A stamp that never matches.
pub(crate) const NONE: u64 = u64::MAX;

/// Below this rate, reading the clock costs less than waking a thread.
const BUSY_READS_PER_MS: u64 = 32;
const IDLE_MS_BEFORE_PARKING: u32 = 2;

/// Every id reads it, so no other write may share its cache line.
#[repr(align(128))]
struct Stamp(AtomicU64);

/// Only rises. Odd while the thread is running.
static STAMP: Stamp = Stamp(AtomicU64::new(0));
static WANTED: AtomicBool = AtomicBool::new(false);
/// The millisecond of the latest clock readings, shifted left by 8, plus their count.
static READS: AtomicU64 = AtomicU64::new(0);
/// `None` inside if no thread could be started: every id then reads the clock.
static THREAD: ProcessLocal<OnceLock<Option<Thread>>> = ProcessLocal::new();

#[inline]
pub(crate) fn is_still(stamp: u64) -> bool {
    STAMP.0.load(Relaxed) == stamp
}

/// The stamp to note before reading the real clock; [`NONE`] while the thread is parked.
pub(crate) fn current() -> u64 {
    let stamp = STAMP.0.load(Acquire);
    if stamp.is_multiple_of(2) {
        return NONE;
    }
    if !WANTED.load(Relaxed) {
        WANTED.store(true, Relaxed);
    }
    stamp
}

/// Counts a clock reading made without a stamp, and wakes the thread when they come fast.
pub(crate) fn count_read(now: UnixMillis) {
    // A race only miscounts.
    let first = now.0 << 8;
    let count = Some(READS.load(Relaxed).wrapping_sub(first)).filter(|&count| count < 256);
    let count = count.unwrap_or(0) + 1;
    if count <= BUSY_READS_PER_MS {
        READS.store(first + count, Relaxed);
    }
    if count == BUSY_READS_PER_MS {
        let spawn = || thread::Builder::new().name("tallymark-clock".into()).spawn(run_on_demand);
        let thread = THREAD.get().get_or_init(|| Some(spawn().ok()?.thread().clone()));
        thread.iter().for_each(Thread::unpark);
    }
}

/// The thread is gone, and no stamp noted in the parent may match again.
#[cfg(unix)]
pub(crate) fn after_fork() {
    STAMP.0.store((STAMP.0.load(Relaxed) | 1) + 1, Release);
}

fn run_on_demand() {
    loop {
        thread::park();
        STAMP.0.fetch_add(1, Release);
        let mut idle_ms = 0;
        while idle_ms < IDLE_MS_BEFORE_PARKING {
            let into_ms = since_1970().subsec_nanos() % 1_000_000;
            thread::sleep(Duration::from_nanos((1_000_000 - into_ms).into()));
            STAMP.0.fetch_add(2, Release);
            idle_ms = if WANTED.swap(false, Relaxed) { 0 } else { idle_ms + 1 };
        }
        STAMP.0.fetch_add(1, Release);
    }
}
