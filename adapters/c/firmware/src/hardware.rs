//! The caller's clock and flash. The flash's sizes are fixed when the library is built.

use core::{ffi::c_void, ops::Range};

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashError, NorFlashErrorKind, ReadNorFlash,
};
use tallymark::{Clock, UnixMillis};

use crate::status::{Outcome, invalid, tallymark_fw_status::TALLYMARK_FW_BAD_REGION};

const PAGE_SIZE: usize = setting(option_env!("TALLYMARK_PAGE_SIZE"), 4096);
const WRITE_SIZE: usize = setting(option_env!("TALLYMARK_WRITE_SIZE"), 4);

/// Tells the time. It may be wrong or step back: ids stay unique.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tallymark_fw_clock {
    pub context: *mut c_void,
    /// Gives Unix milliseconds, and returns true, or false if it has no time.
    pub now: Option<unsafe extern "C" fn(context: *mut c_void, unix_ms: *mut u64) -> bool>,
}

/// Two or more pages of NOR flash. Each callback returns true once it has finished, or false if it failed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tallymark_fw_region {
    pub context: *mut c_void,
    /// Reads any number of bytes, at any address.
    pub read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u32,
            bytes: *mut u8,
            length: usize,
        ) -> bool,
    >,
    /// Writes whole words of `write_size` to flash that is erased. `bytes` may not be aligned.
    pub write: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u32,
            bytes: *const u8,
            length: usize,
        ) -> bool,
    >,
    /// Erases the page that starts at `address`.
    pub erase: Option<unsafe extern "C" fn(context: *mut c_void, address: u32) -> bool>,
    /// The address of its first page.
    pub start: u32,
    pub pages: u32,
    /// The chip's, in bytes. They must be the TALLYMARK_PAGE_SIZE and TALLYMARK_WRITE_SIZE of the build.
    pub page_size: u32,
    pub write_size: u32,
}

/// A callback returned false.
#[derive(Clone, Copy, Debug)]
pub struct Failed;

impl tallymark_fw_region {
    pub(crate) unsafe fn checked(region: *const Self) -> Outcome<(Self, Range<u32>)> {
        // SAFETY: the header's contract.
        let region = *unsafe { region.as_ref() }.ok_or(invalid(()))?;
        region.read.zip(region.write).zip(region.erase).ok_or(invalid(()))?;
        let is_as_built =
            [region.page_size, region.write_size] == [PAGE_SIZE as u32, WRITE_SIZE as u32];
        let end = region
            .pages
            .checked_mul(region.page_size)
            .and_then(|length| length.checked_add(region.start));
        Ok((region, region.start..end.filter(|_| is_as_built).ok_or(TALLYMARK_FW_BAD_REGION)?))
    }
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

impl NorFlashError for Failed {
    fn kind(&self) -> NorFlashErrorKind {
        NorFlashErrorKind::Other
    }
}

impl ErrorType for tallymark_fw_region {
    type Error = Failed;
}

impl ReadNorFlash for tallymark_fw_region {
    const READ_SIZE: usize = 1;

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Failed> {
        // SAFETY: the header's contract.
        done(
            self.read.map(|read| unsafe {
                read(self.context, address, bytes.as_mut_ptr(), bytes.len())
            }),
        )
    }

    fn capacity(&self) -> usize {
        u32::MAX as usize
    }
}

impl NorFlash for tallymark_fw_region {
    const WRITE_SIZE: usize = WRITE_SIZE;
    const ERASE_SIZE: usize = PAGE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Failed> {
        // SAFETY: the header's contract.
        let erase = |page| done(self.erase.map(|erase| unsafe { erase(self.context, page) }));
        (from..to).step_by(PAGE_SIZE).try_for_each(erase)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Failed> {
        // SAFETY: the header's contract.
        done(
            self.write
                .map(|write| unsafe { write(self.context, address, bytes.as_ptr(), bytes.len()) }),
        )
    }
}

fn done(outcome: Option<bool>) -> Result<(), Failed> {
    (outcome == Some(true)).then_some(()).ok_or(Failed)
}

/// A number from the environment of the build.
pub(crate) const fn setting(text: Option<&str>, default: usize) -> usize {
    let Some(text) = text else { return default };
    match usize::from_str_radix(text, 10) {
        Ok(value) => value,
        Err(_) => panic!(
            "TALLYMARK_PAGE_SIZE, TALLYMARK_WRITE_SIZE and TALLYMARK_NAMES are decimal numbers"
        ),
    }
}
