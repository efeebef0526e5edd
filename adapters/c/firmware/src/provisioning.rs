//! Gives a generator its worker id, and repairs its window.

use core::ffi::c_char;

use tallymark::{Enrolment, UnixMillis, flash::FlashError};

use crate::{
    arguments::{handle, output, text},
    ids::tallymark_fw_ids,
    place::on_worker,
    status::{
        Failed, Outcome, invalid, status,
        tallymark_fw_status::{self, TALLYMARK_FW_MISMATCH},
    },
};

/// What a provisioned region holds.
#[repr(C)]
pub struct tallymark_fw_identity {
    pub worker: u32,
    /// Every id so far is from before this time.
    pub window_end_ms: u64,
}

/// Gives a blank region its worker id, which no other device may have. No id will carry a time before
/// `not_before_ms`, which must be later than any id that the worker id has ever had. A worker id or a time that
/// does not fit the layout is refused. In a store's region, this also provisions the store if that is blank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_provision(
    ids: *mut tallymark_fw_ids,
    worker: u32,
    not_before_ms: u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| provision(unsafe { handle(ids) }?, worker, UnixMillis(not_before_ms)))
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
            (handle(ids)?, Enrolment::parse(text(reply)?.as_bytes()).map_err(invalid)?);
        if given.layout != ids.layout() {
            return Err(TALLYMARK_FW_MISMATCH);
        }
        provision(ids, given.worker, given.not_before)
    })
}

/// The stored worker id and window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_identity(
    ids: *mut tallymark_fw_ids,
    identity: *mut tallymark_fw_identity,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let (place, ids) = unsafe { (output(identity)?, handle(ids)?) };
        let stored = on_worker!(ids.place(), identity())?;
        place.write(tallymark_fw_identity {
            worker: stored.worker,
            window_end_ms: stored.window_end.0,
        });
        Ok(())
    })
}

/// Brings back a window that a wrong clock has moved far ahead of `now_ms`, the true time. Correct the clock first.
/// Later ids are lower than those of the wrong time, and none repeats. A window that is not ahead stays as it is.
/// With TALLYMARK_FW_CANNOT_REPAIR, as in a region that was not upgraded before the jump, reassign it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_repair_window(
    ids: *mut tallymark_fw_ids,
    now_ms: u64,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let ids = unsafe { handle(ids) }?;
        rewrite(ids, |ids| Ok(on_worker!(ids.place(), repair_window(UnixMillis(now_ms)))?))
    })
}

/// Gives the device another worker id and a new window, in one step, with the arguments of a provisioning. The
/// old worker id has ids up to its window's end, so it must not be given out again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_reassign(
    ids: *mut tallymark_fw_ids,
    worker: u32,
    not_before_ms: u64,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let ids = unsafe { handle(ids) }?;
        let (layout, not_before) = (ids.layout(), UnixMillis(not_before_ms));
        rewrite(ids, |ids| {
            on_worker!(ids.place(), reassign(&layout, worker, not_before)).map_err(blame_input)
        })
    })
}

fn provision(ids: &mut tallymark_fw_ids, worker: u32, not_before: UnixMillis) -> Outcome {
    let layout = ids.layout();
    on_worker!(ids.place(), provision_for(&layout, worker, not_before)).map_err(blame_input)?;
    // Wiping or rescuing a store can take the worker id from under a generator that has a grant.
    if cfg!(feature = "shared-region") { ids.start_over() } else { Ok(()) }
}

/// Starts the generator over unless the identity is surely the same. Doing so needlessly would make ids lead.
fn rewrite(
    ids: &mut tallymark_fw_ids,
    change: impl FnOnce(&mut tallymark_fw_ids) -> Outcome,
) -> Outcome {
    let before = on_worker!(ids.place(), identity()).ok();
    let changed = change(ids);
    if before.is_none() || on_worker!(ids.place(), identity()).ok() != before {
        ids.start_over()?;
    }
    changed
}

/// Here the worker id is an argument, and not what the region holds.
fn blame_input(error: FlashError<Failed>) -> tallymark_fw_status {
    if matches!(error, FlashError::WorkerOutsideLayout) { invalid(()) } else { error.into() }
}
