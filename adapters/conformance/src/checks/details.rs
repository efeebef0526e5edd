//! What a store keeps beside a hold's state and a key's outcome.

use std::ops::ControlFlow;

use tallymark::{
    CounterStore, Day, Entry, HoldItem, HoldOp, HoldStore, Op, Refusal, Request, Store,
    Transaction, backend::Backend,
};

use super::{MINUTE, refusal, stocked};
use crate::TimedFixture;

pub fn a_hold_records_its_times_and_its_note(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 9)]);
    let note = format!(" 'é\" - %0A;{}", "x".repeat(188));
    for bad in [&format!("{note}x"), "two\nlines", "a\ttab"] {
        assert_eq!(
            refusal(store.with_note(bad).create_hold("h", &[("a", 1)], None)),
            Refusal::BadNote
        );
    }
    let due =
        store.with_note(&note).create_hold("h", &[("a", 1)], Some(MINUTE * 9)).unwrap().hold.due();
    let created = store.hold_record("h").unwrap().unwrap().details;
    assert_eq!((created.created.map(|it| it.plus(540_000)), created.ended), (due, None));

    fixture.pass_time(&mut store, MINUTE * 2);
    assert!(!store.with_note("another").create_hold("h", &[("a", 1)], None).unwrap().changed);
    store.with_note("paid").complete_hold("h").unwrap();
    let ended = store.hold_record("h").unwrap().unwrap().details;
    assert_eq!((ended.created, ended.note), (created.created, Some(note)));
    assert!((120_000..180_000).contains(&ended.ended.unwrap().since(ended.created.unwrap())));

    store.with_note("").create_hold("plain", &[("a", 1)], None).unwrap();
    assert_eq!(store.hold_record("plain").unwrap().unwrap().details.note, None);
    assert_eq!(store.hold_record("none").unwrap(), None);
    let listed = store.snapshot(|entry| {
        assert!(
            matches!(entry, Entry::Stock { .. } | Entry::Hold { .. }),
            "{entry:?} is not plain"
        );
        ControlFlow::Continue(())
    });
    listed.unwrap();
}

pub fn a_copy_of_a_hold_or_a_key_loses_nothing<F: TimedFixture<Store = Store>>(fixture: &F) {
    let mut store = stocked(fixture, &[("a", 20)]);
    for key in ["open", "ended"] {
        store.with_note("a note").create_hold(key, &[("a", 2)], Some(MINUTE * 60)).unwrap();
        store.change_hold(key, &[("a", 5)], None).unwrap();
        store.complete_hold_so_far(key, &[("a", 3)]).unwrap();
    }
    store.complete_hold_in_part("ended", &[("a", 1)]).unwrap();
    let number = Request::number("{YYYY}/{N}", Day::Today);
    let requests = [number, Request::hold("open", HoldOp::Get)];
    let sale = Transaction::new(&requests).with_key("sale");
    store.transaction(sale).unwrap();
    store.apply_request(number.with_key("number")).unwrap();

    let other = F::default();
    let mut copy = other.open();
    for entry in entries(&store) {
        let (name, hold) = (entry.name(), entry.clone().into_hold());
        let items = Vec::from_iter(hold.iter().flat_map(|it| &it.items).map(HoldItem::borrowed));
        let op = match (&entry, &hold) {
            (_, Some(it)) => Op::Hold(HoldOp::restore(it.hold, &items, it.details.borrowed())),
            (Entry::Counter { value, .. }, _) => Op::Counter(tallymark::CounterOp::Create(*value)),
            (Entry::Stock { stock, .. }, _) => Op::Stock(tallymark::StockOp::Create(*stock)),
            (Entry::Key { record, .. }, _) => Op::RestoreKey(*record),
            (Entry::TransactionKey { record, outcomes, .. }, _) => {
                Op::RestoreTransactionKey(*record, outcomes)
            }
            _ => panic!("{entry:?}"),
        };
        assert!(copy.apply_request(Request::new(name, op)).unwrap().changed, "{entry:?}");
    }
    assert_eq!(entries(&copy), entries(&store));
    assert_eq!(copy.transaction(sale).unwrap(), store.transaction(sale).unwrap());
    for repeat in [
        number.with_key("number"),
        Request::hold("open", HoldOp::Create { items: &[("a", 2)], ttl: None }),
        Request::hold("ended", HoldOp::CompletePart(&[("a", 1)])),
    ] {
        assert_eq!(copy.apply_request(repeat).unwrap(), store.apply_request(repeat).unwrap());
    }
    copy.release_hold("open").unwrap();
    assert_eq!(copy.stock("a").unwrap().map(super::figures), Some([14, 0, 6]));
}

pub(super) fn entries(store: &Store) -> Vec<Entry> {
    let mut all = Vec::new();
    let listed = Backend::snapshot(store, &mut |entry| {
        all.push(entry);
        ControlFlow::Continue(())
    });
    listed.map(|_| all).unwrap()
}
