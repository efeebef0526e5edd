//! Transactions and numbers, while replies get lost and records are damaged.

use tallymark::{
    CounterOp, CounterStore, Day,
    ErrorKind::*,
    HoldOp, HoldState, HoldStore, JournalKeep, JournalQuery, Refusal, Request, StockOp,
    SuspendReason, Transaction,
    backend::{Call, CallAnswer},
};
use tallymark_redis_rig::{Mischief, Proxy, Server};

use crate::{DATA, HOUR_MS, MINUTE, assert_fails, open, run_calls};

fn sale(hold: &str) -> [Request<'_>; 2] {
    [Request::hold(hold, HoldOp::Complete), Request::number("INV-{N}", Day::Today)]
}

#[test]
fn a_transaction_whose_reply_is_lost_is_applied_and_recorded_once() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let mut store = open(&format!("{}?timeout=3s", proxy.url()));
    store.init("s", 100, false).unwrap();
    store.keep_journal(JournalKeep::Default).unwrap();
    let mischiefs = [Mischief::CutReplies(3), Mischief::SwallowReply, Mischief::DelayRequest];
    for (round, mischief) in (1..).zip(mischiefs) {
        let key = round.to_string();
        store.create_hold(&key, &[("s", 1)], None).unwrap();
        proxy.set(mischief);
        let replies = store.transaction(Transaction::new(&sale(&key))).unwrap();
        assert_eq!(replies[1].number("INV-{N}").unwrap().number().value, round);
        assert!(proxy.is_calm());
    }
    proxy.deliver_late();
    assert_eq!(store.counter("INV-{N}").unwrap(), Some(3));
    assert_eq!(store.journal(&JournalQuery::new()).unwrap().entries.len(), 9);
}

#[test]
fn transactions_and_batches_share_one_call_and_a_refused_one_leaves_only_its_expiry() {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    store.init("s", 2, false).unwrap();
    store.create_hold("late", &[("s", 1)], MINUTE).unwrap();
    store.create_hold("paid", &[("s", 1)], None).unwrap();
    server.set_clock(HOUR_MS, 0);
    let number = Request::number("INV-{N}", Day::On("2026-11-30".parse().unwrap()));
    let [late, paid] = ["late", "paid"].map(|key| [number, Request::hold(key, HoldOp::Complete)]);
    // A handle with no session yet could need a second call, to learn the time.
    store.next("n").unwrap();
    server.run::<()>("CONFIG RESETSTAT");
    let [late, paid] = [&late, &paid].map(|it| Call::Transaction(Transaction::new(it)));
    let answers = run_calls(&store, &[late, Call::Batch(&[number]), paid]);
    assert!(server.says("INFO commandstats", "cmdstat_evalsha:calls=1,"));
    let [CallAnswer::Transaction(Err(refused)), _, CallAnswer::Transaction(Ok(_))] = &answers[..]
    else {
        panic!("{answers:?}");
    };
    let ended = Refusal::HoldEnded { state: HoldState::Expired };
    assert_eq!((refused.operation, refused.refusal()), (Some(1), Some(ended)));
    assert_eq!(store.counter("INV-{N}").unwrap(), Some(2));
    assert!(server.says(&format!("HGET {DATA} hlate"), "expired"));
}

#[test]
fn damage_undoes_the_whole_transaction_and_names_the_operation() {
    let server = Server::start("");
    let mut store = open(&server.url());
    store.init("s", 1, false).unwrap();
    store.create_hold("h", &[("s", 1)], None).unwrap();
    server.run::<()>(&format!("HSET {DATA} cINV-{{N}} x"));
    let error = store.transaction(Transaction::new(&sale("h")).with_key("k")).unwrap_err();
    assert_eq!(error.operation, Some(1));
    assert_fails(Err::<(), _>(error.cause), Damaged, "cINV-{N}");
    assert!(store.hold("h").unwrap().unwrap().is_open());
    store.set_counter("INV-{N}", 7).unwrap();
    assert!(store.transaction(Transaction::new(&sale("h")).with_key("k")).unwrap()[0].changed);
}

#[test]
fn the_date_is_the_nodes_even_if_its_clock_jumps_within_a_session() {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    for (now_ms, text) in [(1_830_297_599_999, "2027-1"), (1_830_297_600_000, "2028-1")] {
        server.set_clock(0, now_ms);
        assert_eq!(store.next_number("{YYYY}-{N}", Day::Today).unwrap().to_string(), text);
    }
}

#[test]
fn a_suspended_store_takes_only_transactions_of_repairs_and_settings_until_it_has_moved() {
    let server = Server::start("");
    let mut store = open(&server.url());
    store.init("s", 1, false).unwrap();
    let suspend = |reason| {
        let suspended = store.update_status(|status| {
            status.suspend(reason, "");
            Ok(())
        });
        suspended.unwrap();
    };
    suspend(SuspendReason::RolledBack);
    let set = Request::counter("n", CounterOp::Set(5));
    let apply = |requests: &[Request<'_>]| {
        store.transaction(Transaction::new(requests)).map_err(|it| it.cause)
    };
    assert_fails(apply(&[set, Request::stock("s", StockOp::Reserve(1))]), RolledBack, "suspended");
    assert_eq!(store.clone().counter("n").unwrap(), None);
    apply(&[set, Request::stock("s", StockOp::Count(3))]).unwrap();
    store.keep_journal(JournalKeep::Forever).unwrap();

    store.resume(false).unwrap();
    suspend(SuspendReason::Moved);
    assert_fails(apply(&[set]), Suspended, "moved");
    assert_fails(store.keep_journal(JournalKeep::Off), Suspended, "moved");
    assert_eq!(store.settings().unwrap().journal, JournalKeep::Forever);
}
