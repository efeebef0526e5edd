//! A slice that stands in for a chip.

use crate::{
    bank::Banks,
    blocking::medium::Medium,
    geometry::{Geometry, Plan},
};

/// A region reaches past the end of its image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CutShort;

pub(super) struct Bytes<'a>(pub Access<'a>, pub Plan);

pub(super) enum Access<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

impl Bytes<'_> {
    fn all(&self) -> &[u8] {
        match &self.0 {
            Access::Read(all) => all,
            Access::Write(all) => all,
        }
    }

    fn part_mut(&mut self, at: u32, len: usize) -> Result<&mut [u8], CutShort> {
        let Access::Write(all) = &mut self.0 else { return Err(CutShort) };
        all.get_mut(at as usize..).and_then(|rest| rest.get_mut(..len)).ok_or(CutShort)
    }
}

impl Banks for Bytes<'_> {
    const FIXED: Option<Geometry> = None;
}

impl Medium for Bytes<'_> {
    type Error = CutShort;

    fn plan(&self) -> Plan {
        self.1
    }

    fn capacity(&self) -> u32 {
        self.all().len().try_into().unwrap_or(u32::MAX)
    }

    fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), CutShort> {
        let part = self.all().get(at as usize..).and_then(|rest| rest.get(..bytes.len()));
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
