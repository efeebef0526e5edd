use core::{ffi::c_char, ops::ControlFlow};

use tallymark::{HoldStore, Name};

use super::{
    operation::{
        NO_ITEMS, tallymark_fw_item, tallymark_fw_op::*, tallymark_fw_operation as Operation,
    },
    result::tallymark_fw_hold,
};
use crate::{
    arguments::{characters, handle, optional_text, output, outputs, put, text},
    status::{
        status,
        tallymark_fw_status::{self, TALLYMARK_FW_NOT_FOUND},
    },
    store::tallymark_fw_store,
    text::tallymark_fw_text,
};

/// What a hold has of one stock.
#[repr(C)]
pub struct tallymark_fw_held_item {
    pub units: u64,
    pub completed: u64,
    pub name: [c_char; 17],
}

/// Reserves all of the items, or is refused. `ttl_ms` may be TALLYMARK_FW_FOREVER. A repeat moves nothing, and is
/// refused if the hold was released or has expired. `request_key` and `hold` may be NULL, here and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_create(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    items: *const tallymark_fw_item,
    count: usize,
    ttl_ms: u64,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    let create = Operation::new(TALLYMARK_FW_HOLD_CREATE, key);
    let create = Operation { items, item_count: count, ttl_ms, ..create };
    // SAFETY: the header's contract.
    unsafe { apply(store, &create, request_key, hold) }
}

/// Gives an open hold exactly these items, or is refused and leaves it what it had. `expected` may be NULL;
/// otherwise the hold must have that revision.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_change(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    items: *const tallymark_fw_item,
    count: usize,
    expected: *const u32,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    let change = Operation::new(TALLYMARK_FW_HOLD_CHANGE, key);
    let change = Operation { items, item_count: count, expected, ..change };
    // SAFETY: the header's contract.
    unsafe { apply(store, &change, request_key, hold) }
}

/// Completes all of a hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_complete(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    unsafe { apply(store, &Operation::new(TALLYMARK_FW_HOLD_COMPLETE, key), request_key, hold) }
}

/// Completes these units of a hold, and releases the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_complete_part(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    items: *const tallymark_fw_item,
    count: usize,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    let complete = Operation::new(TALLYMARK_FW_HOLD_COMPLETE_PART, key);
    // SAFETY: the header's contract.
    unsafe { apply(store, &Operation { items, item_count: count, ..complete }, request_key, hold) }
}

/// These totals of a hold are completed so far, and the rest stay held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_complete_so_far(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    items: *const tallymark_fw_item,
    count: usize,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    let complete = Operation::new(TALLYMARK_FW_HOLD_COMPLETE_SO_FAR, key);
    // SAFETY: the header's contract.
    unsafe { apply(store, &Operation { items, item_count: count, ..complete }, request_key, hold) }
}

/// Gives a hold's units back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_release(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    unsafe { apply(store, &Operation::new(TALLYMARK_FW_HOLD_RELEASE, key), request_key, hold) }
}

/// Makes a hold last at least this long from the store's time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_extend(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    ttl_ms: u64,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    let extend = Operation { ttl_ms, ..Operation::new(TALLYMARK_FW_HOLD_EXTEND, key) };
    // SAFETY: the header's contract.
    unsafe { apply(store, &extend, request_key, hold) }
}

/// Reads a hold, and its first `capacity` items. `count` gets how many it has. `items` may be NULL if `capacity`
/// is 0, and so may `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_get(
    store: *mut tallymark_fw_store,
    key: *const c_char,
    hold: *mut tallymark_fw_hold,
    items: *mut tallymark_fw_held_item,
    capacity: usize,
    count: *mut usize,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (places, mut found) = (outputs(items, capacity)?, Err(TALLYMARK_FW_NOT_FOUND));
        let key = Name::new(text(key)?)?;
        handle(store)?.store().read_hold(key.as_str(), &mut |_, state, items| {
            put(hold, tallymark_fw_hold::new(state, false));
            put(count, items.len());
            for (place, item) in places.iter_mut().zip(items) {
                let name = characters(item.name);
                place.write(tallymark_fw_held_item {
                    units: item.units,
                    completed: item.completed,
                    name,
                });
            }
            found = Ok(());
        })?;
        found
    })
}

/// Gives the key of the first open hold that sorts after `after`, or TALLYMARK_FW_NOT_FOUND. Begin with "". After
/// a reboot, this finds the baskets that were left. `after` may be the text of `key`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_hold_next_open(
    store: *mut tallymark_fw_store,
    after: *const c_char,
    key: *mut tallymark_fw_text,
) -> tallymark_fw_status {
    // SAFETY: the header's contract; `after` is not used once `key` is borrowed.
    status(|| unsafe {
        let mut found = None;
        handle(store)?.store().list_holds(text(after)?, &mut |key, hold, _| {
            found = hold.is_open().then(|| characters(key));
            if hold.is_open() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let place = output(key)?;
        place.write(tallymark_fw_text { text: found.ok_or(TALLYMARK_FW_NOT_FOUND)? });
        Ok(())
    })
}

unsafe fn apply(
    store: *mut tallymark_fw_store,
    operation: &Operation,
    request_key: *const c_char,
    hold: *mut tallymark_fw_hold,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let mut items = NO_ITEMS;
        let mut request = operation.request(&mut items)?;
        request.key = optional_text(request_key)?;
        let mut outcome = handle(store)?.store().apply_request(request)?.hold()?;
        if operation.op == TALLYMARK_FW_HOLD_CREATE as i32 {
            outcome = outcome.require_held()?;
        }
        put(hold, tallymark_fw_hold::new(outcome.hold, outcome.changed));
        Ok(())
    })
}
