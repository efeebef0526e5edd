use std::ffi::c_char;

use tallymark_ffi as ffi;
use tallymark_std::duration_text;

use crate::{
    arguments::{optional_text, output, terminated, text},
    status::{guard, tallymark_status},
    store::{handle, tallymark_store},
};

/// The settings that a store keeps itself, as text that the two calls below take.
#[repr(C)]
pub struct tallymark_store_settings {
    /// Like "7d". It is empty if the store leaves that to each process.
    pub retention: [c_char; 32],
    pub journal: [c_char; 32],
}

/// Reads the settings that the store keeps itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_get_settings(
    store: *const tallymark_store,
    settings: *mut tallymark_store_settings,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let (place, found) = (output(settings, "settings")?, handle(store)?.settings()?);
        place.write(tallymark_store_settings {
            retention: terminated(&found.retention.map(duration_text).unwrap_or_default()),
            journal: terminated(&found.journal.to_string()),
        });
        Ok(())
    })
}

/// Has every process keep ended holds and request keys for a time like "7d". NULL leaves that to each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_set_retention(
    store: *const tallymark_store,
    retention: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let retention = optional_text(retention, "retention")?.map(ffi::retention).transpose()?;
        Ok(handle(store)?.set_retention(retention)?)
    })
}

/// Says which entries the journal keeps: a time like "400d", a count, "forever", "default", or "off", which
/// removes them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_keep_journal(
    store: *const tallymark_store,
    keep: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { Ok(handle(store)?.keep_journal(text(keep, "keep")?.parse()?)?) })
}
