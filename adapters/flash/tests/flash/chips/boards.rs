//! Each modelled chip, behind the wrappers that the manual gives it.

use std::{cell::RefMut, rc::Rc};

use embassy_futures::block_on;
use embedded_storage::nor_flash::{ErrorType, NorFlash, ReadNorFlash};
use embedded_storage_async::nor_flash as asynch;
use tallymark_conformance::flash::{self as model, Fault, Flash, State, chips::*};
use tallymark_flash::drivers::{Ecc, Eeprom, EepromError, Inverted};

use super::{
    firmware::{self, Firmware, Release},
    trace,
};
use crate::drivers::{interrupt_flag, is_unreadable};

pub const BOARDS: [Board; 14] = [
    Board::new::<1, 4, 4096>("nRF52840", 4, bare::<Nrf52840>),
    Board::new::<4, 4, 4096>("nRF52840 QSPI", 3, bare::<Nrf52840Qspi>),
    Board::new::<4, 4, 4096>("ESP32-C3", 3, bare::<Esp32C3>),
    Board::new::<1, 1, 4096>("RP2040", 4, bare::<Rp2040>).or_with(firmware::boot::<4, 1, 4096>),
    Board::new::<1, 8, 2048>("STM32L476", 8, |len| {
        on_flash::<Stm32L476, _>(len, |flash| {
            let flag = interrupt_flag(&flash);
            Ecc::new(flash, move |_| flag.take())
        })
    })
    .with_ecc(),
    Board::new::<1, 32, 131_072>("STM32H743", 1, with_ecc::<Stm32H743>).with_ecc(),
    Board::new::<1, 32, 2048>("STM32H743, small sectors", 6, with_ecc::<Stm32H743<2048>>)
        .with_ecc(),
    Board::new::<1, 4, 131_072>("STM32F411", 1, bare::<Stm32F411>),
    Board::new::<1, 4, 16_384>("STM32F411 region 1", 2, bare::<Stm32F411Region1>),
    Board::new::<1, 4, 128>("STM32L0", 4, |len| on_flash::<Stm32L0, _>(len, Inverted::new)),
    Board::new::<1, 4, 256>("STM32L1", 3, |len| on_flash::<Stm32L1, _>(len, Inverted::new)),
    Board::new::<1, 1, 4096>("FRAM", 2, on_eeprom::<1, 1, 4096>),
    Board::new::<1, 4, 256>("EEPROM, groups of 4", 2, on_eeprom::<4, 4, 256>),
    Board::new::<1, 32, 2048>("EEPROM, groups of 64", 2, on_eeprom::<64, 64, 2048>),
];

pub const WITHOUT_ECC: Board = Board::new::<1, 32, 2048>("no Ecc", 0, bare::<Stm32H743<2048>>);
pub const WITH_SMALL_GROUP: Board = Board::new::<1, 4, 256>("GROUP", 0, on_eeprom::<64, 4, 256>);

type Boot = fn(&Hardware, &Release) -> Firmware;

pub struct Board {
    pub name: &'static str,
    /// Of the seeds. Chips with large sectors are slow to wear through.
    pub share: usize,
    pub word: u32,
    pub page: u32,
    pub has_ecc: bool,
    /// What the largest store needs.
    pub min_region_len: u32,
    /// Makes a chip of that many bytes.
    pub make: fn(u32) -> Hardware,
    /// Each boot takes one of these, which may have drivers with different read sizes.
    pub boots: [Boot; 2],
}

impl Board {
    const fn new<const READ: usize, const WRITE: usize, const PAGE: usize>(
        name: &'static str,
        share: usize,
        make: fn(u32) -> Hardware,
    ) -> Self {
        Self {
            name,
            share,
            word: WRITE as u32,
            page: PAGE as u32,
            has_ecc: false,
            min_region_len: firmware::Large::<Driver<READ, WRITE, PAGE>>::MIN_REGION_LEN,
            make,
            boots: [firmware::boot::<READ, WRITE, PAGE>; 2],
        }
    }

    const fn with_ecc(self) -> Self {
        Self { has_ecc: true, ..self }
    }

    const fn or_with(self, boot: Boot) -> Self {
        Self { boots: [self.boots[0], boot], ..self }
    }
}

pub struct Hardware {
    model: Box<dyn Model>,
    memory: Rc<dyn Memory>,
}

