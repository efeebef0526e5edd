use std::{ops::ControlFlow, time::Duration};

use tallymark_core::{
    CounterStore, Hold, HoldItem, HoldOp, HoldState, HoldStore, Name, Refusal, Request, Stock,
    StockOp, UnixMillis,
};

use super::{MINUTE, all_holds, all_stocks, figures, refusal, stocked};
use crate::TimedFixture;

const TEN_MINUTES: Option<Duration> = Some(Duration::from_secs(600));

fn ended(state: HoldState) -> Refusal {
    Refusal::HoldEnded { state }
}

pub fn a_basket_is_reserved_whole_or_not_at_all(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 5), ("b", 1)]);
    let too_many = store.create_hold("h", &[("a", 2), ("b", 2)], None);
    assert_eq!(refusal(too_many), Refusal::TooFewAvailable { item: 1, available: 1 });
    let unknown = store.create_hold("h", &[("a", 2), ("b", 1), ("c", 1)], None);
    assert_eq!(refusal(unknown), Refusal::NoItemStock { item: 2 });
    assert_eq!(store.hold("h").unwrap(), None);
    assert_eq!(all_stocks(&mut store), [("a".into(), [5, 0, 0]), ("b".into(), [1, 0, 0])]);

    let made = store.create_hold("h", &[("a", 2), ("b", 1)], None).unwrap();
    assert_eq!((made.hold, made.changed), (Hold::new(HoldState::Open, None), true));
    assert_eq!(all_stocks(&mut store), [("a".into(), [3, 2, 0]), ("b".into(), [0, 1, 0])]);
}

pub fn a_repeated_create_moves_nothing_and_other_items_are_refused(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 5), ("b", 5)]);
    let first = store.create_hold("h", &[("a", 2), ("b", 1)], TEN_MINUTES).unwrap();
    let again = store.create_hold("h", &[("b", 1), ("a", 2)], None).unwrap();
    assert_eq!((again.hold, again.changed), (first.hold, false));
    for other in [&[("a", 1), ("b", 2)][..], &[("a", 2)], &[("a", 2), ("b", 1), ("c", 1)]] {
        assert_eq!(refusal(store.create_hold("h", other, None)), Refusal::OtherItems);
    }
    store.complete_hold("h").unwrap();
    let late = store.create_hold("h", &[("a", 2), ("b", 1)], None).unwrap();
    assert_eq!((late.hold.state(), late.changed), (HoldState::Completed, false));
    assert_eq!(all_stocks(&mut store), [("a".into(), [3, 0, 2]), ("b".into(), [4, 0, 1])]);
}

pub fn a_hold_ends_once_and_leaves_its_neighbour_alone(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 9)]);
    for key in ["paid", "cancelled", "neighbour"] {
        store.create_hold(key, &[("s", 2)], None).unwrap();
    }
    for first in [true, false] {
        assert_eq!(store.complete_hold("paid").unwrap().changed, first);
        assert_eq!(store.release_hold("cancelled").unwrap().changed, first);
    }
    assert_eq!(refusal(store.release_hold("paid")), ended(HoldState::Completed));
    assert_eq!(refusal(store.extend_hold("paid", MINUTE)), ended(HoldState::Completed));
    assert_eq!(refusal(store.complete_hold("cancelled")), ended(HoldState::Released));
    assert_eq!(refusal(store.complete_hold("unknown")), Refusal::NoHold);
    assert_eq!(all_stocks(&mut store), [("s".into(), [5, 2, 2])]);
}

pub fn completing_a_part_releases_the_rest(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 5), ("b", 5)]);
    store.create_hold("h", &[("a", 3), ("b", 1)], None).unwrap();
    for (part, why) in [
        (&[("b", 1), ("a", 4)][..], Refusal::TooFewHeld { item: 1, held: 3 }),
        (&[("a", 1), ("c", 0)], Refusal::TooFewHeld { item: 1, held: 0 }),
        (&[("a", 0)], Refusal::NothingToComplete),
    ] {
        assert_eq!(refusal(store.complete_hold_in_part("h", part)), why);
    }
    assert!(store.complete_hold_in_part("h", &[("a", 2)]).unwrap().changed);
    assert!(!store.complete_hold_in_part("h", &[("b", 0), ("a", 2)]).unwrap().changed);
    assert_eq!(refusal(store.complete_hold("h")), Refusal::CompletedOtherwise);
    assert_eq!(all_stocks(&mut store), [("a".into(), [3, 0, 2]), ("b".into(), [5, 0, 0])]);
    let items = vec![("a".into(), 3, 2), ("b".into(), 1, 0)];
    assert_eq!(all_holds(&mut store), [("h".into(), HoldState::Completed, items)]);
}

