//! Checks of a store that is suspended.

use std::fmt::Debug;

use tallymark::{
    CounterOp, CounterStore, Error, ErrorKind, HoldOp, HoldState, HoldStore, Request, Stock,
    StockOp, Store, SuspendReason,
};

use super::{MINUTE, all_stocks, race_with, stocked};
use crate::{Fixture, TimedFixture};

fn suspend(store: &Store, reason: SuspendReason, detail: &str) {
    let suspended = store.update_status(|status| {
        status.suspend(reason, detail);
        Ok(())
    });
    suspended.unwrap();
}

#[track_caller]
fn kind_of<T: Debug>(outcome: Result<T, impl Into<Error>>) -> ErrorKind {
    outcome.map_err(Into::into).unwrap_err().kind()
}

pub fn only_reads_and_repairs_pass_until_it_is_resumed(fixture: &impl Fixture<Store = Store>) {
    let mut store = fixture.open();
    store.init("s", 5, false).unwrap();
    for (reason, kind) in [
        (SuspendReason::RolledBack, ErrorKind::RolledBack),
        (SuspendReason::Restored, ErrorKind::Suspended),
        (SuspendReason::Importing, ErrorKind::Suspended),
    ] {
        store.set_counter("n", 1).unwrap();
        suspend(&fixture.open(), reason, "a note");
        assert_eq!(store.status().unwrap().detail(reason), Some("a note"));

        let next = |last_used| CounterOp::Next { step: 1, last_used };
        let answers = store.batch(&[
            Request::counter("n", next(None)),
            Request::counter("n", next(Some(40))),
            Request::counter("new", next(None)),
            Request::counter("n", CounterOp::Delete),
            Request::stock("s", StockOp::Reserve(1)),
            Request::stock("s", StockOp::Set(Stock::new(2, 0, 3).unwrap())),
            Request::counter("n", CounterOp::Get),
        ]);
        let kinds =
            answers.unwrap().into_iter().map(|it| it.err().map(|it| Error::from(it).kind()));
        let refused = Some(kind);
        assert_eq!(Vec::from_iter(kinds), [refused, None, refused, refused, refused, None, None]);
        assert_eq!(all_stocks(&mut store), [("s".into(), [2, 0, 3])]);
        assert_eq!(kind_of(fixture.open().next("n")), kind);

        let before = fixture.open().resume(false).unwrap();
        assert!(before.has(reason) && store.status().unwrap().resumed_ms > before.resumed_ms);
        assert_eq!(store.next("n").unwrap(), 42);
        assert_eq!(store.counter("new").unwrap(), None);
    }
}

pub fn a_moved_store_refuses_repairs_and_needs_force(fixture: &impl Fixture<Store = Store>) {
    let mut store = fixture.open();
    store.next("n").unwrap();
    suspend(&store, SuspendReason::Moved, "mark sqlite:new.db");
    assert_eq!(kind_of(store.set_counter("n", 9)), ErrorKind::Suspended);
    assert_eq!(kind_of(store.set_counter("new", 9)), ErrorKind::Suspended);
    let error = Error::from(store.next_by("n", 1, Some(9)).unwrap_err());
    assert!(error.to_string().contains("moved to sqlite:new.db"), "{error}");
    assert_eq!(store.counter("n").unwrap(), Some(1));
    assert_eq!(kind_of(store.resume(false)), ErrorKind::Refused);
    store.resume(true).unwrap();
    assert_eq!([store.next("n").unwrap(), store.next("new").unwrap()], [2, 1]);
}

pub fn racing_changes_of_the_status_are_all_kept(fixture: &(impl Fixture<Store = Store> + Sync)) {
    let import =
        |store: &mut Store, at: usize| suspend(store, SuspendReason::Importing, &at.to_string());
    race_with(|| fixture.open(), 4, import);
    assert_eq!(fixture.open().status().unwrap().suspensions().count(), 4);
}

pub fn no_change_is_applied_once_it_has_moved(fixture: &(impl Fixture<Store = Store> + Sync)) {
    let work = |store: &mut Store, at| {
        if at > 0 {
            return std::iter::from_fn(|| store.next("n").ok()).last();
        }
        while store.counter("n").unwrap() < Some(20) {}
        suspend(store, SuspendReason::Moved, "");
        store.counter("n").unwrap()
    };
    let last = race_with(|| fixture.open(), 4, work);
    assert_eq!(last[1..].iter().max(), Some(&last[0]));
}

pub fn no_hold_expires_until_it_is_resumed(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("s", 3)]);
    store.create_hold("h", &[("s", 2)], Some(MINUTE)).unwrap();
    let hold = store.hold("h").unwrap().unwrap();
    suspend(&store, SuspendReason::Restored, "");
    fixture.pass_time(&mut store, 2 * MINUTE);

    assert_eq!(store.hold("h").unwrap(), Some(hold));
    assert_eq!(kind_of(store.complete_hold("h")), ErrorKind::Suspended);
    assert_eq!(all_stocks(&mut store), [("s".into(), [1, 2, 0])]);
    assert_eq!(store.count_stock("s", 2).unwrap().available(), 0);
    store.count_stock("s", 3).unwrap();
    let items = [tallymark::HoldItem { name: "other", units: 1, completed: 0 }];
    let repairs = [
        Request::stock("other", StockOp::Create(Stock::new(0, 1, 0).unwrap())),
        Request::hold("late", HoldOp::Restore { hold, items: &items }),
    ];
    assert!(store.batch(&repairs).unwrap().iter().all(Result::is_ok));
    assert_eq!(store.hold("late").unwrap(), Some(hold));

    store.resume(false).unwrap();
    assert_eq!(all_stocks(&mut store), [("other".into(), [1, 0, 0]), ("s".into(), [3, 0, 0])]);
    assert_eq!(store.hold("h").unwrap().map(|it| it.state()), Some(HoldState::Expired));
}
