use core::ffi::c_char;

use tallymark::{GeneratorError, IdError, Refusal, StoreError, flash::FlashError};

/// A callback returned false.
#[derive(Clone, Copy, Debug)]
pub struct Failed;

/// The outcome of a callback.
pub(crate) fn done(succeeded: bool) -> Result<(), Failed> {
    succeeded.then_some(()).ok_or(Failed)
}

/// How a call ended. Later releases may add to these.
#[repr(i32)]
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "lending"), expect(dead_code, reason = "one header serves every build"))]
pub enum tallymark_fw_status {
    TALLYMARK_FW_OK = 0,
    TALLYMARK_FW_RETRY = 1,
    TALLYMARK_FW_INVALID_INPUT = 2,
    TALLYMARK_FW_TOO_LITTLE_MEMORY = 3,
    TALLYMARK_FW_REFUSED = 4,
    TALLYMARK_FW_NOT_FOUND = 5,
    TALLYMARK_FW_CLOCK = 6,
    TALLYMARK_FW_FLASH_FAILED = 7,
    TALLYMARK_FW_BAD_REGION = 8,
    TALLYMARK_FW_NOT_PROVISIONED = 9,
    TALLYMARK_FW_ALREADY_PROVISIONED = 10,
    TALLYMARK_FW_MISMATCH = 11,
    TALLYMARK_FW_NEWER_FORMAT = 12,
    TALLYMARK_FW_DAMAGED = 13,
    TALLYMARK_FW_FULL = 14,
    TALLYMARK_FW_NEEDS_UPGRADE = 15,
    TALLYMARK_FW_MOVED = 16,
    TALLYMARK_FW_CANNOT_REPAIR = 17,
    TALLYMARK_FW_TOO_MANY_ITEMS = 18,
    TALLYMARK_FW_TOO_FEW_AVAILABLE = 19,
    TALLYMARK_FW_KEY_REUSED = 20,
    TALLYMARK_FW_ALREADY_APPLIED = 21,
    TALLYMARK_FW_HOLD_ENDED = 22,
    TALLYMARK_FW_OVERLAP = 23,
    TALLYMARK_FW_BOTH_IN_USE = 24,
    TALLYMARK_FW_NEEDS_LENDING = 25,
    TALLYMARK_FW_NO_INCARNATION = 26,
    TALLYMARK_FW_NO_CREDENTIAL = 27,
    TALLYMARK_FW_BAD_MESSAGE = 28,
    TALLYMARK_FW_NOT_AUTHENTIC = 29,
    TALLYMARK_FW_OTHER_DEVICE = 30,
    TALLYMARK_FW_OTHER_INCARNATION = 31,
}

use tallymark_fw_status::*;

/// What a status means.
#[unsafe(no_mangle)]
pub extern "C" fn tallymark_fw_message(status: i32) -> *const c_char {
    let messages = [
        c"done",
        c"no id is left for this moment; call again after retry_in_ms",
        c"an argument is wrong",
        c"the memory is too small",
        c"the rules refused, and nothing changed",
        c"there is no such counter, stock, hold, request key or partition",
        c"the time is not known, or is outside the layout",
        c"the flash failed; the change may or may not be stored",
        c"the region is not enough whole pages, of the sizes that the library was built for",
        c"the region is not provisioned",
        c"the region is provisioned already",
        c"the region was written for another purpose, size or layout",
        c"the region comes from a newer release",
        c"both copies of a record are damaged",
        c"the store has no room for another name, open hold or request key",
        c"the region's format or banks cannot hold that; upgrade it first",
        c"the region has been moved to another",
        c"the window has no unused time to go back to; reassign the worker id",
        c"there are more items or operations than TALLYMARK_ITEMS",
        c"too few units are available, and nothing changed",
        c"the request key was used for another change",
        c"this was done before, so the transaction was not applied",
        c"the hold has ended",
        c"the new region has pages that older firmware would read",
        c"both regions are in use, as the new one was provisioned before the move",
        c"the region is set up for lent stock, and TALLYMARK_LENT is 0",
        #[cfg(feature = "lending")]
        c"the store has not been set up for lending",
        #[cfg(feature = "lending")]
        c"no credential was given, and the store has none",
        #[cfg(feature = "lending")]
        c"that is no answer that this release can read",
        #[cfg(feature = "lending")]
        c"the answer was altered or cut short, or made with another secret",
        #[cfg(feature = "lending")]
        c"the answer or the credential is another device's",
        #[cfg(feature = "lending")]
        c"the answer is for an earlier or later incarnation of this device",
    ];
    messages.get(status as usize).unwrap_or(&c"an unknown status").as_ptr()
}

