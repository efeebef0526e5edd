//! Lending stock to devices that sell it offline.

use std::{collections::BTreeMap, ops::ControlFlow};

use tallymark::{
    CounterStore, Error, ErrorKind, HoldOp, HoldStore, JournalChange, JournalKeep, JournalQuery,
    Refusal, Request, Stock, StockOp, Store, StoreError, SuspendReason, Transaction,
    devices::{Device, DeviceRegistry},
    lending::{Answer, Borrowed, Credential, Envelope, HOLD_PREFIX, Report, Totals},
};

use super::{MINUTE, all_holds, all_stocks, figures, race_with, refusal, stocked};
use crate::{Fixture, TimedFixture};

/// A device that keeps its stock in memory.
#[derive(Clone)]
struct Kiosk {
    credential: Credential,
    envelope: Envelope,
    stocks: BTreeMap<String, (Borrowed, Stock)>,
}

impl Kiosk {
    fn add(store: &Store, serial: &str, levels: &[(&str, u64)]) -> Self {
        let credential = store.devices().add(serial).unwrap().credential;
        store.devices().allot(serial, levels).unwrap();
        let envelope = Envelope { incarnation: 1, level_number: 0 };
        Self { credential, envelope, stocks: BTreeMap::new() }
    }

    fn wiped(&self) -> Self {
        let envelope = Envelope { incarnation: self.envelope.incarnation + 1, level_number: 0 };
        Self { envelope, stocks: BTreeMap::new(), ..self.clone() }
    }

    fn report(&self) -> Vec<u8> {
        let lines = self.stocks.iter().map(|(name, it)| (name.as_str(), it.0.totals(it.1)));
        self.claim(lines)
    }

    fn claim<'a>(&self, lines: impl IntoIterator<Item = (&'a str, Totals)>) -> Vec<u8> {
        let buffer = &mut vec![0; Envelope::MAX_LEN];
        Report::write(buffer, &self.credential, self.envelope, lines).unwrap().to_vec()
    }

    fn sync(&mut self, store: &Store) {
        let bytes = store.devices().answer(&self.report()).unwrap();
        let answer = Answer::read(&bytes, &self.credential, self.envelope.incarnation).unwrap();
        self.envelope = answer.envelope;
        for (name, offer) in answer.lines() {
            let (borrowed, stock) = self.stocks.entry(name.into()).or_default();
            borrowed.accept(offer, answer.envelope.level_number, stock).unwrap();
        }
    }

    fn has(&self, name: &str) -> u64 {
        self.stocks.get(name).map_or(0, |it| it.1.available())
    }

    fn sell(&mut self, name: &str, units: u64) {
        let stock = &mut self.stocks.get_mut(name).unwrap().1;
        for op in [StockOp::Reserve(units), StockOp::Complete(units)] {
            *stock = op.apply(Some(*stock)).unwrap().1.stock;
        }
    }
}

fn stock(store: &mut Store, name: &str) -> [u64; 3] {
    figures(store.stock(name).unwrap().unwrap())
}

#[track_caller]
fn failure<T>(outcome: Result<T, StoreError<Error>>) -> ErrorKind {
    Error::from(outcome.map(drop).unwrap_err()).kind()
}

