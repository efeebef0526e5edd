//! Calls inside the caller's own transaction.

use std::{ops::ControlFlow, thread};

use postgres::error::SqlState;
use tallymark::{
    CounterOp, CounterStore, Day, Error, ErrorKind, Hold, HoldItem, HoldOp, HoldState, HoldStore,
    Refusal, Request, StoreError, Transaction, postgres::Schema,
};
use tallymark_postgres_rig::Server;

use crate::support::*;

#[test]
fn a_rollback_gives_back_the_number_the_units_and_the_key() {
    let (server, mut store) = started();
    store.init("s", 5, false).unwrap();
    let mut cursor = journal_end(&store);
    let sale = [
        Request::hold("h", HoldOp::Create { items: &[("s", 2)], ttl: None }),
        Request::hold("h", HoldOp::Complete),
        Request::number("INV-{N:3}", Day::Today),
    ];
    let mut caller = Caller::in_autocommit(&server);
    for (end, after, entries) in [("ROLLBACK", [5, 0, 0], 0), ("COMMIT", [3, 0, 2], 3)] {
        caller.run("BEGIN");
        let replies = caller.store().transaction(Transaction::new(&sale).with_key("k")).unwrap();
        assert_eq!(replies[2].number("INV-{N:3}").unwrap().to_string(), "INV-001");
        assert_eq!((figures(&mut caller.store(), "s"), replies[0].changed), ([3, 0, 2], true));
        assert_eq!(figures(&mut store, "s"), [5, 0, 0]);
        caller.run(end);
        assert_eq!(
            (figures(&mut store, "s"), read_on(&store, &mut cursor).len()),
            (after, entries)
        );
    }
}

#[test]
fn a_refusal_leaves_the_callers_transaction_usable_and_no_trace() {
    let (server, mut store) = started();
    let mut caller = Caller::begin(&server);
    let sale = [Request::counter("n", CounterOp::NEXT), Request::hold("h", HoldOp::Complete)];
    let refused = caller.store().transaction(Transaction::new(&sale).with_key("k")).unwrap_err();
    assert_eq!((refused.operation, refused.refusal()), (Some(1), Some(Refusal::NoHold)));
    let missing = caller.store().reserve("s", 1);
    assert!(matches!(missing, Err(StoreError::Refused(Refusal::NoStock))));
    caller.store().next("other").unwrap();
    caller.commit();
    assert_eq!(["n", "other"].map(|name| store.counter(name).unwrap()), [None, Some(1)]);
    let rows = ["stocks", "holds", "request_keys"]
        .map(|it| format!("SELECT count(*) FROM tallymark.{it}"));
    assert_eq!(rows.map(|count| server.run(&count)), ["0"; 3]);
}

#[test]
fn a_savepoint_gives_back_only_what_followed_it() {
    for way in WAYS {
        let (server, mut store) = started();
        let mut cursor = journal_end(&store);
        let mut caller = Caller::begin(&server);
        caller.run("SAVEPOINT first");
        caller.next(way, "undone").unwrap();
        caller.run("ROLLBACK TO first");
        assert_eq!(store.next("undone").unwrap(), 1);

        assert_eq!(caller.next(way, "n").unwrap(), 1);
        for end in ["ROLLBACK TO second", "RELEASE second"] {
            caller.run("SAVEPOINT second");
            assert_eq!(caller.next(way, "n").unwrap(), 2);
            caller.run(end);
        }
        caller.commit();
        let entries = read_on(&store, &mut cursor);
        let counted = Vec::from_iter(entries.iter().filter_map(|entry| entry.counter()));
        assert_eq!(counted, [("undone", Some(1)), ("n", Some(1)), ("n", Some(2))]);
    }
}

