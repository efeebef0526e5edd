//! Reads C's arguments, and puts handles in the caller's memory.

use core::{
    ffi::{CStr, c_char, c_void},
    mem::MaybeUninit,
};

use crate::status::{Outcome, invalid, tallymark_fw_status::TALLYMARK_FW_TOO_LITTLE_MEMORY};

pub(crate) unsafe fn text<'a>(text: *const c_char) -> Outcome<&'a str> {
    // SAFETY: the header's contract.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.ok_or(invalid(()))?.to_str().map_err(invalid)
}

#[cfg(till)]
pub(crate) unsafe fn optional_text<'a>(given: *const c_char) -> Outcome<Option<&'a str>> {
    // SAFETY: the header's contract.
    (!given.is_null()).then(|| unsafe { text(given) }).transpose()
}

/// `first` may be NULL if `count` is 0.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: usize) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        // SAFETY: the header's contract.
        _ => unsafe { core::ptr::slice_from_raw_parts(first, count).as_ref() }.ok_or(invalid(())),
    }
}

pub(crate) unsafe fn handle<'a, T: ?Sized>(handle: *mut T) -> Outcome<&'a mut T> {
    // SAFETY: the header's contract.
    unsafe { handle.as_mut() }.ok_or(invalid(()))
}

/// Where a result goes. Ask for it before anything changes, or the result would be lost.
pub(crate) unsafe fn output<'a, T>(place: *mut T) -> Outcome<&'a mut MaybeUninit<T>> {
    // SAFETY: the header's contract.
    unsafe { handle(place.cast()) }
}

/// The same for `count` results. `first` may be NULL if that is 0.
#[cfg(any(till, feature = "lending"))]
pub(crate) unsafe fn outputs<'a, T>(
    first: *mut T,
    count: usize,
) -> Outcome<&'a mut [MaybeUninit<T>]> {
    match count {
        0 => Ok(&mut []),
        // SAFETY: the header's contract.
        _ => unsafe { handle(core::ptr::slice_from_raw_parts_mut(first.cast(), count)) },
    }
}

/// Gives a result whose place may be NULL.
pub(crate) unsafe fn put<T>(place: *mut T, value: T) {
    // SAFETY: the header's contract.
    if let Ok(place) = unsafe { output(place) } {
        place.write(value);
    }
}

/// Text that is shorter than `N`, filled up with zeros.
pub(crate) fn characters<const N: usize>(text: &str) -> [c_char; N] {
    core::array::from_fn(|at| text.as_bytes().get(at).map_or(0, |&byte| byte as c_char))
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
