//! Measures the stack. cortex-m-rt cannot paint it for one program alone, so QEMU does.

use core::ffi::CStr;

use semihosting::sys::arm_compat::sys_write0;

const PAINT: u32 = 0xA5A5_A5A5;

unsafe extern "C" {
    static _stack_end: u32;
    static _stack_start: u32;
}

/// Prints how many bytes of stack have been used, as four hexadecimal digits.
#[inline(never)]
pub fn print_deepest() {
    let mut word = &raw const _stack_end;
    // SAFETY: this is the stack's RAM, and this call's own frame ends the search.
    while unsafe { word.read_volatile() } == PAINT {
        word = word.wrapping_add(1);
    }
    let used = (&raw const _stack_start).addr() - word.addr();
    let mut text = [0; 5];
    for (digit, shift) in text.iter_mut().zip([12, 8, 4, 0]) {
        *digit = b"0123456789abcdef"[used >> shift & 15];
    }
    // SAFETY: four digits, and then a zero.
    sys_write0(unsafe { CStr::from_bytes_with_nul_unchecked(&text) });
}
