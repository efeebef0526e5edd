//! Twenty years in simulated time.

use std::cell::Cell;

use tallymark_core::*;
use tallymark_flash::FlashWorker;

use crate::{
    device::{Dial, T0},
    fake::Fake,
};

const TWENTY_YEARS_MS: u64 = 20 * 31_557_600_000;

/// Each page's erases, with default settings, and a restart every week.
///
/// An id writes nothing while its window lasts, so time skips to the first moment at which
/// `prepare` extends: the most writes that a main loop can cause.
fn erases_in_twenty_years<const W: usize>(pages: usize) -> (Vec<u32>, u32) {
    let flash = Fake::<W, 4096>::blank(pages);
    let open = || FlashWorker::new(flash.clone(), flash.all()).unwrap();
    open().provision(1, UnixMillis(0)).unwrap();
    let (time, window_ms, mut last) = (Cell::new(T0), open().min_window_ms(), None);
    while time.get() < T0 + TWENTY_YEARS_MS {
        let mut ids: Generator<_, _> =
            Generator::new(Config::default(), Dial(&time), open()).unwrap();
        let restart_at = time.get() + 7 * 86_400_000;
        while time.get() < restart_at {
            ids.prepare().unwrap();
            let id = Some(ids.next_granted_id().unwrap());
            assert!(id > last && ids.lead_ms().unwrap() <= u64::from(window_ms));
            last = id;

            let due = ids.grants()[0].window.until.0 - u64::from(window_ms / 4);
            let written = flash.state().bytes_changed;
            time.set(due - 1);
            ids.prepare().unwrap();
            assert_eq!(flash.state().bytes_changed, written, "it extended sooner than expected");
            time.set(due);
        }
    }
    let erases = flash.state().erases.clone();
    (erases, window_ms)
}

#[test]
fn two_pages_of_4_kib_last_twenty_years_with_small_words() {
    let (erases, window_ms) = erases_in_twenty_years::<4>(2);
    println!("{erases:?} erases, window {window_ms} ms");
    assert!(erases.iter().all(|erases| (9_000..=10_000).contains(erases)));
    assert_eq!(window_ms / 1000, 373);
}

#[test]
fn two_pages_of_4_kib_last_twenty_years_with_the_largest_words() {
    let (erases, window_ms) = erases_in_twenty_years::<32>(2);
    println!("{erases:?} erases, window {window_ms} ms");
    assert!(erases.iter().all(|erases| (9_000..=10_000).contains(erases)));
    assert_eq!(window_ms / 1000, 758);
}

#[test]
fn a_generator_far_behind_its_window_and_at_full_rate_wears_no_faster() {
    let flash = Fake::<4, 4096>::blank(3);
    let mut worker = FlashWorker::new(flash.clone(), flash.all()).unwrap();
    worker.provision(1, UnixMillis(T0)).unwrap();
    let (window_ms, time) = (worker.min_window_ms(), Cell::new(Layout::IDWORKER.spec().epoch.0));
    let mut ids: Generator<_, _> = Generator::new(Config::default(), Dial(&time), worker).unwrap();
    let mut run_for_windows = |windows: u32| {
        let before = flash.state().bytes_changed;
        for _ in 0..windows * window_ms {
            ids.prepare().unwrap();
            assert_eq!(ids.next_batch(2048).unwrap().len(), 2048);
            time.set(time.get() + 1);
        }
        (flash.state().bytes_changed - before) / 32
    };
    // The window doubles from one tick, which takes 18 steps.
    assert!(run_for_windows(2) <= 24);
    assert_eq!(run_for_windows(3), 4);
}

#[test]
fn wear_is_spread_over_every_page() {
    let flash = Fake::<4, 1024>::blank(5);
    let mut store = tallymark_flash::FlashStore::<_, 2>::new(flash.clone(), flash.all()).unwrap();
    store.provision().unwrap();
    // A bank has 14 slots.
    for _ in 0..14 * 5 * 20 {
        store.next("n").unwrap();
    }
    assert_eq!(flash.state().erases, [20; 5]);
    assert_eq!(store.wear().map(|wear| (wear.erases, wear.worn_pages)), Ok((20, 0)));
}