pub fn units_are_lent_sold_and_taken_back(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a b", 100), ("c", 3)]);
    let mut kiosk = Kiosk::add(&store, "kiosk/1 é", &[("a b", 20), ("c", 5)]);
    let first = kiosk.report();
    kiosk.sync(&store);
    assert_eq!((kiosk.has("a b"), kiosk.has("c")), (20, 3));
    fixture.pass_time(&mut store, MINUTE * 60 * 24 * 30);
    assert_eq!((stock(&mut store, "a b"), stock(&mut store, "c")), ([80, 20, 0], [0, 3, 0]));

    kiosk.sell("a b", 7);
    for _repeat in 0..2 {
        kiosk.sync(&store);
        store.devices().answer(&first).unwrap();
        assert_eq!((kiosk.has("a b"), stock(&mut store, "a b")), (20, [73, 20, 7]));
    }
    store.devices().allot("kiosk/1 é", &[("a b", 0), ("c", 0)]).unwrap();
    kiosk.sync(&store);
    assert_eq!((kiosk.has("a b"), stock(&mut store, "a b")), (0, [73, 20, 7]));
    kiosk.sync(&store);
    assert_eq!((stock(&mut store, "a b"), stock(&mut store, "c")), ([93, 0, 7], [3, 0, 0]));

    // The next loan needs a new hold, and so does one that follows a loan of which nothing was sold.
    for sold in [0, 2, 1] {
        store.devices().allot("kiosk/1 é", &[("a b", 2)]).unwrap();
        kiosk.sync(&store);
        kiosk.sell("a b", sold);
        store.devices().allot("kiosk/1 é", &[("a b", 0)]).unwrap();
        (0..2).for_each(|_| kiosk.sync(&store));
    }
    assert_eq!(stock(&mut store, "a b"), [90, 0, 10]);
    let device = fixture.open().devices().get("kiosk/1 é").unwrap();
    assert_eq!((device.units_out(), device.books_differ(), device.levels.len()), (0, false, 0));
    assert_eq!(
        device.loans().next().unwrap().1.totals,
        Totals { granted: 33, sold: 10, returned: 23 }
    );
}

pub fn only_reports_and_write_offs_change_a_lent_hold(fixture: &impl Fixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 9)]);
    Kiosk::add(&store, "k", &[("a", 4)]).sync(&store);
    let key = &all_holds(&mut store)[0].0;
    assert!(key.starts_with(HOLD_PREFIX), "{key}");
    let items = &[("a", 1)][..];
    for op in [
        HoldOp::Release,
        HoldOp::Complete,
        HoldOp::CompleteSoFar(items),
        HoldOp::Change { items, revision: None },
    ] {
        let request = Request::hold(key, op);
        assert_eq!(refusal(store.apply_request(request)), Refusal::LentHold);
        let refused = store.transaction(Transaction::new(&[request])).unwrap_err();
        assert_eq!(refused.refusal(), Some(Refusal::LentHold));
    }
    assert_eq!(refusal(store.create_hold(&format!("{key}0"), items, None)), Refusal::LentHold);
    assert_eq!(refusal(store.release("a", 1)), Refusal::TooFewOutsideHolds { reserved: 0 });
    assert_eq!(stock(&mut store, "a"), [5, 4, 0]);
    let mut entries = 0;
    let listed = store.snapshot(|_| {
        entries += 1;
        ControlFlow::Continue(())
    });
    assert_eq!(listed.map(|()| entries).unwrap(), 2, "a snapshot has no secrets");
}

pub fn a_message_that_is_refused_changes_nothing(fixture: &impl Fixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 9)]);
    let (devices, mut kiosk) = (store.devices(), Kiosk::add(&store, "k", &[("a", 4)]));
    kiosk.sync(&store);
    kiosk.sell("a", 1);
    let (report, before) = (kiosk.report(), devices.get("k").unwrap());
    for at in 0..report.len() {
        let mut altered = report.clone();
        altered[at] ^= 1;
        for bad in [&altered[..], &report[..at]] {
            let kind = failure(devices.answer(bad));
            assert!(matches!(kind, ErrorKind::InvalidInput | ErrorKind::Refused), "{kind:?}");
        }
    }
    let names = Vec::from_iter((0..=Device::MAX_STOCKS).map(|it| it.to_string()));
    let crowded = kiosk.claim(names.iter().map(|name| (name.as_str(), Totals::default())));
    assert_eq!(failure(devices.answer(&crowded)), ErrorKind::Refused);
    assert_eq!(devices.get("k").unwrap(), before);

    assert_eq!(refusal(devices.add("k")), Refusal::DeviceExists);
    assert!(devices.revoke("k").unwrap().is_revoked);
    assert_eq!(refusal(devices.answer(&report)), Refusal::DeviceRevoked);
    kiosk.credential = devices.add("k").unwrap().credential;
    assert_eq!(failure(devices.answer(&report)), ErrorKind::InvalidInput);
    assert_eq!(stock(&mut store, "a"), [5, 4, 0]);
    kiosk.sync(&store);
    assert_eq!(stock(&mut store, "a"), [4, 4, 1]);
}

