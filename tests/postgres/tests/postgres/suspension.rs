//! A caller can read "not suspended", and commit later.

use postgres::error::SqlState;
use tallymark::{CounterStore, ErrorKind};

use crate::support::*;

#[test]
fn suspending_waits_for_an_open_writer() {
    for way in WAYS {
        let (server, mut store) = started();
        let mut caller = Caller::begin(&server);
        caller.next(way, "n").unwrap();
        let suspending = spawn(&store, |store| {
            suspend(store).unwrap();
            store.counter("n").unwrap()
        });
        assert_waits(&server, &suspending);
        assert_eq!(store.counter("n").unwrap(), None);
        assert_eq!(caller.next(way, "n").unwrap(), 2);
        caller.commit();
        assert_eq!(suspending.join().unwrap(), Some(2));
        assert_eq!(kind(store.next("n")), ErrorKind::Suspended);
    }
}

#[test]
fn suspending_does_not_wait_for_a_caller_that_has_only_read() {
    let (server, store) = started();
    let mut caller = Caller::begin(&server);
    assert_eq!(caller.store().counter("n").unwrap(), None);
    suspend(&store).unwrap();
    assert_eq!(kind_within(caller.store().next("n")), ErrorKind::Suspended);
}

#[test]
fn suspending_that_waits_too_long_fails_and_leaves_the_store_open() {
    let (server, _) = started();
    let mut store = open(&server.url(), "lock_timeout=150ms");
    let mut caller = Caller::begin(&server);
    caller.store().next("n").unwrap();
    assert_eq!(kind(suspend(&store)), ErrorKind::Unavailable);
    caller.commit();
    assert_eq!(store.next("n").unwrap(), 2);
}

#[test]
fn a_snapshot_from_before_the_suspension_cannot_write() {
    let (server, mut store) = started();
    store.next("old").unwrap();
    for isolation in ["REPEATABLE READ", "SERIALIZABLE"] {
        for (way, name) in WAYS.into_iter().flat_map(|way| [(way, "old"), (way, "new")]) {
            let mut caller = Caller::begin_at(&server, isolation);
            suspend(&store).unwrap();
            assert_eq!(state(caller.next(way, name)), SqlState::T_R_SERIALIZATION_FAILURE);
            caller.run("COMMIT");
            store.resume(false).unwrap();
        }
    }
    assert_eq!(["old", "new"].map(|name| store.counter(name).unwrap()), [Some(1), None]);
}

#[test]
fn a_caller_can_read_and_repair_a_suspended_store() {
    let (server, mut store) = started();
    suspend(&store).unwrap();
    let mut caller = Caller::begin(&server);
    assert_eq!(kind_within(caller.store().next("n")), ErrorKind::Suspended);
    caller.store().set_counter("n", 41).unwrap();
    assert_eq!(caller.store().counter("n").unwrap(), Some(41));
    caller.commit();
    store.resume(false).unwrap();
    assert_eq!(store.next("n").unwrap(), 42);
}
