use std::{ffi::c_char, ptr::null};

use tallymark::{CounterOp, Op};

use crate::{
    arguments::output,
    status::{guard, tallymark_status},
    store::{apply, tallymark_store},
};

/// Adds `step`, and gives the new value. `last_used` may be NULL; if it is further than the counter in the
/// direction of `step`, counting goes on from there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_next(
    store: *const tallymark_store,
    name: *const c_char,
    step: i64,
    last_used: *const i64,
    request_key: *const c_char,
    value: *mut i64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op = Op::Counter(CounterOp::Next { step, last_used: last_used.as_ref().copied() });
        let place = output(value, "value")?;
        place.write(apply(store, name, op, request_key)?.counter()?);
        Ok(())
    })
}

/// A counter's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_get(
    store: *const tallymark_store,
    name: *const c_char,
    value: *mut i64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        output(value, "value")?
            .write(apply(store, name, Op::Counter(CounterOp::Get), null())?.counter()?);
        Ok(())
    })
}

/// Sets a counter. Setting it back makes it repeat values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_set(
    store: *const tallymark_store,
    name: *const c_char,
    value: i64,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        apply(store, name, Op::Counter(CounterOp::Set(value)), request_key).map(drop)
    })
}

/// Deletes a counter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_delete(
    store: *const tallymark_store,
    name: *const c_char,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { apply(store, name, Op::Counter(CounterOp::Delete), request_key).map(drop) })
}
