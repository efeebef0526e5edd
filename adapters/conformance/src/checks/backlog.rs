//! More holds fall due at once than a store expires in one step.

use tallymark::{
    CounterStore, HoldOp, HoldState, HoldStore, JournalKeep, MAX_BATCH, Request, StockOp, Store,
    Transaction,
};

use super::{MINUTE, all_stocks, figures, journal::all_entries, stocked};
use crate::TimedFixture;

const DUE: u64 = 20_000;

/// `busy` has the backlog. `calm` has one hold that falls due after it, and `live` is not due.
fn with_backlog(fixture: &impl TimedFixture<Store = Store>) -> Store {
    let mut store = stocked(fixture, &[("busy", DUE + 3), ("calm", 5)]);
    let keys = Vec::from_iter((0..DUE).map(|order| format!("{order:05}")));
    let create = HoldOp::Create { items: &[("busy", 1)], ttl: Some(MINUTE * 10) };
    for keys in keys.chunks(MAX_BATCH) {
        store.batch(&Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)))).unwrap();
    }
    store.create_hold("small", &[("calm", 5)], Some(MINUTE * 12)).unwrap();
    store.create_hold("live", &[("busy", 1)], Some(MINUTE * 60)).unwrap();
    store.change_hold("live", &[("busy", 2)], None).unwrap();
    store.change_hold("19998", &[("busy", 2)], None).unwrap();
    store.complete_hold_so_far("19998", &[("busy", 1)]).unwrap();
    store
}

pub fn every_call_is_right_while_many_holds_are_due(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = with_backlog(fixture);
    fixture.pass_time(&mut store, MINUTE * 20);
    assert_eq!(store.stock("busy").unwrap().map(figures), Some([DUE, 2, 1]));
    assert_eq!(store.hold_record("19999").unwrap().unwrap().hold.state(), HoldState::Expired);
    assert_eq!(store.hold("19997").unwrap().unwrap().state(), HoldState::Expired);
    assert_eq!(all_stocks(&mut store), [("busy".into(), [DUE, 2, 1]), ("calm".into(), [5, 0, 0])]);
    let requests = [
        Request::stock("calm", StockOp::Reserve(5)),
        Request::stock("busy", StockOp::Reserve(DUE)),
    ];
    store.transaction(Transaction::new(&requests)).unwrap();
    assert_eq!(
        all_stocks(&mut store),
        [("busy".into(), [0, DUE + 2, 1]), ("calm".into(), [0, 5, 0])]
    );
}

/// The journal shows the order in which things happened.
pub fn other_stocks_do_not_pay_for_an_expiry(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = with_backlog(fixture);
    store.keep_journal(JournalKeep::Off).unwrap();
    store.keep_journal(JournalKeep::Forever).unwrap();
    fixture.pass_time(&mut store, MINUTE * 20);
    let others = [
        Request::counter("n", tallymark::CounterOp::NEXT),
        Request::stock("calm", StockOp::Reserve(5)),
        Request::hold("live", HoldOp::Complete),
    ];
    assert!(store.batch(&others).unwrap().into_iter().all(|answer| answer.unwrap().changed));
    assert_eq!(store.reserve("busy", DUE).unwrap(), DUE);

    let entries = all_entries(&store, None);
    let place = |name: &str| entries.iter().position(|entry| entry.name == name).unwrap() as u64;
    assert!(place("small") < place("calm") && place("live") < DUE / 2, "{}", place("live"));
    assert_eq!((place("busy"), entries.len() as u64), (DUE + 4, DUE + 5));
}
