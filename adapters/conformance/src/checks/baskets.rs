//! Holds that change, and holds that are completed a part at a time.

use tallymark::{CounterStore, HoldState, HoldStore, Refusal};

use super::{MINUTE, all_holds, all_stocks, figures, refusal, stocked};
use crate::TimedFixture;

pub fn a_change_is_whole_or_keeps_what_the_hold_had(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 5), ("b", 2), ("c", 1)]);
    let due = store.create_hold("h", &[("a", 2), ("b", 2)], Some(MINUTE)).unwrap().hold.due();
    let before = (all_stocks(&mut store), all_holds(&mut store));
    for (items, expected) in [
        (&[("b", 1), ("a", 6)][..], Refusal::TooFewAvailable { item: 1, available: 3 }),
        (&[("a", 1), ("none", 1)], Refusal::NoItemStock { item: 1 }),
        (&[("a", 1), ("a", 2)], Refusal::RepeatedItem { item: 1 }),
        (&[("a", 0)], Refusal::NothingToHold),
        (&[], Refusal::ItemCount),
    ] {
        assert_eq!(refusal(store.change_hold("h", items, None)), expected);
    }
    assert_eq!((all_stocks(&mut store), all_holds(&mut store)), before);

    for changed in [true, false] {
        let done = store.change_hold("h", &[("c", 1), ("a", 5), ("none", 0)], None).unwrap();
        assert_eq!((done.changed, done.hold.revision(), done.hold.due()), (changed, 1, due));
    }
    assert_eq!(all_holds(&mut store)[0].2, [("c".into(), 1, 0), ("a".into(), 5, 0)]);
    let stocks = [("a", [0, 5, 0]), ("b", [2, 0, 0]), ("c", [0, 1, 0])];
    assert_eq!(all_stocks(&mut store), stocks.map(|(name, it)| (name.to_owned(), it)));

    fixture.pass_time(&mut store, MINUTE * 2);
    let expired = Refusal::HoldEnded { state: HoldState::Expired };
    assert_eq!(refusal(store.change_hold("h", &[("c", 1), ("a", 5)], None)), expired);
    assert_eq!(refusal(store.change_hold("other", &[("a", 1)], None)), Refusal::NoHold);
    assert_eq!(figures(store.stock("a").unwrap().unwrap()), [5, 0, 0]);
}

pub fn a_late_repeat_of_the_create_is_still_a_repeat(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 9), ("b", 9)]);
    store.create_hold("h", &[("a", 1), ("b", 2)], None).unwrap();
    store.change_hold("h", &[("a", 3)], None).unwrap();
    store.change_hold("h", &[("a", 4)], None).unwrap();
    let repeat = store.create_hold("h", &[("b", 2), ("a", 1)], None).unwrap();
    assert_eq!((repeat.changed, repeat.hold.revision()), (false, 2));
    assert_eq!(refusal(store.create_hold("h", &[("a", 3)], None)), Refusal::OtherItems);
    assert_eq!(all_holds(&mut store)[0].2, [("a".into(), 4, 0)]);
}

pub fn of_two_changes_of_one_revision_only_one_is_applied(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 9)]);
    assert_eq!(store.create_hold("h", &[("a", 1)], Some(MINUTE)).unwrap().hold.revision(), 0);
    for changed in [true, false] {
        assert_eq!(store.change_hold("h", &[("a", 3)], Some(0)).unwrap().changed, changed);
    }
    let stale = |revision| Refusal::StaleRevision { revision };
    assert_eq!(refusal(store.change_hold("h", &[("a", 2)], Some(0))), stale(1));
    assert_eq!(refusal(store.change_hold("h", &[("a", 3)], Some(7))), stale(1));
    // Even a change to the same items shuts out the one that it has overtaken.
    assert_eq!(store.change_hold("h", &[("a", 3)], Some(1)).unwrap().hold.revision(), 2);
    assert_eq!(refusal(store.change_hold("h", &[("a", 2)], Some(1))), stale(2));
    assert_eq!(store.extend_hold("h", MINUTE * 5).unwrap().hold.revision(), 2);
    assert_eq!(store.complete_hold("h").unwrap().hold.revision(), 2);
    assert_eq!(figures(store.stock("a").unwrap().unwrap()), [6, 0, 3]);
}

