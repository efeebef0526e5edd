//! A gateway on SQLite and in memory: what would sell a unit twice, and what must not write.

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark::{
    CounterStore, Error, ErrorKind, Gateway, GatewayUpdate, HoldState, HoldStore, InMemory,
    JournalChange, JournalQuery, Refusal, Request, Sqlite, Stock, StockOp, Store, StoreError,
    SuspendReason, Transaction, UnixMillis,
    devices::{DeviceCredential, DeviceRegistry},
    lending::{LineError, MessageError},
};
use tempfile::TempDir;

/// A shop with 1,000 seats, and a ferry that is to have some.
struct Scene {
    shop: Store,
    ferry: Store,
    credential: DeviceCredential,
    now_ms: Arc<AtomicU64>,
    folder: TempDir,
}

impl Scene {
    fn new(level: u64) -> Self {
        let (mut shop, now_ms) = (InMemory::new().open().unwrap(), Arc::new(AtomicU64::new(1)));
        shop.init("seats", 1000, false).unwrap();
        let (credential, folder) = (shop.devices().add("ferry").unwrap(), TempDir::new().unwrap());
        let mut scene = Self { ferry: shop.clone(), shop, credential, now_ms, folder };
        scene.ferry = scene.open("ferry.db");
        scene.allot(level);
        scene
    }

    fn on_both_kinds(level: u64) -> [Self; 2] {
        let in_memory = Self::new(level);
        let ferry = InMemory::new().clock(in_memory.clock()).open().unwrap();
        [Self::new(level), Self { ferry, ..in_memory }]
    }

