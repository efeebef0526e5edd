use std::{
    cell::RefCell,
    ffi::{CStr, CString, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr::null,
};

use tallymark::{Error, ErrorKind};
use tallymark_core::table::RefusalClass;
use tallymark_ffi::Details;

use crate::lent::c_string;

/// How a call ended. Later releases may add to these.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum tallymark_status {
    TALLYMARK_OK = 0,
    /// An argument or a setting is wrong.
    TALLYMARK_INVALID_INPUT = 1,
    /// The rules refused, and nothing changed.
    TALLYMARK_REFUSED = 2,
    /// There is no such counter, stock or hold.
    TALLYMARK_NOT_FOUND = 3,
    /// The clock is outside the layout, too far behind, or stuck.
    TALLYMARK_CLOCK = 4,
    /// The worker id asked for, or every worker id, is taken.
    TALLYMARK_NO_WORKER_ID = 5,
    /// Stored state is damaged, and was left as it is.
    TALLYMARK_DAMAGED = 6,
    /// Stored state comes from a newer release.
    TALLYMARK_NEWER_FORMAT = 7,
    /// The operating system refused or failed.
    TALLYMARK_IO = 8,
    /// This kind of store cannot do that.
    TALLYMARK_UNSUPPORTED = 9,
    /// The store is busy or out of reach. Nothing changed.
    TALLYMARK_UNAVAILABLE = 10,
    /// The change may or may not have been applied. With a request key, it is safe to repeat.
    TALLYMARK_OUTCOME_UNKNOWN = 11,
    /// The store has lost changes that it acknowledged, and is suspended for that.
    TALLYMARK_ROLLED_BACK = 12,
    /// Anything else, a fault in the library included.
    TALLYMARK_FAILED = 13,
    /// The store was restored or has moved, or an import has not finished. Nothing changed.
    TALLYMARK_SUSPENDED = 14,
}

#[derive(Default)]
struct Failure {
    message: CString,
    code: CString,
    item_name: Option<CString>,
    state: Option<CString>,
    details: Details,
}

thread_local! {
    static LAST: RefCell<Failure> = RefCell::default();
}

/// The message of this thread's last call that failed. It lasts until the next one that does.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_error() -> *const c_char {
    last(|failure| Some(failure.message.as_ptr()), c"".as_ptr())
}

/// Its code, as in the HTTP API, such as "too_few_available".
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_code() -> *const c_char {
    last(|failure| Some(failure.code.as_ptr()), c"".as_ptr())
}

/// Which of a transaction's operations it is about, from 0; or -1.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_operation() -> i64 {
    last(|failure| failure.details.operation?.try_into().ok(), -1)
}

/// Which of the items it is about, from 0; or -1.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_item() -> i64 {
    last(|failure| failure.details.item.map(Into::into), -1)
}

/// The name of that item's stock, or NULL. It lasts as long as the message.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_item_name() -> *const c_char {
    last(|failure| failure.item_name.as_deref().map(CStr::as_ptr), null())
}

/// The number of units that the message gives, or -1. For "too_few_available", it is how many are available.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_units() -> i64 {
    last(|failure| failure.details.units?.try_into().ok(), -1)
}

/// For "hold_ended", how it ended: "completed", "released" or "expired". Otherwise NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_state() -> *const c_char {
    last(|failure| failure.state.as_deref().map(CStr::as_ptr), null())
}

/// For "stale_revision", the revision that the hold has. Otherwise -1.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_last_revision() -> i64 {
    last(|failure| failure.details.revision.map(Into::into), -1)
}

/// The library's release.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs the body of a call, so that neither an error nor a panic gets past it.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Error>) -> tallymark_status {
    #[cfg(windows)]
    crate::pin::this_library();
    let panicked = |_| {
        Err(Error::new(ErrorKind::Other, "a fault in Tallymark; a change may have been applied"))
    };
    let Err(error) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) else {
        return tallymark_status::TALLYMARK_OK;
    };
    let details = Details::of(&error);
    let status = status_of(&error, &details);
    let failure = Failure {
        message: c_string(&error.to_string()),
        code: c_string(&details.code),
        item_name: details.item_name.as_deref().map(c_string),
        state: details.state.map(|state| c_string(state.name())),
        details,
    };
    // It is gone while the thread is ending.
    let _ = LAST.try_with(|last| last.replace(failure));
    status
}

fn last<T>(part: fn(&Failure) -> Option<T>, absent: T) -> T {
    LAST.try_with(|last| part(&last.borrow())).ok().flatten().unwrap_or(absent)
}

fn status_of(error: &Error, details: &Details) -> tallymark_status {
    use tallymark_status::*;
    if details.refusal.map(RefusalClass::of) == Some(RefusalClass::NotFound) {
        return TALLYMARK_NOT_FOUND;
    }
    match error.kind() {
        ErrorKind::InvalidInput => TALLYMARK_INVALID_INPUT,
        ErrorKind::Refused => TALLYMARK_REFUSED,
        ErrorKind::Clock => TALLYMARK_CLOCK,
        ErrorKind::NoWorkerId => TALLYMARK_NO_WORKER_ID,
        ErrorKind::Damaged => TALLYMARK_DAMAGED,
        ErrorKind::NewerFormat => TALLYMARK_NEWER_FORMAT,
        ErrorKind::Io => TALLYMARK_IO,
        ErrorKind::Unsupported => TALLYMARK_UNSUPPORTED,
        ErrorKind::Unavailable => TALLYMARK_UNAVAILABLE,
        ErrorKind::OutcomeUnknown => TALLYMARK_OUTCOME_UNKNOWN,
        ErrorKind::RolledBack => TALLYMARK_ROLLED_BACK,
        ErrorKind::Suspended => TALLYMARK_SUSPENDED,
        _ => TALLYMARK_FAILED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("on purpose")), tallymark_status::TALLYMARK_FAILED);
        assert!(
            LAST.with_borrow(|last| last
                .message
                .to_string_lossy()
                .contains("a fault in Tallymark"))
        );
    }
}