impl Hardware {
    pub fn state(&self) -> RefMut<'_, State> {
        self.model.state()
    }

    pub fn driver<const READ: usize, const WRITE: usize, const PAGE: usize>(
        &self,
    ) -> Driver<READ, WRITE, PAGE> {
        Driver(self.memory.clone())
    }

    /// Erases `len` bytes from `start`, and writes `bytes` there.
    pub fn program(&self, start: u32, len: u32, bytes: &[u8]) {
        self.memory.erase(start, start + len).and(self.memory.write(start, bytes)).unwrap();
    }
}

trait Model {
    fn state(&self) -> RefMut<'_, State>;
}

impl<C: Chip> Model for Flash<C> {
    fn state(&self) -> RefMut<'_, State> {
        self.state()
    }
}

impl<const GROUP: usize> Model for model::Eeprom<GROUP> {
    fn state(&self) -> RefMut<'_, State> {
        self.state()
    }
}

fn on_flash<C: Chip + 'static, F>(len: u32, wrap: fn(Flash<C>) -> F) -> Hardware
where
    F: NorFlash<Error = Fault> + asynch::NorFlash + 'static,
{
    let flash = Flash::<C>::blank(len as usize / C::ERASE_SIZE);
    let memory = Rc::new(Shared(wrap(flash.clone()).into(), |fault| fault));
    Hardware { model: Box::new(flash), memory }
}

fn bare<C: Chip + 'static>(len: u32) -> Hardware {
    on_flash::<C, _>(len, |flash| flash)
}

fn with_ecc<C: Chip + 'static>(len: u32) -> Hardware {
    on_flash::<C, _>(len, |flash| Ecc::new(flash, is_unreadable))
}

fn on_eeprom<const TRUE: usize, const GIVEN: usize, const PAGE: usize>(len: u32) -> Hardware {
    let chip = model::Eeprom::<TRUE>::holding(vec![0; len as usize * GIVEN.div_ceil(32)]);
    let driver = Eeprom::<_, _, GIVEN, PAGE>::new(chip.clone());
    let fault = |error| match error {
        EepromError::Driver(fault) => fault,
        misuse => panic!("{misuse:?}"),
    };
    Hardware { model: Box::new(chip), memory: Rc::new(Shared(driver.into(), fault)) }
}

/// A driver without its type, so that chips of one geometry share one build of the library.
trait Memory {
    fn read(&self, size: usize, offset: u32, bytes: &mut [u8]) -> Result<(), Fault>;
    fn write(&self, offset: u32, bytes: &[u8]) -> Result<(), Fault>;
    fn erase(&self, from: u32, to: u32) -> Result<(), Fault>;
    fn capacity(&self) -> usize;
}

struct Shared<F: ErrorType>(std::cell::RefCell<F>, fn(F::Error) -> Fault);

impl<F: NorFlash + asynch::NorFlash> Memory for Shared<F> {
    /// Through whichever of the two drivers has that read size.
    fn read(&self, size: usize, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        let flash = &mut *self.0.borrow_mut();
        match size == <F as ReadNorFlash>::READ_SIZE {
            true => ReadNorFlash::read(flash, offset, bytes),
            false => block_on(asynch::ReadNorFlash::read(flash, offset, bytes)),
        }
        .map_err(self.1)
    }

    fn write(&self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        NorFlash::write(&mut *self.0.borrow_mut(), offset, bytes).map_err(self.1)
    }

    fn erase(&self, from: u32, to: u32) -> Result<(), Fault> {
        NorFlash::erase(&mut *self.0.borrow_mut(), from, to).map_err(self.1)
    }

    fn capacity(&self) -> usize {
        ReadNorFlash::capacity(&*self.0.borrow())
    }
}

pub struct Driver<const READ: usize, const WRITE: usize, const PAGE: usize>(Rc<dyn Memory>);

impl<const R: usize, const W: usize, const P: usize> ErrorType for Driver<R, W, P> {
    type Error = Fault;
}

impl<const R: usize, const W: usize, const P: usize> ReadNorFlash for Driver<R, W, P> {
    const READ_SIZE: usize = R;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.0.read(R, offset, bytes)
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl<const R: usize, const W: usize, const P: usize> NorFlash for Driver<R, W, P> {
    const WRITE_SIZE: usize = W;
    const ERASE_SIZE: usize = P;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Fault> {
        let erased = self.0.erase(from, to);
        trace(format_args!("  erase {from}..{to}: {erased:?}"));
        erased
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        let written = self.0.write(offset, bytes);
        trace(format_args!("  write {offset} {:02x?}: {written:?}", &bytes[..bytes.len().min(20)]));
        written
    }
}