pub fn an_operators_bad_input_is_refused(fixture: &impl Fixture<Store = Store>) {
    let store = stocked(fixture, &[("a", 9)]);
    let devices = store.devices();
    for serial in ["", " k", "..", "a\tb", &"k".repeat(Device::MAX_SERIAL_LEN + 1)] {
        assert_eq!(failure(devices.add(serial)), ErrorKind::InvalidInput, "{serial:?}");
    }
    assert_eq!(refusal(devices.allot("k", &[("a", 1)])), Refusal::NoDevice);
    ["k", "j", "l"].into_iter().for_each(|serial| drop(devices.add(serial).unwrap()));
    for (levels, expected) in [
        (&[("a", 1), ("typo", 1)][..], Refusal::NoItemStock { item: 1 }),
        (&[("a", 1), ("a", 2)], Refusal::RepeatedItem { item: 1 }),
        (&[("a", 1 << 53)], Refusal::AmountTooLarge),
        (&[], Refusal::NoLevels),
    ] {
        assert_eq!(refusal(devices.allot("k", levels)), expected);
    }
    assert_eq!(failure(devices.write_off("k", None, &[("a", 0)])), ErrorKind::Refused);
    let mut listed = Vec::new();
    let visit = &mut |device: Device| {
        listed.push((device.serial, device.levels.len()));
        ControlFlow::Continue(())
    };
    devices.list("j", visit).unwrap();
    assert_eq!(listed, [("k".into(), 0), ("l".into(), 0)]);
}

pub fn a_wiped_device_gets_units_once_it_is_written_off(fixture: &impl Fixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 50), ("b", 5)]);
    let (devices, mut old) = (store.devices(), Kiosk::add(&store, "k", &[("a", 20), ("b", 5)]));
    old.sync(&store);
    old.sell("a", 9);
    let mut new = old.wiped();
    new.sync(&store);
    assert_eq!(new.has("a"), 0);
    for (incarnation, sold) in [
        (None, &[("a", 6), ("b", 0)][..]),
        (Some(9), &[("a", 6), ("b", 0)]),
        (Some(1), &[("a", 6)]),
        (Some(1), &[("a", 21), ("b", 0)]),
        (Some(1), &[("a", 6), ("b", 0), ("c", 0)]),
    ] {
        assert_eq!(failure(devices.write_off("k", incarnation, sold)), ErrorKind::Refused);
    }
    for _repeat in 0..2 {
        devices.write_off("k", Some(1), &[("a", 6), ("b", 2)]).unwrap();
        assert_eq!((stock(&mut store, "a"), stock(&mut store, "b")), ([44, 0, 6], [3, 0, 2]));
    }
    new.sync(&store);
    assert_eq!((new.has("a"), new.has("b")), (20, 3));

    // It turns up, and has sold more of one stock and less of the other than the operator said.
    (0..2).for_each(|_| old.sync(&store));
    assert_eq!((old.has("a"), old.has("b")), (0, 0));
    assert_eq!((stock(&mut store, "a"), stock(&mut store, "b")), ([21, 20, 9], [0, 3, 2]));
    let device = devices.get("k").unwrap();
    let surplus: Vec<_> = device.loans().map(|(_, loan)| loan.surplus()).collect();
    assert_eq!((device.is_stopped, surplus), (true, vec![0, 2, 0, 0]));
}

