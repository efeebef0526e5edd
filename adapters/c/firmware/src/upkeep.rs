//! What a region needs over a device's life. Each call comes for a generator's region and for a store's.

use tallymark::flash::{Difference, Wear};

use crate::{
    arguments::{handle, output},
    ids::tallymark_fw_ids,
    place::on_region,
    region::range,
    status::{status, tallymark_fw_status},
    store::tallymark_fw_store,
};

/// How worn a region is.
#[repr(C)]
pub struct tallymark_fw_wear {
    /// How often its most worn page was erased.
    pub erases: u32,
    /// How many pages were passed over the last time that it was their turn.
    pub worn_pages: u32,
}

/// What is behind a TALLYMARK_FW_MISMATCH. Later releases may add to these.
#[repr(i32)]
pub enum tallymark_fw_difference {
    /// The region suits. If ids still give a mismatch, the worker id does not fit their layout.
    TALLYMARK_FW_NO_DIFFERENCE = 0,
    /// A generator's region was given to a store, or the reverse.
    TALLYMARK_FW_OTHER_PURPOSE = 1,
    /// It was written in words of `size`.
    TALLYMARK_FW_OTHER_WRITE_SIZE = 2,
    /// It was written in banks of `size`, which are not whole pages.
    TALLYMARK_FW_OTHER_PAGE_SIZE = 3,
    /// It was written with a length of `size`, from `start`.
    TALLYMARK_FW_OTHER_PLACE = 4,
}

/// How a region differs from the one that was asked for. Sizes are in bytes, and what does not apply is 0.
#[repr(C)]
pub struct tallymark_fw_mismatch {
    pub difference: tallymark_fw_difference,
    pub size: u32,
    pub start: i64,
}

impl From<Wear> for tallymark_fw_wear {
    fn from(Wear { erases, worn_pages, .. }: Wear) -> Self {
        Self { erases, worn_pages }
    }
}

impl From<Option<Difference>> for tallymark_fw_mismatch {
    fn from(difference: Option<Difference>) -> Self {
        use tallymark_fw_difference::*;
        let (difference, size, start) = match difference {
            None => (TALLYMARK_FW_NO_DIFFERENCE, 0, 0),
            Some(Difference::WriteSize { region, .. }) => {
                (TALLYMARK_FW_OTHER_WRITE_SIZE, region, 0)
            }
            Some(Difference::PageSize { bank, .. }) => (TALLYMARK_FW_OTHER_PAGE_SIZE, bank, 0),
            Some(Difference::Place { start, len }) => (TALLYMARK_FW_OTHER_PLACE, len, start),
            Some(_) => (TALLYMARK_FW_OTHER_PURPOSE, 0, 0),
        };
        Self { difference, size, start }
    }
}

/// Gives the region the newest format, which older releases then refuse, and banks that suit the build's sizes.
/// It is safe through a power cut, and does nothing the second time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_upgrade(
    store: *mut tallymark_fw_store,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(store) }?.store().upgrade()?))
}

/// The same for a generator's region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_upgrade(
    ids: *mut tallymark_fw_ids,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(on_region!(unsafe { handle(ids) }?.place(), upgrade())?))
}

/// Moves the store here from other pages of the same flash, which do not overlap these, and upgrades it. Call this
/// first at each boot: it goes on after a power cut, and does nothing if there is nothing to move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_move_from(
    store: *mut tallymark_fw_store,
    old_start: u32,
    old_pages: u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(store) }?.store().move_from(range(old_start, old_pages)?)?))
}

/// The same for a generator's region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_move_from(
    ids: *mut tallymark_fw_ids,
    old_start: u32,
    old_pages: u32,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let ids = unsafe { handle(ids) }?;
        Ok(on_region!(ids.place(), move_from(range(old_start, old_pages)?))?)
    })
}

/// Like `tallymark_fw_store_move_from`, but these pages may overlap the old ones. ONLY for firmware that can never
/// be rolled back: older firmware may then find its region blank, and provision it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_move_over(
    store: *mut tallymark_fw_store,
    old_start: u32,
    old_pages: u32,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(store) }?.store().move_over(range(old_start, old_pages)?)?))
}

/// The same for a generator's region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_move_over(
    ids: *mut tallymark_fw_ids,
    old_start: u32,
    old_pages: u32,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let ids = unsafe { handle(ids) }?;
        Ok(on_region!(ids.place(), move_over(range(old_start, old_pages)?))?)
    })
}

/// How worn the store's region is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_wear(
    store: *mut tallymark_fw_store,
    wear: *mut tallymark_fw_wear,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        output(wear)?.write(handle(store)?.store().wear()?.into());
        Ok(())
    })
}

/// The same for a generator's region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_wear(
    ids: *mut tallymark_fw_ids,
    wear: *mut tallymark_fw_wear,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let (place, ids) = unsafe { (output(wear)?, handle(ids)?) };
        place.write(on_region!(ids.place(), wear())?.into());
        Ok(())
    })
}

/// What differs, if the store's calls give TALLYMARK_FW_MISMATCH.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_mismatch(
    store: *mut tallymark_fw_store,
    mismatch: *mut tallymark_fw_mismatch,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        output(mismatch)?.write(handle(store)?.store().mismatch()?.into());
        Ok(())
    })
}

/// The same for a generator's region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_mismatch(
    ids: *mut tallymark_fw_ids,
    mismatch: *mut tallymark_fw_mismatch,
) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let (place, ids) = unsafe { (output(mismatch)?, handle(ids)?) };
        place.write(on_region!(ids.place(), mismatch())?.into());
        Ok(())
    })
}

/// Erases the store's region. Once it is provisioned again, its counters start over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_wipe(
    store: *mut tallymark_fw_store,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(store) }?.store().wipe()?))
}

/// Erases a generator's region, and with it the only record of which ids were issued. If that is a store's
/// region too, the store is erased.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_ids_wipe(ids: *mut tallymark_fw_ids) -> tallymark_fw_status {
    status(|| {
        // SAFETY: the header's contract.
        let ids = unsafe { handle(ids) }?;
        ids.start_over()?;
        Ok(on_region!(ids.place(), wipe())?)
    })
}
