//! Flash that changes, or fails to, by itself.

use tallymark_core::{CounterStore, StoreError, UnixMillis};
use tallymark_flash::{FlashError, FlashStore, FlashWorker, image::WorkerImage};

use crate::{
    device::{Device, Failure, IdMaker, Shop, contents},
    fake::Fake,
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
        damaged.state().bytes[bank..][..48].fill(0);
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
