use core::ffi::c_char;

use tallymark::{Codec, Id, UtcOffset};

use crate::{
    arguments::{characters, output, text},
    layout,
    status::{invalid, status, tallymark_fw_status},
};

/// An id in any of its forms, or a key.
#[repr(C)]
pub struct tallymark_fw_text {
    pub text: [c_char; 32],
}

/// The fields of an id.
#[repr(C)]
pub struct tallymark_fw_parts {
    /// In Unix milliseconds.
    pub time_ms: u64,
    pub worker: u32,
    pub sequence: u32,
}

/// An id as text. `format` is "int", "sid", "short" or "base32". A `layout` of NULL is "idworker".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_encode(
    id: u64,
    format: *const c_char,
    layout: *const c_char,
    utc_offset_minutes: i16,
    encoded: *mut tallymark_fw_text,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let codec = Codec::new(
            layout::layout(layout)?,
            UtcOffset::from_minutes(utc_offset_minutes).map_err(invalid)?,
        );
        let written =
            codec.encode(Id::new(id), text(format)?.parse().map_err(invalid)?).map_err(invalid)?;
        output(encoded)?.write(tallymark_fw_text { text: characters(written.as_str()) });
        Ok(())
    })
}

/// The fields of an id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_decode(
    id: u64,
    layout: *const c_char,
    parts: *mut tallymark_fw_parts,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let read = layout::layout(layout)?.decode(Id::new(id)).map_err(invalid)?;
        output(parts)?.write(tallymark_fw_parts {
            time_ms: read.time.0,
            worker: read.worker,
            sequence: read.sequence,
        });
        Ok(())
    })
}
