//! Many holds of a SQLite store that fall due at once, and the index that finds them by stock.

use std::time::Duration;

use rusqlite::Connection;
use tallymark::{CounterStore, HoldOp, HoldStore, Request, Store, UnixMillis};

use crate::{
    sqlite::{settings, sql},
    sqlite_journal::is_sound,
    support::*,
};

const HOLDS: u64 = 20_000;
const MINUTE: Duration = Duration::from_secs(60);

fn at(host: &Host, ms: u64) -> Store {
    settings(host).clock(move || UnixMillis(T0 + ms)).open().unwrap()
}

/// Holds one of the `seats` under each of the keys, which come in no order. Half of those holds are due
/// after a minute, with three on `other`, and half a millisecond later.
fn fill(host: &Host) {
    let mut store = at(host, 0);
    store.init("seats", HOLDS, false).unwrap();
    store.init("other", 3, false).unwrap();
    let keys = Vec::from_iter((0..HOLDS).map(|order| (order * 7919 % HOLDS).to_string()));
    for (keys, batch) in keys.chunks(1000).zip(0..) {
        let create = HoldOp::Create { items: &[("seats", 1)], ttl: Some(MINUTE) };
        let requests = Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)));
        assert!(at(host, batch % 2).batch(&requests).unwrap().iter().all(Result::is_ok));
    }
    for key in ["!first", "5-middle", "last"] {
        store.create_hold(key, &[("other", 1)], Some(MINUTE)).unwrap();
    }
    assert!(is_sound(&store));
}

fn open_holds(host: &Host) -> u64 {
    let db = Connection::open(host.path("store.db")).unwrap();
    db.query_row("SELECT count(*) FROM holds WHERE state = 0", [], |row| row.get::<_, u32>(0))
        .unwrap()
        .into()
}

fn available(store: &mut Store) -> u64 {
    store.stock("seats").unwrap().unwrap().available()
}

#[test]
fn other_names_and_reads_are_answered_while_the_backlog_stays() {
    let host = Host::new();
    fill(&host);
    let mut store = at(&host, 60_000);
    assert_eq!(store.next("invoice").unwrap(), 1);
    store.create_hold("new", &[("other", 3)], Some(MINUTE)).unwrap();
    store.complete_hold("new").unwrap();
    assert_eq!(open_holds(&host), HOLDS);

    assert_eq!(available(&mut store), HOLDS / 2);
    let mut store = at(&host, 60_001);
    assert_eq!(available(&mut store), HOLDS);
    assert!(open_holds(&host) >= HOLDS - 1000);

    assert_eq!(store.reserve("seats", HOLDS).unwrap(), HOLDS);
    assert!(open_holds(&host) == 0 && is_sound(&store));
}

#[test]
fn a_damaged_index_gives_no_wrong_figure_and_is_made_anew() {
    for damage in ["units = units + 1", "last_due = 0", "holds = replace(holds, ' 1 ', ' 2 ')"] {
        let host = Host::new();
        fill(&host);
        sql(&host, &format!("UPDATE stock_holds SET {damage}"));
        assert!(!is_sound(&at(&host, 0)), "{damage}");
        let mut store = at(&host, 60_000);
        assert_eq!(available(&mut store), HOLDS / 2, "{damage}");
        assert_eq!(store.reserve("other", 3).unwrap(), 3);
        assert!(is_sound(&store), "{damage}");
    }
}

#[test]
fn a_lost_row_of_the_index_gives_no_wrong_figure_and_is_made_anew() {
    let nth = |offset| {
        format!(
            "(SELECT stock, due, name FROM stock_holds WHERE stock = 'seats' LIMIT 1 OFFSET {offset})"
        )
    };
    for lost in [
        format!("(stock, due, name) = {}", nth(0)),
        format!("(stock, due, name) = {}", nth(9)),
        "stock = 'seats'".into(),
    ] {
        let host = Host::new();
        fill(&host);
        sql(&host, &format!("DELETE FROM stock_holds WHERE {lost}"));
        assert!(!is_sound(&at(&host, 0)), "{lost}");
        let mut store = at(&host, 60_000);
        assert_eq!(available(&mut store), HOLDS / 2, "{lost}");
        store.expire_due_holds().unwrap();
        assert!(is_sound(&store), "{lost}");
    }
}

#[test]
fn the_index_follows_holds_that_change_are_extended_and_end() {
    let host = Host::new();
    fill(&host);
    let keys = Vec::from_iter((0..HOLDS).step_by(7).map(|order| order.to_string()));
    let ops = [
        HoldOp::Change { items: &[("seats", 2)], revision: None },
        HoldOp::Release,
        HoldOp::Extend(MINUTE * 2),
        HoldOp::CompleteSoFar(&[("seats", 1)]),
        HoldOp::Complete,
    ];
    let mut store = at(&host, 5);
    store.restock("seats", HOLDS).unwrap();
    for skip in 0..ops.len() {
        let ops = ops.iter().cycle().skip(skip);
        let requests =
            Vec::from_iter(keys.iter().zip(ops).map(|(key, op)| Request::hold(key, *op)));
        // Each hold twice, so that one commit changes it more than once.
        store.batch(&requests.repeat(2)).unwrap();
        assert!(is_sound(&store));
    }
    let mut later = at(&host, 60_001);
    let read = later.stock("seats").unwrap();
    later.expire_due_holds().unwrap();
    assert!(later.stock("seats").unwrap() == read && is_sound(&later));
}
