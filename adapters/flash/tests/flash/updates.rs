//! Firmware updates: another format, other sizes, another driver, another region.

use std::ops::Range;

use embedded_storage::nor_flash::{ErrorType, NorFlash, ReadNorFlash};
use tallymark_core::*;
use tallymark_flash::{
    Difference, FlashError, FlashStore, FlashWorker,
    image::{Record, Value, WorkerImage, find_region},
};

use crate::{
    device::{Failure, T0, contents},
    fake::{Fake, copy_of},
    till::NO_REPLY,
};

type Flash = Fake<4, 1024>;
type Small = FlashStore<Flash, 3, 6>;
type Grown = FlashStore<Flash, 4, 8, 1, 2, 2>;

/// Makes `region` an empty store as the first release provisioned it.
pub fn provision_format_1<F: NorFlash>(
    flash: &mut F,
    region: Range<u32>,
    bank_len: u32,
    name_len: u8,
) {
    let mut header = b"Tm\x01\x02\0\0\0\0".to_vec();
    header.extend(bank_len.to_le_bytes());
    header.extend(((region.len() as u32 / bank_len) << 16).to_le_bytes());
    header.extend([30 + name_len, F::WRITE_SIZE as u8, 0, 0]);
    header.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&header).to_le_bytes());
    flash.erase(region.start, region.start + bank_len).unwrap();
    flash.write(region.start, &header.repeat(2)).unwrap();
}

fn version(flash: &Flash) -> u8 {
    find_region(&flash.state().bytes, 0).unwrap().version()
}

/// A store of format 1 on a chip of 12 pages, whose counter has reached `count`.
fn released_store(region: &Range<u32>, count: i64) -> Flash {
    let mut flash = Flash::blank(12);
    provision_format_1(&mut flash, region.clone(), 1024, 6);
    let mut store = Small::new(flash.clone(), region.clone()).unwrap();
    store.init("seats", 5, false).unwrap();
    (1..=count).for_each(|value| assert_eq!(store.next("n"), Ok(value)));
    flash
}

/// Runs `step` on copies of `flash` with the power cut ever later, and again soon after, and then `check`.
fn cut_throughout(
    flash: &Flash,
    step: impl Fn(&Flash) -> Result<(), Failure>,
    check: impl Fn(&Flash),
) {
    for power_for in (0..).step_by(3) {
        let flash = copy_of(flash);
        flash.state().seed(power_for as u64);
        flash.power_on(Some(power_for));
        let is_done = step(&flash).is_ok() && !flash.state().is_off;
        let again = flash.state().random.usize(..5000);
        flash.power_on(Some(again));
        let _ = step(&flash);
        flash.power_on(None);
        check(&flash);
        if is_done {
            return assert!(power_for > 1024, "it wrote nothing");
        }
    }
}

#[test]
fn a_released_store_keeps_its_format_until_it_is_upgraded() {
    let flash = released_store(&(0..4096), 50);
    let mut store = Grown::new(flash.clone(), 0..4096).unwrap();
    let needs_upgrade = StoreError::Store(FlashError::NeedsUpgrade);
    assert_eq!(store.with_key("k").next("n"), Err(needs_upgrade));
    assert_eq!(store.create_hold("h", &[("seats", 1)], None), Err(needs_upgrade));
    assert_eq!(store.next("seven.."), Err(needs_upgrade));
    let next = [Request::counter("n", CounterOp::NEXT)];
    assert_eq!(
        store.transaction(Transaction::new(&next), &mut [NO_REPLY]),
        Err(needs_upgrade.into())
    );
    assert_eq!((store.next("n"), version(&flash)), (Ok(51), 1));

    store.upgrade().unwrap();
    let written = flash.state().bytes_changed;
    Grown::new(flash.clone(), 0..4096).unwrap().upgrade().unwrap();
    assert_eq!((version(&flash), flash.state().bytes_changed), (2, written));
    assert_eq!((store.with_key("k").next("n"), store.next("seven..")), (Ok(52), Ok(1)));
    assert_eq!(store.wear().map(|wear| (wear.erases, wear.worn_pages)), Ok((3, 0)));

    let (dump, mut records) = (flash.state().bytes.clone(), Vec::new());
    find_region(&dump, 0).unwrap().read(&dump, |it| records.push(format!("{it:?}"))).unwrap();
    let last = [Record::Entry("n", Value::Counter(Some(52))), Record::Key("k")];
    assert_eq!(records[2..4], last.map(|it| format!("{it:?}")));
}

