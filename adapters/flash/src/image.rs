//! Regions as plain bytes, for the factory and for reading dumps.

use core::ops::Range;

use tallymark_core::UnixMillis;

pub use crate::record::Value;
use crate::{
    FlashError, Identity,
    blocking::{journal::Journal, medium::Medium},
    geometry::{Kind, MAX_WORD, Region, Shape},
    header::{HEADER_LEN, Header},
    record::{self, Buffer, LARGE, SMALL, WORKER_LEN},
    wear::default_window_ms,
};

/// The smallest and the largest page that an image can have.
const PAGE_SIZES: Range<u32> = 64..(1 << 24) + 1;

const MAX_IMAGE_LEN: u32 = 64 << 20;

/// No region can have these sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum GeometryError {
    #[error("the write size is from 1 to 32 bytes")]
    WriteSize,
    #[error("the page size is a multiple of 64 and of the write size, up to 16 MiB")]
    PageSize,
    #[error("a region needs at least {least} such pages")]
    TooFewPages { least: u32 },
    #[error("a region has at most 64 MiB, and 65,535 banks")]
    TooLarge,
}

/// A region reaches past the end of its image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CutShort;

/// The region of a [`FlashWorker`](crate::FlashWorker), for a chip that is not at hand.
#[derive(Clone, Copy, Debug)]
pub struct WorkerImage {
    shape: Shape,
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
        let shape = Shape::new(Kind::Worker, write_size, page_size, WORKER_LEN, 1);
        let least = 2 * shape.bank_len / page_size;
        if pages < least {
            return Err(GeometryError::TooFewPages { least });
        }
        let len = page_size
            .checked_mul(pages)
            .filter(|&len| len <= MAX_IMAGE_LEN)
            .ok_or(GeometryError::TooLarge)?;
        let region = Region::new(&shape, 0..len, usize::MAX).ok_or(GeometryError::TooLarge)?;
        Ok(Self { shape, region, len })
    }

    /// The region's size in bytes.
    pub fn size(&self) -> u32 {
        self.len
    }

    /// The window that firmware has by default with this region.
    pub fn default_window_ms(&self) -> u32 {
        default_window_ms(&self.shape, self.region.banks)
    }

    /// Fills `bytes`, which has the region's size, with a provisioned region.
    pub fn write(
        &self,
        bytes: &mut [u8],
        worker: u32,
        not_before: UnixMillis,
    ) -> Result<(), FlashError<CutShort>> {
        let mut record = Buffer([0; SMALL]);
        Identity { worker, window_end: not_before }.encode(&mut record.0)?;
        bytes.fill(0xFF);
        let mut journal =
            Journal { medium: Bytes(Access::Write(bytes), self.shape), region: self.region };
        journal.wipe()?;
        let mut head = journal.format()?;
        journal.append(&mut head, &mut record.0)?;
        // A programmer writes even the blank words, which some chips cannot write again. A spoiled
        // seal slot closes the bank, so firmware starts in one that it has erased itself.
        journal.medium.write(self.shape.seal_slot(), &[0]).map_err(FlashError::Driver)
    }
}

/// A region that [`find_region`] found.
#[derive(Clone, Copy, Debug)]
pub struct FoundRegion {
    start: usize,
    header: Header,
}

/// How worn a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wear {
    /// How often its most worn page was erased, leaving out erases that a power cut spoiled.
    pub erases: u32,
}

/// A record of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record<'a> {
    /// A worker region's.
    Worker(Identity),
    /// A store's: a name and its state.
    Entry(&'a str, Value),
}

/// The first region with a bank at or after `from` in a dump.
pub fn find_region(dump: &[u8], from: usize) -> Option<FoundRegion> {
    (from..dump.len()).find_map(|at| {
        let copy = dump.get(at..)?;
        let header = Header::decode(copy).filter(|_| record::verify(copy, HEADER_LEN).is_some())?;
        let copy_len = header.shape().map_or(0, |shape| shape.padded(HEADER_LEN) as usize);
        let has_twin =
            copy.get(copy_len..).and_then(|twin| record::verify(twin, HEADER_LEN)).is_some();
        // Alone and that far into a page, it is the second copy of a header whose first is damaged.
        let is_second = !has_twin && at % PAGE_SIZES.start as usize == copy_len;
        let bank_start = if is_second { at - copy_len } else { at };
        let before = header.shape().map_or(0, |shape| shape.bank_len as usize);
        let start = bank_start.checked_sub(before.checked_mul(header.bank().into())?);
        Some(FoundRegion { start: start.unwrap_or(bank_start), header })
    })
}

impl FoundRegion {
    /// Where it is in the dump.
    pub fn range(&self) -> Range<usize> {
        let len =
            |shape: Shape| (shape.bank_len as usize).saturating_mul(self.header.banks().into());
        let len = self.header.shape().map_or(0, len).max(PAGE_SIZES.start as usize);
        self.start..self.start.saturating_add(len)
    }

    /// Whether it is a store's, not a worker's.
    pub fn is_store(&self) -> bool {
        self.header.shape().is_some_and(|shape| shape.kind == Kind::Store)
    }

    /// Visits the records as firmware would read them, so that a later one replaces an earlier.
    /// Those that can be read are visited even if the outcome is [`FlashError::Damaged`].
    pub fn read(
        &self,
        dump: &[u8],
        mut visit: impl FnMut(Record<'_>),
    ) -> Result<Wear, FlashError<CutShort>> {
        if self.header.is_newer() {
            return Err(FlashError::NewerFormat);
        }
        let shape = self.header.shape().ok_or(FlashError::Mismatch)?;
        let bytes = dump.get(self.range()).ok_or(FlashError::Driver(CutShort))?;
        let len = u32::try_from(bytes.len()).map_err(|_| FlashError::Mismatch)?;
        let region = Region::new(&shape, 0..len, bytes.len()).ok_or(FlashError::Mismatch)?;
        let mut journal = Journal { medium: Bytes(Access::Read(bytes), shape), region };
        let head = journal.mount(&mut Buffer([0; LARGE]).0, |record| {
            let entry = || Value::decode(record).map(|(name, value)| Record::Entry(name, value));
            visit(
                Identity::decode(record)
                    .map(Record::Worker)
                    .or_else(entry)
                    .ok_or(FlashError::Damaged)?,
            );
            Ok(())
        })?;
        Ok(Wear { erases: head.sequence / u32::from(region.banks) + 1 })
    }
}

struct Bytes<'a>(Access<'a>, Shape);

enum Access<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

impl Bytes<'_> {
    fn part_mut(&mut self, at: u32, len: usize) -> Result<&mut [u8], CutShort> {
        let Access::Write(all) = &mut self.0 else { return Err(CutShort) };
        all.get_mut(at as usize..).and_then(|rest| rest.get_mut(..len)).ok_or(CutShort)
    }
}

impl Medium for Bytes<'_> {
    type Error = CutShort;

    fn shape(&self) -> Shape {
        self.1
    }

    fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), CutShort> {
        let all = match &self.0 {
            Access::Read(all) => *all,
            Access::Write(all) => all,
        };
        let part = all.get(at as usize..).and_then(|rest| rest.get(..bytes.len()));
        bytes.copy_from_slice(part.ok_or(CutShort)?);
        Ok(())
    }

    fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), CutShort> {
        self.part_mut(at, bytes.len()).map(|part| part.copy_from_slice(bytes))
    }

    fn erase(&mut self, from: u32, to: u32) -> Result<(), CutShort> {
        self.part_mut(from, (to - from) as usize).map(|part| part.fill(0xFF))
    }
}
