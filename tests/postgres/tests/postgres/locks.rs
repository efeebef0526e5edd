//! A caller's open transaction keeps its rows locked, and only those who need them wait.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use tallymark::{
    AsyncStore, CounterOp, CounterStore, ErrorKind, HoldState, HoldStore, JournalQuery, Request,
    Store, Transaction, asynch,
};
use tallymark_postgres_rig::{racing, wait_until};

use crate::support::*;

/// Each kind of change on names that nobody has locked, and each kind of read of everything.
fn go_about_other_business(store: &mut Store) {
    let mut cursor = journal_end(store);
    store.with_key("other").next("other").unwrap();
    store.init("other", 3, false).unwrap();
    store.create_hold("other", &[("other", 2)], Some(MINUTE)).unwrap();
    store.complete_hold("other").unwrap();
    assert_eq!(read_on(store, &mut cursor).len(), 4);
    store.list_counters("", &mut |_, _| ControlFlow::Continue(())).unwrap();
    store.list_stocks("", &mut |_, _| ControlFlow::Continue(())).unwrap();
    store.list_holds("", &mut |_, _, _| ControlFlow::Continue(())).unwrap();
    store.snapshot(|_| ControlFlow::Continue(())).unwrap();
    store.expire_due_holds().unwrap();
    assert!(!store.status().unwrap().is_suspended());
}

#[test]
fn a_locked_counter_delays_only_those_who_change_it() {
    for (way, before) in WAYS.into_iter().flat_map(|way| [(way, Some(7)), (way, None)]) {
        let (server, mut store) = started();
        before.inspect(|&value| store.set_counter("n", value).unwrap());
        let mut caller = Caller::begin(&server);
        let taken = caller.next(way, "n").unwrap();
        let waiter = spawn(&store, |store| store.next("n").unwrap());
        assert_waits(&server, &waiter);

        go_about_other_business(&mut store);
        assert_eq!(store.counter("n").unwrap(), before);
        let mut neighbour = Caller::begin(&server);
        assert_eq!(neighbour.next(way, "neighbour").unwrap(), 1);
        assert_eq!(neighbour.store().counter("n").unwrap(), before);
        neighbour.commit();

        assert!(!waiter.is_finished());
        caller.commit();
        assert_eq!(waiter.join().unwrap(), taken + 1);
    }
}

#[test]
fn a_locked_hold_stock_and_key_delay_only_those_who_change_them() {
    let (server, mut store) = started();
    store.init("old", 5, false).unwrap();
    let mut caller = Caller::begin(&server);
    caller.store().init("new", 5, false).unwrap();
    caller.store().with_key("k").create_hold("h", &[("old", 2), ("new", 1)], None).unwrap();
    let waiters = [
        spawn(&store, |store| store.reserve("old", 3).unwrap() == 3),
        spawn(&store, |store| store.init("new", 9, false).is_err()),
        spawn(&store, |store| store.with_key("k").next("n").is_err()),
    ];
    wait_for_waiters(&server, 3);

    go_about_other_business(&mut store);
    assert_eq!(figures(&mut store, "old"), [5, 0, 0]);
    assert_eq!((store.stock("new").unwrap(), store.hold("h").unwrap()), (None, None));
    assert!(!waiters.iter().any(|waiter| waiter.is_finished()));
    caller.commit();
    assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 3]);
    assert_eq!([figures(&mut store, "old"), figures(&mut store, "new")], [[0, 5, 0], [4, 1, 0]]);
}

#[test]
fn a_commit_group_leaves_behind_the_calls_that_need_a_locked_row() {
    let (server, store) = started();
    let mut caller = Caller::begin(&server);
    caller.store().next("locked").unwrap();
    // The first call gets stuck in the frozen server, and the others form one group behind it.
    server.freeze();
    let next = |name: &'static str| {
        let call = spawn(&store, move |store| store.next(name).unwrap());
        thread::sleep(Duration::from_millis(20));
        call
    };
    let [first, locked, free, also_locked, also_free] =
        ["first", "locked", "free", "locked", "free"].map(next);
    server.thaw();
    let mut values = [first, free, also_free].map(|call| call.join().unwrap());
    values.sort_unstable();
    assert_eq!(values, [1, 1, 2]);

    assert!(!locked.is_finished() && !also_locked.is_finished());
    caller.run("ROLLBACK");
    assert_eq!(locked.join().unwrap() + also_locked.join().unwrap(), 1 + 2);
}

