//! A power cut can tear a word of flash, and reading that word raises a non-maskable interrupt.
//! Without this handler, one cut could stop every later boot.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cortex_m::{asm, peripheral::SCB};
use cortex_m_rt::exception;
use embassy_stm32::pac::FLASH;

const BANK_LEN: u32 = 512 * 1024;

static MET_TORN_WORD: AtomicBool = AtomicBool::new(false);

/// Whether the last read met a torn word.
pub fn met_torn_word() -> bool {
    // So that an interrupt which is pending has been taken.
    asm::dsb();
    asm::isb();
    MET_TORN_WORD.swap(false, SeqCst)
}

#[exception]
unsafe fn NonMaskableInt() {
    let fault = FLASH.eccr().read();
    let offset = u32::from(fault.bk_ecc()) * BANK_LEN + fault.addr_ecc();
    if !fault.eccd() || fault.sysf_ecc() || !crate::REGION.contains(&offset) {
        // The fault is elsewhere, perhaps in the program itself.
        SCB::sys_reset();
    }
    // Writing the flags back clears them.
    FLASH.eccr().write_value(fault);
    MET_TORN_WORD.store(true, SeqCst);
}
