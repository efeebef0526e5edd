//! Flash that changes, or fails to, by itself.

use tallymark_conformance::flash::EraseFault;
use tallymark_core::{CounterStore, HoldStore, Layout, Stock, StoreError, UnixMillis};
use tallymark_flash::{
    FlashError, FlashStore, FlashWorker, SharedRegion, Value, image::WorkerImage,
};

use crate::{
    device::{Device, Failure, IdMaker, Shop, contents},
    fake::{Fake, copy_of},
    till::{Till, sell},
    updates::provision_format_1,
};

type Flash = Fake<4, 1024>;

fn store(flash: &Flash) -> FlashStore<Flash, 3, 4> {
    FlashStore::new(flash.clone(), flash.all()).unwrap()
}

fn window_end(flash: &Flash) -> Result<UnixMillis, Failure> {
    Ok(FlashWorker::new(flash.clone(), flash.all())?.identity()?.window_end)
}

/// Damages a used chip in each way that `damage` numbers, at several stages of its life.
fn survives<D: Device, T: PartialEq + std::fmt::Debug>(
    read: impl Fn(&Flash) -> Result<T, Failure>,
    ways: usize,
    damage: impl Fn(&mut [u8], usize),
) -> usize {
    let (flash, mut device, mut errors) = (Flash::blank(2), D::default(), 0);
    for steps in [3, 11, 14, 40] {
        device.run(&flash, steps);
        let acknowledged = read(&flash).unwrap();
        for way in 0..ways {
            let damaged = Flash::holding(flash.state().bytes.clone());
            damage(&mut damaged.state().bytes, way);
            match read(&damaged) {
                Ok(found) => assert_eq!(found, acknowledged, "damage {way}"),
                Err(_) => errors += 1,
            }
        }
    }
    errors
}

#[test]
fn one_flipped_bit_anywhere_leaves_the_acknowledged_state() {
    let flip = |bytes: &mut [u8], bit: usize| bytes[bit / 8] ^= 1 << (bit % 8);
    assert_eq!(survives::<IdMaker, _>(window_end, 2048 * 8, flip), 0);
    assert_eq!(survives::<Shop, _>(|flash| contents(&mut store(flash)), 2048 * 8, flip), 0);
}

#[test]
fn a_burst_over_both_copies_is_an_error_and_never_an_older_state() {
    let burst = |bytes: &mut [u8], at: usize| {
        bytes[at..].iter_mut().take(80).for_each(|byte| *byte ^= 0x5A)
    };
    assert!(survives::<IdMaker, _>(window_end, 2048, burst) > 0);
    assert!(survives::<Shop, _>(|flash| contents(&mut store(flash)), 2048, burst) > 0);
}

#[test]
fn a_lost_page_is_an_error_and_never_an_older_state() {
    let erase = |bytes: &mut [u8], page: usize| bytes[page * 1024..][..1024].fill(0xFF);
    assert_eq!(survives::<IdMaker, _>(window_end, 2, erase), 4);
    assert_eq!(survives::<Shop, _>(|flash| contents(&mut store(flash)), 2, erase), 4);
}

#[test]
fn flash_that_ignores_writes_or_erases_acknowledges_nothing() {
    let flash = Flash::blank(2);
    let mut store = store(&flash);
    store.provision().unwrap();
    for value in 1..=50 {
        flash.state().is_worn_out = true;
        assert_eq!(store.next("n"), Err(StoreError::Store(FlashError::WriteFailed)));
        flash.state().is_worn_out = false;
        assert_eq!(store.next("n"), Ok(value));
    }
}

/// Destroys both copies of each bank's header in turn.
fn losing_a_header_is_never_a_step_back<T: PartialEq + std::fmt::Debug>(
    flash: &Flash,
    read: impl Fn(&Flash) -> Result<T, Failure>,
) {
    let (acknowledged, bytes) = (read(flash).unwrap(), flash.state().bytes.clone());
    for bank in (0..bytes.len()).step_by(1024) {
        let damaged = Flash::holding(bytes.clone());
        damaged.state().bytes[bank..][..64].fill(0);
        assert!(read(&damaged).ok().is_none_or(|found| found == acknowledged));
    }
}

