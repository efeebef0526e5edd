use std::ffi::c_char;

use tallymark::{
    Error, Format, SharedIdGenerator,
    bindings::{self, Forms},
    default_generator,
};
use tallymark_std::adapter::keep_until_exit;

use crate::{
    arguments::{self, optional_text, output, tallymark_setting, terminated, text},
    shared::Shared,
    status::{guard, tallymark_status},
};

static SHARED: Shared<tallymark_generator> = Shared::new();

/// Makes ids that rise strictly.
pub struct tallymark_generator(SharedIdGenerator);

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

/// Makes a generator, and acquires its worker ids. The settings change those of the environment: layout,
/// worker, lanes, worker_dir, claim_dir, server, lease, token, take_over, require_scope, utc_offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_generator_new(
    settings: *const tallymark_setting,
    count: usize,
    generator: *mut *mut tallymark_generator,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(generator, "generator")?.write(std::ptr::null_mut());
        let made = bindings::builder(&arguments::settings(settings, count)?)?.build_shared()?;
        *place = Box::into_raw(Box::new(tallymark_generator(made)));
        Ok(())
    })
}

/// The same, but equal settings give the same handle, which lasts until the process exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_generator_shared(
    settings: *const tallymark_setting,
    count: usize,
    generator: *mut *const tallymark_generator,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(generator, "generator")?.write(std::ptr::null());
        let settings = arguments::settings(settings, count)?;
        *place = SHARED.get_or_make(format!("{settings:?}"), || {
            let made = bindings::builder(&settings)?.build_shared()?;
            keep_until_exit(made.clone());
            Ok(tallymark_generator(made))
        })?;
        Ok(())
    })
}

/// Releases the worker ids of a handle from tallymark_generator_new, and frees it. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_generator_free(generator: *mut tallymark_generator) {
    // SAFETY: it came from `Box::into_raw`, and the caller is done with it.
    guard(|| unsafe { arguments::free(generator) });
}

/// The next id. A `generator` of NULL, here and below, is the process's own, which needs no set-up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_next_id(
    generator: *const tallymark_generator,
    id: *mut u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        output(id, "id")?.write(chosen(generator)?.next_id()?.get());
        Ok(())
    })
}

/// From 1 to `most` consecutive ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_next_batch(
    generator: *const tallymark_generator,
    most: u64,
    first: *mut u64,
    count: *mut u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let ids = chosen(generator)?.next_batch(most)?;
        output(first, "first")?.write(ids.as_range().start);
        output(count, "count")?.write(ids.len());
        Ok(())
    })
}

/// The next id as text. `format` is "int", "sid", "short" or "base32".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_next_text(
    generator: *const tallymark_generator,
    format: *const c_char,
    id: *mut tallymark_text,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let (place, format) = (output(id, "id")?, text(format, "format")?.parse::<Format>()?);
        place.write(tallymark_text { text: terminated(&chosen(generator)?.next_text(format)?) });
        Ok(())
    })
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

unsafe fn chosen<'a>(
    generator: *const tallymark_generator,
) -> Result<&'a SharedIdGenerator, Error> {
    // SAFETY: the header's contract.
    match unsafe { generator.as_ref() } {
        Some(generator) => Ok(&generator.0),
        None => default_generator(),
    }
}

unsafe fn forms(layout: *const c_char, utc_offset: *const c_char) -> Result<Forms, Error> {
    // SAFETY: the header's contract.
    unsafe {
        Forms::new(optional_text(layout, "layout")?, optional_text(utc_offset, "utc_offset")?)
    }
}
