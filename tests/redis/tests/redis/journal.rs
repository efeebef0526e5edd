//! The journal as Redis keeps it.

use std::{
    ops::ControlFlow::Continue,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tallymark::{
    CounterOp, CounterStore, Cursor, Entry, ErrorKind::*, HoldStore, JournalKeep, JournalQuery,
    Refusal, Request, Store, StoreError, backend::Backend,
};
use tallymark_redis_rig::{Server, wait_until};

use crate::{DATA, HOUR_MS, INDEX, assert_fails, members, open};

fn with_journal(server: &Server, keep: JournalKeep) -> Store {
    let store = open(&server.url());
    store.keep_journal(keep).unwrap();
    store
}

fn count(store: &Store, name: &str, times: usize) {
    store.batch(&vec![Request::counter(name, CounterOp::NEXT); times]).unwrap();
}

fn end(store: &Store) -> Cursor {
    store.journal(&JournalQuery::new()).unwrap().end
}

fn refusal(store: &Store, query: JournalQuery) -> Refusal {
    let Err(StoreError::Refused(refusal)) = store.journal(&query) else { panic!("{query:?}") };
    refusal
}

#[test]
fn it_is_off_until_asked_for_and_then_takes_no_key_of_its_own() {
    let server = Server::start("");
    let mut store = open(&server.url());
    assert_eq!([store.next("n").unwrap(), store.next("n").unwrap()], [1, 2]);
    assert_eq!(refusal(&store, JournalQuery::new()), Refusal::JournalOff);
    with_journal(&server, JournalKeep::Default);
    assert_eq!(store.next("n").unwrap(), 3);
    let entries = store.journal(&JournalQuery::new()).unwrap().entries;
    assert!(entries.iter().map(|it| it.counter()).eq([Some(("n", Some(3)))]));
    assert_eq!(server.run::<u32>("DBSIZE"), 2);
}

#[test]
fn the_latest_entries_of_one_name_are_found_without_a_scan() {
    let server = Server::start("");
    let store = with_journal(&server, JournalKeep::Forever);
    count(&store, "rare", 150);
    count(&store, "common", 10_000);
    server.run::<()>("CONFIG RESETSTAT");
    let entries = store.journal(&JournalQuery::new().name("rare").last(100)).unwrap().entries;
    assert!(entries.iter().map(|it| it.cursor.position()).eq(51..=150));
    assert!(server.says("INFO commandstats", "cmdstat_zrevrangebylex:calls=1,"));
}

#[test]
fn old_entries_leave_redis_and_all_do_when_it_is_turned_off() {
    let server = Server::with_clock();
    let store = with_journal(&server, JournalKeep::Age(Duration::from_secs(60)));
    let sizes = || [members(&server, 'j'), members(&server, 'n')];
    count(&store, "n", 5000);
    server.set_clock(HOUR_MS, 0);
    count(&store, "n", 4000);
    assert_eq!(sizes(), [4000; 2]);
    server.run::<()>("CONFIG SET maxmemory 1");
    store.keep_journal(JournalKeep::Off).unwrap();
    assert_eq!(sizes(), [0; 2]);
}

#[test]
fn a_cursor_from_beyond_a_rollback_is_refused_although_its_position_is_used_again() {
    let mut server = Server::start("");
    let store = with_journal(&server, JournalKeep::Default);
    count(&store, "n", 1);
    let kept = end(&store);
    server.run::<()>("SAVE");
    count(&store, "n", 1);
    let lost = end(&store);
    server.restart();
    let store = open(&server.url());
    count(&store, "n", 2);
    assert_eq!(refusal(&store, JournalQuery::new().after(lost)), Refusal::ForeignCursor);
    assert_eq!(store.journal(&JournalQuery::new().after(kept)).unwrap().entries.len(), 2);
}

#[test]
fn a_call_that_fails_before_its_commit_leaves_no_entry() {
    let server = Server::start("user shop on >pw ~* +@all -hset");
    let store = with_journal(&server, JournalKeep::Default);
    assert!(open(&format!("redis://shop:pw@127.0.0.1:{}", server.port)).next("denied").is_err());
    assert_eq!(store.journal(&JournalQuery::new()).unwrap().entries, []);
    count(&store, "n", 1);
    assert_eq!([members(&server, 'j'), members(&server, 'n')], [1, 1]);
}

#[test]
fn a_call_that_is_denied_its_tidying_after_its_commit_is_acknowledged() {
    let server = Server::start("user shop on >pw ~* +@all -zrem -hdel");
    let mut store = with_journal(&server, JournalKeep::Default);
    store.init("s", 5, false).unwrap();
    store.create_hold("h", &[("s", 2)], Some(Duration::from_secs(600))).unwrap();
    count(&store, "n", 1);
    let mut denied = open(&format!("redis://shop:pw@127.0.0.1:{}", server.port));
    denied.complete_hold("h").unwrap();
    denied.delete_counter("n").unwrap();
    assert_eq!(store.stock("s").unwrap().unwrap().completed(), 2);
    assert_eq!(store.counter("n").unwrap(), None);
}

#[test]
fn a_missing_entry_or_span_is_damage_until_it_is_turned_off_and_on() {
    let server = Server::start("");
    let mut store = with_journal(&server, JournalKeep::Default);
    count(&store, "n", 3);
    server.run::<()>(&format!("ZREMRANGEBYLEX {INDEX} [j0000000000000002 (j0000000000000003"));
    for query in [JournalQuery::new(), JournalQuery::new().name("n")] {
        assert_fails(store.journal(&query), Damaged, "the journal");
    }
    server.run::<()>(&format!("HSET {DATA} #journal x"));
    assert_fails(store.next("n"), Damaged, "#journal");
    store.keep_journal(JournalKeep::Off).unwrap();
    store.keep_journal(JournalKeep::Default).unwrap();
    assert_eq!(store.next("n").unwrap(), 4);
    assert_eq!(store.journal(&JournalQuery::new().name("n")).unwrap().entries.len(), 1);
}

#[test]
fn a_restore_replaces_entries_at_the_same_positions() {
    let server = Server::start("");
    let source = with_journal(&server, JournalKeep::Forever);
    let target = open(&format!("{}?group=copy", server.url()));
    for name in ["first", "second"] {
        count(&source, name, 3000);
        let page = source.journal(&JournalQuery::new().limit(10_000)).unwrap();
        target.restore_journal(page.start, &page.entries).unwrap();
    }
    target.keep_journal(JournalKeep::Forever).unwrap();
    for query in [JournalQuery::new().limit(10_000), JournalQuery::new().name("first").last(5)] {
        assert!(target.journal(&query).unwrap() == source.journal(&query).unwrap());
    }
    assert_eq!(Backend::snapshot(&target, &mut |_| Continue(())).unwrap(), Some(end(&source)));
}

#[test]
fn a_large_snapshot_has_the_cursor_of_its_moment_whether_or_not_the_store_changes() {
    let server = Server::start("");
    let store = open(&format!("{}?timeout=30s", server.url()));
    for names in Vec::from_iter((0..51_000).map(|name| name.to_string())).chunks(10_000) {
        let set = names.iter().map(|name| Request::counter(name, CounterOp::Set(0)));
        store.batch(&Vec::from_iter(set)).unwrap();
    }
    let (writer, is_done) = (with_journal(&server, JournalKeep::Default), AtomicBool::new(false));
    let position_and_value = || {
        let mut last = 0;
        let cursor = Backend::snapshot(&store, &mut |entry| {
            if let Entry::Counter { value, .. } = entry {
                last = value.cast_unsigned();
            }
            Continue(())
        });
        cursor.map(|cursor| (cursor.map(Cursor::position), last))
    };
    count(&writer, "n", 3);
    assert_eq!(position_and_value().unwrap(), (Some(3), 3));
    let in_use = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                count(&writer, "n", 1);
            }
        });
        wait_until("the writer", || end(&store).position() > 3);
        let found = position_and_value();
        is_done.store(true, Relaxed);
        found
    });
    let (position, value) = in_use.unwrap();
    assert_eq!(position, Some(value));
}