#[tokio::test]
async fn a_task_that_waits_for_a_row_delays_no_other_task() {
    use asynch::CounterStore;
    let (server, store, mut caller) = thread::spawn(|| {
        let (server, store) = started();
        let mut caller = Caller::begin(&server);
        caller.next_in_sql("locked").unwrap();
        (server, store, caller)
    })
    .join()
    .unwrap();
    let mut waiter = AsyncStore::from(store);
    let mut other = waiter.clone();
    let (waited, _server) = tokio::join!(waiter.next("locked"), async {
        assert_eq!([other.next("free").await.unwrap(), other.next("free").await.unwrap()], [1, 2]);
        thread::spawn(move || (caller.commit(), server)).join().unwrap()
    });
    assert_eq!(waited.unwrap(), 2);
}

#[test]
fn a_basket_that_waits_for_one_stock_leaves_its_other_stocks_free() {
    let (server, mut store) = started();
    for name in ["a", "locked", "z"] {
        store.init(name, 5, false).unwrap();
    }
    let mut caller = Caller::begin(&server);
    caller.store().reserve("locked", 1).unwrap();
    let basket = [("a", 1), ("locked", 1), ("z", 1)];
    let waiter = spawn(&store, move |store| store.create_hold("h", &basket, None).unwrap());
    assert_waits(&server, &waiter);

    for name in ["a", "z"] {
        assert_eq!(store.reserve(name, 2).unwrap(), 2);
        // Nor can the caller deadlock with the basket.
        assert_eq!(caller.store().reserve(name, 1).unwrap(), 1);
    }
    assert!(!waiter.is_finished());
    caller.commit();
    assert!(waiter.join().unwrap().changed);
    assert_eq!(basket.map(|it| figures(&mut store, it.0)), [[1, 4, 0], [3, 2, 0], [1, 4, 0]]);
}

#[test]
fn a_due_basket_with_one_locked_stock_leaves_its_other_stocks_free() {
    let (server, mut store) = started();
    for name in ["free", "locked"] {
        store.init(name, 5, false).unwrap();
    }
    store.create_hold("due", &[("free", 2), ("locked", 2)], Some(MINUTE)).unwrap();
    let mut cursor = journal_end(&store);
    let mut caller = Caller::begin(&server);
    caller.store().reserve("locked", 1).unwrap();
    server.set_clock("tallymark", 120_000, 0);

    go_about_other_business(&mut store);
    assert_eq!([figures(&mut store, "free"), figures(&mut store, "locked")], [[5, 0, 0]; 2]);
    assert!(store.hold("due").unwrap().unwrap().is_open());
    assert_eq!(store.reserve("free", 1).unwrap(), 1);
    caller.commit();

    assert_eq!([figures(&mut store, "free"), figures(&mut store, "locked")], [[4, 1, 0]; 2]);
    assert_eq!(store.hold("due").unwrap().unwrap().state(), HoldState::Expired);
    let entries = read_on(&store, &mut cursor);
    assert_eq!(entries.iter().filter(|entry| entry.op == "hold_expire").count(), 1);
}

#[test]
fn a_hold_that_is_completed_in_time_and_committed_late_does_not_expire() {
    let (server, mut store) = started();
    store.init("s", 1, false).unwrap();
    store.create_hold("paid", &[("s", 1)], Some(MINUTE)).unwrap();
    let mut caller = Caller::begin(&server);
    caller.store().complete_hold("paid").unwrap();
    server.set_clock("tallymark", 120_000, 0);

    go_about_other_business(&mut store);
    assert_ne!(store.hold("paid").unwrap().unwrap().state(), HoldState::Expired);
    let rival = spawn(&store, |store| store.reserve("s", 1).unwrap());
    assert_waits(&server, &rival);
    caller.commit();
    assert_eq!((rival.join().unwrap(), figures(&mut store, "s")), (0, [0, 0, 1]));
}