    fn clock(&self) -> impl Fn() -> UnixMillis + use<> {
        let now_ms = self.now_ms.clone();
        move || UnixMillis(now_ms.load(Relaxed))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn open(&self, name: &str) -> Store {
        Sqlite::new(self.path(name)).without_sync().clock(self.clock()).open().unwrap()
    }

    fn sql(&self, statement: &str) {
        rusqlite::Connection::open(self.path("ferry.db"))
            .unwrap()
            .execute_batch(statement)
            .unwrap();
    }

    /// As an image of its disk would have it.
    fn copy(&self) -> Store {
        for suffix in ["", "-wal"] {
            let [from, to] = ["ferry", "copy"].map(|name| self.path(&format!("{name}.db{suffix}")));
            fs::copy(from, to).unwrap();
        }
        self.open("copy.db")
    }

    fn allot(&self, level: u64) {
        self.shop.devices().allot("ferry", &[("seats", level)]).unwrap();
    }

    fn gateway(&self) -> Gateway {
        Gateway::new(self.ferry.clone(), self.credential.clone()).unwrap()
    }

    fn answer(&self) -> Vec<u8> {
        self.shop.devices().answer(&self.gateway().report().unwrap()).unwrap()
    }

    fn sync(&self) -> Vec<GatewayUpdate> {
        let (devices, mut updates) = (self.shop.devices(), Vec::new());
        self.gateway().sync(|report| devices.answer(report), |it| updates.push(it)).unwrap();
        updates
    }

    fn sell(&mut self, units: u64) {
        self.ferry.reserve("seats", units).unwrap();
        self.ferry.complete("seats", units).unwrap();
    }

    fn suspend(&self, reason: SuspendReason, detail: &str) {
        let suspended = self.ferry.update_status(|status| {
            status.suspend(reason, detail);
            Ok(())
        });
        suspended.unwrap();
    }

    fn books_differ(&self) -> bool {
        self.shop.devices().get("ferry").unwrap().books_differ()
    }

    /// Writes off the first incarnation, and lets lending go on.
    fn write_off(&self, sold: u64) {
        let first = self.shop.devices().get("ferry").unwrap().incarnations[0].id;
        self.shop.devices().write_off("ferry", Some(first), &[("seats", sold)]).unwrap();
        self.allot(20);
    }

    /// The available, reserved and completed seats of the shop, and of the ferry.
    fn figures(&self) -> [[u64; 3]; 2] {
        [&self.shop, &self.ferry].map(|store| {
            let stock = store.clone().stock("seats").unwrap().unwrap_or_default();
            [stock.available(), stock.reserved(), stock.completed()]
        })
    }
}

#[test]
fn only_sales_and_answers_change_lent_stock() {
    for mut scene in Scene::on_both_kinds(20) {
        scene.sync();
        let other = Stock::new(50, 0, 0).unwrap();
        use StockOp::*;
        for op in [Reset(50), Restock(1), Withdraw(1), Delete, Set(other), Count(50)] {
            let requests = [Request::stock("seats", Reserve(1)), Request::stock("seats", op)];
            let in_one = scene.ferry.transaction(Transaction::new(&requests)).unwrap_err();
            let alone = scene.ferry.apply_request(requests[1]).unwrap_err();
            for error in [in_one.cause, alone] {
                assert!(matches!(error, StoreError::Refused(Refusal::LentStock)), "{op:?}");
            }
        }
        scene.ferry.init("coffee", 1, false).and(scene.ferry.restock("coffee", 1)).unwrap();
        scene.sell(3);
        scene.sync();
        assert_eq!(scene.figures(), [[977, 20, 3], [20, 0, 3]]);
    }
}

#[test]
fn answers_are_in_the_journal_and_late_ones_change_nothing() {
    for scene in Scene::on_both_kinds(20) {
        let first = scene.answer();
        scene.gateway().accept(&first).unwrap();
        scene.allot(5);
        assert_eq!(scene.sync().len(), 2);
        assert_eq!(scene.gateway().accept(&first).unwrap(), GatewayUpdate::default());
        assert_eq!(scene.figures(), [[995, 5, 0], [5, 0, 0]]);

        let entries = scene.ferry.journal(&JournalQuery::new()).unwrap().entries;
        let entries = entries.iter().map(|it| match it.change {
            JournalChange::Stock { available_change, .. } => {
                format!("{} {} {available_change} {}", it.op, it.name, it.note.as_ref().unwrap())
            }
            _ => panic!("{it:?}"),
        });
        assert_eq!(
            Vec::from_iter(entries),
            [
                "gateway_accept seats 20 granted=20 sold=0 returned=0 level=20",
                "gateway_accept seats -15 granted=20 sold=0 returned=15 level=5"
            ]
        );
    }
}

#[test]
fn a_sync_with_nothing_new_writes_nothing_and_needs_no_lock() {
    let scene = Scene::new(20);
    scene.sync();
    let files =
        || ["ferry.db", "ferry.db-wal"].map(|name| fs::read(scene.path(name)).unwrap().len());
    let (before, writer) = (files(), rusqlite::Connection::open(scene.path("ferry.db")).unwrap());
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(scene.sync(), [GatewayUpdate::default()]);
    assert_eq!(files(), before);
}

#[test]
fn any_number_of_due_holds_expire_before_units_are_returned() {
    for mut scene in Scene::on_both_kinds(601) {
        scene.sync();
        for order in 0..601 {
            let ttl = Duration::from_secs(if order == 0 { 60 } else { 1 });
            scene.ferry.create_hold(&order.to_string(), &[("seats", 1)], Some(ttl)).unwrap();
        }
        scene.now_ms.fetch_add(1000, Relaxed);
        scene.allot(0);
        assert_eq!(scene.sync()[0].changes[0].withdrawn, 600);
        assert_eq!(scene.figures(), [[999, 1, 0], [0, 1, 0]]);
    }
}

#[test]
fn a_store_serves_one_serial_number_and_takes_only_answers_to_its_own_reports() {
    let mut scene = Scene::new(20);
    let (answer, other) = (scene.answer(), scene.shop.devices().add("kiosk").unwrap());
    let kiosk = Gateway::new(scene.ferry.clone(), other).unwrap();
    for error in [kiosk.report().unwrap_err(), kiosk.accept(&answer).unwrap_err()] {
        assert!(error.to_string().contains("belongs to device \"ferry\""), "{error}");
    }

    let wiped = Gateway::new(scene.open("wiped.db"), scene.credential.clone()).unwrap();
    assert!(wiped.accept(&answer).unwrap_err().to_string().contains("never made a report"));
    assert!(!scene.path("wiped.db").exists());
    wiped.report().unwrap();
    let error = Error::from(wiped.accept(&answer).unwrap_err());
    assert_eq!(error.cause_as(), Some(&MessageError::OtherIncarnation));

    scene.shop.devices().revoke("ferry").unwrap();
    scene.credential = scene.shop.devices().add("ferry").unwrap();
    scene.sync();
    assert_eq!(scene.figures(), [[980, 20, 0], [20, 0, 0]]);
}

#[test]
fn a_stock_of_its_own_is_passed_over_until_it_is_deleted() {
    let mut scene = Scene::new(20);
    scene.ferry.init("seats", 7, false).unwrap();
    assert_eq!(scene.sync()[0].skipped, [("seats".into(), LineError::OwnStock)]);
    assert_eq!(scene.figures(), [[980, 20, 0], [7, 0, 0]]);
    scene.ferry.apply_request(Request::stock("seats", StockOp::Delete)).unwrap();
    scene.sync();
    assert_eq!(scene.figures(), [[980, 20, 0], [20, 0, 0]]);
}

#[test]
fn a_copy_that_an_answer_shows_up_tells_the_server_and_returns_none_of_its_twins_units() {
    let mut scene = Scene::new(20);
    scene.sync();
    let copy = scene.copy();
    scene.sell(7);
    scene.sync();
    let original = std::mem::replace(&mut scene.ferry, copy);
    scene.allot(0);
    let (devices, mut updates) = (scene.shop.devices(), Vec::new());
    let synced = scene.gateway().sync(|report| devices.answer(report), |it| updates.push(it));
    for error in [synced.unwrap_err(), scene.ferry.reserve("seats", 1).unwrap_err()] {
        assert_eq!(Error::from(error).kind(), ErrorKind::RolledBack);
    }
    assert!(updates[0].had_forgotten() && scene.books_differ());
    let late = scene.gateway().report().unwrap();

    scene.ferry.resume(false).unwrap();
    scene.sync();
    assert_eq!(scene.figures(), [[973, 20, 7], [0, 0, 0]]);
    assert_eq!(original.clone().stock("seats").unwrap().unwrap().available(), 20);

    scene.write_off(7);
    devices.answer(&late).unwrap();
    scene.sync();
    assert_eq!((scene.figures(), scene.books_differ()), ([[973, 20, 7], [20, 0, 0]], false));
}

#[test]
fn the_server_notices_a_copy_that_has_sold_more_than_its_twin() {
    let mut scene = Scene::new(20);
    scene.sync();
    let copy = scene.copy();
    scene.sell(7);
    (0..2).for_each(|_| drop(scene.sync()));
    assert!(!scene.books_differ());
    scene.ferry = copy;
    scene.sell(9);
    assert!(!scene.sync()[0].had_forgotten() && scene.books_differ());
    assert_eq!(scene.figures()[0], [973, 18, 9]);
}

#[test]
fn the_server_does_not_sell_what_a_copy_has_returned() {
    let mut scene = Scene::new(20);
    scene.sync();
    let copy = scene.copy();
    scene.allot(0);
    let take_back = scene.answer();
    scene.sell(7);
    scene.answer();
    scene.ferry = copy;
    assert_eq!(scene.gateway().accept(&take_back).unwrap().changes[0].withdrawn, 20);
    scene.answer();
    assert_eq!((scene.figures()[0], scene.books_differ()), ([980, 13, 7], true));
}

#[test]
fn a_resume_drops_the_lent_units_of_a_store_that_may_have_forgotten_and_keeps_its_own() {
    for reason in [SuspendReason::Restored, SuspendReason::RolledBack] {
        for mut scene in Scene::on_both_kinds(20) {
            let old = scene.answer();
            scene.gateway().accept(&old).unwrap();
            scene.sell(4);
            scene.ferry.init("coffee", 5, false).unwrap();
            scene.ferry.next("receipt").unwrap();
            scene.ferry.create_hold("both", &[("seats", 2), ("coffee", 1)], None).unwrap();
            scene.ferry.create_hold("own", &[("coffee", 2)], None).unwrap();
            scene.ferry.reserve("seats", 1).unwrap();
            scene.suspend(reason, "backup 1");
            assert!(scene.gateway().accept(&old).unwrap_err().to_string().contains("suspended"));

            scene.ferry.resume(false).unwrap();
            let error = Error::from(scene.gateway().accept(&old).unwrap_err());
            assert_eq!(error.cause_as(), Some(&MessageError::OtherIncarnation));
            let states = ["both", "own"]
                .map(|key| scene.ferry.hold_record(key).unwrap().unwrap().hold.state());
            assert_eq!(states, [HoldState::Released, HoldState::Open]);
            assert_eq!(scene.ferry.stock("coffee").unwrap().unwrap().available(), 3);
            assert_eq!(scene.ferry.next("receipt").unwrap(), 2);
            let entries = scene.ferry.journal(&JournalQuery::new().name("seats")).unwrap().entries;
            let last = entries.last().unwrap();
            assert!(last.op == "stock_delete" && last.note.as_ref().unwrap().ends_with("sold=4"));

            scene.sync();
            assert_eq!(scene.figures(), [[980, 20, 0], [0, 0, 0]]);
            scene.write_off(6);
            scene.sync();
            scene.ferry.resume(false).unwrap();
            assert_eq!(scene.figures(), [[974, 20, 6], [20, 0, 0]]);
        }
    }
}

#[test]
fn a_half_restored_gateway_resumes_only_by_force_and_then_without_its_lent_units() {
    let scene = Scene::new(20);
    scene.sync();
    scene.suspend(SuspendReason::Importing, "backup 1");
    assert!(scene.ferry.resume(false).unwrap_err().to_string().contains("run the restore again"));
    scene.ferry.resume(true).unwrap();
    assert_eq!(scene.figures(), [[980, 20, 0], [0, 0, 0]]);
}

#[test]
fn a_store_that_has_moved_or_is_half_filled_does_not_sync() {
    use SuspendReason::{Importing, Moved};
    for (reason, detail) in
        [(Moved, "m sqlite:new"), (Importing, "backup 1"), (Importing, "m from x")]
    {
        let scene = Scene::new(20);
        let answer = scene.answer();
        scene.suspend(reason, detail);
        for error in
            [scene.gateway().report().unwrap_err(), scene.gateway().accept(&answer).unwrap_err()]
        {
            assert_eq!(Error::from(error).kind(), ErrorKind::Suspended, "{detail}");
        }
    }
}

#[test]
fn damaged_books_are_an_error_and_never_a_fresh_start() {
    for damage in [
        "DELETE FROM devices WHERE name = 'incarnation'",
        "UPDATE devices SET text = '0 0 20 1' WHERE name = 'borrowed seats'",
    ] {
        let scene = Scene::new(20);
        let answer = scene.answer();
        scene.gateway().accept(&answer).unwrap();
        scene.sql(damage);
        for error in
            [scene.gateway().report().unwrap_err(), scene.gateway().accept(&answer).unwrap_err()]
        {
            assert_eq!(Error::from(error).kind(), ErrorKind::Damaged, "{damage}");
        }
    }
}

#[test]
fn an_older_format_is_a_gateway_only_once_it_is_upgraded() {
    let mut scene = Scene::new(20);
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/store-2.db");
    fs::copy(sample, scene.path("old.db")).unwrap();
    scene.ferry = scene.open("old.db");
    assert!(matches!(scene.gateway().report(), Err(StoreError::Refused(Refusal::NeedsUpgrade))));
    scene.ferry.upgrade().unwrap();
    scene.sync();
    assert_eq!(scene.figures()[0], [980, 20, 0]);
}
