use std::ffi::c_char;

use tallymark::{Error, Op, Reply, Request};
use tallymark_core::table::OutcomeView;
use tallymark_ffi::{self as ffi, Operation};

use crate::{
    arguments::{self, invalid, null, optional_text, output, text},
    holds::{described, tallymark_hold},
    numbers::tallymark_number,
    status::{guard, tallymark_status},
    stock::tallymark_stock,
    store::{handle, note_of, tallymark_store},
};

/// Up to 100 operations that all happen, or none. While one thread adds to it, no other may use it.
#[derive(Default)]
pub struct tallymark_transaction {
    operations: Vec<Operation>,
    note: Option<String>,
    /// Why something could not be added. A commit of the rest would be half a sale.
    failure: Option<Error>,
}

/// What one operation of a transaction gave. What does not apply to it is 0.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_result {
    /// False for a read, and for a repeat under the transaction's request key.
    pub changed: bool,
    /// The value of a counter.
    pub value: i64,
    /// The units of a stock that were moved, added or taken.
    pub moved: u64,
    pub stock: tallymark_stock,
    pub hold: tallymark_hold,
    pub revision: u32,
    pub number: tallymark_number,
}

/// Makes an empty transaction. Each tallymark_transaction_* call that is named after an operation adds that
/// operation, with copies of its arguments. If one fails, so does the commit, so checking the commit is enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_new(
    transaction: *mut *mut tallymark_transaction,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        output(transaction, "transaction")?.write(Box::into_raw(Box::default()));
        Ok(())
    })
}

/// Gives a note to the operations that are added from now on. With NULL, as at first, they have the note of
/// the store's handle, if any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_note(
    transaction: *mut tallymark_transaction,
    note: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |transaction| {
            transaction.note = optional_text(note, "note")?.map(Into::into);
            Ok(())
        })
    }
}

/// Applies all of the operations or none, and gives a result for each, in their order. `capacity` must be
/// enough for all of them, or else 0 with `results` NULL. A repeat under `request_key` gets the first
/// results. The transaction stays as it is, so it can be sent again after an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_commit(
    store: *const tallymark_store,
    transaction: *const tallymark_transaction,
    request_key: *const c_char,
    results: *mut tallymark_result,
    capacity: usize,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let transaction = transaction.as_ref().ok_or_else(|| null("transaction"))?;
        transaction.failure.clone().map_or(Ok(()), Err)?;
        let (operations, count) = (&transaction.operations, transaction.operations.len());
        if results.is_null() && capacity > 0 {
            return Err(null("results"));
        } else if !results.is_null() && capacity < count {
            return Err(invalid(format!("there is room for {capacity} of {count} results")));
        }
        let key = optional_text(request_key, "request_key")?;
        let replies = ffi::transact(&handle(store)?, operations.iter(), key, note_of(store))?;
        for (at, (operation, reply)) in operations.iter().zip(replies).take(capacity).enumerate() {
            results.add(at).write(result(operation, reply)?);
        }
        Ok(())
    })
}

/// Frees a transaction, whether or not it was committed. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_free(transaction: *mut tallymark_transaction) {
    // SAFETY: it came from `Box::into_raw`, and the caller is done with it.
    guard(|| unsafe { arguments::free(transaction) });
}

impl tallymark_transaction {
    pub(crate) unsafe fn add(&mut self, name: *const c_char, op: Op<'_>) -> Result<(), Error> {
        // SAFETY: the header's contract.
        let mut request = Request::new(unsafe { text(name, "the name or key") }?, op);
        request.note = self.note.as_deref();
        self.operations.push(Operation::of(&request));
        Ok(())
    }
}

/// Runs the body of a call that adds to a transaction, and keeps its failure for the commit.
pub(crate) unsafe fn build(
    transaction: *mut tallymark_transaction,
    body: impl FnOnce(&mut tallymark_transaction) -> Result<(), Error>,
) -> tallymark_status {
    guard(|| {
        // SAFETY: the header's contract.
        let transaction = unsafe { transaction.as_mut() }.ok_or_else(|| null("transaction"))?;
        transaction.failure.clone().map_or(Ok(()), Err)?;
        body(transaction).map_err(|error| {
            let error = ffi::explained(error, None, Some(transaction.operations.len()));
            transaction.failure.insert(error).clone()
        })
    })
}

fn result(operation: &Operation, reply: Reply) -> Result<tallymark_result, Error> {
    let mut it = tallymark_result { changed: reply.changed, ..Default::default() };
    match OutcomeView::of(reply.outcome) {
        OutcomeView::Counter(value) => it.value = value,
        OutcomeView::Stock(done) => (it.moved, it.stock) = (done.moved, done.stock.into()),
        OutcomeView::Hold(hold) => {
            (it.hold, it.revision) = (described(hold, reply.changed), hold.revision());
        }
        OutcomeView::Number(_) => it.number = reply.number(&operation.name)?.into(),
        OutcomeView::Done => {}
    }
    Ok(it)
}
