use std::{array, ffi::c_char};

use tallymark::{Decoded, Error, Parts};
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

/// A named part of a worker id, such as "datacenter".
#[repr(C)]
pub struct tallymark_field {
    pub name: [c_char; 16],
    pub value: u32,
}

/// Why a decoded id may not be the one that was meant.
#[repr(C)]
pub struct tallymark_warning {
    /// As in the HTTP API, such as "zeroed".
    pub code: [c_char; 32],
    pub message: [c_char; 256],
}

/// All that is known of an id.
#[repr(C)]
pub struct tallymark_examined {
    pub parts: tallymark_parts,
    /// 0 unless the layout's text splits the worker id.
    pub field_count: usize,
    pub fields: [tallymark_field; 8],
    pub warning_count: usize,
    pub warnings: [tallymark_warning; 8],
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

/// Reads an id in any form, or from a link or a mention. With a `format` of NULL, its length and letters
/// tell the form. For text that a person gave, call `tallymark_examine`, which has the warnings too.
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
        let decoded = decode(id, format, layout, utc_offset)?;
        output(parts, "parts")?.write(parts_of(&decoded));
        Ok(())
    })
}

/// As `tallymark_decode`, with the named parts of the worker id, and any warnings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_examine(
    id: *const c_char,
    format: *const c_char,
    layout: *const c_char,
    utc_offset: *const c_char,
    examined: *mut tallymark_examined,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let decoded = decode(id, format, layout, utc_offset)?;
        let field = |at: usize| {
            let (name, value) = decoded.fields.get(at).copied().unwrap_or_default();
            tallymark_field { name: terminated(name), value }
        };
        let warning = |at: usize| {
            let texts = decoded.warnings.get(at).map(|it| (it.code(), it.to_string()));
            let (code, message) = texts.unwrap_or_default();
            tallymark_warning { code: terminated(code), message: terminated(&message) }
        };
        let (fields, warnings) = (array::from_fn(field), array::from_fn(warning));
        output(examined, "examined")?.write(tallymark_examined {
            parts: parts_of(&decoded),
            field_count: decoded.fields.len().min(fields.len()),
            warning_count: decoded.warnings.len().min(warnings.len()),
            fields,
            warnings,
        });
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

fn parts_of(decoded: &Decoded) -> tallymark_parts {
    let Parts { time, worker, sequence } = decoded.parts;
    tallymark_parts { id: decoded.id.get(), time_ms: time.0, worker, sequence }
}

unsafe fn decode(
    id: *const c_char,
    format: *const c_char,
    layout: *const c_char,
    utc_offset: *const c_char,
) -> Result<Decoded, Error> {
    // SAFETY: the header's contract.
    unsafe { forms(layout, utc_offset)?.decode(text(id, "id")?, optional_text(format, "format")?) }
}

unsafe fn forms(layout: *const c_char, utc_offset: *const c_char) -> Result<Forms, Error> {
    // SAFETY: the header's contract.
    unsafe {
        Forms::new(optional_text(layout, "layout")?, optional_text(utc_offset, "utc_offset")?)
    }
}