#[test]
fn a_caller_locks_no_due_hold_of_a_stock_that_it_does_not_touch() {
    let (server, mut store) = started();
    store.init("s", 1, false).unwrap();
    store.with_key("old").create_hold("due", &[("s", 1)], Some(MINUTE)).unwrap();
    server.set_clock("tallymark", 2 * 86_400_000, 0);
    let mut caller = Caller::begin(&server);
    caller.store().with_key("k").next("n").unwrap();

    let mut impatient = open(&server.url(), "lock_timeout=100ms");
    assert_eq!(impatient.with_key("old").reserve("s", 1).unwrap(), 1);
    caller.commit();
}

#[test]
fn a_call_that_waits_too_long_fails_and_changes_nothing() {
    let (server, _) = started();
    let mut store = open(&server.url(), "lock_timeout=150ms");
    let mut caller = Caller::begin(&server);
    caller.store().next("locked").unwrap();
    let both = ["free", "locked"].map(|name| Request::counter(name, CounterOp::NEXT));

    assert_eq!(kind(store.with_key("k").next("locked")), ErrorKind::Unavailable);
    assert_eq!(kind(store.transaction(Transaction::new(&both))), ErrorKind::Unavailable);
    let [free, locked] = store.batch(&both).unwrap().try_into().unwrap();
    assert_eq!(kind(locked), ErrorKind::Unavailable);
    caller.commit();
    assert_eq!(store.counter("free").unwrap(), free.ok().map(|_| 1));
    assert_eq!(store.with_key("k").next("locked").unwrap(), 2);
}

#[test]
fn more_locked_rows_than_connections_still_leave_one_for_the_rest() {
    let (server, _) = started();
    let mut store = open(&server.url(), &format!("{PATIENT}&max_connections=3"));
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut caller = Caller::begin(&server);
    assert_eq!(names.map(|name| caller.next_in_sql(name).unwrap()), [1; 6]);
    let waiters = names.map(|name| spawn(&store, move |store| store.next(name).unwrap()));
    wait_for_waiters(&server, 1);
    thread::sleep(Duration::from_millis(100));

    go_about_other_business(&mut store);
    let over_tcp = "SELECT count(*) FROM pg_stat_activity WHERE client_addr IS NOT NULL";
    assert!(server.run(over_tcp).parse::<u32>().unwrap() <= 3);
    assert!(!waiters.iter().any(|waiter| waiter.is_finished()));
    caller.commit();
    assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [2; 6]);
}

#[test]
fn a_follower_is_not_held_up_by_a_transaction_that_began_before() {
    let (server, mut store) = started();
    let query = JournalQuery::new().after(journal_end(&store)).wait(MINUTE);
    let mut caller = Caller::begin(&server);
    caller.store().next("slow").unwrap();
    let follower = spawn(&store, move |store| store.journal(&query).unwrap());
    store.next("quick").unwrap();
    wait_until("the follower", || follower.is_finished());
    assert_eq!(follower.join().unwrap().entries[0].name, "quick");
    caller.commit();
}

#[test]
fn a_basket_gets_its_turn_among_callers_who_keep_each_of_its_stocks_busy() {
    let (server, mut store) = started();
    ["a", "b"].iter().for_each(|name| _ = store.init(name, 1 << 40, false).unwrap());
    let is_over = AtomicBool::new(false);
    let keep_busy = |at: usize| {
        let mut caller = Caller::in_autocommit(&server);
        while !is_over.load(SeqCst) {
            caller.run("BEGIN");
            caller.store().reserve(["a", "b"][at % 2], 1).unwrap();
            thread::sleep(Duration::from_millis(30));
            caller.commit();
        }
    };
    let mut hasty = open(&server.url(), "lock_timeout=5s");
    let held = thread::scope(|scope| {
        scope.spawn(|| racing(4, keep_busy));
        wait_for_waiters(&server, 2);
        let hold = |key: u32| hasty.create_hold(&key.to_string(), &[("b", 1), ("a", 1)], None);
        let held: Result<Vec<_>, _> = (0..8).map(hold).collect();
        is_over.store(true, SeqCst);
        held
    });
    assert!(held.unwrap().iter().all(|outcome| outcome.changed));
}
