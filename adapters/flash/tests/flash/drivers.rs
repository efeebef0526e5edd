//! The wrappers in `drivers`. The campaign in `chips` cuts the power under each of them.

use std::{cell::Cell, rc::Rc};

use embassy_futures::block_on;
use embedded_storage::nor_flash::{NorFlash, ReadNorFlash};
use tallymark_conformance::flash::{self as model, Chip, Fault, Flash, chips::*};
use tallymark_core::{CounterStore, UnixMillis, asynch::CounterStore as _};
use tallymark_flash::{
    FlashError, FlashStore, FlashWorker, asynch,
    drivers::{Ecc, Eeprom, EepromError, Fram, Inverted},
};

type H743 = Flash<Stm32H743<2048>>;

/// Both at once, which none of the kit's chips has.
struct ZeroWithEcc;

impl Chip for ZeroWithEcc {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = 1024;
    const ERASED: u8 = 0;
    const ECC: Option<EccReport> = Some(EccReport::Error);
}

pub fn is_unreadable(read: &Result<(), Fault>) -> bool {
    *read == Err(Fault::Unreadable)
}

/// Installs a handler for the chip's ECC interrupt, and gives the flag that it sets.
pub fn interrupt_flag<C: Chip>(flash: &Flash<C>) -> Rc<Cell<bool>> {
    let flag = Rc::new(Cell::new(false));
    let handlers = flag.clone();
    flash.state().on_interrupt = Some(Box::new(move |_| handlers.set(true)));
    flag
}

fn read<const LEN: usize>(flash: &mut impl ReadNorFlash, offset: u32) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    flash.read(offset, &mut bytes).unwrap();
    bytes
}

fn worker_of<F: NorFlash>(flash: F) -> Result<u32, FlashError<F::Error>> {
    let region = 0..flash.capacity() as u32;
    Ok(FlashWorker::new(flash, region)?.identity()?.worker)
}

#[test]
fn any_one_torn_word_stops_a_bare_driver_at_worst_and_never_a_wrapped_one() {
    let provisioned = H743::blank(2);
    FlashWorker::new(provisioned.clone(), 0..4096).unwrap().provision(7, UnixMillis(0)).unwrap();
    let stopped = (0..4096).step_by(32).filter(|&word| {
        let flash = H743::holding(provisioned.state().bytes.clone());
        flash.state().tear(word);
        assert_eq!(worker_of(Ecc::new(flash.clone(), is_unreadable)), Ok(7));
        worker_of(flash) == Err(FlashError::Driver(Fault::Unreadable))
    });
    assert!(stopped.count() > 0);
}

#[test]
fn other_read_errors_stay_errors() {
    let flash = H743::blank(2);
    flash.state().is_off = true;
    let failed = Err(FlashError::Driver(Fault::PowerCut));
    assert_eq!(worker_of(Ecc::new(flash.clone(), is_unreadable)), failed);

    // Also one that comes while the words are read one by one.
    let mut is_first = true;
    assert_eq!(worker_of(Ecc::new(flash, |_| std::mem::take(&mut is_first))), failed);
}

#[test]
fn an_interrupt_spoils_only_the_torn_word_and_a_stale_flag_spoils_none() {
    let flash = Flash::<Stm32L476>::holding(vec![9; 2048]);
    let flag = interrupt_flag(&flash);
    let mut driver = Ecc::new(flash.clone(), |_| flag.take());
    flag.set(true);
    assert_eq!(read(&mut driver, 8), [9; 8]);
    flash.state().tear(8);
    assert_eq!(read(&mut driver, 6), [9, 9, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 9]);
}

#[test]
fn an_unreadable_word_is_not_blank_in_either_order_of_the_wrappers() {
    let flash = Flash::<ZeroWithEcc>::blank(1);
    flash.state().tear(0);
    let outside = read::<16>(&mut Ecc::new(Inverted::new(flash.clone()), is_unreadable), 0);
    let inside = read::<16>(&mut Inverted::new(Ecc::new(flash, is_unreadable)), 0);
    for bytes in [outside, inside] {
        assert!(!bytes[..8].contains(&0xFF) && bytes[8..] == [0xFF; 8]);
    }
}

#[test]
fn an_inverted_write_of_many_words_reads_back() {
    let flash = Flash::<Stm32L0>::blank(1);
    let (mut driver, bytes) = (Inverted::new(flash.clone()), std::array::from_fn(|at| at as u8));
    driver.erase(0, 128).unwrap();
    driver.write(4, &bytes).unwrap();
    assert_eq!(read::<100>(&mut driver, 4), bytes);
    assert_eq!(flash.state().bytes[..6], [0, 0, 0, 0, 0xFF, 0xFE]);
}

#[test]
fn each_word_of_an_eeprom_with_large_groups_has_a_group_to_itself() {
    let chip = model::Eeprom::<64>::holding(vec![0; 2048 + 64]);
    let mut driver = Eeprom::<_, _, 64>::new(chip.clone());
    assert_eq!(driver.capacity(), 1024);
    driver.erase(512, 1024).unwrap();
    driver.write(512, &[7; 64]).unwrap();
    assert_eq!(read(&mut driver, 574), [7, 7, 0xFF, 0xFF]);
    let halves: Vec<u8> = chip.state().bytes.iter().step_by(32).copied().collect();
    assert_eq!(halves[30..38], [0, 0, 7, 0, 7, 0, 0xFF, 0]);
}

#[test]
fn an_eeprom_refuses_part_of_a_word_or_page_and_what_would_wrap_round() {
    let chip = model::Eeprom::<4>::holding(vec![0; 1024]);
    let mut driver = Eeprom::<_, _, 4>::new(chip.clone());
    assert_eq!(driver.write(2, &[1; 4]), Err(EepromError::NotAligned));
    assert_eq!(driver.erase(0, 32), Err(EepromError::NotAligned));
    assert_eq!(driver.write(1020, &[1; 8]), Err(EepromError::OutOfBounds));
    assert_eq!(driver.read(u32::MAX, &mut [0; 2]), Err(EepromError::OutOfBounds));
    assert_eq!(driver.erase(512, 0), Err(EepromError::OutOfBounds));
    assert_eq!(chip.state().bytes_changed, 0);
}

/// Counts through the async form, and goes on through the blocking one.
fn counts_in_both_forms<F>(driver: F)
where
    F: NorFlash + embedded_storage_async::nor_flash::NorFlash + Clone,
{
    let mut awaited = asynch::FlashStore::<_, 1>::new(driver.clone(), 0..4096).unwrap();
    block_on(awaited.provision()).unwrap();
    (1..=100).for_each(|value| assert_eq!(block_on(awaited.next("n")).unwrap(), value));
    assert_eq!(FlashStore::<_, 1>::new(driver, 0..4096).unwrap().next("n").unwrap(), 101);
}

#[test]
fn each_wrapper_is_async_too() {
    let torn = H743::blank(2);
    torn.state().tear(0);
    counts_in_both_forms(Ecc::new(torn, is_unreadable));
    counts_in_both_forms(Inverted::new(Flash::<Stm32L1>::blank(16)));
    counts_in_both_forms(Fram::<_, _>::new(model::Eeprom::<1>::holding(vec![0; 4096])));
    counts_in_both_forms(Eeprom::<_, _, 64>::new(model::Eeprom::<64>::holding(vec![0xFF; 8192])));
}
