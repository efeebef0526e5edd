//! Lending to devices, while replies get lost, replicas lag and Redis crashes.

use std::{
    ops::ControlFlow::Continue,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use tallymark::{
    CounterStore, Error,
    ErrorKind::*,
    Gateway, InMemory, JournalKeep, JournalQuery, Refusal, Request, StockOp, Store, StoreError,
    Transaction,
    backend::{Call, CallAnswer, DeviceStep, Purpose, RowSwap},
    devices::DeviceRegistry,
};
use tallymark_redis_rig::{Mischief, Proxy, Server, racing, wait_until};

use crate::{DATA, INDEX, assert_fails, open, run_calls};

/// Records a device that is allotted units of the stock `s`, and gives it with its own store.
fn add(store: &Store, serial: &str, level: u64) -> (Gateway, Store) {
    let till = InMemory::new().open().unwrap();
    let gateway = Gateway::new(till.clone(), store.devices().add(serial).unwrap()).unwrap();
    store.devices().allot(serial, &[("s", level)]).unwrap();
    (gateway, till)
}

/// Syncs the device, and gives how many units it could then sell.
fn sync_and_sell((gateway, till): &(Gateway, Store), store: &Store) -> Result<u64, Error> {
    gateway.sync(|report| store.devices().answer(report), drop)?;
    let units = till.clone().stock("s")?.map_or(0, |it| it.available());
    if units > 0 {
        till.transaction(Transaction::new(&sale(units)))?;
    }
    Ok(units)
}

fn sale(units: u64) -> [Request<'static>; 2] {
    [StockOp::Reserve(units), StockOp::Complete(units)].map(|op| Request::stock("s", op))
}

fn stocked(url: &str, units: u64) -> Store {
    let mut store = open(url);
    store.init("s", units, false).unwrap();
    store
}

fn figures(server: &Server) -> String {
    server.run(&format!("HGET {DATA} ss"))
}

#[test]
fn a_step_whose_reply_is_lost_is_applied_and_recorded_once() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let store = stocked(&proxy.url(), 20);
    store.keep_journal(JournalKeep::Default).unwrap();
    proxy.set(Mischief::CutReplyTo("device_add"));
    let kiosk = add(&store, "k", 5);
    for word in ["hold_create", "hold_change"] {
        assert!(proxy.is_calm());
        proxy.set(Mischief::CutReplyTo(word));
        assert_eq!(sync_and_sell(&kiosk, &store).unwrap(), 5);
    }
    assert_eq!((proxy.is_calm(), figures(&server)), (true, "10 5 5 5".into()));
    let entries = store.journal(&JournalQuery::new()).unwrap().entries;
    let ops = Vec::from_iter(entries.iter().map(|entry| entry.op));
    assert_eq!(ops, ["device_add", "device_allot", "hold_create", "hold_change", "hold_complete"]);
}

#[test]
fn a_row_that_differs_is_told_again_after_a_lost_reply_and_is_stored_in_one_place() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let store = open(&proxy.url());
    store.keep_journal(JournalKeep::Default).unwrap();
    let credential = store.devices().add("k").unwrap().to_text();
    let secret = credential.split(' ').nth(3).unwrap();
    let rows = ["missing", "device k"].map(|name| RowSwap { name, old: None, new: Some("x") });
    proxy.set(Mischief::CutReplies(2));
    let answers = run_calls(&store, &[Call::Devices(DeviceStep::new(Purpose::Change, &rows))]);
    let [CallAnswer::Devices(Ok(outcome))] = &answers[..] else { panic!("{answers:?}") };
    let row: String = server.run::<Vec<String>>(&format!("HVALS {DATA}")).concat();
    let Some([None, Some(text)]) = outcome.differing.as_deref() else { panic!("{outcome:?}") };
    assert!(proxy.is_calm() && text.contains(secret) && row.contains(text));
    let index = server.run::<Vec<String>>(&format!("ZRANGE {INDEX} 0 -1")).concat();
    assert_eq!([row, index].map(|all| all.matches(secret).count()), [1, 0]);
}