pub fn a_device_takes_no_more_than_its_level(fixture: &impl Fixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 100), ("other", 7)]);
    store.keep_journal(JournalKeep::Forever).unwrap();
    let mut kiosk = Kiosk::add(&store, "k", &[("a", 10)]);
    let huge = Totals { granted: Stock::MAX_UNITS, sold: 1 << 52, returned: 0 };
    for _ in 0..3 {
        store
            .devices()
            .answer(&kiosk.claim([("a", huge), ("other", huge), ("none", huge)]))
            .unwrap();
        kiosk = kiosk.wiped();
    }
    kiosk.sync(&store);
    assert_eq!(kiosk.has("a"), 0);
    assert_eq!(all_stocks(&mut store), [("a".into(), [90, 0, 10]), ("other".into(), [7, 0, 0])]);
    assert!(store.devices().get("k").unwrap().books_differ());

    let entries = store.journal(&JournalQuery::new().name("k")).unwrap().entries;
    let ops: Vec<_> = entries.iter().map(|it| it.op).collect();
    assert_eq!(ops[..3], ["device_add", "device_allot", "device_difference"]);
    assert_eq!(ops.len(), 5, "a report with nothing new has no entry");
    let JournalChange::Device { text } = &entries[2].change else { panic!("{:?}", entries[2]) };
    assert!(text.contains("10 of \"a\" taken off sale") && text.contains("shortfall"), "{text}");

    // Nor does a write-off take what it claims to have sold, unless the operator names that stock.
    let (devices, incarnation) = (store.devices(), Some(kiosk.envelope.incarnation));
    devices.answer(&kiosk.claim([("other", Totals { granted: 3, sold: 3, returned: 0 })])).unwrap();
    assert_eq!(failure(devices.write_off("k", incarnation, &[("a", 0)])), ErrorKind::Refused);
    assert_eq!(stock(&mut store, "other"), [7, 0, 0]);
    devices.write_off("k", incarnation, &[("other", 3)]).unwrap();
    assert_eq!(stock(&mut store, "other"), [4, 0, 3]);
}

pub fn a_suspended_store_books_reports_and_lends_nothing(fixture: &impl Fixture<Store = Store>) {
    let mut store = stocked(fixture, &[("a", 50)]);
    let mut kiosk = Kiosk::add(&store, "k", &[("a", 10)]);
    kiosk.sync(&store);
    kiosk.sell("a", 4);
    let suspend = |reason| {
        fixture.open().update_status(|status| {
            status.suspend(reason, "by a check");
            Ok(())
        })
    };
    suspend(SuspendReason::Restored).unwrap();
    kiosk.sync(&store);
    assert_eq!((kiosk.has("a"), stock(&mut store, "a")), (6, [40, 6, 4]));
    assert_eq!(failure(store.devices().add("new")), ErrorKind::Suspended);
    store.resume(false).unwrap();
    kiosk.sync(&store);
    assert_eq!(kiosk.has("a"), 10);

    kiosk.sell("a", 1);
    suspend(SuspendReason::Moved).unwrap();
    assert_eq!(failure(store.devices().answer(&kiosk.report())), ErrorKind::Suspended);
    assert_eq!(failure(store.devices().revoke("k")), ErrorKind::Suspended);
    assert_eq!(stock(&mut store, "a"), [36, 10, 4]);
}

pub fn devices_and_buyers_race_for_the_last_units(fixture: &(impl Fixture<Store = Store> + Sync)) {
    let mut store = stocked(fixture, &[("a", 120)]);
    let kiosks = [0, 1, 2].map(|at| Kiosk::add(&store, &format!("k{at}"), &[("a", 7)]));
    let sell_out = |store: &mut Store, caller: usize| {
        let mut sold = 0;
        let Some(mut kiosk) = kiosks.get(caller).cloned() else {
            while store.reserve("a", 1).unwrap() == 1 {
                store.complete("a", 1).unwrap();
                sold += 1;
                // A late repeat, which races with that device's own reports.
                store.devices().answer(&kiosks[caller % 3].report()).unwrap();
            }
            return sold;
        };
        kiosk.sync(store);
        while let units @ 1.. = kiosk.has("a") {
            kiosk.sell("a", units);
            kiosk.sync(store);
            sold += units;
        }
        sold
    };
    let sold: u64 = race_with(|| fixture.open(), 6, sell_out).iter().sum();
    let [available, reserved, completed] = stock(&mut store, "a");
    assert_eq!((sold, available + reserved + completed), (completed, 120));
    let out = (0..3).map(|at| store.devices().get(&format!("k{at}")).unwrap());
    assert_eq!(out.map(|it| it.units_out() + u64::from(it.books_differ())).sum::<u64>(), reserved);
    assert!(sold >= 120 - 3 * 7, "{sold}");
}
