//! A clock may be wrong or step back without harm to uniqueness. These checks find the mistakes that
//! would spoil the times in ids, or keep a generator waiting: a wrong unit, zone or rate.

use std::time::Duration;

use tallymark_core::{Clock, UnixMillis};

use crate::ClockFixture;

/// An RTC chip tells whole seconds.
const MAX_ERROR_MS: u64 = 2000;
/// Some systems' timers tick every 16 ms.
const MAX_DRIFT_MS: u64 = 20;

/// A reading, between the true times just before and just after it. A busy machine only widens those.
fn read<F: ClockFixture>(fixture: &F, clock: &mut F::Clock) -> [UnixMillis; 3] {
    [fixture.true_time(), clock.now().unwrap(), fixture.true_time()]
}

fn assert_keeps_pace(fixture: &impl ClockFixture, steps: u32, step: Duration) {
    let mut clock = fixture.open();
    let [first_before, first, first_after] = read(fixture, &mut clock);
    for _ in 0..steps {
        fixture.pass_time(step);
        let [before, reading, after] = read(fixture, &mut clock);
        let (least, most) = (before.since(first_after), after.since(first_before));
        let counted = reading.since(first);
        let keeps_pace = least <= counted + MAX_DRIFT_MS && counted <= most + MAX_DRIFT_MS;
        assert!(keeps_pace, "the clock counted {counted} ms while {least} ms passed");
    }
    let passed = fixture.true_time().since(first_before);
    assert!(passed > 4 * MAX_DRIFT_MS, "the fixture let only {passed} ms pass");
}

pub fn it_tells_the_true_time_or_says_that_it_does_not(fixture: &impl ClockFixture) {
    let mut clock = fixture.open();
    for _ in 0..2 {
        let [before, reading, after] = read(fixture, &mut clock);
        let is_right = before.since(reading).max(reading.since(after)) <= MAX_ERROR_MS;
        assert!(is_right || !clock.is_true_time(), "{reading} is not the true time, {before}");
        fixture.pass_time(Duration::from_millis(50));
    }
}

pub fn it_counts_milliseconds(fixture: &impl ClockFixture) {
    assert_keeps_pace(fixture, 10, Duration::from_millis(30));
}

/// As it would if each reading dropped a part of a millisecond.
pub fn frequent_readings_lose_no_time(fixture: &impl ClockFixture) {
    assert_keeps_pace(fixture, 300, Duration::from_micros(700));
}
