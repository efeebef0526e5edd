//! Results of any size. C reads them through plain pointers, and frees each with one call.

use std::{
    any::Any,
    ffi::{CString, c_char},
    ptr::null,
};

use tallymark::Error;

use crate::{
    arguments::{self, output},
    status::{guard, tallymark_status},
};

/// The view comes first, so that a pointer to it is also one to the whole.
#[repr(C)]
struct Lent<T> {
    view: T,
    parts: Parts,
}

/// Owns what a view points to.
#[derive(Default)]
pub(crate) struct Parts(Vec<Box<dyn Any>>);

impl Parts {
    pub fn array<T: 'static>(&mut self, values: Vec<T>) -> *const T {
        let first = values.as_ptr();
        self.0.push(Box::new(values));
        first
    }

    pub fn optional<T: 'static>(&mut self, value: Option<T>) -> *const T {
        value.map_or(null(), |value| self.array(vec![value]))
    }

    pub fn text(&mut self, text: &str) -> *const c_char {
        self.array(c_string(text).into_bytes_with_nul()).cast()
    }

    pub fn optional_text(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(null(), |text| self.text(text))
    }
}

/// Runs the body of a call whose result is a view, which the caller hands to [`free`].
pub(crate) unsafe fn lend<T>(
    place: *mut *const T,
    make: impl FnOnce(&mut Parts) -> Result<T, Error>,
) -> tallymark_status {
    guard(|| {
        // SAFETY: the header's contract.
        let place = unsafe { output(place, "the place for the result") }?.write(null());
        let mut parts = Parts::default();
        let view = make(&mut parts)?;
        *place = Box::into_raw(Box::new(Lent { view, parts })).cast();
        Ok(())
    })
}

/// For a view from [`lend`], or NULL.
pub(crate) unsafe fn free<T>(view: *const T) {
    // SAFETY: the caller's word.
    guard(|| unsafe { arguments::free(view.cast::<Lent<T>>().cast_mut()) });
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
