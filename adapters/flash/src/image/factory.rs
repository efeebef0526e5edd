//! Makes the image that provisions a device.

use tallymark_core::UnixMillis;

use super::{
    PAGE_SIZES,
    bytes::{Access, Bytes, CutShort},
};
use crate::{
    FlashError,
    blocking::{journal::Journal, medium::Medium},
    geometry::{Kind, MAX_WORD, Plan, Region},
    record::{Buffer, Records, SMALL_BUFFER},
    store::{Room, StoreRecords, Table},
    wear::{shared_window_ms, worker_window_ms},
    window::{WorkerState, worker_plan},
};

/// The least that a store can be. The firmware's `upgrade` gives it the banks that suit its sizes.
type EmptyStore = Room<0, 1, 0, 0, 1, 0>;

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
    plan: Plan,
    region: Region,
}

impl WorkerImage {
    /// The sizes are those of the firmware's driver: `ERASE_SIZE` and `WRITE_SIZE`. An image for a
    /// write size of 1, 2, 4 or 8 bytes suits a driver with any of those.
    ///
    /// It has format 1, which the firmware of every release opens.
    pub fn new(page_size: u32, write_size: u32, pages: u32) -> Result<Self, GeometryError> {
        if !(1..=MAX_WORD).contains(&write_size) {
            return Err(GeometryError::WriteSize);
        }
        let divides = [write_size, PAGE_SIZES.start].map(|unit| page_size.is_multiple_of(unit));
        if !PAGE_SIZES.contains(&page_size) || divides != [true; 2] {
            return Err(GeometryError::PageSize);
        }
        let plan = worker_plan(page_size, write_size, write_size);
        Self::with_plan(Plan { newest: plan.older, ..plan }, pages)
    }

    /// The region of a [`SharedRegion`](crate::SharedRegion) instead, with an empty store.
    pub fn shared(self) -> Result<Self, GeometryError> {
        let Plan { page, write_size, .. } = self.plan;
        let mut plan = EmptyStore::plan(page, write_size, write_size);
        plan.min_bank_len = plan.newest.bank_len;
        let mut image = Self::with_plan(plan, self.region.len / page)?;
        // Two banks, which hold any store that fits the region.
        let half = image.region.len / page / 2 * page;
        (image.plan.newest.bank_len, image.plan.min_bank_len) = (half, half);
        Ok(image)
    }

    fn with_plan(plan: Plan, pages: u32) -> Result<Self, GeometryError> {
        let least = 2 * plan.min_bank_len / plan.page;
        if pages < least {
            return Err(GeometryError::TooFewPages { least });
        }
        let len = plan.page.checked_mul(pages).filter(|&len| len <= MAX_IMAGE_LEN);
        let region =
            len.and_then(|len| Region::new(0..len, plan.page, plan.min_bank_len, usize::MAX));
        Ok(Self { plan, region: region.ok_or(GeometryError::TooLarge)? })
    }

    /// The region's size in bytes.
    pub fn size(&self) -> u32 {
        self.region.len
    }

    /// The window that firmware has by default with this region. For a shared one it is about that.
    pub fn default_window_ms(&self) -> u32 {
        match self.plan.kind {
            Kind::Worker => worker_window_ms(&self.plan, self.region),
            Kind::Store => shared_window_ms(&self.plan, self.region),
        }
    }

    /// Fills `bytes`, which has the region's size, with a provisioned region.
    pub fn write(
        &self,
        bytes: &mut [u8],
        worker: u32,
        not_before: UnixMillis,
    ) -> Result<(), FlashError<CutShort>> {
        let state = WorkerState::new(worker, not_before);
        state.check()?;
        if self.plan.kind == Kind::Worker {
            return self.write_records(bytes, &state.records(2));
        }
        let mut table = Table::<EmptyStore>::new();
        table.put_worker(&state, 1)?;
        self.write_records(bytes, &StoreRecords::snapshot(&table))
    }

    /// The same with the device's credential, for a [shared](Self::shared) region; any other gives
    /// [`FlashError::Mismatch`]. It has no incarnation, so that each flashing of it leads to a new one.
    #[cfg(feature = "lending")]
    pub fn write_with_credential(
        &self,
        bytes: &mut [u8],
        worker: u32,
        not_before: UnixMillis,
        credential: &tallymark_core::lending::Credential,
    ) -> Result<(), FlashError<CutShort>> {
        let state = WorkerState::new(worker, not_before);
        state.check()?;
        if self.plan.kind == Kind::Worker {
            return Err(FlashError::Mismatch);
        }
        let mut table = Table::<Room<1, 1, 0, 0, 1, 1>>::new();
        table.put_worker(&state, 1)?;
        table.put_credential(credential)?;
        self.write_records(bytes, &StoreRecords::snapshot(&table))
    }

    fn write_records(
        &self,
        bytes: &mut [u8],
        records: &impl Records,
    ) -> Result<(), FlashError<CutShort>> {
        bytes.fill(0xFF);
        let medium = Bytes(Access::Write(bytes), self.plan);
        let (mut journal, buffer) =
            (Journal::new(medium, self.region), &mut Buffer([0; SMALL_BUFFER]).0);
        journal.format(records, buffer)?;
        // A programmer writes even the blank words, which some chips cannot write again. A spoiled
        // seal slot closes the bank, so firmware starts in one that it has erased itself.
        journal.medium.write(journal.head.seal_slot(), &[0]).map_err(FlashError::Driver)
    }
}
