//! Blank, foreign and mismatched regions, and images from the factory.

use tallymark_conformance::flash::Fault;
use tallymark_core::*;
use tallymark_flash::{
    FlashError, FlashStore, FlashWorker, SharedRegion,
    image::{Record, Value, WorkerImage, find_region},
};

use crate::{
    device::{Device, IdMaker, Shop, T0},
    fake::{Fake, copy_of},
};

type Flash = Fake<4, 1024>;

fn worker(flash: &Flash) -> FlashWorker<Flash> {
    FlashWorker::new(flash.clone(), flash.all()).unwrap()
}

fn first_id<const W: usize>(
    worker: FlashWorker<Fake<W, 1024>>,
) -> Result<Parts, FlashError<Fault>> {
    match Generator::<_, _>::new(Config::default(), UnixMillis(T0), worker).unwrap().next_id() {
        Err(GeneratorError::Source(error)) => Err(error),
        id => Ok(Layout::IDWORKER.decode(id.unwrap()).unwrap()),
    }
}

#[test]
fn blank_and_foreign_flash_are_never_worker_zero_or_an_empty_store() {
    let mut serial_number = vec![0xFF; 2048];
    serial_number[1500..1504].copy_from_slice(b"SN42");
    for (bytes, error) in [
        (vec![0xFF; 2048], FlashError::NotProvisioned),
        (vec![0; 2048], FlashError::Foreign),
        (serial_number, FlashError::Foreign),
    ] {
        let flash = Flash::holding(bytes.clone());
        assert_eq!(first_id(worker(&flash)), Err(error));
        let mut store = FlashStore::<_, 2>::new(flash.clone(), flash.all()).unwrap();
        assert_eq!(store.next("n"), Err(StoreError::Store(error)));
        assert_eq!(flash.state().bytes, bytes);

        worker(&flash).provision(9, UnixMillis(T0 + 500)).unwrap();
        assert_eq!(
            first_id(worker(&flash)),
            Ok(Parts { time: UnixMillis(T0 + 500), worker: 9, sequence: 0 })
        );
    }
}

#[test]
fn provisioning_never_overwrites_records_until_they_are_wiped() {
    let flash = Flash::blank(4);
    IdMaker::default().run(&flash, 3);
    let before = flash.state().bytes.clone();
    let provision = |region| FlashWorker::new(flash.clone(), region)?.provision(1, UnixMillis(0));
    assert_eq!(provision(0..4096), Err(FlashError::AlreadyProvisioned));
    assert_eq!(provision(0..2048), Err(FlashError::Mismatch));
    let mut store = FlashStore::<_, 8>::new(flash.clone(), flash.all()).unwrap();
    assert_eq!(store.provision(), Err(FlashError::Mismatch));
    assert_eq!(flash.state().bytes, before);

    flash.state().bytes.chunks_mut(1024).for_each(|page| page[..48].fill(0));
    assert_eq!(provision(0..4096), Err(FlashError::Damaged));
    worker(&flash).wipe().unwrap();
    assert_eq!(provision(0..2048), Ok(()));
}

#[test]
fn a_region_must_be_two_banks_of_whole_pages() {
    for (start, end) in [(0, 1024), (4, 2052), (0, 2050), (2048, 0), (2048, 5120)] {
        assert_eq!(
            FlashWorker::new(Flash::blank(4), start..end).err(),
            Some(FlashError::BadRegion)
        );
    }
    assert_eq!(FlashStore::<Flash, 8>::MIN_REGION_LEN, 4096);
    assert!(FlashStore::<_, 8>::new(Flash::blank(4), 0..3072).is_err());
}

#[test]
fn a_new_holder_starts_at_the_stored_end_and_a_release_lowers_it() {
    let mut worker = worker(&Flash::blank(2));
    worker.provision(1, UnixMillis(0)).unwrap();
    let request = WindowRequest::new(Layout::IDWORKER, UnixMillis(T0), 1000);
    let (old, new) = (worker.acquire(&request).unwrap(), worker.acquire(&request).unwrap());
    assert_eq!(new.window.from, old.window.until);
    worker.release(&new, UnixMillis(T0)).unwrap();
    assert_eq!(worker.identity().unwrap().window_end, new.window.from);
}