#[test]
fn an_upgrade_cut_anywhere_loses_nothing_even_if_it_is_never_finished() {
    // In five pages, the bank in force can lie across both banks of the new ring.
    for (region, count) in [(0..4096, 3), (0..4096, 30), (0..5120, 50)] {
        let open = |flash: &Flash| Grown::new(flash.clone(), region.clone()).unwrap();
        let check = |flash: &Flash| {
            assert_eq!(open(flash).next("n"), Ok(count + 1));
            open(flash).upgrade().unwrap();
            assert_eq!(open(flash).with_key("k").next("n"), Ok(count + 2));
            assert_eq!(open(flash).reserve_partial("seats", 9), Ok(5));
        };
        cut_throughout(&released_store(&region, count), |flash| open(flash).upgrade(), check);
    }
}

#[test]
fn a_move_cut_anywhere_leaves_one_region_in_force() {
    let old = 3072..5120;
    for (new, count) in
        [(6144..12_288, 3), (3072..7168, 3), (3072..7168, 15), (0..4096, 3), (1024..7168, 15)]
    {
        let open = |flash: &Flash| Grown::new(flash.clone(), new.clone()).unwrap();
        let next_in_old = |flash: &Flash| Small::new(flash.clone(), old.clone()).unwrap().next("n");
        let check = |flash: &Flash| {
            // The update is rolled back, and then made again.
            let count =
                next_in_old(flash).inspect(|&next| assert_eq!(next, count + 1)).unwrap_or(count);
            for boot in 1..=3 {
                let mut store = open(flash);
                assert_eq!(
                    (store.move_over(old.clone()), store.next("n")),
                    (Ok(()), Ok(count + boot))
                );
                assert!(next_in_old(flash).is_err());
            }
            assert_eq!(open(flash).reserve_partial("seats", 9), Ok(5));
        };
        cut_throughout(
            &released_store(&old, count),
            |flash| open(flash).move_over(old.clone()),
            check,
        );
    }
}

#[test]
fn a_region_that_was_moved_is_never_read_again_nor_one_in_use_passed_by() {
    let flash = released_store(&(0..2048), 3);
    let (old, new) = (|| Small::new(flash.clone(), 0..2048).unwrap(), 4096..8192);
    let mut store = Grown::new(flash.clone(), new.clone()).unwrap();
    store.provision().unwrap();
    assert_eq!(store.move_from(0..2048), Err(FlashError::BothInUse));
    store.wipe().unwrap();
    let mut worker = FlashWorker::new(flash.clone(), 6144..8192).unwrap();
    worker.provision(1, UnixMillis(0)).unwrap();
    assert_eq!((store.move_from(0..2048), old().next("n")), (Err(FlashError::Mismatch), Ok(4)));

    worker.wipe().unwrap();
    assert_eq!((store.move_from(0..2048), store.next("n")), (Ok(()), Ok(5)));
    assert_eq!(old().provision(), Err(FlashError::Moved));
    store.wipe().unwrap();
    assert_eq!(store.move_from(0..2048), Err(FlashError::Moved));

    old().wipe().unwrap();
    assert_eq!((store.move_from(0..2048), store.provision()), (Ok(()), Ok(())));

    let mut new_device = Grown::new(Flash::blank(8), new).unwrap();
    assert_eq!((new_device.move_from(0..2048), new_device.provision()), (Ok(()), Ok(())));
}

#[test]
fn pages_that_older_firmware_would_read_are_taken_only_when_asked() {
    let flash = released_store(&(2048..4096), 3);
    FlashWorker::new(flash.clone(), 0..2048).unwrap().provision(7, UnixMillis(T0)).unwrap();
    let worker = |flash: &Flash| FlashWorker::new(flash.clone(), 1024..4096).unwrap();
    let store = |flash: &Flash| Grown::new(flash.clone(), 4096..8192).unwrap();
    let written = flash.state().bytes_changed;
    assert_eq!(
        Grown::new(flash.clone(), 2048..8192).unwrap().move_from(2048..4096),
        Err(FlashError::Overlap)
    );
    assert_eq!(worker(&flash).move_over(0..2048), Err(FlashError::Mismatch));
    assert_eq!(flash.state().bytes_changed, written);
    store(&flash).move_from(2048..4096).unwrap();
    assert_eq!(
        FlashWorker::new(flash.clone(), 2048..4096).unwrap().move_from(0..2048),
        Err(FlashError::Overlap)
    );

    // The worker's region grows into the pages that the store has left.
    let boot = |flash: &Flash| {
        store(flash).move_from(2048..4096).and_then(|()| worker(flash).move_over(0..2048))
    };
    cut_throughout(&flash, boot, |flash| {
        boot(flash).and(boot(flash)).unwrap();
        assert_eq!(
            (store(flash).next("n"), worker(flash).identity().map(|it| it.worker)),
            (Ok(4), Ok(7))
        );
    });
    let new_device = Flash::blank(12);
    worker(&new_device).provision(7, UnixMillis(T0)).unwrap();
    assert_eq!((boot(&new_device), store(&new_device).provision()), (Ok(()), Ok(())));
}

