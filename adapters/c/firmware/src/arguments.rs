//! Reads C's arguments, and puts handles in the caller's memory.

use core::{
    ffi::{CStr, c_char, c_void},
    mem::MaybeUninit,
};

use tallymark::Layout;

use crate::status::{Outcome, invalid, tallymark_fw_status::TALLYMARK_FW_TOO_LITTLE_MEMORY};

pub(crate) unsafe fn text<'a>(text: *const c_char) -> Outcome<&'a str> {
    // SAFETY: the header's contract.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.ok_or(invalid(()))?.to_str().map_err(invalid)
}

pub(crate) unsafe fn layout(name: *const c_char) -> Outcome<Layout> {
    if name.is_null() {
        return Ok(Layout::IDWORKER);
    }
    // SAFETY: the header's contract.
    unsafe { text(name) }?.parse().map_err(invalid)
}

pub(crate) unsafe fn handle<'a, T>(handle: *mut T) -> Outcome<&'a mut T> {
    // SAFETY: the header's contract.
    unsafe { handle.as_mut() }.ok_or(invalid(()))
}

/// Where a result goes. Ask for it before anything changes, or the result would be lost.
pub(crate) unsafe fn output<'a, T>(place: *mut T) -> Outcome<&'a mut MaybeUninit<T>> {
    // SAFETY: the header's contract.
    unsafe { handle(place.cast()) }
}

/// Room for a `T` in memory of any alignment.
pub(crate) unsafe fn room<'a, T>(
    memory: *mut c_void,
    size: usize,
) -> Outcome<&'a mut MaybeUninit<T>> {
    let padding = memory.addr().wrapping_neg() % align_of::<T>();
    if size < padding + size_of::<T>() {
        return Err(TALLYMARK_FW_TOO_LITTLE_MEMORY);
    }
    // SAFETY: the header's contract; NULL has no padding, and is refused.
    unsafe { output(memory.wrapping_byte_add(padding).cast()) }
}
