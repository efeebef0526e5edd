//! Under a steady load the tables stop growing once retention is reached.

use std::collections::BTreeMap;

use tallymark::{CounterOp, CounterStore, HoldOp, JournalKeep, Request};
use tallymark_postgres_rig::Server;

use crate::support::*;

const ROUNDS: usize = 8;

fn row_counts(server: &Server) -> BTreeMap<String, i64> {
    let mut client = server.client();
    let tables =
        client.query("SELECT tablename FROM pg_tables WHERE schemaname = 'tallymark'", &[]);
    let count = |table: String| {
        let row = client.query_one(&format!("SELECT count(*) FROM tallymark.{table}"), &[]);
        (table, row.unwrap().get(0))
    };
    tables.unwrap().iter().map(|row| row.get(0)).map(count).collect()
}

/// Runs `work` in rounds that are further apart than anything is kept. Nobody reads the journal.
fn assert_bounded(mut work: impl FnMut(&Server, usize)) {
    let (server, mut store) = started();
    store.set_retention(Some(MINUTE)).unwrap();
    store.keep_journal(JournalKeep::Count(20)).unwrap();
    store.init("s", 1 << 40, false).unwrap();
    drop(store);
    let round = |round: usize| {
        server.set_clock("tallymark", round as i64 * 3 * 86_400_000, 0);
        work(&server, round);
        row_counts(&server)
    };
    let counts = Vec::from_iter((0..ROUNDS).map(round));
    for table in counts[0].keys() {
        let rows = Vec::from_iter(counts.iter().map(|counts| counts[table]));
        // Writers tidy up by chance, so a round may pass without it.
        let (early, late) = (rows[..3].iter().max().unwrap(), rows[4..].iter().min().unwrap());
        assert!(*late <= early + early / 5 + 3, "{table} grows: {rows:?}");
    }
}

/// Of each two orders, one is paid and one is abandoned.
fn with_sales(round: usize, send: impl FnOnce(&[Request<'_>])) {
    let orders = Vec::from_iter((0..800).map(|order| format!("{round} {order}")));
    let create = HoldOp::Create { items: &[("s", 1)], ttl: Some(MINUTE) };
    let sales = orders.chunks(2).flat_map(|pair| {
        [
            Request::hold(&pair[0], create),
            Request::hold(&pair[1], create),
            Request::hold(&pair[0], HoldOp::Complete),
            Request::counter("invoice", CounterOp::NEXT).with_key(&pair[0]),
        ]
    });
    send(&Vec::from_iter(sales));
}

#[test]
fn with_handles_that_come_and_go() {
    assert_bounded(|server, round| {
        let [store, ..] = [(); 8].map(|()| open(&server.url(), ""));
        with_sales(round, |sales| assert!(store.batch(sales).unwrap().iter().all(Result::is_ok)));
    });
}

#[test]
fn with_only_callers_transactions() {
    assert_bounded(|server, round| {
        let mut caller = Caller::begin(server);
        with_sales(round, |sales| {
            assert!(caller.store().batch(sales).unwrap().iter().all(Result::is_ok));
        });
        caller.commit();
    });
}

#[test]
fn with_only_the_sql_function() {
    assert_bounded(|server, round| {
        server.run(&format!(
            "SELECT setseed(0.{round});
             SELECT count(tallymark.next('shop ' || at % 50)) FROM generate_series(1, 2000) at"
        ));
    });
}
