use std::ffi::c_char;

use tallymark::Error;
use tallymark_ffi::Forms;

use crate::{
    arguments::{optional_text, output, terminated, text},
    status::{guard, tallymark_status},
};

/// An id in any of its forms.
#[repr(C)]
pub struct tallymark_text {
    pub text: [c_char; 32],
}

/// An id and its fields.
#[repr(C)]
pub struct tallymark_parts {
    pub id: u64,
    /// In Unix milliseconds.
    pub time_ms: u64,
    pub worker: u32,
    pub sequence: u32,
}

/// An id as text. A `layout` or `utc_offset` of NULL is the environment's, or else the default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_encode(
    id: u64,
    format: *const c_char,
    layout: *const c_char,
    utc_offset: *const c_char,
    encoded: *mut tallymark_text,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let written = forms(layout, utc_offset)?.encode(id, text(format, "format")?)?;
        output(encoded, "encoded")?.write(tallymark_text { text: terminated(&written) });
        Ok(())
    })
}

/// Reads an id in any form. With a `format` of NULL, its length and letters tell which.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_decode(
    id: *const c_char,
    format: *const c_char,
    layout: *const c_char,
    utc_offset: *const c_char,
    parts: *mut tallymark_parts,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let (id, read) =
            forms(layout, utc_offset)?.decode(text(id, "id")?, optional_text(format, "format")?)?;
        let read = tallymark_parts {
            id,
            time_ms: read.time.0,
            worker: read.worker,
            sequence: read.sequence,
        };
        output(parts, "parts")?.write(read);
        Ok(())
    })
}

/// The fields of an id that is a number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_decode_id(
    id: u64,
    layout: *const c_char,
    parts: *mut tallymark_parts,
) -> tallymark_status {
    let digits: [c_char; 32] = terminated(&tallymark::Id::new(id).to_decimal());
    // SAFETY: the header's contract, and texts of our own.
    unsafe { tallymark_decode(digits.as_ptr(), c"int".as_ptr(), layout, c"+00:00".as_ptr(), parts) }
}

unsafe fn forms(layout: *const c_char, utc_offset: *const c_char) -> Result<Forms, Error> {
    // SAFETY: the header's contract.
    unsafe {
        Forms::new(optional_text(layout, "layout")?, optional_text(utc_offset, "utc_offset")?)
    }
}
