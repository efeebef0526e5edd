//! The caller's flash. Its sizes are fixed when the library is built.

use core::{ffi::c_void, ops::Range};

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashError, NorFlashErrorKind, ReadNorFlash,
};

use crate::{
    build_settings::{PAGE_SIZE, WRITE_SIZE},
    status::{Failed, Outcome, done, invalid, tallymark_fw_status::TALLYMARK_FW_BAD_REGION},
};

/// Two or more pages of NOR flash. Each callback returns true once it has finished, or false if it failed.
#[repr(C)]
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

/// A region's callbacks, none of which is NULL.
pub(crate) struct Flash {
    context: *mut c_void,
    read: unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize) -> bool,
    write: unsafe extern "C" fn(*mut c_void, u32, *const u8, usize) -> bool,
    erase: unsafe extern "C" fn(*mut c_void, u32) -> bool,
}

impl tallymark_fw_region {
    pub(crate) unsafe fn checked(region: *const Self) -> Outcome<(Flash, Range<u32>)> {
        // SAFETY: the header's contract.
        let Some(&Self {
            context,
            read: Some(read),
            write: Some(write),
            erase: Some(erase),
            start,
            pages,
            page_size,
            write_size,
        }) = (unsafe { region.as_ref() })
        else {
            return Err(invalid(()));
        };
        if page_size != PAGE_SIZE as u32 || write_size != WRITE_SIZE as u32 {
            return Err(TALLYMARK_FW_BAD_REGION);
        }
        Ok((Flash { context, read, write, erase }, range(start, pages)?))
    }
}

pub(crate) fn range(start: u32, pages: u32) -> Outcome<Range<u32>> {
    let end = pages.checked_mul(PAGE_SIZE as u32).and_then(|length| length.checked_add(start));
    Ok(start..end.ok_or(TALLYMARK_FW_BAD_REGION)?)
}

impl NorFlashError for Failed {
    fn kind(&self) -> NorFlashErrorKind {
        NorFlashErrorKind::Other
    }
}

impl ErrorType for Flash {
    type Error = Failed;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Failed> {
        // SAFETY: the header's contract.
        done(unsafe { (self.read)(self.context, address, bytes.as_mut_ptr(), bytes.len()) })
    }

    fn capacity(&self) -> usize {
        u32::MAX as usize
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = WRITE_SIZE;
    const ERASE_SIZE: usize = PAGE_SIZE;

    fn erase(&mut self, mut from: u32, to: u32) -> Result<(), Failed> {
        while from < to {
            // SAFETY: the header's contract.
            done(unsafe { (self.erase)(self.context, from) })?;
            from += PAGE_SIZE as u32;
        }
        Ok(())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Failed> {
        // SAFETY: the header's contract.
        done(unsafe { (self.write)(self.context, address, bytes.as_ptr(), bytes.len()) })
    }
}
