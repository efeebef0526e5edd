use core::ffi::c_char;

use tallymark::{Number, Op, Outcome, Pattern, Reply, Request, Transaction, UnixMillis};

use super::{
    operation::{NO_ITEMS, tallymark_fw_operation},
    result::tallymark_fw_result,
};
use crate::{
    arguments::{handle, optional_text, output, outputs, put, slice, text},
    build_settings::ITEMS,
    number::tallymark_fw_number,
    status::{
        invalid, status,
        tallymark_fw_status::{self, TALLYMARK_FW_NOT_FOUND, TALLYMARK_FW_TOO_MANY_ITEMS},
    },
    store::tallymark_fw_store,
};

/// Applies up to TALLYMARK_ITEMS operations, all or none through any power cut. A reserve or a withdrawal that
/// gets nothing refuses the whole, and so does a repeat on a hold. `request_key` may be NULL; with one, a repeat
/// changes nothing and gets the first results. `results` has room for `count`, or is NULL. `failed` may be
/// NULL; it gets the index of the operation that was refused, or else `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_transaction_commit(
    store: *mut tallymark_fw_store,
    operations: *const tallymark_fw_operation,
    count: usize,
    request_key: *const c_char,
    results: *mut tallymark_fw_result,
    failed: *mut usize,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        put(failed, count);
        let mut items = [NO_ITEMS; ITEMS];
        let mut requests = [Request::new("", Op::GetKey); ITEMS];
        let mut replies = [Reply::new(Outcome::Done, false); ITEMS];
        let both = requests.get_mut(..count).zip(replies.get_mut(..count));
        let (requests, replies) = both.ok_or(TALLYMARK_FW_TOO_MANY_ITEMS)?;
        let given = slice(operations, count)?.iter().zip(&mut items);
        for (at, (request, (operation, items))) in requests.iter_mut().zip(given).enumerate() {
            *request = operation.request(items).inspect_err(|_| put(failed, at))?;
        }
        let mut transaction = Transaction::new(requests);
        transaction.key = optional_text(request_key)?;
        if let Err(error) = handle(store)?.store().transaction(transaction, replies) {
            put(failed, error.operation.unwrap_or(count));
            return Err(error.cause.into());
        }
        for (result, reply) in outputs(results, count).unwrap_or_default().iter_mut().zip(replies) {
            result.write((*reply).into());
        }
        Ok(())
    })
}

/// Asks whether the change under a request key happened: TALLYMARK_FW_OK if so, and TALLYMARK_FW_NOT_FOUND if
/// it did not or is no longer among the last TALLYMARK_KEYS. It gives the first `capacity` of its results, and
/// in `count` how many it has. `results` may be NULL if `capacity` is 0, and so may `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_transaction_results(
    store: *mut tallymark_fw_store,
    request_key: *const c_char,
    results: *mut tallymark_fw_result,
    capacity: usize,
    count: *mut usize,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (results, mut seen) = (outputs(results, capacity)?, 0);
        let happened = handle(store)?.store().outcomes(text(request_key)?, |outcome| {
            if let Some(result) = results.get_mut(seen) {
                result.write(Reply::new(outcome, false).into());
            }
            seen += 1;
        })?;
        put(count, seen);
        if happened { Ok(()) } else { Err(TALLYMARK_FW_NOT_FOUND) }
    })
}

/// Tells the store the time, which only holds with a time to live need. They expire by the time last told.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_set_time(
    store: *mut tallymark_fw_store,
    unix_ms: u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { handle(store) }.map(|it| it.store().set_time(UnixMillis(unix_ms))))
}

/// The text of the number that TALLYMARK_FW_NUMBER_NEXT gave for this pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_result_number(
    result: *const tallymark_fw_result,
    pattern: *const c_char,
    number: *mut tallymark_fw_number,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let result = result.as_ref().ok_or(invalid(()))?;
        let taken = Number::new(result.date.checked()?, result.value);
        tallymark_fw_number::write(Pattern::new(text(pattern)?)?.fill(taken), output(number)?)
    })
}