#[test]
fn neither_an_answer_nor_its_repeat_is_given_until_the_replicas_have_it() {
    let master = Server::start("");
    let kiosk = add(&stocked(&master.url(), 20), "k", 5);
    let store = open(&format!("{}?replicas=1&timeout=1500ms", master.url()));
    for _repeat in 0..2 {
        assert_fails(sync_and_sell(&kiosk, &store), OutcomeUnknown, "0 of 1 replicas");
    }
    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", master.port));
    wait_until("the replica", || sync_and_sell(&kiosk, &store).is_ok_and(|units| units == 5));
    assert_eq!(figures(&replica), "15 5 0 5");
}

#[test]
fn a_store_of_format_1_takes_devices_once_it_is_upgraded() {
    let server = Server::start("");
    server.run::<()>(&format!("HSET {DATA} #format 1"));
    server.run::<()>(&format!("ZADD {INDEX} 0 #"));
    let store = stocked(&server.url(), 20);
    assert!(matches!(store.devices().add("k"), Err(StoreError::Refused(Refusal::NeedsUpgrade))));
    store.upgrade().unwrap();
    assert_eq!(sync_and_sell(&add(&store, "k", 5), &store).unwrap(), 5);
}

#[test]
fn a_damaged_row_fails_only_its_own_device() {
    let server = Server::start("");
    let store = stocked(&server.url(), 20);
    let [damaged, sound] = ["a", "b"].map(|serial| add(&store, serial, 5));
    let overwrite = redis::cmd("HSET").arg(&[DATA, "vdevice a", "two\nlines"]).clone();
    overwrite.exec(&mut server.connection().unwrap()).unwrap();
    assert_fails(sync_and_sell(&damaged, &store), Damaged, "vdevice a");
    assert_eq!(sync_and_sell(&sound, &store).unwrap(), 5);
    let mut serials = Vec::new();
    let listed = store.devices().list("", &mut |device| {
        serials.push(device.serial);
        Continue(())
    });
    assert_fails(listed, Damaged, "vdevice a");
    assert_eq!(serials, ["b"]);
}

#[test]
fn a_loan_that_a_crash_took_back_is_taken_off_sale_by_the_next_report() {
    let mut server = Server::start("");
    let mut store = stocked(&server.url(), 20);
    let kiosk = add(&store, "k", 5);
    server.run::<()>("SAVE");
    assert_eq!(sync_and_sell(&kiosk, &store).unwrap(), 5);
    server.restart();
    assert_eq!(figures(&server), "20 0 0 0");
    assert_eq!(sync_and_sell(&kiosk, &store).unwrap(), 0);
    assert_fails(store.reserve("s", 1), RolledBack, "suspended");
    assert_eq!(figures(&server), "15 0 5 0");
    assert!(store.devices().get("k").unwrap().is_stopped);
}

#[test]
fn devices_and_buyers_sell_out_a_stock_exactly_through_kill_9() {
    const UNITS: u64 = 400;
    let mut server = Server::start("appendonly yes\nappendfsync always");
    let url = format!("{}?timeout=30s", server.url());
    let stores = [stocked(&url, UNITS), open(&url)];
    let kiosks = ["a", "b", "c"].map(|serial| add(&stores[1], serial, 3));
    let sold = AtomicU64::new(0);
    let sell = |at: usize| match (&stores[at % 2], kiosks.get(at)) {
        (store, Some(kiosk)) => sync_and_sell(kiosk, store).unwrap(),
        (store, None) => match store.transaction(Transaction::new(&sale(1))) {
            Err(error) => error.refusal().map(|_| 0).unwrap_or_else(|| panic!("{error}")),
            Ok(_) => 1,
        },
    };
    let sell_out = |at| {
        while let units @ 1.. = sell(at) {
            sold.fetch_add(units, SeqCst);
        }
    };
    thread::scope(|scope| {
        let load = scope.spawn(|| racing(5, sell_out));
        for goal in [60, 160, 260] {
            wait_until("sales", || load.is_finished() || sold.load(SeqCst) >= goal);
            server.restart();
        }
    });
    assert_eq!((sold.load(SeqCst), figures(&server)), (UNITS, format!("0 0 {UNITS} 0")));
}
