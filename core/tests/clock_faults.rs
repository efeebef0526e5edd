//! Generators under clocks that freeze, step back and jump.

mod support;

use support::*;
use tallymark_core::*;

const DAY: u64 = 86_400_000;
const LEAD: Config = Config::new(Layout::IDWORKER);
const NEVER_LEAD: Config = LEAD.with_clock_policy(ClockPolicy::NeverLead { tolerance_ms: 50 });
const BORROW: Config = LEAD.with_tick_policy(TickPolicy::Borrow { max_lead_ms: 3 });
const FULL: Failure = GeneratorError::Refused(IdError::TickFull { retry_in_ms: 1 });

#[test]
fn a_step_back_and_return_repeats_nothing_under_any_policy() {
    for config in [LEAD, NEVER_LEAD, BORROW] {
        each_form(config, &[1], |mut rig| {
            let mut ids = vec![rig.ids.id().unwrap(), rig.ids.id().unwrap()];
            rig.clock.set(T0 - 1);
            let behind = rig.ids.id();
            assert_eq!(behind.is_err(), config == NEVER_LEAD);
            ids.extend(behind);
            rig.clock.set(T0);
            ids.extend(rig.ids.drain().0);
            assert_rising(&ids);
        });
    }
}

#[test]
fn a_frozen_clock_gives_one_tick_and_then_a_retry_time() {
    each_form(Config::new(Layout::ICICLE), &[1023], |mut rig| {
        let (ids, refusal) = rig.ids.drain();
        assert_rising(&ids);
        assert_eq!((ids.len(), refusal), (4096, FULL));
        for _ in 0..10_000 {
            assert_eq!((rig.ids.in_tick(), rig.ids.id()), (None, Err(FULL)));
        }
        rig.clock.advance(1);
        assert_eq!(rig.next_parts(), Parts { time: UnixMillis(T0 + 1), worker: 1023, sequence: 0 });
    });
}

#[test]
fn a_long_tick_says_how_long_it_has_left() {
    each_form(Config::new(Layout::SONYFLAKE), &[11], |mut rig| {
        rig.clock.advance(3);
        let (ids, refusal) = rig.ids.drain();
        assert_rising(&ids);
        assert_eq!((ids.len(), refusal), (256, IdError::TickFull { retry_in_ms: 7 }.into()));
    });
}

#[test]
fn borrowing_stops_at_its_bound() {
    each_form(BORROW, &[1], |mut rig| {
        assert_eq!(rig.ids.drain().0.len(), 4 * 2048);
        assert_eq!(rig.ids.lead_ms(), 3);
        rig.clock.advance(1);
        assert_eq!(rig.ids.drain().0.len(), 2048);
        assert_eq!(rig.ids.lead_ms(), 3);
    });
}

#[test]
fn after_a_crash_with_the_clock_behind_ids_go_on_above_without_a_stall() {
    for step_back in [1000, DAY] {
        each_form(LEAD, &[1], |mut rig| {
            let last = rig.ids.id().unwrap();
            rig.crash_and_restart();
            rig.clock.set(T0 - step_back);
            assert!(rig.ids.id().unwrap() > last);
            assert_eq!(rig.ids.lead_ms(), step_back + 2000);
        });
    }
}

#[test]
fn a_leading_generator_keeps_the_normal_rate_and_writes_rarely() {
    each_form(Config::new(Layout::JS53), &[1], |mut rig| {
        rig.ids.id().unwrap();
        rig.crash_and_restart();
        rig.clock.set(T0 - DAY);
        for _ in 0..5000 {
            assert_eq!(rig.ids.batch(u64::MAX).unwrap().len(), 128);
            assert_eq!(rig.ids.id(), Err(FULL));
            rig.clock.advance(1);
        }
        assert!(rig.pool.state().writes <= 14, "{} writes", rig.pool.state().writes);
    });
}

#[test]
fn a_lead_shrinks_while_ids_are_few() {
    each_form(LEAD, &[1], |mut rig| {
        rig.ids.id().unwrap();
        rig.crash_and_restart();
        for _ in 0..21 {
            rig.clock.advance(100);
            rig.ids.id().unwrap();
        }
        assert_eq!(rig.next_parts().time.0, rig.clock.get());
        assert_eq!(rig.ids.lead_ms(), 0);
    });
}

