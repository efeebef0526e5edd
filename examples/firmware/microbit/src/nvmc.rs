use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};

use crate::{STORE_REGION, TILL_REGION, register::Register};

const READY: Register = Register(0x4001_E400);
const CONFIG: Register = Register(0x4001_E504);
const ERASE_PAGE: Register = Register(0x4001_E508);
const READ_ONLY: u32 = 0;
const WRITE: u32 = 1;
const ERASE: u32 = 2;

/// The flash controller, for the pages after the program. Each call finishes before it returns,
/// so the main loop can have one of these for each region.
pub struct Nvmc;

fn outside_the_program(offset: u32) -> Result<(), NorFlashErrorKind> {
    if offset >= TILL_REGION.start { Ok(()) } else { Err(NorFlashErrorKind::OutOfBounds) }
}

fn with_mode(mode: u32, register: Register, value: u32) {
    CONFIG.write(mode);
    register.write(value);
    while READY.read() == 0 {}
    CONFIG.write(READ_ONLY);
}

impl ErrorType for Nvmc {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Nvmc {
    const READ_SIZE: usize = 4;

    #[inline(never)]
    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len()).and(outside_the_program(offset))?;
        for (word, index) in bytes.as_chunks_mut().0.iter_mut().zip(0..) {
            *word = Register(offset + 4 * index).read().to_le_bytes();
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        STORE_REGION.end as usize
    }
}

impl NorFlash for Nvmc {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    #[inline(never)]
    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to).and(outside_the_program(from))?;
        for page in from / 1024..to / 1024 {
            with_mode(ERASE, ERASE_PAGE, page * 1024);
        }
        Ok(())
    }

    #[inline(never)]
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len()).and(outside_the_program(offset))?;
        for (word, index) in bytes.as_chunks().0.iter().zip(0..) {
            with_mode(WRITE, Register(offset + 4 * index), u32::from_le_bytes(*word));
        }
        Ok(())
    }
}
