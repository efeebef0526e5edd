//! Counting between resyncs, and following them.

use std::cell::Cell;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use tallymark_core::*;
use tallymark_rtc::*;

use crate::world::{T0, World};

fn keeps_exact_time<const HZ: u32, const BITS: u32>(step_us: u64) {
    let world = World::default();
    let mut clock = TickClock::new(world.ticks::<HZ, BITS>(0), WhenInvalid::Fail);
    world.rtc().resync(&mut clock).unwrap();
    for _ in 0..200_000 {
        world.elapsed_us.update(|us| us + step_us);
        let error = clock.now().unwrap().0.abs_diff(world.true_ms());
        assert!(error <= 2 + 1000 / u64::from(HZ), "{HZ} Hz is off by {error} ms");
    }
}

#[test]
fn ticks_of_any_rate_and_width_keep_time_across_wraps() {
    keeps_exact_time::<32_768, 16>(1_700_003);
    keeps_exact_time::<32_768, 24>(137);
    keeps_exact_time::<168_000_000, 32>(20_000_001);
    keeps_exact_time::<14_745_600, 24>(333);
    keeps_exact_time::<100, 8>(7_000);
}

#[test]
fn the_bus_is_used_once_a_period_not_once_a_reading() {
    let world = World::default();
    let mut clock = world.clock(WhenInvalid::Fail);
    for _ in 0..150_000 {
        assert_eq!(clock.now(), Ok(UnixMillis(world.true_ms())));
        world.pass_ms(1);
    }
    assert_eq!(world.reads.get(), 3 * 2);
}

#[test]
fn resyncs_find_the_start_of_the_second() {
    let world = World::default();
    world.pass_ms(990);
    let mut clock = world.clock(WhenInvalid::Fail);
    for _ in 0..20 {
        clock.now().unwrap();
        world.pass_ms(60_618);
    }
    assert!(world.true_ms() - clock.now().unwrap().0 < 100);
}

#[test]
fn one_garbled_reading_never_becomes_the_time() {
    for faults in [vec![Some(0), Some(1 << 40)], vec![Some(1 << 40), Some(0)]] {
        let world = World::default();
        let mut clock = world.clock(WhenInvalid::Fail);
        world.faults.set(faults);
        assert_eq!(clock.now(), Err(ClockError::Unsteady));
        assert_eq!(clock.now(), Ok(UnixMillis(T0)));
    }
}

#[test]
fn a_dead_rtc_is_an_error_or_a_count_that_admits_it_by_choice() {
    let world = World::default();
    world.faults.set(vec![None; 4]);
    assert_eq!(world.clock(WhenInvalid::Fail).now(), Err(ClockError::Read(())));

    world.pass_ms(5);
    let mut clock = world.clock(WhenInvalid::GoOn(Layout::IDWORKER));
    assert_eq!(clock.now(), Ok(Layout::IDWORKER.spec().epoch));
    world.pass_ms(999);
    assert_eq!(
        (clock.now(), clock.is_true_time()),
        (Ok(Layout::IDWORKER.spec().epoch.plus(999)), false)
    );
    world.pass_ms(1);
    assert_eq!((clock.now(), clock.is_true_time()), (Ok(UnixMillis(T0 + 1000)), true));
}

#[test]
fn after_the_rtc_is_set_back_the_clock_slows_until_it_agrees() {
    let world = World::default();
    let clock = SharedClock::new(TickClock::new(world.ticks::<1000, 32>(0), WhenInvalid::Fail));
    world.rtc().resync(&clock).unwrap();
    world.rtc_behind_ms.set(11_000);
    world.rtc().resync(&clock).unwrap();
    assert!(!(&clock).is_true_time() && !clock.is_resync_due());
    for ms in 1..=30_000u64 {
        world.pass_ms(1);
        assert!(
            (&clock).now().unwrap().0.abs_diff(T0 + (ms / 2).max(ms.saturating_sub(9_950))) <= 1
        );
    }
    assert!((&clock).is_true_time());
}

#[test]
fn starting_over_follows_a_corrected_rtc_at_once() {
    let world = World::default();
    let clock = SharedClock::empty();
    assert_eq!((&clock).now(), Err(TimeUnknown));
    clock.install(TickClock::new(world.ticks::<1000, 32>(0), WhenInvalid::Fail));
    world.faults.set(vec![Some(1 << 35); 2]);
    world.rtc().resync(&clock).unwrap();
    clock.start_over();
    assert!(clock.is_resync_due());
    world.rtc().resync(&clock).unwrap();
    assert_eq!(((&clock).now(), (&clock).is_true_time()), (Ok(UnixMillis(T0)), true));
}

#[test]
fn a_timer_that_restarts_does_not_throw_the_clock_a_wrap_ahead() {
    let (world, timer) = (World::default(), Cell::new(5000));
    let ticks = TickClock::new(FnTicks::<_, 1000>(|| timer.get()), WhenInvalid::Fail);
    let mut clock = RtcClock::new(world.rtc(), ticks);
    clock.now().unwrap();
    world.pass_ms(3000);
    timer.set(0);
    assert_eq!((clock.now(), clock.is_true_time()), (Ok(UnixMillis(T0 + 3000)), true));
}

/// Keeps no window, as it serves one generator once.
struct Worker1;

impl WorkerIdSource for Worker1 {
    type Error = ();

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, ()> {
        Ok(Grant::new(1, request.window_after(UnixMillis(0)), Scope::Global, 0))
    }

    fn extend(&mut self, _: &Grant, request: &WindowRequest) -> Result<Extension, ()> {
        self.acquire(request).map(Extension::Granted)
    }

    fn release(&mut self, _: &Grant, _: UnixMillis) -> Result<(), ()> {
        Ok(())
    }
}

#[test]
fn a_generator_flags_ids_while_the_rtc_is_dead_and_needs_no_retry_after_long_pauses() {
    let world = World::default();
    world.faults.set(vec![None; 2]);
    let clock = world.clock(WhenInvalid::GoOn(Layout::IDWORKER));
    let mut ids: Generator<_, _> = Generator::new(Config::default(), clock, Worker1).unwrap();
    assert!(!ids.next_stamped().unwrap().truly_timed);
    for _ in 0..5 {
        world.pass_ms(86_400_000);
        let Stamped { id, truly_timed, .. } = ids.next_stamped().unwrap();
        assert!(
            truly_timed
                && Layout::IDWORKER.decode(id).unwrap().time.0.abs_diff(world.true_ms()) < 1000
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::with_cases(300)
    })]

    /// Pauses over two seconds miss a wrap of the 16-bit counter.
    #[test]
    fn with_drift_and_missed_wraps_it_never_falls_and_resyncs_keep_it_close(
        ppm in -20_000..20_000i64,
        pauses in vec(prop_oneof![30 => 0..1900u64, 1 => 0..100_000u64], 1..500),
    ) {
        let world = World::default();
        let ticks = TickClock::new(world.ticks::<32_768, 16>(ppm), WhenInvalid::Fail);
        let mut clock = RtcClock::new(world.rtc(), ticks.with_period_ms(10_000));
        let mut last = clock.now().unwrap();
        for pause in pauses {
            world.pass_ms(pause);
            if pause >= 1900 {
                clock.resync().unwrap();
            }
            let now = clock.now().unwrap();
            prop_assert!(now >= last && now.0.abs_diff(world.true_ms()) < 1500);
            last = now;
        }
    }
}