#[test]
fn a_worker_id_outside_the_layout_is_refused_without_a_write() {
    let flash = Flash::blank(2);
    let provision =
        |id, time| worker(&flash).provision_for(&Layout::IDWORKER, id, UnixMillis(time));
    assert_eq!(provision(5000, T0), Err(FlashError::WorkerOutsideLayout));
    assert_eq!(provision(5, T0 * 1000), Err(FlashError::TimeOutOfRange));
    assert_eq!(flash.state().bytes_changed, 0);

    worker(&flash).provision(1024, UnixMillis(0)).unwrap();
    let written = flash.state().bytes_changed;
    assert_eq!(first_id(worker(&flash)), Err(FlashError::WorkerOutsideLayout));
    assert_eq!(flash.state().bytes_changed, written);
}

#[test]
fn a_full_store_refuses_new_names_and_loses_nothing() {
    let flash = Flash::blank(2);
    let open = || FlashStore::<_, 2, 4>::new(flash.clone(), flash.all()).unwrap();
    let mut store = open();
    store.provision().unwrap();
    store.init("a", 5, false).unwrap();
    assert_eq!(store.next("fives"), Err(StoreError::Store(FlashError::NameTooLong)));
    for value in 1..=40 {
        assert_eq!(store.next("a"), Ok(value));
        assert_eq!(store.next("b"), Err(StoreError::Store(FlashError::Full)));
    }
    assert_eq!(open().delete_counter("a"), Ok(Some(40)));
    assert_eq!((open().next("b"), open().reserve("a", 5)), (Ok(1), Ok(5)));
}

fn factory_image_boots<const W: usize>() {
    let image = WorkerImage::new(1024, W as u32, 3).unwrap();
    let mut bytes = vec![0; image.size() as usize];
    image.write(&mut bytes, 312, UnixMillis(T0 + 9)).unwrap();
    let flash = Fake::<W, 1024>::holding(bytes);
    let worker = FlashWorker::new(flash.clone(), flash.all()).unwrap();
    assert_eq!(worker.min_window_ms(), image.default_window_ms());
    assert_eq!(first_id(worker), Ok(Parts { time: UnixMillis(T0 + 9), worker: 312, sequence: 0 }));
}

#[test]
fn a_factory_image_boots_without_writing_a_programmed_word() {
    factory_image_boots::<1>();
    factory_image_boots::<16>();
    factory_image_boots::<32>();
}

#[test]
fn regions_are_found_in_a_dump_of_a_whole_chip() {
    let (ids, shop) = (Flash::blank(2), Flash::blank(3));
    IdMaker::default().run(&ids, 60);
    Shop::default().run(&shop, 23);
    // As after a cut in an erase.
    shop.state().bytes[..1024].fill(0x55);
    let dump = [&[0; 4096], &ids.state().bytes[..], &shop.state().bytes[..]].concat();

    let first = find_region(&dump, 0).unwrap();
    let second = find_region(&dump, first.range().end).unwrap();
    assert_eq!([first.range(), second.range()], [4096..6144, 6144..9216]);
    assert!(!first.is_store() && second.is_store() && find_region(&dump, 9216).is_none());
    let (mut identity, mut bill) = (None, None);
    for region in [first, second] {
        let note = |record: Record| match record {
            Record::Worker(found) => identity = Some(found),
            Record::Entry("bill", value) => bill = Some(value),
            _ => {}
        };
        region.read(&dump, note).unwrap();
    }
    assert_eq!((identity, bill), (worker(&ids).identity().ok(), Some(Value::Counter(Some(7)))));
}

