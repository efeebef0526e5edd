//! A store of format 1, before and after its upgrade.

use std::time::Duration;

use tallymark::{
    CounterOp, CounterStore, Day, HoldDetails, HoldOp, HoldStore, JournalKeep, JournalQuery,
    Refusal, Request, Stock, StockOp, Store, StoreError, StoreSettings, Transaction,
    backend::{Call, CallAnswer},
};
use tallymark_redis_rig::Server;

use crate::{DATA, HOUR_MS, INDEX, MINUTE, hold_many, members, open, run_calls};

fn of_format_1() -> (Server, Store) {
    let server = Server::with_clock();
    server.run::<()>(&format!("HSET {DATA} #format 1"));
    server.run::<()>(&format!("ZADD {INDEX} 0 #"));
    let mut store = open(&server.url());
    ["big", "small"].iter().for_each(|name| _ = store.init(name, 10_000, false).unwrap());
    (server, store)
}

fn is_postponed(store: &Store, stock: &str) -> bool {
    let answers = run_calls(store, &[Call::Batch(&[Request::stock(stock, StockOp::Restock(0))])]);
    matches!(answers[..], [CallAnswer::Postponed])
}

#[test]
fn it_refuses_what_is_new_and_writes_only_what_the_release_reads() {
    let (server, mut store) = of_format_1();
    server.set_clock(0, 1_800_000_000_000);
    store.create_hold("h", &[("big", 2)], MINUTE).unwrap();
    let next = Request::counter("n", CounterOp::NEXT);
    let new = [
        next.with_note("why"),
        Request::number("{N}", Day::Today),
        Request::hold("h", HoldOp::Change { items: &[("big", 1)], revision: None }),
        Request::hold("h", HoldOp::CompleteSoFar(&[("big", 1)])),
    ];
    let errors = store.batch(&new).unwrap().into_iter().map(Result::unwrap_err).chain([
        store.transaction(Transaction::new(&[next])).unwrap_err().cause,
        store.journal(&JournalQuery::new()).unwrap_err(),
        store.keep_journal(JournalKeep::Default).unwrap_err(),
        store.set_retention(Some(Duration::from_secs(1))).unwrap_err(),
    ]);
    for error in errors {
        assert!(matches!(error, StoreError::Refused(Refusal::NeedsUpgrade)), "{error:?}");
    }
    assert_eq!((store.settings().unwrap(), members(&server, 'u')), (StoreSettings::NONE, 0));
    let record = || server.run::<String>(&format!("HGET {DATA} hh"));
    assert_eq!(record(), "1800000060000 open\t2 0 big\t");
    store.complete_hold("h").unwrap();
    assert_eq!(record(), "1800086400000 completed\t2 2 big\t");
}

#[test]
fn an_older_hold_that_has_changed_knows_a_late_repeat_of_its_create() {
    let (_server, mut store) = of_format_1();
    store.create_hold("h", &[("big", 2), ("small", 1)], None).unwrap();
    assert!(store.upgrade().unwrap());
    assert_eq!(store.hold_record("h").unwrap().unwrap().details, HoldDetails::NONE);
    store
        .apply_request(Request::hold(
            "h",
            HoldOp::Change { items: &[("big", 5)], revision: Some(0) },
        ))
        .unwrap();
    assert!(!store.create_hold("h", &[("small", 1), ("big", 2)], None).unwrap().changed);
    assert!(store.create_hold("h", &[("big", 2)], None).is_err());
}

#[test]
fn a_backlog_holds_up_every_stock_before_the_upgrade_and_only_its_own_afterwards() {
    let (server, mut store) = of_format_1();
    hold_many(&store, "big", 5000, |_| 1);
    server.set_clock(HOUR_MS, 0);
    assert!(is_postponed(&store, "small"));
    server.run::<()>("CONFIG RESETSTAT");
    assert_eq!([store.upgrade().unwrap(), store.upgrade().unwrap()], [true, false]);
    assert!(server.says("INFO commandstats", "cmdstat_evalsha:calls=6,"));
    assert_eq!(members(&server, 'u'), members(&server, 'e'));
    assert_eq!([is_postponed(&store, "small"), is_postponed(&store, "big")], [false, true]);
    assert_eq!(store.stock("big").unwrap(), Stock::new(10_000, 0, 0).ok());
}

#[test]
fn an_upgrade_that_was_cut_short_gives_right_figures_and_finishes_by_itself() {
    let (server, mut store) = of_format_1();
    hold_many(&store, "big", 5000, |_| 1);
    server.run::<()>(&format!("HSET {DATA} #format 2 #unindexed e"));
    server.set_clock(HOUR_MS, 0);
    assert_eq!(store.stock("big").unwrap(), Stock::new(10_000, 0, 0).ok());
    assert!(!server.run::<bool>(&format!("HEXISTS {DATA} #unindexed")));
    assert_eq!(members(&server, 'u'), members(&server, 'e'));
}
