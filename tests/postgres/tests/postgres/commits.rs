//! Commits whose fate the handle does not hear of, and crashes.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
};

use tallymark::{
    CounterOp, CounterStore, Error, ErrorKind, HoldStore, Request, StockOp, Store, Transaction,
};
use tallymark_postgres_rig::{Mischief, Proxy, Server, assert_many_distinct, racing, wait_until};

use crate::support::*;

fn behind_a_proxy(options: &str) -> (Server, Proxy, Store) {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let store = open(&proxy.url(), options);
    (server, proxy, store)
}

#[test]
fn a_change_is_applied_once_whether_its_commit_or_the_reply_is_lost() {
    for mischief in [Mischief::CutReply, Mischief::CutRequest] {
        let (_server, proxy, mut store) = behind_a_proxy(PATIENT);
        store.init("s", 5, false).unwrap();
        let mut cursor = journal_end(&store);
        let sale =
            [Request::stock("s", StockOp::Reserve(1)), Request::counter("n", CounterOp::NEXT)];
        let calls: [&dyn Fn(&mut Store); 4] = [
            &|store| assert_eq!(NEXTS[0](store).unwrap(), 1),
            &|store| assert!(store.create_hold("h", &[("s", 2)], None).unwrap().changed),
            &|store| assert_eq!(store.batch(&sale).unwrap().remove(1).unwrap().counter(), Ok(2)),
            &|store| {
                assert_eq!(store.transaction(Transaction::new(&sale)).unwrap()[1].counter(), Ok(3))
            },
        ];
        for call in calls {
            proxy.set(mischief);
            call(&mut store);
            assert_eq!(proxy.mischief(), Mischief::None);
        }
        assert_eq!((store.counter("n").unwrap(), figures(&mut store, "s")), (Some(3), [1, 4, 0]));
        assert_eq!(read_on(&store, &mut cursor).len(), 6);
    }
}

#[test]
fn the_very_first_commit_of_a_handle_can_be_lost_too() {
    let (_server, proxy, _) = behind_a_proxy("");
    for (mischief, value) in [(Mischief::CutReply, 1), (Mischief::CutRequest, 2)] {
        let mut store = tallymark::open(&proxy.url()).unwrap();
        store.counter("n").unwrap();
        proxy.set(mischief);
        assert_eq!((store.next("n").unwrap(), proxy.mischief()), (value, Mischief::None));
    }
}

#[test]
fn the_answer_is_the_handles_own_although_others_have_counted_on() {
    let (server, proxy, mut store) = behind_a_proxy(PATIENT);
    let mut other = open(&server.url(), PATIENT);
    for next in NEXTS {
        for (mischief, value) in
            [(Mischief::CutReplyThenOutage, 1), (Mischief::CutRequestThenOutage, 2)]
        {
            store.set_counter("n", 0).unwrap();
            proxy.set(mischief);
            let call = spawn(&store, next);
            wait_until("the outage", || proxy.mischief() == Mischief::Outage);
            if value == 1 {
                server.wait_for("SELECT value = 1 FROM tallymark.counters WHERE name = 'n'");
            }
            assert_eq!(other.next("n").unwrap(), 3 - value);
            proxy.set(Mischief::None);
            assert_eq!(
                (call.join().unwrap().unwrap(), other.counter("n").unwrap()),
                (value, Some(2))
            );
        }
    }
}

#[test]
fn a_reply_that_never_comes_is_asked_for_again() {
    let (_server, proxy, mut store) = behind_a_proxy("timeout=1s");
    for next in NEXTS {
        store.set_counter("n", 0).unwrap();
        proxy.set(Mischief::SwallowReply);
        assert_eq!([next(&mut store).unwrap(), next(&mut store).unwrap()], [1, 2]);
    }
}

#[test]
fn a_commit_that_arrives_after_the_handle_has_asked_about_it_is_not_applied_twice() {
    let keyed = |store: &mut Store| store.with_key("k").next("n");
    for next in [NEXTS[0], NEXTS[1], keyed] {
        let (server, proxy, mut store) = behind_a_proxy(PATIENT);
        store.set_counter("n", 0).unwrap();
        let session = server.run("SELECT pid FROM pg_stat_activity WHERE client_port > 0");
        proxy.set(Mischief::DelayRequest);
        let call = spawn(&store, next);
        let is_blocked = || server.run("SELECT 1 FROM pg_locks WHERE NOT granted") == "1";
        wait_until("the handle to ask", || call.is_finished() || is_blocked());
        proxy.deliver_late();
        assert_eq!(call.join().unwrap().unwrap(), 1);
        server
            .wait_for(&format!("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = {session})"));
        assert_eq!(store.next("n").unwrap(), 2);
    }
}

