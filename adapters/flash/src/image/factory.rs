//! Makes the image that provisions a device.

use tallymark_core::UnixMillis;

use super::{
    PAGE_SIZES,
    bytes::{Access, Bytes, CutShort},
};
use crate::{
    FlashError, Identity,
    blocking::{journal::Journal, medium::Medium},
    geometry::{Geometry, Kind, MAX_WORD, Region},
    record::{Buffer, SMALL_BUFFER, WORKER_LEN},
    wear::default_window_ms,
};

const MAX_IMAGE_LEN: u32 = 64 << 20;

/// No region can have these sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum GeometryError {
    #[error("the write size must be from 1 to 32 bytes")]
    WriteSize,
    #[error("the page size must be a multiple of 64 and of the write size, up to 16 MiB")]
    PageSize,
    #[error("a region needs at least {least} such pages")]
    TooFewPages { least: u32 },
    #[error("a region has at most 64 MiB, and 65,535 banks")]
    TooLarge,
}

/// The region of a [`FlashWorker`](crate::FlashWorker), for a chip that is not at hand.
#[derive(Clone, Copy, Debug)]
pub struct WorkerImage {
    geometry: Geometry,
    region: Region,
    len: u32,
}

impl WorkerImage {
    /// The sizes are those of the firmware's driver: `ERASE_SIZE`, and the larger of `WRITE_SIZE`
    /// and `READ_SIZE`.
    pub fn new(page_size: u32, write_size: u32, pages: u32) -> Result<Self, GeometryError> {
        if !(1..=MAX_WORD).contains(&write_size) {
            return Err(GeometryError::WriteSize);
        }
        let divides = [write_size, PAGE_SIZES.start].map(|unit| page_size.is_multiple_of(unit));
        if !PAGE_SIZES.contains(&page_size) || divides != [true; 2] {
            return Err(GeometryError::PageSize);
        }
        let geometry = Geometry::new(Kind::Worker, write_size, page_size, WORKER_LEN, 1);
        let least = 2 * geometry.bank_len / page_size;
        if pages < least {
            return Err(GeometryError::TooFewPages { least });
        }
        let len = page_size
            .checked_mul(pages)
            .filter(|&len| len <= MAX_IMAGE_LEN)
            .ok_or(GeometryError::TooLarge)?;
        let region = Region::new(&geometry, 0..len, usize::MAX).ok_or(GeometryError::TooLarge)?;
        Ok(Self { geometry, region, len })
    }

    /// The region's size in bytes.
    pub fn size(&self) -> u32 {
        self.len
    }

    /// The window that firmware has by default with this region.
    pub fn default_window_ms(&self) -> u32 {
        default_window_ms(&self.geometry, self.region.banks)
    }

    /// Fills `bytes`, which has the region's size, with a provisioned region.
    pub fn write(
        &self,
        bytes: &mut [u8],
        worker: u32,
        not_before: UnixMillis,
    ) -> Result<(), FlashError<CutShort>> {
        let mut record = Buffer([0; SMALL_BUFFER]);
        Identity { worker, window_end: not_before }.encode(&mut record.0)?;
        bytes.fill(0xFF);
        let mut journal =
            Journal { medium: Bytes(Access::Write(bytes), self.geometry), region: self.region };
        journal.wipe()?;
        let mut head = journal.format()?;
        journal.append(&mut head, &mut record.0)?;
        // A programmer writes even the blank words, which some chips cannot write again. A spoiled
        // seal slot closes the bank, so firmware starts in one that it has erased itself.
        journal.medium.write(self.geometry.seal_slot(), &[0]).map_err(FlashError::Driver)
    }
}
