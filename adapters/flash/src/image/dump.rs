//! Finds and reads the regions in a dump.

use core::ops::Range;

use super::{
    PAGE_SIZES, Value,
    bytes::{Access, Bytes, CutShort},
};
use crate::{
    FlashError, Identity,
    blocking::journal::Journal,
    geometry::{Geometry, Kind, Region},
    header::{HEADER_LEN, Header},
    record::{self, Buffer, LARGE_BUFFER},
};

/// A region that [`find_region`] found.
#[derive(Clone, Copy, Debug)]
pub struct FoundRegion {
    start: usize,
    header: Header,
}

/// How worn a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Wear {
    /// How often its most worn page was erased, leaving out erases that a power cut spoiled.
    pub erases: u32,
}

/// A record of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
        let copy_len = header.geometry().map_or(0, |geometry| geometry.padded(HEADER_LEN) as usize);
        let has_twin =
            copy.get(copy_len..).and_then(|twin| record::verify(twin, HEADER_LEN)).is_some();
        // Alone and that far into a page, it is the second copy of a header whose first is damaged.
        let is_second = !has_twin && at % PAGE_SIZES.start as usize == copy_len;
        let bank_start = if is_second { at - copy_len } else { at };
        let before = header.geometry().map_or(0, |geometry| geometry.bank_len as usize);
        let start = bank_start.checked_sub(before.checked_mul(header.bank().into())?);
        // A region that ended before its own bank would be found again and again.
        let start = start.filter(|_| header.bank() < header.banks());
        Some(FoundRegion { start: start.unwrap_or(bank_start), header })
    })
}

impl FoundRegion {
    /// Where it is in the dump.
    pub fn range(&self) -> Range<usize> {
        let len = |geometry: Geometry| {
            (geometry.bank_len as usize).saturating_mul(self.header.banks().into())
        };
        let len = self.header.geometry().map_or(0, len).max(PAGE_SIZES.start as usize);
        self.start..self.start.saturating_add(len)
    }

    /// Whether it is a store's, not a worker's.
    pub fn is_store(&self) -> bool {
        self.header.geometry().is_some_and(|geometry| geometry.kind == Kind::Store)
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
        let geometry = self.header.geometry().ok_or(FlashError::Mismatch)?;
        let bytes = dump.get(self.range()).ok_or(FlashError::Driver(CutShort))?;
        let len = u32::try_from(bytes.len()).map_err(|_| FlashError::Mismatch)?;
        let region = Region::new(&geometry, 0..len, bytes.len()).ok_or(FlashError::Mismatch)?;
        let mut journal = Journal { medium: Bytes(Access::Read(bytes), geometry), region };
        let head = journal.mount(&mut Buffer([0; LARGE_BUFFER]).0, |record| {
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
