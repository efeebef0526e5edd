use std::ffi::c_char;

use tallymark::{Error, Format, SharedIdGenerator, default_generator};
use tallymark_ffi as ffi;
use tallymark_std::keep_until_exit;

use crate::{
    arguments::{self, output, tallymark_setting, terminated, text},
    id_text::tallymark_text,
    shared::Shared,
    status::{guard, tallymark_status},
};

static SHARED: Shared<tallymark_generator> = Shared::new();

/// Makes ids that rise strictly.
pub struct tallymark_generator(SharedIdGenerator);

/// Makes a generator, and acquires its worker ids. The settings change those of the environment: layout,
/// worker, lanes, worker_dir, claim_dir, server, lease, token, take_over, require_scope, utc_offset,
/// clock_policy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_generator_new(
    settings: *const tallymark_setting,
    count: usize,
    generator: *mut *mut tallymark_generator,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(generator, "generator")?.write(std::ptr::null_mut());
        let made = ffi::builder(&arguments::settings(settings, count)?)?.build_shared()?;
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
            let made = ffi::builder(&settings)?.build_shared()?;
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
        let (first, count) = (output(first, "first")?, output(count, "count")?);
        let ids = chosen(generator)?.next_batch(most)?;
        first.write(ids.as_range().start);
        count.write(ids.len());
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

unsafe fn chosen<'a>(
    generator: *const tallymark_generator,
) -> Result<&'a SharedIdGenerator, Error> {
    // SAFETY: the header's contract.
    match unsafe { generator.as_ref() } {
        Some(generator) => Ok(&generator.0),
        None => default_generator(),
    }
}
