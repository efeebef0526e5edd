//! Time from a source that often has none, such as SNTP or GPS.

use std::cell::Cell;

use tallymark_core::*;
use tallymark_rtc::*;

use crate::world::{T0, World};

const HOUR: u64 = 3_600_000;
const GO_ON: WhenInvalid = WhenInvalid::GoOn(Layout::IDWORKER);

/// On a timer that wraps after 49 days, with a holdover of six hours, and just resynced.
fn synced(world: &World, when_invalid: WhenInvalid) -> TickClock<impl Ticks> {
    let clock = TickClock::new(world.ticks::<1000, 32>(0), when_invalid);
    let mut clock = clock.with_holdover_ms(6 * HOUR as u32);
    assert!(clock.offer(Some(UnixMillis(world.true_ms()))));
    clock
}

fn assert_true_time(clock: &mut impl Clock, world: &World) {
    assert_eq!((clock.now().ok(), clock.is_true_time()), (Some(UnixMillis(world.true_ms())), true));
}

#[test]
fn failed_queries_keep_the_time_to_the_end_of_the_holdover_and_no_longer() {
    let world = World::default();
    let mut clock = synced(&world, WhenInvalid::Fail);
    for ms in [1_000, 3 * HOUR, 3 * HOUR - 1_001] {
        world.pass_ms(ms);
        clock.adjust(None);
        assert_true_time(&mut clock, &world);
    }
    world.pass_ms(1);
    assert_eq!((clock.now(), clock.is_resync_due()), (Err(TimeUnknown), true));

    clock.adjust(Some(UnixMillis(world.true_ms())));
    world.pass_ms(6 * HOUR - 1);
    assert_true_time(&mut clock, &world);
}

#[test]
fn without_a_holdover_one_failed_query_makes_the_time_invalid() {
    let world = World::default();
    let mut clock = TickClock::new(world.ticks::<1000, 32>(0), WhenInvalid::Fail);
    clock.adjust(Some(UnixMillis(T0)));
    clock.adjust(None);
    assert_eq!(clock.now(), Err(TimeUnknown));
}

#[test]
fn a_timer_read_every_10_minutes_keeps_time_and_counts_on_flagged_after_the_holdover() {
    let world = World::default();
    let clock = SharedClock::new(synced(&world, GO_ON));
    // Past a wrap of the timer.
    for reading in 1..8_000 {
        world.pass_ms(600_000);
        assert_eq!((&clock).now(), Ok(UnixMillis(world.true_ms())));
        assert_eq!(((&clock).is_true_time(), clock.is_resync_due()), (reading < 36, true));
    }
}

#[test]
fn a_failed_query_is_due_again_in_a_quarter_of_the_period() {
    let world = World::default();
    let mut clock = synced(&world, WhenInvalid::Fail).with_period_ms(HOUR as u32);
    clock.adjust(None);
    world.pass_ms(HOUR / 4 - 1);
    assert!(!clock.is_resync_due());
    world.pass_ms(1);
    assert!(clock.is_resync_due());
}

#[test]
fn a_timer_that_restarts_ends_the_holdover() {
    let timer = Cell::new(5_000);
    let clock = TickClock::new(FnTicks::<_, 1000>(|| timer.get()), GO_ON);
    let mut clock = clock.with_holdover_ms(6 * HOUR as u32);
    clock.adjust(Some(UnixMillis(T0)));
    timer.set(0);
    assert_eq!((clock.now(), clock.is_true_time()), (Ok(UnixMillis(T0)), false));
}

#[test]
fn a_reading_far_from_the_count_is_believed_only_when_the_next_agrees() {
    for step in [HOUR as i64, -(HOUR as i64), 40_000 * HOUR as i64] {
        let world = World::default();
        let mut clock = synced(&world, WhenInvalid::Fail);
        let off = |by: i64| Some(UnixMillis(world.true_ms().strict_add_signed(by)));
        // Wrong once, then wrong in two ways, each time followed by the truth.
        for (by, is_believed) in
            [(step, false), (0, true), (step, false), (-step, false), (0, true)]
        {
            world.pass_ms(15_000);
            assert_eq!(clock.offer(off(by)), is_believed);
            assert_true_time(&mut clock, &world);
        }
        assert!(!clock.offer(off(step)));
        world.pass_ms(HOUR);
        assert!(clock.offer(off(step)));
        assert_eq!(clock.now().ok(), off(step.max(0)));
    }
}

#[test]
fn an_rtc_that_stops_answering_is_bridged_in_both_forms() {
    let world = World::default();
    let mut clock = RtcClock::new(world.rtc(), synced(&world, WhenInvalid::Fail));
    world.faults.set(vec![None; 100]);
    world.pass_ms(HOUR);
    assert_true_time(&mut clock, &world);

    let (_, mut clock) = clock.into_parts();
    let mut gps = FnClock(|| Err("no fix"));
    let resynced =
        embassy_futures::block_on(tallymark_rtc::asynch::WallClock::resync(&mut gps, &mut clock));
    assert_eq!(resynced, Err(ClockError::Read("no fix")));
    assert_true_time(&mut clock, &world);
}