#[test]
fn a_bank_that_could_not_be_sealed_never_comes_back() {
    for pages in [2, 3] {
        for power_for in 0..6000 {
            let (flash, mut shop) = (Flash::blank(pages), Shop::default());
            flash.power_on(Some(power_for));
            shop.run(&flash, 1000);
            flash.power_on(None);
            shop.run(&flash, 2);
            losing_a_header_is_never_a_step_back(&flash, |flash| contents(&mut store(flash)));
        }

        let mut image = vec![0; pages * 1024];
        WorkerImage::new(1024, 4, pages as u32)
            .unwrap()
            .write(&mut image, 7, UnixMillis(0))
            .unwrap();
        let flash = Flash::holding(image);
        IdMaker::default().run(&flash, 3);
        losing_a_header_is_never_a_step_back(&flash, window_end);
    }
}

/// Destroys both copies of a slot of a store in the first bank.
fn destroy_slot(flash: &Flash, slot: usize) {
    flash.state().bytes[64 + slot * 64..][..64].fill(0x11);
}

#[test]
fn a_damaged_record_that_has_been_replaced_does_no_harm() {
    let flash = Flash::blank(2);
    store(&flash).provision().unwrap();
    store(&flash).init("seat", 5, false).unwrap();
    (1..=3).for_each(|value| assert_eq!(store(&flash).next("n"), Ok(value)));
    destroy_slot(&flash, 2);
    assert_eq!((store(&flash).next("n"), store(&flash).reserve("seat", 5)), (Ok(4), Ok(5)));
}

#[test]
fn a_rescue_keeps_what_is_current_and_asks_about_the_rest() {
    for is_released in [true, false] {
        let mut flash = Flash::blank(2);
        if is_released {
            provision_format_1(&mut flash, 0..2048, 1024, 4);
        } else {
            store(&flash).provision().unwrap();
        }
        for name in ["old", "lost", "new", "new"] {
            store(&flash).next(name).unwrap();
        }
        let lost = flash.state().bytes.windows(4).position(|name| name == b"lost").unwrap();
        flash.state().bytes[lost..][..40].fill(0x11);
        assert_eq!(store(&flash).next("new"), Err(StoreError::Store(FlashError::Damaged)));
        let bytes = flash.state().bytes.clone();
        assert_eq!(store(&flash).rescue(&[], &[], |_, _, _| None), Err(FlashError::Damaged));
        assert_eq!(flash.state().bytes, bytes);

        for power_for in (0..1500).step_by(5) {
            let (flash, mut asked) = (copy_of(&flash), Vec::new());
            let mut settle = |name: &str, last, damaged| {
                let Value::Counter(last) = last else { panic!("{name} is a counter") };
                asked.push((name.to_owned(), last));
                Some(Value::Counter(Some(last.unwrap_or(0) + i64::from(damaged))))
            };
            for power_for in [Some(power_for), None] {
                flash.power_on(power_for);
                let rescued = store(&flash).rescue(&["new", "lost"], &[], &mut settle);
                assert!(rescued.is_ok() || flash.state().is_off);
            }
            assert_eq!(asked[..2], [("lost".into(), None), ("old".into(), Some(1))]);
            assert_eq!(
                ["old", "lost", "new"].map(|name| store(&flash).next(name)),
                [Ok(3), Ok(2), Ok(3)]
            );
        }
    }
}

#[test]
fn a_rescue_drops_a_hold_that_may_have_ended_and_retires_a_worker_id_in_doubt() {
    let flash = Flash::blank(4);
    let till = || FlashStore::<_, 2, 4, 2, 0, 1>::new(flash.clone(), flash.all()).unwrap();
    SharedRegion::new(till()).provision_for(&Layout::IDWORKER, 7, UnixMillis(0)).unwrap();
    till().init("seat", 9, false).unwrap();
    till().create_hold("old", &[("seat", 2)], None).unwrap();
    till().next("n").unwrap();
    till().create_hold("new", &[("seat", 3)], None).unwrap();
    destroy_slot(&flash, 4);
    till().rescue(&[], &[], |name, _, _| panic!("{name} is current")).unwrap();
    assert_eq!(till().stock("seat"), Ok(Stock::new(4, 5, 0).unwrap().with_held(3).ok()));
    assert_eq!((till().hold("old"), till().complete_hold("new").is_ok()), (Ok(None), true));

    let (mut region, layout, now) = (SharedRegion::new(till()), &Layout::IDWORKER, UnixMillis(0));
    assert_eq!(
        (region.identity().err(), region.provision_for(layout, 7, now).err()),
        (Some(FlashError::Damaged), Some(FlashError::Damaged))
    );
    assert_eq!(region.reassign(layout, 7, now), Err(FlashError::SameWorker));
    region.reassign(layout, 8, now).unwrap();
    assert_eq!(SharedRegion::new(till()).identity().map(|it| it.worker), Ok(8));
}