#[test]
fn a_change_in_autocommit_mode_is_refused_and_a_read_is_not() {
    let (server, mut store) = started();
    store.init("s", 5, false).unwrap();
    let (mut caller, end) = (Caller::in_autocommit(&server), journal_end(&store));
    for name in ["warm-up", "new"] {
        assert_eq!(kind_within(caller.store().next(name)), ErrorKind::InvalidInput);
    }
    let hold = caller.store().with_key("k").create_hold("h", &[("s", 1)], None);
    assert_eq!(kind_within(hold), ErrorKind::InvalidInput);
    assert_eq!(
        ["warm-up", "new"].map(|name| caller.store().counter(name).unwrap()),
        [Some(1), None]
    );
    assert_eq!((figures(&mut store, "s"), journal_end(&store)), ([5, 0, 0], end));
    assert_eq!(store.with_key("k").next("new").unwrap(), 1);
}

#[test]
fn a_read_works_in_a_read_only_transaction_and_on_a_standby() {
    let (server, mut store) = started();
    store.init("s", 5, false).unwrap();
    store.create_hold("h", &[("s", 1)], Some(MINUTE)).unwrap();
    let standby = server.standby("");
    for server in [&server, &standby] {
        let mut caller = Caller::begin_at(server, "READ COMMITTED READ ONLY");
        assert_eq!(figures(&mut caller.store(), "s"), [4, 1, 0]);
        assert!(caller.store().hold("h").unwrap().unwrap().is_open());
        assert_eq!(state(caller.next(Way::Library, "n")), SqlState::READ_ONLY_SQL_TRANSACTION);
    }
}

#[test]
fn a_due_hold_reads_as_open_where_its_expiry_cannot_be_written() {
    let (server, mut store) = started();
    store.init("s", 5, false).unwrap();
    store.create_hold("h", &[("s", 1)], Some(MINUTE)).unwrap();
    server.set_clock("tallymark", 120_000, 0);
    let read = |caller: &mut Caller| {
        let mut listed = Vec::new();
        let mut visit = |_: &str, hold: Hold, _: &[HoldItem<&str>]| {
            listed.push(hold);
            ControlFlow::Continue(())
        };
        caller.store().list_holds("", &mut visit).unwrap();
        assert_eq!(listed, [caller.store().hold("h").unwrap().unwrap()]);
        assert_eq!(figures(&mut caller.store(), "s"), [5, 0, 0]);
        listed[0].state()
    };
    assert_eq!(read(&mut Caller::in_autocommit(&server)), HoldState::Open);
    assert_eq!(read(&mut Caller::begin_at(&server, "READ COMMITTED READ ONLY")), HoldState::Open);
    let mut writer = Caller::begin(&server);
    assert_eq!(read(&mut writer), HoldState::Expired);
    assert_eq!(read(&mut Caller::begin(&server)), HoldState::Open);
    writer.commit();
    assert_eq!(read(&mut Caller::in_autocommit(&server)), HoldState::Expired);
}

#[test]
fn a_deadlock_is_the_databases_own_error_and_a_retry_works() {
    let server = Server::start("deadlock_timeout = 50ms");
    let mut store = open(&server.url(), PATIENT);
    for (way, value) in WAYS.into_iter().zip([2, 4]) {
        let crossed = [["a", "b"], ["b", "a"]].map(|names| {
            let mut caller = Caller::begin(&server);
            caller.next(way, names[0]).unwrap();
            (caller, names)
        });
        let threads = crossed.map(|(mut caller, names)| {
            thread::spawn(move || {
                let failure = caller.next(way, names[1]).err();
                if failure.is_some() {
                    caller.run("ROLLBACK; BEGIN");
                    // In the winner's order, so that they cannot cross again.
                    names.iter().rev().for_each(|name| _ = caller.next(way, name).unwrap());
                }
                caller.commit();
                failure.map(|error| error.code().unwrap().clone())
            })
        });
        let failures = Vec::from_iter(threads.into_iter().filter_map(|it| it.join().unwrap()));
        assert_eq!(failures, [SqlState::T_R_DEADLOCK_DETECTED]);
        assert_eq!(["a", "b"].map(|name| store.counter(name).unwrap()), [Some(value); 2]);
    }
}

