use tallymark_core::{CounterStore, HoldStore, Refusal};

use super::{all_stocks, race_with, refusal, stocked};
use crate::{Fixture, TimedFixture};

/// Starts `callers` threads at once, each with its own handle and its index.
fn race<F: Fixture + Sync, T: Send>(
    fixture: &F,
    callers: usize,
    work: impl Fn(&mut F::Store, usize) -> T + Sync,
) -> Vec<T> {
    race_with(|| fixture.open(), callers, work)
}

pub fn racing_callers_get_every_value_once(fixture: &(impl Fixture + Sync)) {
    let each =
        race(fixture, 16, |store, _| Vec::from_iter((0..50).map(|_| store.next("n").unwrap())));
    assert!(each.iter().all(|values| values.is_sorted()));
    let mut all = each.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(1..=800));
}

pub fn of_two_reserves_that_do_not_both_fit_one_succeeds(fixture: &(impl Fixture + Sync)) {
    for _ in 0..50 {
        fixture.open().init("s", 3, false).unwrap();
        let mut moved = race(fixture, 2, |store, _| store.reserve("s", 2).unwrap());
        moved.sort_unstable();
        assert_eq!(moved, [0, 2]);
        assert_eq!(fixture.open().delete_stock("s").unwrap().unwrap().available(), 1);
    }
}

pub fn a_refusal_does_not_fail_other_callers(fixture: &(impl Fixture + Sync)) {
    fixture.open().next("n").unwrap();
    race(fixture, 8, |store, index| {
        for _ in 0..50 {
            if index % 2 == 0 {
                assert_eq!(refusal(store.next_by("n", i64::MAX, None)), Refusal::Overflow);
            } else {
                store.next("n").unwrap();
            }
        }
    });
    assert_eq!(fixture.open().counter("n").unwrap(), Some(201));
}

pub fn racing_deletes_lose_no_count(fixture: &(impl Fixture + Sync)) {
    let deleted = race(fixture, 6, |store, index| {
        let step = |_| match index % 2 {
            0 => store.delete_counter("n").unwrap().unwrap_or(0),
            _ => store.next("n").map(|_| 0).unwrap(),
        };
        (0..100).map(step).sum::<i64>()
    });
    let left = fixture.open().counter("n").unwrap().unwrap_or(0);
    assert_eq!(deleted.iter().sum::<i64>() + left, 300);
}

pub fn racing_repeats_are_applied_once(fixture: &(impl TimedFixture + Sync)) {
    fixture.open().init("s", 100, false).unwrap();
    let each = race(fixture, 8, |store, _| {
        let order = |order| {
            let key = format!("order {order}");
            let created = store.create_hold(&key, &[("s", 1)], None).unwrap().changed;
            let completed = store.complete_hold(&key).unwrap().changed;
            assert_eq!(store.with_key(&key).next("n").unwrap(), order);
            u32::from(created) + u32::from(completed)
        };
        (1..=40).map(order).sum::<u32>()
    });
    assert_eq!(each.iter().sum::<u32>(), 80);
    assert_eq!(all_stocks(&mut fixture.open()), [("s".into(), [60, 0, 40])]);
}

pub fn of_a_racing_complete_and_release_one_wins(fixture: &(impl TimedFixture + Sync)) {
    let mut store = stocked(fixture, &[("a", 50), ("b", 50)]);
    let keys = Vec::from_iter((0..50).map(|order| order.to_string()));
    keys.iter()
        .for_each(|key| assert!(store.create_hold(key, &[("a", 1), ("b", 1)], None).is_ok()));
    let wins = race(fixture, 2, |store, index| {
        let end = |key: &&String| {
            [HoldStore::complete_hold, HoldStore::release_hold][index](store, key).is_ok()
        };
        keys.iter().filter(end).count() as u64
    });
    let figures = [wins[1], 0, wins[0]];
    assert_eq!(all_stocks(&mut store), [("a".into(), figures), ("b".into(), figures)]);
}