pub(crate) type Outcome<T = ()> = Result<T, tallymark_fw_status>;

pub(crate) fn status(body: impl FnOnce() -> Outcome) -> tallymark_fw_status {
    body().err().unwrap_or(TALLYMARK_FW_OK)
}

pub(crate) fn invalid<E>(_: E) -> tallymark_fw_status {
    TALLYMARK_FW_INVALID_INPUT
}

impl From<FlashError<Failed>> for tallymark_fw_status {
    fn from(error: FlashError<Failed>) -> Self {
        match error {
            FlashError::BadRegion => TALLYMARK_FW_BAD_REGION,
            FlashError::NotProvisioned | FlashError::Foreign => TALLYMARK_FW_NOT_PROVISIONED,
            FlashError::AlreadyProvisioned => TALLYMARK_FW_ALREADY_PROVISIONED,
            FlashError::Mismatch | FlashError::WorkerOutsideLayout => TALLYMARK_FW_MISMATCH,
            FlashError::NewerFormat => TALLYMARK_FW_NEWER_FORMAT,
            FlashError::Damaged => TALLYMARK_FW_DAMAGED,
            FlashError::Full => TALLYMARK_FW_FULL,
            FlashError::NameTooLong | FlashError::TimeOutOfRange | FlashError::SameWorker => {
                TALLYMARK_FW_INVALID_INPUT
            }
            FlashError::NeedsUpgrade => TALLYMARK_FW_NEEDS_UPGRADE,
            FlashError::Moved => TALLYMARK_FW_MOVED,
            FlashError::Overlap => TALLYMARK_FW_OVERLAP,
            FlashError::BothInUse => TALLYMARK_FW_BOTH_IN_USE,
            FlashError::CannotRepair => TALLYMARK_FW_CANNOT_REPAIR,
            FlashError::TooManyItems => TALLYMARK_FW_TOO_MANY_ITEMS,
            FlashError::NeedsLending => TALLYMARK_FW_NEEDS_LENDING,
            #[cfg(feature = "lending")]
            FlashError::NotRandom => TALLYMARK_FW_INVALID_INPUT,
            #[cfg(feature = "lending")]
            FlashError::OtherDevice => TALLYMARK_FW_OTHER_DEVICE,
            FlashError::TimeUnknown => TALLYMARK_FW_CLOCK,
            _ => TALLYMARK_FW_FLASH_FAILED,
        }
    }
}

impl From<Refusal> for tallymark_fw_status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoCounter
            | Refusal::NoStock
            | Refusal::NoItemStock { .. }
            | Refusal::NoHold => TALLYMARK_FW_NOT_FOUND,
            Refusal::TooFewAvailable { .. } => TALLYMARK_FW_TOO_FEW_AVAILABLE,
            Refusal::KeyReused => TALLYMARK_FW_KEY_REUSED,
            Refusal::AlreadyApplied => TALLYMARK_FW_ALREADY_APPLIED,
            Refusal::HoldEnded { .. } => TALLYMARK_FW_HOLD_ENDED,
            _ if refusal.is_bad_input() => TALLYMARK_FW_INVALID_INPUT,
            _ => TALLYMARK_FW_REFUSED,
        }
    }
}

impl From<StoreError<FlashError<Failed>>> for tallymark_fw_status {
    fn from(error: StoreError<FlashError<Failed>>) -> Self {
        match error {
            StoreError::Refused(refusal) => refusal.into(),
            StoreError::Store(error) => error.into(),
        }
    }
}

impl From<GeneratorError<Failed, FlashError<Failed>>> for tallymark_fw_status {
    fn from(error: GeneratorError<Failed, FlashError<Failed>>) -> Self {
        match error {
            GeneratorError::Source(error) => error.into(),
            GeneratorError::Refused(IdError::WindowEnded) => TALLYMARK_FW_RETRY,
            GeneratorError::Refused(refusal) if refusal.retry_in_ms().is_some() => {
                TALLYMARK_FW_RETRY
            }
            _ => TALLYMARK_FW_CLOCK,
        }
    }
}
