use core::ffi::{c_char, c_void};

use tallymark::{Config, Enrolment, Generator, GeneratorError, UnixMillis, flash::FlashWorker};

use crate::{
    arguments::{self, handle, output, room},
    clock::tallymark_fw_clock,
    region::tallymark_fw_region,
    status::{
        Outcome, invalid, status,
        tallymark_fw_status::{self, TALLYMARK_FW_MISMATCH},
    },
};

/// The bytes that a generator needs.
pub const TALLYMARK_FW_IDS_SIZE: usize = 384;
const _: () = assert!(size_of::<tallymark_fw_ids>() + 8 <= TALLYMARK_FW_IDS_SIZE);

/// Makes ids that rise strictly, from a worker id and a window in flash.
pub struct tallymark_fw_ids(Generator<tallymark_fw_clock, FlashWorker<tallymark_fw_region>>);

/// Makes a generator in `memory`, which must last as long as it is used. Nothing is read yet. A `layout`
/// of NULL is "idworker". A `window_ms` of 0 is the window with which the region lasts 20 years.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_init(
    memory: *mut c_void,
    size: usize,
    layout: *const c_char,
    clock: *const tallymark_fw_clock,
    region: *const tallymark_fw_region,
    window_ms: u32,
    ids: *mut *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let place = output(ids)?.write(core::ptr::null_mut());
        let clock = *clock.as_ref().filter(|clock| clock.now.is_some()).ok_or(invalid(()))?;
        let (flash, range) = tallymark_fw_region::checked(region)?;
        let (mut config, mut source) =
            (Config::new(arguments::layout(layout)?), FlashWorker::new(flash, range)?);
        if window_ms > 0 {
            (config.window_ms, source) = (window_ms, source.with_window_ms(window_ms));
        }
        *place = room(memory, size)?
            .write(tallymark_fw_ids(Generator::new(config, clock, source).map_err(invalid)?));
        Ok(())
    })
}

/// Gives a blank region its worker id, which no other device may have. No id will carry a time before
/// `not_before_ms`, which must be later than any id that the worker id has ever had.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_provision(
    ids: *mut tallymark_fw_ids,
    worker: u32,
    not_before_ms: u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { handle(ids) }?.provision(worker, UnixMillis(not_before_ms)))
}

/// The same, from the body of a server's reply to PUT /v1/devices/SERIAL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_enrol(
    ids: *mut tallymark_fw_ids,
    reply: *const c_char,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (ids, given) =
            (handle(ids)?, Enrolment::parse(arguments::text(reply)?.as_bytes()).map_err(invalid)?);
        if given.layout != ids.0.config().layout {
            return Err(TALLYMARK_FW_MISMATCH);
        }
        ids.provision(given.worker, given.not_before)
    })
}

/// The next id. With TALLYMARK_FW_RETRY, `retry_in_ms` says when to call again; it may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_next_id(
    ids: *mut tallymark_fw_ids,
    id: *mut u64,
    retry_in_ms: *mut u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (place, taken) = (output(id)?, handle(ids)?.0.next_id());
        if let (Err(GeneratorError::Refused(refusal)), Ok(wait)) = (&taken, output(retry_in_ms)) {
            wait.write(refusal.retry_in_ms().unwrap_or(0));
        }
        place.write(taken?.get());
        Ok(())
    })
}

/// Hands back the unused part of the window, so that after a planned reset ids do not lead the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_release(
    ids: *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(ids) }?.0.release()?))
}

impl tallymark_fw_ids {
    fn provision(&mut self, worker: u32, not_before: UnixMillis) -> Outcome {
        let layout = self.0.config().layout;
        layout.check_worker(worker).map_err(invalid)?;
        // Only erasing the region could undo a time that no id can have.
        if not_before > layout.last_valid_time() {
            return Err(invalid(()));
        }
        Ok(self.0.source_mut().provision(worker, not_before)?)
    }
}
