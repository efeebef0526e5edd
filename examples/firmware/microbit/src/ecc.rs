//! The nRF51's flash has no ECC, so this acts as an STM32L4's does: a word whose write or erase was
//! cut by a reset is torn until its page is erased, and reading it raises a non-maskable interrupt.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

use crate::{Nvmc, STORE_REGION, WORKER_REGION, register::Register};

const INTERRUPT_CONTROL: Register = Register(0xE000_ED04);
const RAISE_NMI: u32 = 1 << 31;
const WORDS: usize = (STORE_REGION.end - WORKER_REGION.start) as usize / 4;

/// QEMU starts with RAM cleared, and a reset leaves this section as it was.
#[unsafe(link_section = ".uninit.IS_TORN")]
static IS_TORN: [AtomicBool; WORDS] = [const { AtomicBool::new(false) }; WORDS];

pub struct NvmcWithEcc;

fn flags(offset: u32, len: usize) -> &'static [AtomicBool] {
    &IS_TORN[(offset - WORKER_REGION.start) as usize / 4..][..len / 4]
}

fn torn_during<T>(offset: u32, len: usize, change: impl FnOnce() -> T) -> T {
    flags(offset, len).iter().for_each(|flag| flag.store(true, SeqCst));
    let outcome = change();
    flags(offset, len).iter().for_each(|flag| flag.store(false, SeqCst));
    outcome
}

impl ErrorType for NvmcWithEcc {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for NvmcWithEcc {
    const READ_SIZE: usize = Nvmc::READ_SIZE;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        Nvmc.read(offset, bytes)?;
        if flags(offset, bytes.len()).iter().any(|flag| flag.load(SeqCst)) {
            INTERRUPT_CONTROL.write(RAISE_NMI);
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        Nvmc.capacity()
    }
}

impl NorFlash for NvmcWithEcc {
    const WRITE_SIZE: usize = Nvmc::WRITE_SIZE;
    const ERASE_SIZE: usize = Nvmc::ERASE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        torn_during(from, (to - from) as usize, || Nvmc.erase(from, to))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        for (word, at) in bytes.chunks(4).zip((offset..).step_by(4)) {
            assert!(!flags(at, 4)[0].load(SeqCst), "a torn word was written");
            torn_during(at, 4, || Nvmc.write(at, word))?;
        }
        Ok(())
    }
}
