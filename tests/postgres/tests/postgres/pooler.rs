//! Through PgBouncer in transaction mode.

use std::{ops::ControlFlow::Continue, thread, time::Duration};

use postgres::{Client, NoTls};
use tallymark::{
    Builder, CounterStore, ErrorKind::InvalidInput, HoldStore, JournalKeep, JournalQuery, Severity,
    postgres::Schema,
};
use tallymark_pool::{PoolConfigUpdate, WorkerPool};
use tallymark_postgres_rig::{Pooler, Server};

use crate::connecting::assert_refused;

/// Uses each table of an empty store.
pub fn use_everything(url: &str) {
    let mut store = tallymark::open(url).unwrap();
    store.keep_journal(JournalKeep::Count(1000)).unwrap();
    assert_eq!([(); 2].map(|()| store.with_key("once").next("n").unwrap()), [1, 1]);
    store.init("seats", 5, false).unwrap();
    for hold in ["sold", "open"] {
        store.create_hold(hold, &[("seats", 2)], Some(Duration::from_secs(600))).unwrap();
    }
    store.complete_hold("sold").unwrap();
    store.expire_due_holds().unwrap();
    assert_eq!(store.stock("seats").unwrap().unwrap().available(), 1);
    assert_eq!(store.journal(&JournalQuery::new().name("seats")).unwrap().entries.len(), 4);

    let mut names = Vec::new();
    let listed = store.snapshot(|entry| {
        names.push(entry.name().to_owned());
        Continue(())
    });
    listed.unwrap();
    assert_eq!(names, ["n", "seats", "open", "sold", "once"]);

    let first = PoolConfigUpdate { is_first: true, ..Default::default() };
    WorkerPool::of(&store).unwrap().open(&first).unwrap();
    Builder::new().lease(url).on_warning(|_| {}).build().unwrap().next_sid().unwrap();
    let findings = store.inspect();
    assert!(findings.iter().all(|it| it.severity != Severity::Fail), "{findings:#?}");
}

/// Leaves the pooler with two connections to the server, which it then uses in turn.
fn pooler_of_two(server: &Server) -> Pooler {
    let pooler = Pooler::before(server, "default_pool_size = 2");
    let mut clients = [(); 2].map(|()| Client::connect(&pooler.url(), NoTls).unwrap());
    for statement in ["BEGIN", "COMMIT"] {
        clients.iter_mut().for_each(|client| client.batch_execute(statement).unwrap());
    }
    pooler
}

#[test]
fn everything_works_and_leaves_nothing_in_a_session() {
    let server = Server::start("synchronous_commit = off");
    let pooler = pooler_of_two(&server);
    use_everything(&pooler.url());
    let mut client = Client::connect(&pooler.url(), NoTls).unwrap();
    let leftovers = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
        UNION ALL SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_cursors WHERE name <> ''
        UNION ALL SELECT mode FROM pg_locks WHERE locktype = 'advisory'";
    for _ in 0..2 {
        let rows = client.query_typed(leftovers, &[]).unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.get::<_, &str>(0))), [""; 0]);
    }
}

#[test]
fn sixteen_handles_share_two_connections_to_the_server() {
    let server = Server::start("");
    let pooler = pooler_of_two(&server);
    let url = pooler.url() + "?timeout=30s&lock_timeout=30s";
    let mut store = tallymark::open(&url).unwrap();
    store.init("seats", 1000, false).unwrap();
    let sell = |caller: usize| {
        let mut store = tallymark::open(&url).unwrap();
        Vec::from_iter((0..10).map(|sale| {
            let hold = format!("{caller}/{sale}");
            store.create_hold(&hold, &[("seats", 1)], Some(Duration::from_secs(600))).unwrap();
            store.complete_hold(&hold).unwrap();
            store.next("invoice").unwrap()
        }))
    };
    let mut numbers = thread::scope(|scope| {
        let callers = Vec::from_iter((0..16).map(|caller| scope.spawn(move || sell(caller))));
        Vec::from_iter(callers.into_iter().flat_map(|caller| caller.join().unwrap()))
    });
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(1..=160));
    assert_eq!(store.stock("seats").unwrap().unwrap().completed(), 160);
    let journal = store.journal(&JournalQuery::new().name("invoice").last(1000)).unwrap();
    assert_eq!(journal.entries.len(), 160);
}

#[test]
fn a_rollback_of_the_caller_gives_back_the_number_and_the_units() {
    let server = Server::start("");
    let (pooler, schema) = (pooler_of_two(&server), Schema::default());
    let mut store = tallymark::open(&pooler.url()).unwrap();
    store.init("seats", 5, false).unwrap();
    let mut client = Client::connect(&pooler.url(), NoTls).unwrap();
    for (number, commits) in [(1, false), (1, true), (2, false), (2, true)] {
        let mut transaction = client.transaction().unwrap();
        let mut inside = schema.within(&mut transaction);
        assert_eq!(inside.next("invoice").unwrap(), number);
        inside.create_hold(&format!("order-{number}"), &[("seats", 1)], None).unwrap();
        if commits { transaction.commit() } else { transaction.rollback() }.unwrap();
    }
    assert_eq!(store.next("invoice").unwrap(), 3);
    assert_eq!(store.stock("seats").unwrap().unwrap().available(), 3);
}

#[test]
fn a_login_that_the_pooler_rejects_is_bad_input() {
    let server = Server::start("");
    let pooler = Pooler::before(&server, "");
    assert_refused(&pooler.url().replace("postgres@", "stranger:s3cret@"), InvalidInput, "");
    assert_refused(&(pooler.url() + "?options=-cwork_mem%3D1MB"), InvalidInput, "unsupported");
}
