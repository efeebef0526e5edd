//! Lending to devices, beside open transactions, lost commits and crashes.

use std::{
    ops::ControlFlow::Continue,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use postgres::error::SqlState;
use tallymark::{
    CounterStore, Error, ErrorKind, Gateway, HoldStore, InMemory, Refusal, Request, StockOp, Store,
    StoreError::Refused,
    Transaction,
    backend::{Backend, Call, CallAnswer, DeviceStep, Purpose, RowSwap},
    devices::DeviceRegistry,
    postgres::Schema,
};
use tallymark_postgres_rig::{Mischief, Proxy, Server, racing, wait_until};

use crate::support::*;

/// A device that is allotted units of one stock.
#[derive(Clone)]
pub struct Kiosk {
    pub gateway: Gateway,
    till: Store,
    stock: &'static str,
}

impl Kiosk {
    pub fn add(store: &Store, serial: &str, stock: &'static str, level: u64) -> Self {
        let till = InMemory::new().open().unwrap();
        let gateway = Gateway::new(till.clone(), store.devices().add(serial).unwrap()).unwrap();
        store.devices().allot(serial, &[(stock, level)]).unwrap();
        Self { gateway, till, stock }
    }

    pub fn sync(&self, store: &Store) -> Result<(), Error> {
        Ok(self.gateway.sync(|report| store.devices().answer(report), drop)?)
    }

    /// Gives how many it had.
    pub fn sell_all(&mut self) -> u64 {
        let units = self.till.stock(self.stock).unwrap().map_or(0, |it| it.available());
        if units > 0 {
            self.till.reserve(self.stock, units).unwrap();
            self.till.complete(self.stock, units).unwrap();
        }
        units
    }
}

#[test]
fn a_step_is_applied_once_whether_its_commit_or_the_reply_is_lost() {
    for mischief in [Mischief::CutReply, Mischief::CutRequest] {
        let server = Server::start("");
        let proxy = Proxy::to(server.port);
        let mut store = open(&proxy.url(), PATIENT);
        store.init("s", 20, false).unwrap();
        let mut cursor = journal_end(&store);
        proxy.set(mischief);
        let mut kiosk = Kiosk::add(&store, "k", "s", 5);
        for _ in 0..2 {
            assert_eq!(proxy.mischief(), Mischief::None);
            proxy.set(mischief);
            kiosk.sync(&store).unwrap();
            assert_eq!(kiosk.sell_all(), 5);
        }
        assert_eq!(figures(&mut store, "s"), [10, 5, 5]);
        let ops = Vec::from_iter(read_on(&store, &mut cursor).iter().map(|entry| entry.op));
        assert_eq!(
            ops,
            ["device_add", "device_allot", "hold_create", "hold_change", "hold_complete"]
        );
    }
}

#[test]
fn a_locked_device_or_stock_delays_only_the_reports_that_need_it() {
    let (server, mut store) = started();
    ["busy", "free"].iter().for_each(|name| _ = store.init(name, 20, false).unwrap());
    let [locked, of_busy, mut other] = [("locked", "free"), ("of busy", "busy"), ("other", "free")]
        .map(|(serial, stock)| Kiosk::add(&store, serial, stock, 5));
    let mut caller = Caller::begin(&server);
    caller.run("SELECT FROM tallymark.devices WHERE name = 'device locked' FOR UPDATE");
    caller.store().reserve("busy", 17).unwrap();
    let waiters = [locked, of_busy].map(|mut kiosk| {
        spawn(&store, move |store| kiosk.sync(store).map(|()| kiosk.sell_all()).unwrap())
    });
    wait_for_waiters(&server, 2);

    other.sync(&store).unwrap();
    assert_eq!((other.sell_all(), store.reserve("free", 1).unwrap()), (5, 1));
    assert_eq!(store.devices().get("locked").unwrap().units_out(), 0);
    store.devices().allot("of busy", &[("busy", 4)]).unwrap();
    assert!(!waiters.iter().any(|waiter| waiter.is_finished()));
    caller.commit();
    assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [5, 3]);
}

#[test]
fn the_steps_of_one_group_share_a_commit_and_see_each_other() {
    let (server, store) = started();
    let swaps = [("a", None, "1"), ("b", None, "2"), ("a", None, "3"), ("a", Some("1"), "4")]
        .map(|(name, old, new)| [RowSwap { name, old, new: Some(new) }]);
    let calls = swaps.each_ref().map(|rows| Call::Devices(DeviceStep::new(Purpose::Change, rows)));
    let differing = |answer| match answer {
        CallAnswer::Devices(outcome) => outcome.unwrap().differing,
        other => panic!("{other:?}"),
    };
    let answers = Vec::from_iter(store.run_calls(&calls).into_iter().map(differing));
    assert_eq!(answers, [None, None, Some(vec![Some("1".into())]), None]);
    let rows = "SELECT concat(string_agg(body, '' ORDER BY name), count(DISTINCT xmin::text))";
    assert_eq!(server.run(&format!("{rows} FROM tallymark.devices")), "421");
}

