//! What counts as proof of a loss, and what a handle does with it.

use tallymark::{CounterStore, ErrorKind::*, Store};
use tallymark_redis_rig::{Proxy, Server, wait_until};

use crate::{DATA, assert_fails, open};

fn replica_of(master: &Server) -> Server {
    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", master.port));
    wait_until("the replica", || replica.says("INFO", "link_status:up"));
    replica
}

/// Counts to 1, saves, counts to 5, and loses all but the first.
fn roll_back(server: &mut Server, store: &mut Store, before_the_kill: impl FnOnce()) {
    store.set_counter("n", 1).unwrap();
    server.run::<()>("SAVE");
    store.next_by("n", 4, None).unwrap();
    before_the_kill();
    server.restart();
}

#[test]
fn a_rollback_that_one_handle_sees_stops_every_other_until_it_is_resumed() {
    let mut server = Server::start("");
    let (mut writer, mut idle) = (open(&server.url()), open(&server.url()));
    roll_back(&mut server, &mut writer, || _ = idle.counter("n").unwrap());
    assert_fails(writer.next("n"), RolledBack, "tallymark resume");
    assert_fails(open(&server.url()).next("n"), RolledBack, "suspended (rolled_back)");
    assert!(server.says(&format!("HGET {DATA} #format"), "1002"));

    // The suspension itself is lost, and the proof still stands.
    server.restart();
    assert_eq!(writer.next_by("n", 1, Some(5)).unwrap(), 6);
    assert_fails(open(&server.url()).next("n"), RolledBack, "suspended");

    open(&server.url()).resume(false).unwrap();
    assert_eq!([writer.next("n").unwrap(), idle.next("n").unwrap()], [7, 8]);
    assert_eq!(server.run::<String>(&format!("HGET {DATA} #format")), "2");
}

#[test]
fn a_reader_has_proof_of_a_change_that_another_was_told_of() {
    let mut server = Server::start("");
    let mut reader = open(&server.url());
    let mut writer = open(&server.url());
    roll_back(&mut server, &mut writer, || _ = reader.counter("n").unwrap());
    assert_eq!(reader.counter("n").unwrap(), Some(1));
    assert_fails(open(&server.url()).next("n"), RolledBack, "suspended");
}

#[test]
fn a_resume_that_is_lost_suspends_the_store_again() {
    let mut server = Server::start("");
    let mut store = open(&server.url());
    roll_back(&mut server, &mut store, || {});
    store.set_counter("n", 5).unwrap();
    store.resume(false).unwrap();
    assert_eq!(store.next("n").unwrap(), 6);
    server.restart();
    assert_fails(store.next("n"), RolledBack, "suspended");
    store.set_counter("n", 6).unwrap();
    open(&server.url()).resume(false).unwrap();
    assert_eq!(store.next("n").unwrap(), 7);
}

#[test]
fn a_change_that_was_read_but_never_acknowledged_is_no_proof() {
    let mut master = Server::start("");
    let (replica, proxy) = (replica_of(&master), Proxy::to(master.port));
    let url = format!("{}?replicas=1&timeout=2s", proxy.url());
    let (mut writer, mut reader, mut unwary) = (open(&url), open(&url), open(&proxy.url()));
    wait_until("the first change", || writer.set_counter("n", 1).is_ok());

    // As in a planned failover, the old master goes on for a while.
    replica.run::<()>("REPLICAOF NO ONE");
    assert_fails(writer.next("n"), OutcomeUnknown, "replicas");
    assert_eq!([reader.counter("n").unwrap(), unwary.counter("n").unwrap()], [Some(2); 2]);
    master.kill();
    proxy.point_to(replica.port);
    let _second = replica_of(&replica);

    assert_eq!([reader.counter("n").unwrap(), unwary.counter("n").unwrap()], [Some(1); 2]);
    assert!(!writer.status().unwrap().is_suspended());
    assert_eq!([writer.next("n").unwrap(), reader.next("n").unwrap()], [2, 3]);
}

#[test]
fn an_emptied_store_fails_only_the_handles_that_knew_it() {
    let server = Server::start("");
    let [mut first, mut second] = [(); 2].map(|()| open(&server.url()));
    assert_eq!([first.next("n").unwrap(), second.next("n").unwrap()], [1, 2]);
    server.run::<()>("FLUSHALL");
    assert_fails(first.next("n"), RolledBack, "flush");
    assert_fails(first.counter("n"), RolledBack, "flush");
    assert_eq!(server.run::<u32>("DBSIZE"), 0);

    assert_eq!(first.next_by("n", 1, Some(2)).unwrap(), 3);
    assert_eq!(second.next_by("n", 1, Some(3)).unwrap(), 4);
    assert_eq!(second.counter("n").unwrap(), Some(4));
    assert_fails(second.next("other"), RolledBack, "flush");
    assert_eq!(open(&server.url()).next("n").unwrap(), 5);

    open(&server.url()).resume(false).unwrap();
    assert_eq!([first.next("n").unwrap(), second.next("n").unwrap()], [6, 7]);
}

#[test]
fn with_create_false_an_emptied_store_is_suspended() {
    let server = Server::start("");
    open(&server.url()).next("n").unwrap();
    let mut strict = open(&format!("{}?create=false", server.url()));
    strict.next("n").unwrap();
    server.run::<()>("FLUSHALL");
    assert_fails(strict.next("n"), RolledBack, "suspended");
    assert_fails(open(&server.url()).next("n"), RolledBack, "suspended");
}

#[test]
fn a_replica_that_lags_is_not_suspended() {
    let (master, other) = (Server::start(""), Server::start(""));
    let (replica, proxy) = (replica_of(&master), Proxy::to(master.port));
    let mut store = open(&format!("{}?timeout=500ms", proxy.url()));
    store.next("n").unwrap();
    wait_until("the replica", || replica.says(&format!("HGET {DATA} cn"), "1"));
    other.run::<()>("CLIENT PAUSE 60000");
    replica.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", other.port));
    store.next("n").unwrap();

    proxy.point_to(replica.port);
    master.run::<()>("CLIENT KILL TYPE normal");
    assert_fails(store.counter("n"), Unavailable, "replica");
    proxy.point_to(master.port);
    assert_eq!(store.next("n").unwrap(), 3);
}
