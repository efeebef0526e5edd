//! Generators and their sources: windows, loss, release, lanes, spread and batches.

mod support;

use support::*;
use tallymark_core::*;

const CONFIG: Config = Config::new(Layout::IDWORKER);

#[test]
fn a_release_hands_back_all_but_the_ticks_used() {
    each_form(CONFIG, &[1], |mut rig| {
        rig.ids.prepare().unwrap();
        rig.ids.release().unwrap();
        assert_eq!(rig.pool.end(), T0);

        rig.clock.advance(5);
        let last = rig.ids.id().unwrap();
        rig.clock.advance(5);
        rig.ids.release().unwrap();
        assert_eq!((rig.pool.end(), rig.ids.in_tick(), rig.ids.scope()), (T0 + 6, None, None));
        assert!(rig.ids.id().unwrap() > last);
    });
}

#[test]
fn an_unused_release_never_goes_below_the_windows_start() {
    each_form(CONFIG, &[1], |mut rig| {
        rig.ids.id().unwrap();
        rig.crash_and_restart();
        rig.ids.prepare().unwrap();
        rig.ids.release().unwrap();
        assert_eq!(rig.pool.end(), T0 + 2000);
    });
}

#[test]
fn a_holder_that_paused_past_its_lease_acquires_anew() {
    each_form(CONFIG, &[1, 2], |mut rig| {
        assert_eq!(rig.next_parts().worker, 1);
        rig.clock.advance(5000);
        rig.pool.evict_holders();
        let mut successor = rig.another();
        successor.id().unwrap();
        assert_eq!(successor.grants()[0].worker, 1);

        assert_eq!(rig.next_parts().worker, 2);
        rig.ids.release().unwrap();
        assert_eq!(rig.pool.end(), T0 + 7000);
    });
}

#[test]
fn a_source_that_is_down_stops_ids_at_the_windows_end_and_no_sooner() {
    each_form(CONFIG, &[1], |mut rig| {
        rig.ids.id().unwrap();
        rig.pool.state().down = true;
        rig.clock.advance(1999);
        rig.ids.id().unwrap();
        rig.clock.advance(1);
        assert_eq!(rig.ids.id(), Err(GeneratorError::Source(PoolError::Down)));
        rig.pool.state().down = false;
        assert_eq!(rig.next_parts().time.0, T0 + 2000);
    });
}

#[test]
fn a_grant_that_does_not_fit_or_is_too_weak_is_refused_and_released() {
    each_form(CONFIG, &[1024], |mut rig| {
        let refusal = IdError::Fit(FitError::Worker { worker: 1024, max: 1023 });
        assert_eq!(rig.ids.id(), Err(refusal.into()));
        assert_eq!(rig.pool.state().slots[0].holder, None);
    });
    each_form(CONFIG.with_required_scope(Scope::Global), &[1], |mut rig| {
        rig.pool.state().slots[0].scope = Scope::Subnet;
        let refusal = IdError::WeakScope { granted: Scope::Subnet, required: Scope::Global };
        assert_eq!(rig.ids.id(), Err(refusal.into()));
    });
    each_form(CONFIG.with_lanes(2), &[7, 7], |mut rig| {
        assert_eq!(rig.ids.id(), Err(IdError::BadGrant { worker: 7 }.into()));
    });
}

#[test]
fn too_few_worker_ids_for_the_lanes_leaves_none_held() {
    each_form(CONFIG.with_lanes(3), &[1, 2], |mut rig| {
        assert_eq!(rig.ids.id(), Err(GeneratorError::Source(PoolError::NoneFree)));
        assert!(rig.pool.state().slots.iter().all(|slot| slot.holder.is_none()));
    });
}

#[test]
fn lanes_multiply_the_cap_and_ids_still_rise() {
    each_form(CONFIG.with_lanes(4), &[1023, 5, 0, 6], |mut rig| {
        rig.pool.state().slots[1].scope = Scope::Host;
        let mut ids = rig.ids.drain().0;
        assert_eq!((ids.len(), rig.ids.lead_ms()), (4 * 2048, 0));
        rig.clock.advance(1);
        ids.extend(rig.ids.drain().0);
        assert_eq!(ids.len(), 8 * 2048);
        assert_rising(&ids);
        assert_eq!(rig.ids.scope(), Some(Scope::Host));
    });
}

