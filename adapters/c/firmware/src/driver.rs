//! Regions on flash with ECC, and on flash that erases to 0x00.

use core::{ffi::c_void, slice};

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashError, NorFlashErrorKind, ReadNorFlash,
};
use tallymark::flash::drivers::{Ecc, Inverted};

use crate::{
    arguments::output,
    build_settings::{PAGE_SIZE, WRITE_SIZE},
    region::tallymark_fw_region,
    status::{invalid, status, tallymark_fw_status},
};

/// How a driver's read ended: one of the three TALLYMARK_FW_READ_* values.
pub type tallymark_fw_read_result = i32;
/// An error of any other kind than TALLYMARK_FW_READ_UNREADABLE. The call that needed the read fails.
#[expect(dead_code, reason = "for C; any unknown result counts as this")]
pub const TALLYMARK_FW_READ_FAILED: i32 = 0;
pub const TALLYMARK_FW_READ_DONE: i32 = 1;
/// ECC cannot correct a word that was asked for, as after a cut write. Say this of nothing else.
pub const TALLYMARK_FW_READ_UNREADABLE: i32 = 2;

/// Flash that has ECC, or erases to 0x00. Its fields are otherwise those of a region.
#[repr(C)]
pub struct tallymark_fw_driver {
    pub context: *mut c_void,
    pub read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u32,
            bytes: *mut u8,
            length: usize,
        ) -> tallymark_fw_read_result,
    >,
    pub write: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u32,
            bytes: *const u8,
            length: usize,
        ) -> bool,
    >,
    pub erase: Option<unsafe extern "C" fn(context: *mut c_void, address: u32) -> bool>,
    pub page_size: u32,
    pub write_size: u32,
    pub erases_to_zero: bool,
}

/// Makes a region on `driver`, which must last and stay as it is as long as the region is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_driver_region(
    driver: *const tallymark_fw_driver,
    start: u32,
    pages: u32,
    region: *mut tallymark_fw_region,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let Some(&tallymark_fw_driver {
            read: Some(_),
            write: Some(_),
            erase: Some(_),
            page_size,
            write_size,
            ..
        }) = driver.as_ref()
        else {
            return Err(invalid(()));
        };
        output(region)?.write(tallymark_fw_region {
            context: driver.cast_mut().cast(),
            read: Some(read),
            write: Some(write),
            erase: Some(erase),
            start,
            pages,
            page_size,
            write_size,
        });
        Ok(())
    })
}

unsafe extern "C" fn read(
    driver: *mut c_void,
    address: u32,
    bytes: *mut u8,
    length: usize,
) -> bool {
    // SAFETY: a region's callbacks get its context, and `length` bytes.
    let (driver, bytes) =
        unsafe { (Driver(&*driver.cast()), slice::from_raw_parts_mut(bytes, length)) };
    let is_inverted = driver.0.erases_to_zero;
    let mut flash = Ecc::new(driver, |result: &_| *result == Err(Fault::Unreadable));
    if is_inverted { Inverted::new(flash).read(address, bytes) } else { flash.read(address, bytes) }
        .is_ok()
}

unsafe extern "C" fn write(
    driver: *mut c_void,
    address: u32,
    bytes: *const u8,
    length: usize,
) -> bool {
    // SAFETY: as for `read`.
    let (mut driver, bytes) =
        unsafe { (Driver(&*driver.cast()), slice::from_raw_parts(bytes, length)) };
    match driver.0.erases_to_zero {
        true => Inverted::new(driver).write(address, bytes).is_ok(),
        false => driver.write(address, bytes).is_ok(),
    }
}

unsafe extern "C" fn erase(driver: *mut c_void, address: u32) -> bool {
    // SAFETY: as for `read`.
    let mut driver = Driver(unsafe { &*driver.cast() });
    driver.erase(address, address.saturating_add(PAGE_SIZE as u32)).is_ok()
}

struct Driver<'a>(&'a tallymark_fw_driver);

#[derive(Debug, PartialEq)]
enum Fault {
    Failed,
    Unreadable,
}

impl NorFlashError for Fault {
    fn kind(&self) -> NorFlashErrorKind {
        NorFlashErrorKind::Other
    }
}

impl ErrorType for Driver<'_> {
    type Error = Fault;
}

impl ReadNorFlash for Driver<'_> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        let read = self.0.read.ok_or(Fault::Failed)?;
        // SAFETY: the header's contract.
        match unsafe { read(self.0.context, address, bytes.as_mut_ptr(), bytes.len()) } {
            TALLYMARK_FW_READ_DONE => Ok(()),
            TALLYMARK_FW_READ_UNREADABLE => Err(Fault::Unreadable),
            _ => Err(Fault::Failed),
        }
    }

    fn capacity(&self) -> usize {
        u32::MAX as usize
    }
}

impl NorFlash for Driver<'_> {
    const WRITE_SIZE: usize = WRITE_SIZE;
    const ERASE_SIZE: usize = PAGE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Fault> {
        let erase = self.0.erase.ok_or(Fault::Failed)?;
        // SAFETY: the header's contract.
        let is_done =
            (from..to).step_by(PAGE_SIZE).all(|page| unsafe { erase(self.0.context, page) });
        is_done.then_some(()).ok_or(Fault::Failed)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Fault> {
        let write = self.0.write.ok_or(Fault::Failed)?;
        // SAFETY: the header's contract.
        let is_done = unsafe { write(self.0.context, address, bytes.as_ptr(), bytes.len()) };
        is_done.then_some(()).ok_or(Fault::Failed)
    }
}
