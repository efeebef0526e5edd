//! Stock that a server lends to the device.

use core::ffi::{c_char, c_void};

use tallymark::{
    Name,
    flash::FlashError,
    lending::{Credential, LineError, MessageError, SyncError},
};

use crate::{
    arguments::{characters, handle, output, outputs, put, slice},
    status::{
        Failed, Outcome, status,
        tallymark_fw_status::{self, *},
    },
    store::{Store, tallymark_fw_store},
};

/// For TALLYMARK_FW_MESSAGE_SIZE.
pub const TALLYMARK_FW_MESSAGE_BASE: usize = 41;
/// For TALLYMARK_FW_MESSAGE_SIZE.
pub const TALLYMARK_FW_MESSAGE_EACH: usize = 50;
const _: () = assert!(
    Store::MAX_MESSAGE_LEN
        == TALLYMARK_FW_MESSAGE_BASE + crate::build_settings::LENT * TALLYMARK_FW_MESSAGE_EACH
);

/// The number and the secret in the file of `tallymark device add`, which has the secret in hexadecimal.
#[repr(C)]
pub struct tallymark_fw_credential {
    pub device: u32,
    pub secret: [u8; 32],
}

/// Why one stock of an answer was passed over. A later answer brings its units once the cause is gone.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum tallymark_fw_skip {
    /// TALLYMARK_LENT stocks have been lent already.
    TALLYMARK_FW_SKIP_NO_ROOM = 1,
    /// Its name has more than 16 bytes.
    TALLYMARK_FW_SKIP_NAME_TOO_LONG = 2,
    /// The device has a stock of that name with units of its own.
    TALLYMARK_FW_SKIP_OWN_STOCK = 3,
    TALLYMARK_FW_SKIP_OTHER = 4,
}

/// What an answer did.
#[repr(C)]
pub struct tallymark_fw_accepted {
    /// False if it brought nothing new. Nothing was written then.
    pub changed: bool,
    /// Whether the device has sold or returned units that the answer did not know of.
    pub is_report_due: bool,
    /// How many of its stocks were passed over.
    pub skipped: u32,
}

/// Lets the store take lent stock, with `random` as its incarnation. It does nothing to a store that has one, so it
/// can stand in the boot code. `incarnation` may be NULL, and gets the one in force.
///
/// `random` must come from a true source of randomness: a store that was wiped and got its old number again would
/// take an old answer, and sell those units twice. The tallymark_fw_lending_* calls need TALLYMARK_LENT above 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_lending_set_up(
    store: *mut tallymark_fw_store,
    random: u64,
    incarnation: *mut u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        put(incarnation, handle(store)?.store().set_up_lending(random)?);
        Ok(())
    })
}

/// Stores the device's credential, or replaces its secret. Once stock has been lent, another device's is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_lending_set_credential(
    store: *mut tallymark_fw_store,
    credential: *const tallymark_fw_credential,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let given = credential.as_ref().ok_or(TALLYMARK_FW_INVALID_INPUT)?;
        Ok(handle(store)?.store().set_credential(&Credential::new(given.device, given.secret))?)
    })
}

/// Writes the device's report into `buffer`, for which TALLYMARK_FW_MESSAGE_SIZE is enough. Send its `length` bytes
/// to the server. `credential` may be NULL, for the one in the store.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_lending_report(
    store: *mut tallymark_fw_store,
    credential: *const tallymark_fw_credential,
    buffer: *mut u8,
    size: usize,
    length: *mut usize,
) -> tallymark_fw_status {
    // SAFETY: the header's contract; the buffer is filled before it is read.
    status(|| unsafe {
        let (store, length) = (handle(store)?.store(), output(length)?.write(0));
        outputs(buffer, size)?.iter_mut().for_each(|byte| _ = byte.write(0));
        let buffer =
            if size == 0 { &mut [] } else { core::slice::from_raw_parts_mut(buffer, size) };
        let credential = given_or_stored(store, credential)?;
        match store.report(&credential, buffer) {
            Err(SyncError::Message(MessageError::TooLong)) => Err(TALLYMARK_FW_TOO_LITTLE_MEMORY),
            report => Ok(report.map(|report| *length = report.len())?),
        }
    })
}

/// Takes in the server's answer: all of it or none, even through a power cut. Answers may be repeated, late or out
/// of order. `skipped` is called for each stock that cannot be taken, and the others are taken all the same.
/// It must not call the store. `credential` may be NULL, for the one in the store, and so may `skipped` and `result`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_lending_accept(
    store: *mut tallymark_fw_store,
    credential: *const tallymark_fw_credential,
    answer: *const u8,
    length: usize,
    skipped: Option<
        unsafe extern "C" fn(context: *mut c_void, stock: *const c_char, why: tallymark_fw_skip),
    >,
    context: *mut c_void,
    result: *mut tallymark_fw_accepted,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let store = handle(store)?.store();
        let credential = given_or_stored(store, credential)?;
        let accepted = store.accept(&credential, slice(answer, length)?, |stock, why| {
            if let Some(skipped) = skipped {
                skipped(context, characters::<{ Name::MAX_LEN + 1 }>(stock).as_ptr(), why.into());
            }
        })?;
        let tallymark::lending::Accepted { changed, is_report_due, skipped, .. } = accepted;
        put(result, tallymark_fw_accepted { changed, is_report_due, skipped });
        Ok(())
    })
}

unsafe fn given_or_stored(
    store: &mut Store,
    given: *const tallymark_fw_credential,
) -> Outcome<Credential> {
    // SAFETY: the header's contract.
    match unsafe { given.as_ref() } {
        Some(given) => Ok(Credential::new(given.device, given.secret)),
        None => store.credential()?.ok_or(TALLYMARK_FW_NO_CREDENTIAL),
    }
}

impl From<LineError> for tallymark_fw_skip {
    fn from(why: LineError) -> Self {
        match why {
            LineError::NoRoom => Self::TALLYMARK_FW_SKIP_NO_ROOM,
            LineError::NameTooLong => Self::TALLYMARK_FW_SKIP_NAME_TOO_LONG,
            LineError::OwnStock => Self::TALLYMARK_FW_SKIP_OWN_STOCK,
            _ => Self::TALLYMARK_FW_SKIP_OTHER,
        }
    }
}

impl From<SyncError<FlashError<Failed>>> for tallymark_fw_status {
    fn from(error: SyncError<FlashError<Failed>>) -> Self {
        match error {
            SyncError::Store(error) => error.into(),
            SyncError::NoIncarnation => TALLYMARK_FW_NO_INCARNATION,
            SyncError::Message(MessageError::NotAuthentic) => TALLYMARK_FW_NOT_AUTHENTIC,
            SyncError::Message(MessageError::OtherDevice { .. }) => TALLYMARK_FW_OTHER_DEVICE,
            SyncError::Message(MessageError::OtherIncarnation) => TALLYMARK_FW_OTHER_INCARNATION,
            SyncError::Message(_) => TALLYMARK_FW_BAD_MESSAGE,
        }
    }
}