pub fn after_expiry_another_takes_the_last_unit_for_good(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 1)]);
    store.create_hold("A", &[("s", 1)], TEN_MINUTES).unwrap();
    fixture.pass_time(&mut store, MINUTE * 9);
    assert_eq!(store.reserve("s", 1).unwrap(), 0);
    fixture.pass_time(&mut store, MINUTE * 2);
    assert!(store.create_hold("B", &[("s", 1)], None).unwrap().changed);

    assert_eq!(refusal(store.extend_hold("A", MINUTE)), ended(HoldState::Expired));
    assert_eq!(refusal(store.complete_hold("A")), ended(HoldState::Expired));
    for repeat in [store.release_hold("A"), store.create_hold("A", &[("s", 1)], None)] {
        let repeat = repeat.unwrap();
        assert_eq!((repeat.hold.state(), repeat.changed), (HoldState::Expired, false));
    }
    assert_eq!(all_stocks(&mut store), [("s".into(), [0, 1, 0])]);
}

pub fn every_kind_of_call_sees_an_expiry(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 1)]);
    for (call, key) in ["0", "1", "2", "3", "4"].into_iter().enumerate() {
        store.create_hold(key, &[("s", 1)], TEN_MINUTES).unwrap();
        fixture.pass_time(&mut store, MINUTE * 11);
        let mut seen = false;
        match call {
            0 => seen = store.stock("s").unwrap().unwrap().available() == 1,
            1 => seen = all_stocks(&mut store)[0].1 == [1, 0, 0],
            2 => seen = all_holds(&mut store)[call].1 == HoldState::Expired,
            3 => store.read_hold(key, &mut |_, hold, _| seen = !hold.is_open()).unwrap(),
            _ => seen = store.delete_stock("s").is_ok(),
        }
        assert!(seen, "call {call}");
    }
}

pub fn extending_only_postpones(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 2)]);
    let first = store.create_hold("h", &[("s", 1)], TEN_MINUTES).unwrap().hold;
    let shorter = store.extend_hold("h", MINUTE).unwrap();
    assert_eq!((shorter.hold, shorter.changed), (first, false));
    store.create_hold("lasting", &[("s", 1)], None).unwrap();
    assert_eq!(store.extend_hold("lasting", MINUTE).unwrap().hold.expires(), None);

    fixture.pass_time(&mut store, MINUTE * 9);
    assert!(store.extend_hold("h", MINUTE * 10).unwrap().changed);
    fixture.pass_time(&mut store, MINUTE * 9);
    assert!(store.hold("h").unwrap().unwrap().is_open());
    fixture.pass_time(&mut store, MINUTE * 2);
    assert_eq!(all_stocks(&mut store), [("s".into(), [1, 1, 0])]);
}

pub fn plain_calls_cannot_touch_held_units(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 9)]);
    store.create_hold("h", &[("s", 5)], None).unwrap();
    store.reserve("s", 1).unwrap();
    assert_eq!(store.restock("s", 1).unwrap().held(), 5);
    let outside = Refusal::TooFewOutsideHolds { reserved: 1 };
    assert_eq!(refusal(store.complete("s", 2)), outside);
    assert_eq!(refusal(store.release("s", 2)), outside);
    assert_eq!(refusal(store.init("s", 1, true)), Refusal::StockInUse);
    assert_eq!(refusal(store.delete_stock("s")), Refusal::StockHeld);
    let set = store.apply_stock(Name::new("s").unwrap(), StockOp::Set(Stock::default()));
    assert_eq!(refusal(set), Refusal::StockHeld);
    store.complete_hold("h").unwrap();
    assert_eq!(figures(store.delete_stock("s").unwrap().unwrap()), [4, 1, 5]);
}

pub fn ended_holds_are_dropped_after_a_day_and_open_ones_never(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 9)]);
    store.create_hold("open", &[("s", 1)], None).unwrap();
    store.create_hold("paid", &[("s", 1)], None).unwrap();
    store.complete_hold("paid").unwrap();
    fixture.pass_time(&mut store, MINUTE * (24 * 60 - 5));
    assert_eq!(all_holds(&mut store).len(), 2);
    fixture.pass_time(&mut store, MINUTE * 10);
    assert_eq!((all_holds(&mut store).len(), store.hold("paid").unwrap()), (1, None));
    assert!(store.create_hold("paid", &[("s", 2)], None).unwrap().changed);
    assert_eq!(all_stocks(&mut store), [("s".into(), [5, 3, 1])]);
}

