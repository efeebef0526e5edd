use std::ops::ControlFlow;

use tallymark_core::{
    CounterStore, HoldState, HoldStore, KeyRecord, Op, Outcome, Refusal, Request,
};

use super::{MINUTE, all_counters, all_stocks, figures, refusal, stocked};
use crate::TimedFixture;

pub fn a_keyed_change_is_applied_once_and_answered_alike(fixture: &impl TimedFixture) {
    let mut store = fixture.open();
    for _ in 0..2 {
        assert_eq!(store.with_key("1").next_by("n", i64::MIN, None).unwrap(), i64::MIN);
        store.with_key("2").set_counter("n", 7).unwrap();
        store.next("n").unwrap();
        store.with_key("3").init("s", 9, false).unwrap();
        assert_eq!(store.with_key("4").reserve_partial("s", 20).unwrap(), 9);
        assert_eq!(figures(store.with_key("5").complete("s", 2).unwrap()), [0, 7, 2]);
        store.with_key("6").release("s", 3).unwrap();
        store.with_key("7").restock("s", 10).unwrap();
        assert_eq!(store.with_key("8").withdraw("s", 1).unwrap(), 1);
    }
    assert_eq!(all_counters(&mut store), [("n".into(), 9)]);
    assert_eq!(all_stocks(&mut store), [("s".into(), [12, 4, 2])]);

    store.with_key("9").delete_counter("n").unwrap();
    store.next("n").unwrap();
    assert_eq!(store.with_key("9").delete_counter("n").unwrap(), Some(9));
    assert_eq!(store.with_key("9").counter("n").unwrap(), Some(1));
}

pub fn a_key_serves_one_change_only(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("n", 9)]);
    store.with_key("k").next("n").unwrap();
    assert_eq!(refusal(store.with_key("k").next("m")), Refusal::KeyReused);
    assert_eq!(refusal(store.with_key("k").next_by("n", 2, None)), Refusal::KeyReused);
    assert_eq!(refusal(store.with_key("k").reserve("n", 1)), Refusal::KeyReused);
    assert_eq!(
        refusal(store.with_key("k").create_hold("n", &[("n", 1)], None)),
        Refusal::KeyReused
    );
    assert_eq!(refusal(store.with_key("").next("n")), Refusal::BadKey);
    assert!(store.create_hold("k", &[("n", 1)], None).unwrap().changed);
    assert_eq!(all_counters(&mut store), [("n".into(), 1)]);
}

pub fn a_call_that_changes_nothing_leaves_its_key_unused(fixture: &impl TimedFixture) {
    let mut store = fixture.open();
    assert_eq!(refusal(store.with_key("k").reserve("s", 2)), Refusal::NoStock);
    store.init("s", 1, false).unwrap();
    assert_eq!(store.with_key("k").reserve("s", 2).unwrap(), 0);
    assert_eq!(refusal(store.apply_request(Request::new("k", Op::GetKey))), Refusal::NoKey);
    store.restock("s", 9).unwrap();
    assert_eq!([(); 2].map(|()| store.with_key("k").reserve("s", 2).unwrap()), [2, 2]);
    assert_eq!(all_stocks(&mut store), [("s".into(), [8, 2, 0])]);
}

pub fn a_keyed_repeat_on_a_hold_reports_its_present_state(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 1)]);
    store.with_key("make").create_hold("h", &[("s", 1)], Some(MINUTE * 5)).unwrap();
    let extended = store.with_key("more").extend_hold("h", MINUTE * 10).unwrap();
    fixture.pass_time(&mut store, MINUTE * 8);
    let again = store.with_key("more").extend_hold("h", MINUTE * 10).unwrap();
    assert_eq!((again.hold, again.changed), (extended.hold, false));

    fixture.pass_time(&mut store, MINUTE * 4);
    let expired = Refusal::HoldEnded { state: HoldState::Expired };
    assert_eq!(refusal(store.with_key("more").extend_hold("h", MINUTE * 10)), expired);
    let made = store.with_key("make").create_hold("h", &[("s", 1)], None).unwrap();
    assert_eq!(made.hold.state(), HoldState::Expired);
}

pub fn keys_are_listed_restored_and_dropped_after_a_day(fixture: &impl TimedFixture) {
    let mut store = fixture.open();
    store.with_key("k").next("n").unwrap();
    let [(key, record)] = &all_keys(&mut store)[..] else { panic!("one key was used") };
    assert_eq!((key.as_str(), record.outcome), ("k", Outcome::Counter(1)));
    for first in [true, false] {
        let restored = store.apply_request(Request::new("copy", Op::RestoreKey(*record)));
        assert_eq!(restored.unwrap().changed, first);
    }
    let other = KeyRecord::new(!record.fingerprint, Outcome::Done, record.kept_until);
    assert_eq!(
        refusal(store.apply_request(Request::new("k", Op::RestoreKey(other)))),
        Refusal::KeyReused
    );
    let found = store.apply_request(Request::new("copy", Op::GetKey)).unwrap();
    assert_eq!((found.outcome, found.changed), (Outcome::Counter(1), false));

    fixture.pass_time(&mut store, MINUTE * (24 * 60 - 5));
    assert_eq!(["k", "copy"].map(|key| store.with_key(key).next("n").unwrap()), [1, 1]);
    fixture.pass_time(&mut store, MINUTE * 10);
    assert_eq!(all_keys(&mut store), []);
    assert!(!store.apply_request(Request::new("old", Op::RestoreKey(*record))).unwrap().changed);
    assert_eq!(store.with_key("k").next("n").unwrap(), 2);
}

fn all_keys(store: &mut impl HoldStore<Error: std::fmt::Debug>) -> Vec<(String, KeyRecord)> {
    let mut all = Vec::new();
    let mut note = |key: &str, record| {
        all.push((key.to_owned(), record));
        ControlFlow::Continue(())
    };
    store.list_keys("", &mut note).unwrap();
    all
}
