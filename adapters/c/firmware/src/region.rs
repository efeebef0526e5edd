//! The caller's flash. Its sizes are fixed when the library is built.

use core::{ffi::c_void, ops::Range};

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashError, NorFlashErrorKind, ReadNorFlash,
};

use crate::{
    build_settings::setting,
    status::{Failed, Outcome, done, invalid, tallymark_fw_status::TALLYMARK_FW_BAD_REGION},
};

const PAGE_SIZE: usize = setting(option_env!("TALLYMARK_PAGE_SIZE"), 4096);
const WRITE_SIZE: usize = setting(option_env!("TALLYMARK_WRITE_SIZE"), 4);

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