pub fn units_completed_so_far_stay_completed_however_it_ends(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 20)]);
    for key in ["all", "part", "released", "expired"] {
        store.create_hold(key, &[("a", 5)], Some(MINUTE)).unwrap();
        for (total, changed) in [(1, true), (2, true), (2, false), (1, false), (0, false)] {
            let done = store.complete_hold_so_far(key, &[("a", total)]).unwrap();
            assert_eq!((done.changed, done.hold.is_open()), (changed, true));
        }
    }
    assert_eq!(figures(store.stock("a").unwrap().unwrap()), [0, 12, 8]);
    assert_eq!(
        refusal(store.complete_hold_so_far("all", &[("a", 6)])),
        Refusal::TooFewHeld { item: 0, held: 5 }
    );

    for changed in [true, false] {
        assert_eq!(store.complete_hold("all").unwrap().changed, changed);
        assert_eq!(store.complete_hold_in_part("part", &[("a", 1)]).unwrap().changed, changed);
        assert_eq!(store.release_hold("released").unwrap().changed, changed);
    }
    assert_eq!(
        refusal(store.complete_hold_in_part("part", &[("a", 3)])),
        Refusal::CompletedOtherwise
    );
    fixture.pass_time(&mut store, MINUTE * 2);
    assert!(!store.complete_hold_so_far("expired", &[("a", 2)]).unwrap().changed);
    let expired = Refusal::HoldEnded { state: HoldState::Expired };
    assert_eq!(refusal(store.complete_hold_so_far("expired", &[("a", 3)])), expired);

    let completed =
        all_holds(&mut store).into_iter().map(|(_, state, items)| (state.name(), items[0].2));
    assert_eq!(
        Vec::from_iter(completed),
        [("completed", 5), ("expired", 2), ("completed", 2), ("released", 2)]
    );
    let stock = store.stock("a").unwrap().unwrap();
    assert_eq!((figures(stock), stock.held()), ([9, 0, 11], 0));
}

pub fn a_hold_cannot_go_below_what_is_completed(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 5), ("b", 5)]);
    store.create_hold("h", &[("a", 4), ("b", 1)], None).unwrap();
    store.complete_hold_so_far("h", &[("a", 2)]).unwrap();
    for items in [&[("a", 1), ("b", 1)][..], &[("b", 1)]] {
        assert_eq!(
            refusal(store.change_hold("h", items, None)),
            Refusal::BelowCompleted { completed: 2 }
        );
    }
    store.change_hold("h", &[("a", 2), ("b", 1)], None).unwrap();
    // The hold has nothing reserved there any more, so it must not need that stock to end.
    assert_eq!(store.delete_stock("a").unwrap().map(figures), Some([3, 0, 2]));
    assert!(store.complete_hold("h").unwrap().changed);
    assert_eq!(all_stocks(&mut store), [("b".into(), [4, 0, 1])]);
}

pub fn a_stocktake_leaves_open_holds_alone(fixture: &impl TimedFixture) {
    let mut store = stocked(fixture, &[("a", 10)]);
    store.create_hold("h", &[("a", 4)], None).unwrap();
    store.complete_hold_so_far("h", &[("a", 1)]).unwrap();
    assert_eq!(refusal(store.count_stock("a", 1)), Refusal::BelowReserved { shortfall: 2 });
    assert_eq!(figures(store.with_key("count").count_stock("a", 7).unwrap()), [4, 3, 1]);
    store.complete_hold("h").unwrap();
    store.with_key("count").count_stock("a", 7).unwrap();
    assert_eq!(all_stocks(&mut store), [("a".into(), [4, 0, 4])]);
}