#[test]
fn an_old_bank_whose_seal_the_new_region_takes_never_comes_back() {
    let (old, new) = (0..4096, 3072..11_264);
    let mut flash = Flash::blank(12);
    provision_format_1(&mut flash, old.clone(), 2048, 6);
    let mut store = Small::new(flash.clone(), old.clone()).unwrap();
    while flash.state().erases[2] == 0 {
        store.next("n").unwrap();
    }
    let go_round = |flash: &Flash| {
        let mut store = Grown::new(flash.clone(), new.clone()).unwrap();
        store.move_over(old.clone())?;
        while flash.state().erases[3] == 0 {
            store.next("n").map_err(|_| FlashError::WriteFailed)?;
        }
        Ok(())
    };
    let check = |flash: &Flash| {
        let now = Grown::new(flash.clone(), new.clone()).unwrap().counter("n");
        let rolled_back = Small::new(flash.clone(), old.clone()).unwrap().counter("n");
        assert!(
            now.is_err() || rolled_back.is_err(),
            "{now:?} and {rolled_back:?} are both in force"
        );
    };
    cut_throughout(&flash, go_round, check);
}

#[test]
fn a_worker_from_a_factory_image_upgrades_and_moves_through_cuts() {
    let mut bytes = vec![0xFF; 6144];
    WorkerImage::new(1024, 4, 2).unwrap().write(&mut bytes[..2048], 7, UnixMillis(T0)).unwrap();
    for new in [0..2048, 0..3072, 4096..6144] {
        let open = |flash: &Flash| FlashWorker::new(flash.clone(), new.clone()).unwrap();
        let update =
            |flash: &Flash| open(flash).move_over(0..2048).and_then(|()| open(flash).upgrade());
        let check = |flash: &Flash| {
            update(flash).unwrap();
            let request = WindowRequest::new(Layout::IDWORKER, UnixMillis(T0 - 9), 0);
            let grant = open(flash).acquire(&request).unwrap();
            assert_eq!((grant.worker, grant.window.from), (7, UnixMillis(T0)));
            assert_eq!(find_region(&flash.state().bytes, new.start as usize).unwrap().version(), 2);
        };
        cut_throughout(&Flash::holding(bytes.clone()), update, check);
    }
}

#[test]
fn a_shared_image_upgrades_though_its_first_bank_lies_across_both_new_ones() {
    let mut bytes = vec![0; 16_384];
    WorkerImage::new(2048, 8, 8)
        .unwrap()
        .shared()
        .unwrap()
        .write(&mut bytes, 7, UnixMillis(T0))
        .unwrap();
    let flash = Fake::<8, 2048>::holding(bytes);
    assert_eq!(FlashStore::<_, 4, 16, 2, 3, 3>::new(flash, 0..16_384).unwrap().upgrade(), Ok(()));
}

#[test]
fn a_store_opens_with_more_names_or_fewer() {
    for is_released in [true, false] {
        let mut flash = Fake::<4, 4096>::blank(2);
        if is_released {
            provision_format_1(&mut flash, 0..8192, 4096, 16);
        }
        let mut store = FlashStore::<_, 20>::new(flash.clone(), flash.all()).unwrap();
        assert_eq!(store.provision().is_err(), is_released);
        let names: Vec<_> = (0..21).map(|name| name.to_string()).collect();
        names[..20].iter().for_each(|name| assert_eq!(store.next(name), Ok(1)));

        let mut store = FlashStore::<_, 21>::new(flash.clone(), flash.all()).unwrap();
        assert_eq!((store.next("20"), store.next("0")), (Ok(1), Ok(2)));
        let fewer = || FlashStore::<_, 2>::new(flash.clone(), flash.all()).unwrap();
        for name in &names[1..20] {
            assert_eq!(fewer().next("0"), Err(StoreError::Store(FlashError::Full)));
            store.delete_counter(name).unwrap();
        }
        assert_eq!(contents(&mut fewer()), contents(&mut store));
        assert_eq!((fewer().next("20"), fewer().next("0")), (Ok(2), Ok(3)));
    }
}