#[test]
fn a_change_that_fails_only_as_it_commits_is_not_acknowledged() {
    let (server, mut store) = started();
    store.set_counter("n", 0).unwrap();
    server.run(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE CONSTRAINT TRIGGER fail AFTER UPDATE ON tallymark.counters
         INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()",
    );
    for next in NEXTS {
        store.delete_stock("s").and_then(|_| store.init("s", 1, false)).unwrap();
        assert_eq!(kind(next(&mut store)), ErrorKind::Io);
    }
    server.run("DROP FUNCTION fail CASCADE");
    assert_eq!(store.next("n").unwrap(), 1);
}

#[test]
fn an_outage_leaves_the_outcome_unknown_and_a_key_makes_the_repeat_safe() {
    for mischief in [Mischief::CutReplyThenOutage, Mischief::CutRequestThenOutage] {
        let (_server, proxy, mut store) = behind_a_proxy("timeout=1s");
        proxy.set(mischief);
        assert_eq!(kind(store.with_key("k").next("n")), ErrorKind::OutcomeUnknown);
        assert_eq!(kind(store.next("n")), ErrorKind::Unavailable);
        proxy.set(Mischief::None);
        assert_eq!([store.with_key("k").next("n").unwrap(), store.next("n").unwrap()], [1, 2]);
    }
}

#[test]
fn an_idle_handle_outlives_a_restart_without_an_error() {
    let (mut server, mut store) = started();
    server.restart();
    assert_eq!(store.counter("warm-up").unwrap(), Some(1));
    server.stop();
    server.restart();
    assert_eq!(store.next("warm-up").unwrap(), 2);
}

/// By itself, this server would lose its last seconds in a crash.
const CARELESS: &str = "synchronous_commit = off\nwal_writer_delay = 10s";

#[test]
fn kill_9_under_load_loses_and_repeats_nothing() {
    let mut server = Server::start(CARELESS);
    let stores = [(); 2].map(|()| open(&server.url(), PATIENT));
    stores[0].clone().init("s", 1 << 40, false).unwrap();
    let (answered, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let work = |at: usize| {
        let (store, mut values) = (&stores[at % 2], Vec::new());
        let sale =
            [Request::counter("n", CounterOp::NEXT), Request::stock("s", StockOp::Reserve(1))];
        while !is_over.load(SeqCst) {
            match store.transaction(Transaction::new(&sale)).map_err(Error::from) {
                Ok(replies) => values.push(replies[0].counter().unwrap()),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}"),
            }
            answered.store(values.len().max(answered.load(SeqCst)), SeqCst);
        }
        values
    };
    let values = thread::scope(|scope| {
        let load = scope.spawn(|| racing(6, work).concat());
        for kills in 0..4 {
            let goal = answered.load(SeqCst) + 15;
            wait_until("progress", || load.is_finished() || answered.load(SeqCst) >= goal);
            if kills < 3 {
                server.restart();
            }
        }
        is_over.store(true, SeqCst);
        load.join().unwrap()
    });
    let (mut store, count) = (stores[0].clone(), values.len());
    assert_many_distinct(values, 60);
    assert_eq!(store.counter("n").unwrap(), Some(count as i64));
    assert_eq!(figures(&mut store, "s")[1], count as u64);
}

#[test]
fn a_callers_commit_is_durable_whatever_the_servers_default() {
    let mut server = Server::start(CARELESS);
    let mut store = open(&server.url(), "");
    for (way, value) in WAYS.into_iter().zip(1..) {
        let mut caller = Caller::begin(&server);
        caller.next(way, "n").unwrap();
        caller.commit();
        server.restart();
        assert_eq!(store.counter("n").unwrap(), Some(value));
    }
}

#[test]
fn a_handles_commit_is_durable_whatever_the_servers_default() {
    let mut server = Server::start(CARELESS);
    let mut store = open(&server.url(), "");
    for next in NEXTS {
        store.set_counter("n", 0).unwrap();
        next(&mut store).unwrap();
        server.restart();
        assert_eq!(store.counter("n").unwrap(), Some(1));
    }
}