#[test]
fn a_worker_id_that_only_a_damaged_record_held_is_not_provisioned_again() {
    let (flash, layout, now) = (Flash::blank(4), &Layout::IDWORKER, UnixMillis(0));
    SharedRegion::new(store(&flash)).provision_for(layout, 7, now).unwrap();
    store(&flash).next("n").unwrap();
    destroy_slot(&flash, 0);
    store(&flash).rescue(&[], &[], |name, _, _| panic!("{name} is current")).unwrap();
    let mut region = SharedRegion::new(store(&flash));
    assert_eq!(region.provision_for(layout, 7, now), Err(FlashError::Damaged));
    region.reassign(layout, 8, now).unwrap();
    assert_eq!((region.identity().map(|it| it.worker), store(&flash).next("n")), (Ok(8), Ok(2)));
}

#[test]
fn worn_pages_are_passed_over_and_counted() {
    let flash = Flash::blank(16);
    let store = |flash: &Flash| FlashStore::<_, 1>::new(flash.clone(), flash.all()).unwrap();
    // A bit that will not erase, bits of a record and of a header that will not be written, and
    // pages that fail to erase with an error and without.
    flash.state().stick(3 * 1024 + 500, 0, false);
    flash.state().stick(5 * 1024 + 64 + 1, 7, true);
    flash.state().stick(0, 0, true);
    for value in 1..=1000 {
        if value == 1 {
            store(&flash).provision().unwrap();
        } else if value == 400 {
            flash
                .state()
                .erase_faults
                .extend([(8, EraseFault::Reported), (9, EraseFault::Ignored)]);
        }
        assert_eq!(store(&flash).next("n"), Ok(value));
    }
    let wear = store(&flash).wear().unwrap();
    assert_eq!((wear.worn_pages, wear.erases), (5, *flash.state().erases.iter().max().unwrap()));
}

#[test]
fn a_stuck_bit_anywhere_costs_no_change_and_hides_no_loss() {
    for (at, value) in (0..1024).step_by(4).flat_map(|at| [(at, true), (at, false)]) {
        let (flash, mut shop) = (Flash::blank(3), Shop::default());
        flash.state().stick(1024 + at, 7, value);
        for _ in 0..12 {
            shop.run(&flash, 7);
        }
        losing_a_header_is_never_a_step_back(&flash, |flash| contents(&mut store(flash)));
    }
}

#[test]
fn a_rescue_asks_about_a_stock_that_only_a_damaged_record_held() {
    let flash = Flash::blank(2);
    store(&flash).provision().unwrap();
    store(&flash).init("seat", 20, false).unwrap();
    store(&flash).next("n").unwrap();
    destroy_slot(&flash, 0);
    let counted = Stock::new(1, 0, 19).ok();
    let settle = |name: &str, last, _| {
        (name == "seat" && last == Value::Stock(None)).then_some(Value::Stock(counted))
    };
    store(&flash).rescue(&["n"], &["seat"], settle).unwrap();
    assert_eq!(store(&flash).stock("seat"), Ok(counted));
}

#[test]
fn a_till_with_a_spare_bank_outlives_a_stuck_bit() {
    type Chip = Fake<4, 4096>;
    let flash = Chip::blank(Till::<Chip>::MIN_REGION_LEN as usize * 3 / 2 / 4096);
    flash.state().stick(3 * 4096, 0, false);
    let mut till = Till::new(flash.clone(), flash.all()).unwrap();
    till.provision().unwrap();
    till.init("cola", 200, false).unwrap();
    (1..=200).for_each(|sale| assert_eq!(sell(&mut till, &sale.to_string()), Ok(sale)));
}

#[test]
fn a_wipe_gets_past_a_page_that_will_not_erase() {
    for (fault, page) in
        [(EraseFault::Ignored, 0), (EraseFault::Reported, 0), (EraseFault::Ignored, 2)]
    {
        let flash = Flash::blank(4);
        let open = || FlashStore::<_, 1>::new(flash.clone(), flash.all()).unwrap();
        for life in 0..3 {
            open().provision().unwrap();
            (1..=35).for_each(|value| assert_eq!(open().next("n"), Ok(value), "life {life}"));
            flash.state().erase_faults.insert(page, fault);
            open().wipe().unwrap();
            assert_eq!(open().next("n"), Err(StoreError::Store(FlashError::NotProvisioned)));
        }
    }
}