/// Made without this crate, from the format's description, with zlib's CRC-32.
#[test]
fn regions_of_format_1_open_and_a_newer_format_is_refused() {
    let region = |header: &str, record: &str| {
        let hex = [header, header, record, record].concat().replace(' ', "");
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let mut bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        bytes.resize(2048, 0xFF);
        Flash::holding(bytes)
    };
    let identity = worker(&region(
        "546d0101 05000000 00040000 00000200 10040000 9afc0d70",
        "0100505c 18a30100 38010000 9b341eeb",
    ))
    .identity()
    .unwrap();
    assert_eq!((identity.worker, identity.window_end), (312, UnixMillis(T0)));

    let flash = region(
        "546d0102 05000000 00040000 00000200 24040000 e8c8de5c",
        "04030000 00000000 00020000 00000000 00010000 00000000 00057365 61747300 dface975",
    );
    let stock = FlashStore::<_, 2, 6>::new(flash.clone(), flash.all()).unwrap().stock("seats");
    assert_eq!(stock, Ok(Stock::new(3, 2, 1).ok()));

    let newer = region("546d0301 05000000 00040000 00000200 10040000 1997d975", "");
    assert_eq!(worker(&newer).identity(), Err(FlashError::NewerFormat));
    assert_eq!(worker(&newer).provision(1, UnixMillis(0)), Err(FlashError::NewerFormat));
    assert_eq!(newer.state().bytes_changed, 0);
}

#[test]
fn a_time_that_cannot_be_stored_erases_nothing() {
    let foreign = Flash::holding(vec![7; 2048]);
    assert_eq!(worker(&foreign).provision(1, UnixMillis(1 << 56)), Err(FlashError::TimeOutOfRange));
    assert_eq!(foreign.state().bytes_changed, 0);
}

#[test]
fn the_sample_of_format_2_opens_whole() {
    let sample = include_bytes!("../../../../tests/samples/flash-2.bin");
    let flash = copy_of(&Flash::holding(sample.to_vec()));
    let mut worker = FlashWorker::new(flash.clone(), 0..2048).unwrap();
    assert_eq!(worker.identity().unwrap().window_end, UnixMillis(T0 + 100 * 86_400_000 + 1000));
    worker.repair_window(UnixMillis(T0)).unwrap();
    assert!(first_id(worker).is_ok_and(|id| id.worker == 312 && id.time.0 - T0 < 70_000));

    let mut region =
        SharedRegion::new(FlashStore::<_, 3, 16, 1, 1, 3>::new(flash, 2048..6144).unwrap());
    assert_eq!(region.identity().map(|it| (it.worker, it.window_end)), Ok((313, UnixMillis(T0))));
    let (store, mut outcomes) = (region.store(), Vec::new());
    assert_eq!(store.outcomes("sale-1", |outcome| outcomes.push(outcome)), Ok(true));
    let seats = Stock::new(3, 2, 1).unwrap().with_held(2).unwrap();
    assert_eq!(outcomes[1..], [Outcome::Stock(StockOutcome::new(1, seats)), Outcome::Counter(7)]);
    assert_eq!((store.stock("seats"), store.counter("bill")), (Ok(Some(seats)), Ok(Some(7))));
    assert_eq!(store.hold("basket").unwrap().unwrap().expires(), Some(UnixMillis(T0 + 60_000)));
}

/// That region was made without this crate, from the format's description.
#[test]
fn the_loan_in_the_sample_of_format_2_gives_the_report_of_the_test_vectors() {
    let sample = include_bytes!("../../../../tests/samples/flash-2.bin");
    let flash = Flash::holding(sample.to_vec());
    let mut store = FlashStore::<_, 2, 16, 0, 0, 1, 1>::new(flash, 6144..10_240).unwrap();
    let (credential, buffer) = (store.credential().unwrap().unwrap(), &mut [0; 64]);
    let report = store.report(&credential, buffer).unwrap();
    assert_eq!(
        String::from_iter(report.iter().map(|byte| format!("{byte:02x}"))),
        "5201e807efcdab896745230180a0f1c2b1340866657272792d3039ac027805ed26bbee7a7bf5e09e5a336cc5e71723"
    );
    assert_eq!(store.stock("ferry-09"), Ok(Stock::new(174, 1, 120).ok()));
}