pub fn bad_holds_are_refused(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("s", 9)]);
    let names: Vec<_> = (0..=Hold::MAX_ITEMS).map(|number| number.to_string()).collect();
    let too_many: Vec<_> = names.iter().map(|name| (name.as_str(), 1)).collect();
    for (key, items, ttl, why) in [
        ("", &[("s", 1)][..], None, Refusal::BadKey),
        ("a\nb", &[("s", 1)], None, Refusal::BadKey),
        ("h", &[], None, Refusal::ItemCount),
        ("h", &too_many, None, Refusal::ItemCount),
        ("h", &[("s", 0)], None, Refusal::EmptyItem { item: 0 }),
        ("h", &[("s", 1), ("t", 1), ("s", 1)], None, Refusal::RepeatedItem { item: 2 }),
        ("h", &[("s", 1), ("", 1)], None, Refusal::NameLength),
        ("h", &[("s", 1 << 53)], None, Refusal::AmountTooLarge),
        ("h", &[("s", 1)], Some(Duration::ZERO), Refusal::BadTtl),
        ("h", &[("s", 1)], Some(Duration::MAX), Refusal::BadTtl),
    ] {
        assert_eq!(refusal(store.create_hold(key, items, ttl)), why);
    }
    assert_eq!((all_holds(&mut store), all_stocks(&mut store)[0].1), (vec![], [9, 0, 0]));
}

pub fn any_key_is_data_and_holds_are_listed_in_order(fixture: &impl TimedFixture) {
    let odd = ["1 2 x", "'; DROP x; --", "Z", "a", "{x}", "é"];
    let mut store = stocked(fixture, &odd.map(|name| (name, Stock::MAX_UNITS)));
    for key in odd.iter().rev() {
        store.create_hold(key, &[(key, Stock::MAX_UNITS)], None).unwrap();
    }
    let mut sorted = odd;
    sorted.sort_unstable();
    let listed =
        sorted.map(|key| (key.into(), HoldState::Open, vec![(key.into(), Stock::MAX_UNITS, 0)]));
    assert_eq!(all_holds(&mut store), listed);
    let mut page = Vec::new();
    let mut first = |key: &str, _, _: &[HoldItem<&str>]| {
        page.push(key.to_owned());
        ControlFlow::Break(())
    };
    store.list_holds("Z", &mut first).unwrap();
    assert_eq!(page, ["a"]);
}

pub fn a_restored_hold_takes_over_reserved_units(fixture: &impl TimedFixture) {
    let mut store = fixture.open();
    let filed = Stock::new(1, 5, 2).unwrap();
    store.apply_request(Request::stock("s", StockOp::Create(filed))).unwrap();
    fixture.pass_time(&mut store, MINUTE);
    let mut restore = |key, state, due: Option<u64>, units, completed| {
        let (hold, items) =
            (Hold::new(state, due.map(UnixMillis)), [HoldItem { name: "s", units, completed }]);
        store.apply_request(Request::hold(key, HoldOp::Restore { hold, items: &items }))
    };
    let (past, future) = (Some(1), Some(1 << 50));
    assert!(restore("open", HoldState::Open, future, 3, 0).unwrap().changed);
    assert!(!restore("open", HoldState::Open, future, 3, 0).unwrap().changed);
    assert_eq!(refusal(restore("open", HoldState::Open, future, 2, 0)), Refusal::OtherItems);
    assert_eq!(
        refusal(restore("big", HoldState::Open, None, 3, 0)),
        Refusal::ItemNotReserved { item: 0 }
    );
    assert_eq!(refusal(restore("odd", HoldState::Released, future, 1, 1)), Refusal::BadRecord);
    let late = restore("late", HoldState::Open, past, 1, 0).unwrap().hold().unwrap();
    assert_eq!(late.hold.state(), HoldState::Expired);
    assert!(restore("paid", HoldState::Completed, future, 2, 2).unwrap().changed);
    assert!(!restore("old", HoldState::Released, past, 1, 0).unwrap().changed);

    assert!(!store.complete_hold("paid").unwrap().changed);
    assert!(store.complete_hold("open").unwrap().changed);
    assert_eq!((all_holds(&mut store).len(), all_stocks(&mut store)[0].1), (3, [2, 1, 5]));
}