#[test]
fn lanes_keep_to_the_overlap_of_their_windows() {
    each_form(CONFIG.with_lanes(2), &[1, 2], |mut rig| {
        rig.pool.state().slots[1].end = T0 + 9000;
        assert_eq!(rig.next_parts().time.0, T0 + 9000);
        assert!(rig.pool.end() > T0 + 9000);
    });
}

#[test]
fn spread_fills_eight_shards_evenly_at_a_low_rate() {
    for (spread, shards_used) in [(1, 1), (8, 8), (64, 8)] {
        each_form(CONFIG.with_spread(spread), &[1], |mut rig| {
            let mut shards = [0; 8];
            for _ in 0..1000 {
                shards[rig.ids.id().unwrap().get() as usize % 8] += 1;
                rig.clock.advance(10);
            }
            assert_eq!(shards[..shards_used], vec![1000 / shards_used; shards_used]);
        });
    }
}

#[test]
fn a_batch_is_a_range_within_one_lane_and_tick() {
    each_form(CONFIG, &[1], |mut rig| {
        let first = rig.ids.id().unwrap().get();
        assert_eq!(rig.ids.batch(10).unwrap().as_range(), first + 1..first + 11);
        assert_eq!(rig.ids.in_tick(), Some(Id::new(first + 11)));
        assert_eq!(rig.ids.batch(0), Err(IdError::EmptyBatch.into()));
        assert_eq!(rig.ids.batch(u64::MAX).unwrap().as_range(), first + 12..first + 2048);
    });
    each_form(Config::new(Layout::SONYFLAKE), &[1], |mut rig| {
        assert_eq!(rig.ids.batch(2), Err(IdError::NoBatches.into()));
    });
}

#[test]
fn preparing_ahead_keeps_the_source_out_of_every_id() {
    let (clock, pool) = (TestClock::at(T0), Pool::of(&[1]));
    let mut ids: Generator<_, _> = Generator::new(CONFIG, clock.clone(), pool.clone()).unwrap();
    assert_eq!(ids.next_granted_id(), Err(IdError::WindowEnded.into()));
    for _ in 0..150 {
        ids.prepare().unwrap();
        clock.advance(100);
        ids.next_granted_id().unwrap();
    }
    assert_eq!(pool.state().writes, 10);
}

#[test]
#[cfg(not(tallymark_loom))]
fn a_shared_generator_has_one_keeper_at_a_time() {
    static IDS: SharedGenerator = match SharedGenerator::new(CONFIG) {
        Ok(generator) => generator,
        Err(_) => panic!("bad settings"),
    };
    let mut keeper = Keeper::new(&IDS, Pool::of(&[1])).unwrap();
    assert_eq!(Keeper::new(&IDS, Pool::of(&[2])).err(), Some(ConfigError::AlreadyKept));
    keeper.prepare(UnixMillis(T0)).unwrap();
    IDS.next_id(UnixMillis(T0)).unwrap();
    drop(keeper);
    assert_eq!(IDS.next_id(UnixMillis(T0)), Err(IdError::WindowEnded.into()));
    assert!(Keeper::new(&IDS, Pool::of(&[2])).is_ok());
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (config, error) in [
        (CONFIG.with_lanes(0), ConfigError::Lanes { max: 4 }),
        (CONFIG.with_lanes(5), ConfigError::Lanes { max: 4 }),
        (CONFIG.with_spread(6), ConfigError::Spread { max: 1024 }),
        (CONFIG.with_spread(2048), ConfigError::Spread { max: 1024 }),
        (CONFIG.with_window_ms(0), ConfigError::EmptyWindow),
        (Config::new(Layout::SONYFLAKE).with_spread(2), ConfigError::SequenceNotLowest),
    ] {
        assert_eq!(SharedGenerator::<4>::new(config).err(), Some(error));
    }
}

#[test]
fn a_lane_too_far_ahead_for_never_lead_does_not_drag_the_others() {
    let config =
        CONFIG.with_lanes(2).with_clock_policy(ClockPolicy::NeverLead { tolerance_ms: 50 });
    each_form(config, &[1, 2], |mut rig| {
        rig.pool.state().slots[1].end = T0 + 9000;
        assert_eq!(rig.ids.id(), Err(IdError::ClockBehind { behind_ms: 9000 }.into()));
        rig.ids.release().unwrap();
        assert_eq!(rig.pool.end(), T0);
    });
}
