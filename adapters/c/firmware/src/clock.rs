use core::ffi::c_void;

use tallymark::{Clock, UnixMillis};

use crate::status::{Failed, done};

/// Tells the time. It may be wrong or step back: ids stay unique.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tallymark_fw_clock {
    pub context: *mut c_void,
    /// Gives Unix milliseconds, and returns true, or false if it has no time.
    pub now: Option<unsafe extern "C" fn(context: *mut c_void, unix_ms: *mut u64) -> bool>,
}

impl Clock for tallymark_fw_clock {
    type Error = Failed;

    fn now(&mut self) -> Result<UnixMillis, Failed> {
        let mut unix_ms = 0;
        // SAFETY: the header's contract.
        done(self.now.map(|now| unsafe { now(self.context, &mut unix_ms) }))
            .map(|()| UnixMillis(unix_ms))
    }
}