#[test]
fn a_crash_loop_gains_one_tick_a_crash() {
    each_form(LEAD, &[1], |mut rig| {
        for _ in 0..=100 {
            rig.ids.id().unwrap();
            rig.crash_and_restart();
        }
        assert_eq!(rig.pool.end(), T0 + 2000 + 100);
    });
}

#[test]
fn never_lead_waits_within_its_tolerance_and_refuses_beyond() {
    each_form(NEVER_LEAD.with_tick_policy(BORROW.tick_policy), &[1], |mut rig| {
        rig.ids.id().unwrap();
        let writes = rig.pool.state().writes;
        rig.clock.set(T0 - 50);
        assert_eq!(rig.ids.id(), Err(IdError::ClockCatchingUp { retry_in_ms: 50 }.into()));
        rig.clock.set(T0 - 51);
        assert_eq!(rig.ids.batch(9), Err(IdError::ClockBehind { behind_ms: 51 }.into()));

        rig.clock.set(T0);
        assert_eq!(rig.next_parts().sequence, 1);
        assert_eq!(rig.ids.drain().0.len(), 2046);
        assert_eq!(rig.pool.state().writes, writes);
    });
}

#[test]
fn a_clock_outside_the_layout_is_an_error_with_the_date_on_every_path() {
    let last = Layout::IDWORKER.last_valid_time().0;
    for (time, date) in [(0, "2013-12-24"), (last + 1, "2153-05-07"), (u64::MAX, "2153-05-07")] {
        for running in [false, true] {
            each_form(LEAD, &[1], |mut rig| {
                if running {
                    rig.ids.id().unwrap();
                }
                let end = rig.pool.end();
                rig.clock.set(time);
                let errors = [rig.ids.id().err(), rig.ids.batch(5).err(), rig.ids.prepare().err()];
                for error in errors {
                    let Some(GeneratorError::Refused(error)) = error else { panic!("{error:?}") };
                    assert!(error.to_string().contains(date), "{error}");
                }
                assert_eq!(rig.pool.end(), end);
            });
        }
    }
}

#[test]
fn the_last_tick_is_used_up_and_nothing_wraps() {
    for (layout, worker, count) in [
        (Layout::IDWORKER, 1023, 2048),
        (Layout::SONYFLAKE, 65535, 256),
        (Layout::DISCORD, 1, 4096),
        (Layout::DISCORD, 1023, 0),
    ] {
        each_form(
            Config::new(layout).with_tick_policy(BORROW.tick_policy),
            &[worker],
            |mut rig| {
                rig.clock.set(layout.last_valid_time().0);
                let (ids, refusal) = rig.ids.drain();
                assert_eq!(ids.len(), count);
                let ended =
                    |e| matches!(e, Failure::Refused(IdError::Fit(FitError::AfterEnd { .. })));
                assert!(ended(refusal));
                rig.ids.release().unwrap();
                assert_eq!(rig.ids.in_tick(), None);
                assert!(ended(rig.ids.id().unwrap_err()));
            },
        );
    }
}

#[test]
fn one_reading_decades_ahead_is_not_recorded() {
    each_form(LEAD, &[1], |mut rig| {
        rig.ids.id().unwrap();
        for _ in 0..3 {
            rig.clock.misread_once(T0 + 10_000 * DAY);
            assert_eq!(rig.ids.id().ok().map(|_| rig.ids.lead_ms()).unwrap_or(0), 0);
            assert_eq!(rig.next_parts().time.0, T0);
        }
        assert_eq!(rig.pool.end(), T0 + 2000);
    });
}

#[test]
fn a_real_jump_is_followed_at_the_next_call() {
    for retry_after in [0, 1, DAY] {
        each_form(LEAD, &[1], |mut rig| {
            rig.ids.id().unwrap();
            rig.clock.advance(DAY);
            assert_eq!(rig.ids.id(), Err(IdError::ClockJumped { to: UnixMillis(T0 + DAY) }.into()));
            assert_eq!(rig.pool.end(), T0 + 2000);
            rig.clock.advance(retry_after);
            assert_eq!(rig.next_parts().time.0, rig.clock.get());
        });
    }
}

#[test]
fn a_wild_reading_does_not_ride_on_a_real_jump() {
    each_form(LEAD, &[1], |mut rig| {
        rig.ids.id().unwrap();
        rig.clock.advance(DAY);
        rig.ids.id().unwrap_err();
        rig.clock.misread_once(T0 + 10_000 * DAY);
        rig.ids.prepare().unwrap_err();
        assert_eq!(rig.pool.end(), T0 + 2000);
    });
}
