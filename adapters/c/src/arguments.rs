//! Reads C's arguments, and refuses a NULL where the header allows none.

use std::{
    ffi::{CStr, c_char},
    mem::MaybeUninit,
    slice,
};

use tallymark::{Error, ErrorKind};

/// One setting, by the name of its variable in lower case and without TALLYMARK_.
#[repr(C)]
pub struct tallymark_setting {
    pub name: *const c_char,
    pub value: *const c_char,
}

pub(crate) unsafe fn optional_text<'a>(
    text: *const c_char,
    what: &str,
) -> Result<Option<&'a str>, Error> {
    // SAFETY: the header's contract.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(CStr::to_str).transpose().map_err(|_| invalid(format!("{what} is not UTF-8")))
}

pub(crate) unsafe fn text<'a>(text: *const c_char, what: &str) -> Result<&'a str, Error> {
    // SAFETY: the header's contract.
    unsafe { optional_text(text, what) }?.ok_or_else(|| null(what))
}

pub(crate) unsafe fn array<'a, T>(
    first: *const T,
    count: usize,
    what: &str,
) -> Result<&'a [T], Error> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(null(what)),
        // A negative count would have come to this.
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(invalid(format!("there are too many {what}")))
        }
        // SAFETY: the header's contract.
        _ => Ok(unsafe { slice::from_raw_parts(first, count) }),
    }
}

pub(crate) unsafe fn settings<'a>(
    first: *const tallymark_setting,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>, Error> {
    // SAFETY: the header's contract.
    unsafe {
        let pair = |it: &tallymark_setting| {
            Ok((text(it.name, "a setting's name")?, text(it.value, "a setting's value")?))
        };
        array(first, count, "settings")?.iter().map(pair).collect()
    }
}

/// Where a result goes. Ask for it before anything changes, or the result would be lost.
pub(crate) unsafe fn output<'a, T>(
    place: *mut T,
    what: &str,
) -> Result<&'a mut MaybeUninit<T>, Error> {
    // SAFETY: the header's contract.
    unsafe { place.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(what))
}

/// For a result that the caller need not want.
pub(crate) unsafe fn give<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the header's contract.
        unsafe { place.write(value) };
    }
}

/// As much of the text as leaves room for a zero, and then zeros.
pub(crate) fn terminated<const N: usize>(text: &str) -> [c_char; N] {
    let bytes = &text.as_bytes()[..text.len().min(N - 1)];
    std::array::from_fn(|at| bytes.get(at).map_or(0, |&byte| byte as c_char))
}

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub(crate) fn null(what: &str) -> Error {
    invalid(format!("{what} is NULL"))
}

/// For a handle from `Box::into_raw`, or NULL.
pub(crate) unsafe fn free<T>(handle: *mut T) -> Result<(), Error> {
    if !handle.is_null() {
        // SAFETY: the caller's word.
        drop(unsafe { Box::from_raw(handle) });
    }
    Ok(())
}