#[test]
fn of_the_handles_that_add_one_serial_number_only_one_gets_a_credential() {
    let (server, _) = started();
    let stores = [(); 4].map(|()| open(&server.url(), PATIENT));
    for serial in ["a", "b", "c", "d", "e"] {
        let added = racing(4, |at| stores[at].devices().add(serial));
        let refusals = Vec::from_iter(added.into_iter().filter_map(Result::err));
        let exists = |it: &_| matches!(it, Refused(Refusal::DeviceExists));
        assert!(refusals.len() == 3 && refusals.iter().all(exists), "{refusals:?}");
    }
    assert_eq!(server.run("SELECT count(*) FROM tallymark.devices"), "10");
}

#[test]
fn a_callers_transaction_changes_no_lent_hold_and_needs_no_right_to_the_secrets() {
    let (server, mut store) = started();
    store.init("s", 20, false).unwrap();
    Kiosk::add(&store, "k", "s", 5).sync(&store).unwrap();
    server.run(
        "CREATE ROLE checkout; GRANT USAGE ON SCHEMA tallymark TO checkout;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA tallymark TO checkout;
         REVOKE ALL ON tallymark.devices FROM checkout",
    );
    let mut caller = Caller::begin(&server);
    caller.run("SET ROLE checkout");
    let lent = server.run("SELECT name FROM tallymark.holds");
    for ended in [caller.store().release_hold(&lent), caller.store().complete_hold(&lent)] {
        assert!(matches!(ended, Err(Refused(Refusal::LentHold))), "{ended:?}");
    }
    assert!(caller.store().release("s", 1).is_err() && caller.store().delete_stock("s").is_err());
    caller.store().with_key("k").create_hold("h", &[("s", 15)], Some(MINUTE)).unwrap();
    caller.store().list_holds("", &mut |_, _, _| Continue(())).unwrap();
    assert_eq!(caller.next_in_sql("n").unwrap(), 1);
    caller.commit();
    let read =
        caller.client.batch_execute("SELECT tallymark.read_rows(E'\\n\\n\\n\\ndevice k', 0)");
    assert_eq!(state(read), SqlState::INSUFFICIENT_PRIVILEGE);
    assert_eq!(figures(&mut store, "s"), [0, 20, 0]);

    let within = Schema::default().store_within(Shared::begin(&server)).devices();
    assert_eq!(kind(within.get("k")), ErrorKind::Unsupported);
    assert_eq!(kind(within.list("", &mut |_| Continue(()))), ErrorKind::Unsupported);
}

#[test]
fn devices_and_buyers_sell_out_a_stock_exactly_through_kill_9() {
    const UNITS: u64 = 400;
    // By itself, this server would lose its last seconds in a crash.
    let mut server = Server::start("synchronous_commit = off\nwal_writer_delay = 10s");
    let mut stores = [(); 2].map(|()| open(&server.url(), PATIENT));
    stores[0].init("s", UNITS, false).unwrap();
    let kiosks = ["a", "b", "c"].map(|serial| Kiosk::add(&stores[0], serial, "s", 3));
    let sold = AtomicU64::new(0);
    let sell_out = |at: usize| {
        let (store, mut kiosk) = (&stores[at % 2], kiosks.get(at).cloned());
        let sale = [StockOp::Reserve(1), StockOp::Complete(1)].map(|op| Request::stock("s", op));
        loop {
            let units = match &mut kiosk {
                Some(kiosk) => kiosk.sync(store).map(|()| kiosk.sell_all()),
                None => store.transaction(Transaction::new(&sale)).map(|_| 1).map_err(Error::from),
            };
            match units.map_err(|error| error.kind()) {
                Ok(0) | Err(ErrorKind::Refused) => break,
                Ok(units) => _ = sold.fetch_add(units, SeqCst),
                Err(kind) => assert_eq!(kind, ErrorKind::Unavailable),
            }
        }
    };
    thread::scope(|scope| {
        let load = scope.spawn(|| racing(5, sell_out));
        for goal in [60, 160, 260] {
            wait_until("sales", || load.is_finished() || sold.load(SeqCst) >= goal);
            server.restart();
        }
    });
    assert_eq!((sold.load(SeqCst), figures(&mut stores[0], "s")), (UNITS, [0, 0, UNITS]));
}