#[test]
fn a_stale_snapshot_is_the_databases_own_error_and_a_retry_works() {
    let (server, mut store) = started();
    for isolation in ["REPEATABLE READ", "SERIALIZABLE"] {
        for way in WAYS {
            // The counter is new in the first round, and so not in the snapshot at all.
            let name = format!("{isolation} {way:?}");
            for value in [2, 4] {
                let mut caller = Caller::begin_at(&server, isolation);
                store.next(&name).unwrap();
                assert_eq!(state(caller.next(way, &name)), SqlState::T_R_SERIALIZATION_FAILURE);
                caller.run(&format!("ROLLBACK; BEGIN ISOLATION LEVEL {isolation}"));
                assert_eq!(caller.next(way, &name).unwrap(), value);
                caller.commit();
            }
        }
    }
}

#[test]
fn a_key_or_a_hold_that_is_newer_than_the_snapshot_is_not_applied_again() {
    let (server, mut store) = started();
    for name in ["a", "b"] {
        store.init(name, 5, false).unwrap();
    }
    let [mut keyed, mut holding] = [(); 2].map(|()| Caller::begin_at(&server, "REPEATABLE READ"));
    store.with_key("k").create_hold("h", &[("a", 1)], None).unwrap();
    let repeat = keyed.store().with_key("k").next("n").map_err(database_error);
    assert_eq!(state(repeat), SqlState::T_R_SERIALIZATION_FAILURE);
    let repeat = holding.store().create_hold("h", &[("b", 1)], None).map_err(database_error);
    assert_eq!(state(repeat), SqlState::T_R_SERIALIZATION_FAILURE);
}

#[test]
fn snapshots_on_names_that_differ_do_not_fail_each_other() {
    let (server, mut store) = started();
    for (isolation, value) in [("REPEATABLE READ", 1), ("SERIALIZABLE", 2), ("SERIALIZABLE", 3)] {
        let mut callers = WAYS.map(|way| (way, Caller::begin_at(&server, isolation)));
        store.next("other").unwrap();
        journal_end(&store);
        for (way, caller) in &mut callers {
            assert_eq!(caller.next(*way, &format!("{way:?}")).unwrap(), value);
        }
        callers.iter_mut().for_each(|(_, caller)| caller.commit());
    }
}

#[test]
fn the_callers_own_settings_apply_and_are_left_as_they_were() {
    let (server, _) = started();
    let mut holder = Caller::begin(&server);
    holder.next_in_sql("locked").unwrap();
    let settings = "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings \
        WHERE name NOT LIKE 'plpgsql.%'";
    for way in WAYS {
        let mut caller = Caller::in_autocommit(&server);
        caller.run("SET lock_timeout = '50ms'; SET search_path = ''");
        caller.run("SET synchronous_commit = remote_apply; BEGIN");
        let before: String = caller.client.query_one(settings, &[]).unwrap().get(0);
        caller.next(way, "n").unwrap();
        assert_eq!(caller.client.query_one(settings, &[]).unwrap().get::<_, &str>(0), before);
        assert_eq!(state(caller.next(way, "locked")), SqlState::LOCK_NOT_AVAILABLE);
    }
}

#[test]
fn a_store_for_bindings_keeps_the_drivers_error() {
    let (server, mut other) = started();
    let caller = Shared::begin(&server);
    caller.0.lock().unwrap().run("SET TRANSACTION READ ONLY");
    let mut store = Schema::default().store_within(caller);
    let error = Error::from(store.next("n").unwrap_err());
    let state = error.cause_as::<postgres::Error>().and_then(postgres::Error::code);
    assert_eq!(state, Some(&SqlState::READ_ONLY_SQL_TRANSACTION));
    assert_eq!(other.next("n").unwrap(), 1);
}
