//! The models of flash keep their rules and have their faults.

use std::{cell::Cell, collections::BTreeSet, rc::Rc};

use embedded_storage::{
    Storage,
    nor_flash::{NorFlash, ReadNorFlash},
};
use tallymark_conformance::flash::{Chip, Eeprom, EraseFault, Fault, Flash, chips::*};

type SmallH743 = Stm32H743<1024>;

fn erased<C: Chip>() -> Flash<C> {
    let mut flash = Flash::blank(2);
    flash.erase(0, flash.all().end).unwrap();
    flash
}

fn word<C: Chip>(flash: &mut Flash<C>) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0; C::WRITE_SIZE];
    flash.read(0, &mut bytes).map(|()| bytes)
}

#[test]
#[should_panic = "is written twice"]
fn a_second_write_of_a_word_panics() {
    let mut flash = erased::<Nrf52840>();
    flash.write(0, &[1; 4]).unwrap();
    let _ = flash.write(0, &[0; 4]);
}

#[test]
#[should_panic = "not aligned to 8 bytes"]
fn a_write_of_half_a_word_panics() {
    let _ = erased::<Stm32L476>().write(0, &[1; 4]);
}

#[test]
#[should_panic = "not aligned in RAM"]
fn an_unaligned_buffer_panics_on_qspi() {
    let mut buffer = [0; 8];
    let start = usize::from(buffer.as_ptr().addr().is_multiple_of(4));
    let _ = erased::<Nrf52840Qspi>().read(0, &mut buffer[start..][..4]);
}

#[test]
#[should_panic = "not whole sectors"]
fn only_the_small_sectors_of_an_f411_can_be_erased_alone() {
    let mut flash = Flash::<Stm32F411>::blank(2);
    flash.erase(16_384, 32_768).unwrap();
    assert_eq!(flash.state().erases, [0, 1, 0, 0, 0, 0]);
    let _ = flash.erase(65_536, 81_920);
}

#[test]
fn a_second_write_that_is_allowed_does_what_the_chip_does() {
    fn rewritten<C: Chip>() -> (Result<(), Fault>, Result<u8, Fault>) {
        let mut flash = erased::<C>();
        flash.state().allows_rewrites = true;
        flash.write(0, &vec![0b0011; C::WRITE_SIZE]).unwrap();
        (flash.write(0, &vec![0b0110; C::WRITE_SIZE]), word(&mut flash).map(|bytes| bytes[0]))
    }
    assert_eq!(rewritten::<Nrf52840>(), (Ok(()), Ok(0b0010)));
    assert_eq!(rewritten::<Stm32L0>(), (Ok(()), Ok(0b0111)));
    assert_eq!(rewritten::<Stm32L476>(), (Err(Fault::Failed), Ok(0b0011)));
    assert_eq!(rewritten::<SmallH743>(), (Ok(()), Err(Fault::Unreadable)));
}

#[test]
fn a_cut_with_ecc_can_leave_the_word_blank_weak_garbled_or_unreadable() {
    let outcomes = (0..100).map(|seed| {
        let mut flash = erased::<SmallH743>();
        flash.state().seed(seed);
        flash.power_on(Some(9));
        assert_eq!(flash.write(0, &[7; 64]), Err(Fault::PowerCut));
        assert_eq!(word(&mut flash), Err(Fault::PowerCut));
        flash.power_on(None);
        assert_eq!(flash.state().bytes[32..64], [0xFF; 32]);
        match word(&mut flash) {
            Err(_) => "unreadable",
            Ok(bytes) if bytes != [0xFF; 32] => "garbled",
            Ok(_) => flash.write(0, &[7; 32]).and(word(&mut flash)).map_or("weak", |_| "blank"),
        }
    });
    assert_eq!(outcomes.collect::<BTreeSet<_>>().len(), 4);
}

#[test]
fn a_torn_word_raises_the_interrupt_at_each_read_until_it_is_erased() {
    let (mut flash, raised) = (erased::<Stm32L476>(), Rc::new(Cell::new(0)));
    let count = raised.clone();
    flash.state().on_interrupt = Some(Box::new(move |_| count.set(count.get() + 1)));
    flash.state().tear(3);
    assert!(word(&mut flash).is_ok() && word(&mut flash).is_ok());
    flash.erase(0, 2048).unwrap();
    assert_eq!((word(&mut flash), raised.get()), (Ok(vec![0xFF; 8]), 2));
}

#[test]
fn stuck_bits_show_unless_ecc_corrects_them() {
    let mut plain = erased::<Nrf52840>();
    plain.state().stick(0, 0, false);
    plain.state().stick(1, 7, true);
    assert_eq!(word(&mut plain).unwrap(), [0xFE, 0xFF, 0xFF, 0xFF]);
    plain.write(0, &[0; 4]).unwrap();
    assert_eq!(word(&mut plain).unwrap(), [0, 0x80, 0, 0]);

    let mut with_ecc = erased::<SmallH743>();
    with_ecc.state().stick(0, 0, false);
    assert_eq!(word(&mut with_ecc).unwrap(), [0xFF; 32]);
    with_ecc.state().stick(31, 0, false);
    assert_eq!(word(&mut with_ecc), Err(Fault::Unreadable));
}

#[test]
fn a_worn_sector_fails_to_erase_in_the_way_that_is_planned() {
    for (fault, outcome, left) in [
        (EraseFault::Reported, Err(Fault::Failed), 4096..4097),
        (EraseFault::Ignored, Ok(()), 4096..4097),
        (EraseFault::Partial, Ok(()), 1..1024),
    ] {
        let mut flash = Flash::<Nrf52840>::holding(vec![0; 8192]);
        flash.state().erase_faults.insert(1, fault);
        assert_eq!(flash.erase(0, 8192), outcome);
        assert!(left.contains(&flash.state().bytes.iter().filter(|&&byte| byte == 0).count()));
    }
}

#[test]
fn a_cut_can_be_counted_in_calls_from_the_next_erase() {
    let mut flash = erased::<Rp2040>();
    flash.state().power_on_past_erase(2);
    assert_eq!(flash.write(0, &[1]).and(flash.erase(0, 4096)).and(flash.write(0, &[1])), Ok(()));
    assert_eq!(flash.write(1, &[1]), Err(Fault::PowerCut));
}

#[test]
fn a_cut_eeprom_write_can_spoil_its_group_and_no_other() {
    let spoiled = (0..20).filter(|&seed| {
        let mut eeprom = Eeprom::<4>::holding(vec![9; 12]);
        eeprom.state().seed(seed);
        eeprom.state().power_on(Some(0));
        assert_eq!(eeprom.write(5, &[1]), Err(Fault::PowerCut));
        let bytes = &eeprom.state().bytes;
        assert!(bytes[..4] == [9; 4] && bytes[8..] == [9; 4]);
        bytes[4] != 9
    });
    assert!(spoiled.count() > 0);
}
