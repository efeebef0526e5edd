//! Which readings a clock believes. The flash crate's tests join this to a generator and a window.

use tallymark_core::*;
use tallymark_rtc::*;

use crate::world::{T0, World};

const DAY: u64 = 86_400_000;
const YEAR: u64 = 31_557_600_000;

fn clock(world: &World, limits: TimeLimits) -> TickClock<impl Ticks> {
    TickClock::new(world.ticks::<1000, 32>(0), WhenInvalid::Fail).with_limits(limits)
}

#[test]
fn a_running_clock_follows_a_step_up_to_its_gap_and_no_further() {
    let stated = TimeLimits::DEFAULT.with_max_gap_days(30);
    for (limits, gap) in [(TimeLimits::DEFAULT, 6_940 * DAY), (stated, 30 * DAY)] {
        let world = World::default();
        let mut clock = clock(&world, limits);
        clock.adjust(Some(UnixMillis(T0)));
        for wrong in
            [T0 + gap + 200_000, T0 + 1_024 * 7 * DAY, T0 + 72 * YEAR, T0 + (1 << 48), u64::MAX]
        {
            for _stays_wrong in 0..3 {
                assert!(!clock.offer(Some(UnixMillis(wrong))));
                assert_eq!(clock.now(), Err(TimeUnknown));
            }
        }
        for steps in 1..5 {
            assert!(clock.offer(Some(UnixMillis(T0 + steps * gap))));
        }
    }
}

#[test]
fn a_resync_says_that_a_reading_was_implausible_until_that_time_is_trusted() {
    let (world, far) = (World::default(), UnixMillis(T0 + 30 * YEAR));
    let shared = SharedClock::new(clock(&world, TimeLimits::DEFAULT));
    world.rtc().resync(&shared).unwrap();
    let mut rtc = FnClock(|| Ok::<_, ()>(far));
    shared.start_over();
    assert_eq!(rtc.resync(&shared), Err(ClockError::Implausible));
    let awaited =
        embassy_futures::block_on(tallymark_rtc::asynch::WallClock::resync(&mut rtc, &shared));
    assert_eq!(awaited, Err(ClockError::Implausible));
    shared.trust(far);
    assert_eq!((rtc.resync(&shared), (&shared).now()), (Ok(()), Ok(far)));
}

#[test]
fn a_reading_over_a_day_before_the_known_time_is_not_believed() {
    let world = World::default();
    let mut clock = clock(&world, TimeLimits::DEFAULT.with_known_time(UnixMillis(T0)));
    for (reading, is_believed) in
        [(946_684_800_000, false), (T0 - 2 * DAY, false), (T0 - DAY, true)]
    {
        assert_eq!(clock.offer(Some(UnixMillis(reading))), is_believed);
        assert_eq!(clock.is_true_time(), is_believed);
    }
}

#[test]
fn an_rtc_that_began_in_2000_can_be_set_to_today() {
    let world = World::default();
    let mut clock = clock(&world, TimeLimits::DEFAULT.with_max_gap_days(1));
    assert!(clock.offer(Some(UnixMillis(946_684_800_000))));
    assert!(clock.offer(Some(UnixMillis(T0 + 30 * YEAR))));
}

#[test]
fn a_first_reading_waits_for_the_stored_window_as_the_build_time_alone_may_be_old() {
    let limits = TimeLimits::DEFAULT.with_known_time(UnixMillis(T0)).with_max_gap_days(30);
    let now = UnixMillis(T0 + 9 * YEAR);
    for (stored_end, is_accepted) in
        [(now.0 - 30 * DAY, true), (now.0 - 31 * DAY, false), (0, false)]
    {
        let world = World::default();
        let mut clock = clock(&world, limits);
        // A second reading of the same time is no evidence.
        assert!(clock.offer(Some(now)) && clock.offer(Some(now)));
        // As when two generators took that reading.
        for _ in 0..2 {
            assert_eq!(clock.accepts(now, UnixMillis(stored_end)), is_accepted);
        }
        assert_eq!((clock.now().is_ok(), clock.offer(Some(now))), (is_accepted, is_accepted));
    }
}

#[test]
fn time_that_a_confirmed_clock_has_counted_is_no_gap() {
    let world = World::default();
    let mut clock =
        RtcClock::new(world.rtc(), clock(&world, TimeLimits::DEFAULT.with_max_gap_days(2)));
    for _ in 0..10 {
        let now = clock.now().unwrap();
        assert!(now.0 == world.true_ms() && clock.accepts(now, UnixMillis(T0)));
        world.pass_ms(DAY);
    }
}
