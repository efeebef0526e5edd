//! Many holds fall due at once, and only those who need their stock wait.

use std::ops::ControlFlow::Continue;

use tallymark::{
    CounterOp, CounterStore, HoldOp, HoldState, HoldStore, Request, Stock, StockOp, Store,
    Transaction,
    backend::{Backend, Call, CallAnswer},
};
use tallymark_redis_rig::Server;

use crate::{DATA, HOUR_MS, hold_many, members, open, run_calls};

const UNITS: u64 = 1 << 40;
const DUE: u64 = 5000;

/// The stock `big` has a backlog, with many different amounts, and `small` has three holds due.
fn after_a_rush() -> (Server, Store) {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    for name in ["big", "small"] {
        store.init(name, UNITS, false).unwrap();
        store.create_hold(name, &[(name, 7)], None).unwrap();
    }
    hold_many(&store, "big", DUE, |at| 1 + at * 37);
    hold_many(&store, "small", 3, |_| 2);
    server.set_clock(HOUR_MS, 0);
    (server, store)
}

fn with_held(held: u64) -> Option<Stock> {
    Stock::new(UNITS - held, held, 0).unwrap().with_held(held).ok()
}

#[test]
fn only_the_calls_that_change_the_stock_are_postponed_and_each_step_is_short() {
    let (server, mut store) = after_a_rush();
    let next = Request::counter("n", CounterOp::NEXT);
    let [of_big, of_small] =
        ["big", "small"].map(|name| [next, Request::stock(name, StockOp::Reserve(1))]);
    let long = [&[next; 700][..], &of_big].concat();
    let (read, pay) =
        ([Request::stock("big", StockOp::Get)], [Request::hold("big", HoldOp::Complete)]);
    let answers = run_calls(
        &store,
        &[
            Call::Batch(&of_big),
            Call::Batch(&read),
            Call::Transaction(Transaction::new(&of_big)),
            Call::Batch(&of_small),
            Call::Transaction(Transaction::new(&pay)),
            Call::Batch(&long),
        ],
    );
    use CallAnswer::{Batch, Postponed};
    let [
        Postponed,
        Batch(read),
        Postponed,
        Batch(small),
        CallAnswer::Transaction(Ok(_)),
        Postponed,
    ] = &answers[..]
    else {
        panic!("{answers:?}");
    };
    assert_eq!(Some(read[0].as_ref().unwrap().stock().unwrap().stock), with_held(7));
    assert_eq!(small[1].as_ref().unwrap().stock().unwrap().stock.reserved(), 8);
    assert_eq!(store.counter("n").unwrap(), Some(1));
    assert!((DUE - 600..DUE).contains(&members(&server, 'e')));

    assert!(store.batch(&long).unwrap().iter().all(Result::is_ok));
    assert_eq!(store.counter("n").unwrap(), Some(702));
    assert_eq!(store.stock("big").unwrap(), Stock::new(UNITS - 8, 1, 7).ok());
    assert_eq!([members(&server, 'e'), members(&server, 'u')], [0, 0]);
}

#[test]
fn listings_are_right_at_once_and_steps_clear_the_rest() {
    let (server, mut store) = after_a_rush();
    let mut stocks = Vec::new();
    let listed = store.list_stocks("", &mut |_, stock| {
        stocks.push(Some(stock));
        Continue(())
    });
    listed.unwrap();
    assert_eq!(stocks, [with_held(7); 2]);
    assert_eq!(store.hold_record("big/4999").unwrap().unwrap().hold.state(), HoldState::Expired);
    assert!(members(&server, 'e') > DUE - 600);
    assert!(store.expire_some().unwrap());
    store.expire_due_holds().unwrap();
    assert_eq!([members(&server, 'e'), members(&server, 'u')], [0, 0]);
    assert_eq!(store.stock("big").unwrap(), with_held(7));
}

#[test]
fn a_hold_that_was_deleted_by_hand_is_not_counted() {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    store.init("big", UNITS, false).unwrap();
    store.create_hold("gone", &[("big", 9)], crate::MINUTE).unwrap();
    server.run::<()>(&format!("HDEL {DATA} hgone"));
    let figures = format!("{UNITS} 0 0 0");
    redis::cmd("HSET")
        .arg(&[DATA, "sbig", &figures])
        .exec(&mut server.connection().unwrap())
        .unwrap();
    store.create_hold("live", &[("big", 20)], None).unwrap();
    hold_many(&store, "big", DUE, |_| 1);
    server.set_clock(HOUR_MS, 0);
    assert_eq!(store.stock("big").unwrap(), with_held(20));
}

#[test]
fn holds_that_are_stuck_on_another_stock_do_not_postpone_a_call_for_ever() {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    ["bad", "good"].iter().for_each(|name| _ = store.init(name, UNITS, false).unwrap());
    let keys = Vec::from_iter((0..1000).map(|key| key.to_string()));
    let create = HoldOp::Create { items: &[("good", 1), ("bad", 1)], ttl: crate::MINUTE };
    store.batch(&Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)))).unwrap();
    hold_many(&store, "good", 600, |_| 1);
    server.run::<()>(&format!("HSET {DATA} sbad x"));
    server.set_clock(HOUR_MS, 0);
    assert_eq!(store.reserve("good", 1).unwrap(), 1);
    assert_eq!(store.stock("good").unwrap().unwrap().held(), 1000);
}

#[test]
fn a_user_who_may_not_count_a_range_waits_for_the_right_figures() {
    let (server, _) = after_a_rush();
    server.run::<()>("ACL SETUSER shop on >pw ~* +@all -zlexcount");
    let mut store = open(&format!("redis://shop:pw@127.0.0.1:{}", server.port));
    assert_eq!(store.stock("big").unwrap(), with_held(7));
}
