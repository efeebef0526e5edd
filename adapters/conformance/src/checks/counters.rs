use tallymark_core::{CounterStore, Refusal};

use super::{all_counters, refusal};
use crate::Fixture;

pub fn counts_from_zero_by_any_step(fixture: &impl Fixture) {
    let mut store = fixture.open();
    assert_eq!(refusal(store.next_by("n", 0, None)), Refusal::ZeroStep);
    assert_eq!(store.counter("n").unwrap(), None);
    assert_eq!(store.next("n").unwrap(), 1);
    assert_eq!(store.next_by("n", 10, None).unwrap(), 11);
    assert_eq!(store.next_by("n", -20, None).unwrap(), -9);
    assert_eq!(store.counter("n").unwrap(), Some(-9));
}

pub fn last_used_only_moves_a_counter_onward(fixture: &impl Fixture) {
    let mut store = fixture.open();
    assert_eq!(store.next_by("lost", 1, Some(-50)).unwrap(), -49);
    assert_eq!(store.next_by("lost", 1, Some(500)).unwrap(), 501);
    assert_eq!(store.next_by("lost", 1, Some(7)).unwrap(), 502);
    assert_eq!(store.next_by("lost", -1, Some(900)).unwrap(), 501);
    assert_eq!(store.next_by("lost", -1, Some(7)).unwrap(), 6);
}

pub fn every_i64_is_exact_and_overflow_is_refused(fixture: &impl Fixture) {
    let mut store = fixture.open();
    store.set_counter("n", 1 << 53).unwrap();
    assert_eq!(store.next("n").unwrap(), 9_007_199_254_740_993);
    for (end, step) in [(i64::MAX, 1), (i64::MIN, -1)] {
        store.set_counter("n", end - step).unwrap();
        assert_eq!(store.next_by("n", step, None).unwrap(), end);
        assert_eq!(refusal(store.next_by("n", step, None)), Refusal::Overflow);
        assert_eq!(store.counter("n").unwrap(), Some(end));
    }
    assert_eq!(store.next_by("n", i64::MAX, None).unwrap(), -1);
    assert_eq!(refusal(store.next_by("new", 1, Some(i64::MAX))), Refusal::Overflow);
    assert_eq!(store.counter("new").unwrap(), None);
}

pub fn a_deleted_counter_is_missing(fixture: &impl Fixture) {
    let mut store = fixture.open();
    store.set_counter("n", 0).unwrap();
    assert_eq!(store.delete_counter("n").unwrap(), Some(0));
    assert_eq!(store.delete_counter("n").unwrap(), None);
    assert_eq!(all_counters(&mut store), []);
    assert_eq!(store.next("n").unwrap(), 1);
}
