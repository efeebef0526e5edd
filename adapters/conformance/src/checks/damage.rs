//! Damage to one entry fails those who need that entry, and nobody else.

use std::{fmt::Debug, ops::ControlFlow};

use tallymark::{
    CounterOp, CounterStore, Error, ErrorKind, HoldOp, HoldState, HoldStore, MAX_BATCH, Request,
    StockOp, Store,
    backend::{Backend, Span, Table},
};

use super::{MINUTE, figures, stocked};
use crate::{DamageFixture, TimedFixture};

/// The damaged one sorts between the sound ones.
const STOCKS: [(&str, u64); 3] = [("a", 9), ("bad", 9), ("c", 9)];
const NEXT: CounterOp = CounterOp::Next { step: 1, last_used: None };

/// Has counters at 41 with the names of the stocks. The counter and the stock `bad` are damaged.
fn damaged(fixture: &impl DamageFixture) -> Store {
    let mut store = stocked(fixture, &STOCKS);
    for (name, _) in STOCKS {
        store.set_counter(name, 41).unwrap();
    }
    fixture.damage_counter("bad");
    fixture.damage_stock("bad");
    store
}

#[track_caller]
fn assert_damaged<T: Debug>(outcome: Result<T, impl Into<Error>>) {
    let outcome = outcome.map_err(Into::into);
    let is_damage = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Damaged);
    assert!(is_damage, "expected ErrorKind::Damaged, got {outcome:?}");
}

pub fn a_damaged_entry_is_an_error_and_never_zero(fixture: &impl DamageFixture) {
    // The second handle also shows that the failed calls have not replaced the entries.
    for (mut store, round) in [damaged(fixture), fixture.open()].into_iter().zip(1..) {
        assert_damaged(store.counter("bad"));
        assert_damaged(store.next("bad"));
        assert_damaged(store.stock("bad"));
        assert_damaged(store.reserve("bad", 1));
        assert_damaged(store.restock("bad", 1));
        assert_damaged(store.init("bad", 1, false));
        for name in ["a", "c"] {
            assert_eq!(store.next(name).unwrap(), 41 + round);
            assert_eq!(store.reserve(name, 1).unwrap(), 1);
        }
    }
}

pub fn damage_fails_only_its_own_requests_in_a_batch(fixture: &impl DamageFixture) {
    let mut store = damaged(fixture);
    let both =
        |(name, _)| [Request::counter(name, NEXT), Request::stock(name, StockOp::Reserve(2))];
    let requests = STOCKS.map(both).concat();
    for (request, answer) in requests.iter().zip(store.batch(&requests).unwrap()) {
        match request.name {
            "bad" => assert_damaged(answer),
            _ => assert!(answer.is_ok(), "{request:?} needs no damaged entry, but got {answer:?}"),
        }
    }
    for name in ["a", "c"] {
        assert_eq!(store.counter(name).unwrap(), Some(42));
        assert_eq!(store.stock(name).unwrap().map(figures), Some([7, 2, 0]));
    }
}

pub fn listings_visit_the_sound_entries_and_then_report(fixture: &impl DamageFixture) {
    let store = damaged(fixture);
    for (table, after, expected) in [
        (Some(Table::Counters), "", "ac"),
        (Some(Table::Stocks), "", "ac"),
        (Some(Table::Stocks), "a", "c"),
        (None, "", "acac"),
    ] {
        let mut names = String::new();
        let mut visit = |entry: tallymark::Entry| {
            names.push_str(entry.name());
            ControlFlow::Continue(())
        };
        assert_damaged(match table {
            Some(table) => store.list(table, Span::After(after), &mut visit),
            None => store.snapshot(visit),
        });
        let listing =
            table.map_or("a snapshot".into(), |table| format!("the listing of {table:?}"));
        assert_eq!(names, expected, "{listing} must visit every sound entry");
    }
}

pub fn only_the_holds_on_a_damaged_stock_fail(fixture: &(impl DamageFixture + TimedFixture)) {
    let (mut store, ttl) = (stocked(fixture, &STOCKS), Some(MINUTE * 10));
    store.create_hold("mixed", &[("a", 1), ("bad", 1)], ttl).unwrap();
    store.create_hold("sound", &[("c", 1)], ttl).unwrap();
    fixture.damage_stock("bad");

    let create = HoldOp::Create { items: &[("a", 2), ("bad", 1)], ttl: None };
    let requests = [
        Request::hold("new", create).with_key("k"),
        Request::hold("mixed", HoldOp::Complete),
        Request::stock("c", StockOp::Restock(1)).with_key("k"),
    ];
    let [created, completed, restocked] = store.batch(&requests).unwrap().try_into().unwrap();
    assert_damaged(created);
    assert_damaged(completed);
    assert!(restocked.unwrap().changed);
    assert_eq!(store.hold("new").unwrap(), None);
    assert_eq!(store.stock("a").unwrap().map(figures), Some([8, 1, 0]), "half a hold was applied");

    fixture.pass_time(&mut store, MINUTE * 11);
    assert_eq!(store.stock("c").unwrap().map(figures), Some([10, 0, 0]));
    assert_eq!(store.hold("sound").unwrap().unwrap().state(), HoldState::Expired);
    assert_damaged(store.complete_hold("mixed"));
    assert!(store.create_hold("new", &[("a", 2)], None).unwrap().changed);
}

pub fn any_number_of_due_holds_on_a_damaged_stock_delay_no_other(
    fixture: &(impl DamageFixture + TimedFixture),
) {
    // More than a store is likely to expire in one step.
    const HOLDS: u64 = 10_500;
    let mut store = stocked(fixture, &[("bad", HOLDS), ("sound", 1)]);
    let keys = Vec::from_iter((0..HOLDS).map(|order| order.to_string()));
    let create = HoldOp::Create { items: &[("bad", 1)], ttl: Some(MINUTE * 10) };
    for keys in keys.chunks(MAX_BATCH) {
        let requests = Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)));
        assert!(store.batch(&requests).unwrap().into_iter().all(|it| it.unwrap().changed));
    }
    store.create_hold("later", &[("sound", 1)], Some(MINUTE * 20)).unwrap();
    fixture.damage_stock("bad");
    fixture.pass_time(&mut store, MINUTE * 30);

    // Through the stock, since asking for a hold expires it in any case.
    assert_eq!(store.reserve("sound", 1).unwrap(), 1, "the hold on the sound stock did not expire");
    assert_damaged(store.stock("bad"));
}
