//! `next` by itself takes one statement, and must keep every promise that a step keeps.

use tallymark::{CounterStore, ErrorKind, JournalKeep, Refusal, StoreError, postgres::Schema};
use tallymark_postgres_rig::{Mischief, Proxy, Server, racing};

use crate::support::*;

/// Only the single statement leaves its value beside the proof.
fn counted_last(server: &Server) -> String {
    server.run("SELECT max(last_value) FROM tallymark.proofs")
}

#[test]
fn a_lost_reply_or_request_gives_the_value_once() {
    for mischief in [Mischief::CutReply, Mischief::CutRequest] {
        let server = Server::start("");
        let proxy = Proxy::to(server.port);
        let mut store = open(&proxy.url(), PATIENT);
        assert_eq!([store.next("n").unwrap(), store.next("n").unwrap()], [1, 2]);
        assert_eq!(counted_last(&server), "2");
        proxy.set(mischief);
        assert_eq!((store.next("n").unwrap(), proxy.mischief()), (3, Mischief::None));
        assert_eq!(store.next("n").unwrap(), 4);
    }
}

#[test]
fn callers_that_share_it_get_a_value_and_an_entry_each() {
    let (server, store) = started();
    let mut cursor = journal_end(&store);
    let take = |_| Vec::from_iter((0..40).map(|_| store.clone().next("n").unwrap()));
    let mut values = racing(8, take).concat();
    values.sort_unstable();
    assert!(values.into_iter().eq(1..=320) && !counted_last(&server).is_empty());
    let entries = read_on(&store, &mut cursor);
    assert!(entries.iter().map(|it| it.counter().unwrap().1.unwrap()).eq(1..=320));
}

#[test]
fn it_refuses_what_the_rules_refuse() {
    let (server, mut store) = started();
    let (mut client, schema) = (server.client(), Schema::default());
    store.set_counter("n", i64::MAX - 1).unwrap();
    assert_eq!(store.next("n").unwrap(), i64::MAX);
    assert!(matches!(store.next("n"), Err(StoreError::Refused(Refusal::Overflow))));
    let mut transaction = client.transaction().unwrap();
    let overflowing = schema.within(&mut transaction).next("n");
    assert!(matches!(overflowing, Err(StoreError::Refused(Refusal::Overflow))));
    transaction.commit().unwrap();

    store.next("warm-up").unwrap();
    suspend(&open(&server.url(), PATIENT)).unwrap();
    assert_eq!(kind(store.next("warm-up")), ErrorKind::Suspended);
    let mut transaction = client.transaction().unwrap();
    assert_eq!(kind_within(schema.within(&mut transaction).next("n")), ErrorKind::Suspended);
    transaction.batch_execute("SELECT 1").unwrap();
}

#[test]
fn it_writes_no_entry_while_the_journal_is_off() {
    let (server, mut store) = started();
    store.keep_journal(JournalKeep::Off).unwrap();
    assert_eq!([store.next("warm-up").unwrap(), store.next("warm-up").unwrap()], [2, 3]);
    assert_eq!(counted_last(&server), "3");
    assert_eq!(server.run("SELECT count(*) FROM tallymark.journal_inbox"), "0");
}