#[test]
fn banks_that_are_too_small_for_a_new_name_ask_for_an_upgrade() {
    let flash = Flash::blank(8);
    FlashStore::<_, 1>::new(flash.clone(), flash.all()).unwrap().provision().unwrap();
    let mut store = FlashStore::<_, 20>::new(flash.clone(), flash.all()).unwrap();
    let failure = (0..20).find_map(|name| store.next(&name.to_string()).err());
    assert_eq!(failure, Some(StoreError::Store(FlashError::NeedsUpgrade)));
    store.upgrade().unwrap();
    assert_eq!((0..20).map(|name| store.next(&name.to_string()).unwrap()).sum::<i64>(), 34);
}

/// A driver for the same chip that reads `R` bytes at a time, as the RP2040's async one does.
struct Reading<const R: usize>(Fake<1, 1024>);

impl<const R: usize> ErrorType for Reading<R> {
    type Error = <Fake<1, 1024> as ErrorType>::Error;
}

impl<const R: usize> ReadNorFlash for Reading<R> {
    const READ_SIZE: usize = R;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        assert!((offset as usize).is_multiple_of(R) && bytes.len().is_multiple_of(R));
        self.0.read(offset, bytes)
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl<const R: usize> NorFlash for Reading<R> {
    const WRITE_SIZE: usize = 1;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.0.erase(from, to)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0.write(offset, bytes)
    }
}

#[test]
fn a_region_opens_whatever_the_read_size_of_the_driver() {
    fn boot<const R: usize>(flash: &Fake<1, 1024>) -> (i64, i64, UnixMillis) {
        let driver = || Reading::<R>(flash.clone());
        let next =
            |region| FlashStore::<_, 2, 5>::new(driver(), region).unwrap().next("n").unwrap();
        let request = WindowRequest::new(Layout::IDWORKER, UnixMillis(T0), 0);
        let grant = FlashWorker::new(driver(), 0..2048).unwrap().acquire(&request).unwrap();
        (next(2048..4096), next(4096..6144), grant.window.until)
    }
    let mut bytes = vec![0xFF; 6144];
    WorkerImage::new(1024, 4, 2).unwrap().write(&mut bytes[..2048], 7, UnixMillis(T0)).unwrap();
    let mut flash = Fake::<1, 1024>::holding(bytes);
    provision_format_1(&mut flash, 2048..4096, 1024, 5);
    FlashStore::<_, 2, 5>::new(flash.clone(), 4096..6144).unwrap().provision().unwrap();
    for count in 1..=70 {
        let boot = [boot::<1>, boot::<4>, boot::<32>][count as usize % 3];
        assert_eq!(boot(&flash), (count, count, UnixMillis(T0 + count as u64)));
    }
}

#[test]
fn a_mismatch_says_what_differs() {
    fn difference<const W: usize, const PAGE: usize>(
        bytes: &[u8],
        region: Range<u32>,
    ) -> Option<Difference> {
        let mut worker =
            FlashWorker::new(Fake::<W, PAGE>::holding(bytes.to_vec()), region).unwrap();
        let difference = worker.mismatch().unwrap();
        assert_eq!(worker.identity().err(), difference.map(|_| FlashError::Mismatch));
        difference
    }
    let mut bytes = vec![0xFF; 8192];
    WorkerImage::new(1024, 4, 4).unwrap().write(&mut bytes[2048..6144], 7, UnixMillis(T0)).unwrap();
    assert_eq!(difference::<8, 1024>(&bytes, 2048..6144), None);
    let write_size = Difference::WriteSize { region: 4, driver: 32 };
    assert_eq!(difference::<32, 1024>(&bytes, 2048..6144), Some(write_size));
    let page_size = Difference::PageSize { bank: 1024, driver: 2048 };
    assert_eq!(difference::<4, 2048>(&bytes, 2048..6144), Some(page_size));
    for region in [2048..4096, 1024..5120, 0..8192] {
        assert_eq!(
            difference::<4, 1024>(&bytes, region),
            Some(Difference::Place { start: 2048, len: 4096 })
        );
    }
    let mut store = Small::new(Flash::holding(bytes), 2048..6144).unwrap();
    assert_eq!(store.mismatch(), Ok(Some(Difference::Purpose)));
}
