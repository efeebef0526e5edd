//! Clears the way for a move: no bank that is left behind may seem to be in force, and none that is
//! in use may be written over.

use core::ops::Range;

use super::{
    journal::{Journal, Outgoing},
    maybe_async,
    medium::{Medium, Outcome},
    relocate::Seal,
};
use crate::{FlashError, bank::Bank, geometry::Region, header::Header};

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Refuses to move onto banks that are neither those of `old` nor left from before it. If it
    /// `may_overlap`, it takes the pages of a region that has itself been moved.
    pub async fn vacate(
        &mut self,
        old: Region,
        may_overlap: bool,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let (plan, prior_erases) = (self.medium.plan(), self.head.header.prior_erases());
        // First it only looks. The bank whose seal tells of the move is erased last.
        for erases_newest in [None, Some(false), Some(true)] {
            for start in (self.region.start..self.region.end()).step_by(plan.page as usize) {
                let page = Region { start, len: plan.page };
                if old.overlaps(page) || !self.read_header(start, buffer).await? {
                    continue;
                }
                let header = Header::decode(buffer);
                if header.is_of(plan.kind) && header.prior_erases() < prior_erases {
                    continue;
                }
                let newest =
                    self.moved_bank(header, start, buffer).await?.ok_or(FlashError::Mismatch)?;
                if !may_overlap {
                    return Err(FlashError::Overlap);
                } else if erases_newest == Some(newest == start) {
                    self.medium.erase_and_check(page, buffer).await?;
                }
            }
        }
        Ok(())
    }

    /// Whether `region` has a bank for this purpose.
    pub async fn has_own_bank(&mut self, region: Region, buffer: &mut [u8]) -> Outcome<bool, M> {
        let plan = self.medium.plan();
        for start in (region.start..region.end()).step_by(plan.page as usize) {
            if self.read_header(start, buffer).await? && Header::decode(buffer).is_of(plan.kind) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Erases the header of each bank in `old` that lacks its seal, but for the head's. Such a bank
    /// would seem to be in force there once the new ring has taken the head's pages.
    pub async fn erase_unsealed(&mut self, old: &Range<u32>, buffer: &mut [u8]) -> Outcome<(), M> {
        let (plan, region) =
            (self.medium.plan(), Region { start: old.start, len: old.end - old.start });
        for start in old.clone().step_by(plan.page as usize) {
            if start != self.head.start
                && self.read_header(start, buffer).await?
                && let header = Header::decode(buffer)
                && header.difference(&plan, region, start).is_none()
                && let Outgoing { seal, size, .. } = Outgoing::of(&Bank::<M>::new(header, start))
                && !self.medium.read_pair(seal, size, buffer).await?.is_readable()
            {
                // A worn page must not stop the move.
                let _ = self.medium.erase(start, start + plan.page).await;
            }
        }
        Ok(())
    }

    /// Erases the header of an earlier ring's bank in `old` that starts before this region and
    /// ends inside it. The head's ring will erase its seal, and it would then seem to be in force.
    pub async fn erase_straddling_header(
        &mut self,
        old: Range<u32>,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let len = self.medium.plan().page;
        for start in (old.start..old.end.min(self.region.start)).step_by(len as usize) {
            if self.read_header(start, buffer).await?
                && let header = Header::decode(buffer)
                && header.geometry().bank_len > self.region.start - start
                && header.prior_erases() < self.head.header.prior_erases()
            {
                let _ = self.medium.erase(start, start + len).await;
            }
        }
        Ok(())
    }

    /// Where the newest bank of another ring starts, if that ring has been moved. `header` is that of its bank at `at`.
    async fn moved_bank(
        &mut self,
        header: Header,
        at: u32,
        buffer: &mut [u8],
    ) -> Outcome<Option<u32>, M> {
        let len = header.geometry().bank_len;
        let start = header.bank().checked_mul(len).and_then(|before| at.checked_sub(before));
        let end = start.and_then(|start| start.checked_add(header.banks().checked_mul(len)?));
        let is_readable = |&(_, end): &_| {
            header.is_sound() && !header.is_newer() && end <= self.medium.capacity()
        };
        let Some((start, end)) = start.zip(end).filter(is_readable) else { return Ok(None) };
        let mut newest = (header.rank(), at);
        for at in (start..end).step_by(len as usize) {
            if self.read_header(at, buffer).await? && Header::decode(buffer).is_in_ring_of(&header)
            {
                newest = newest.max((Header::decode(buffer).rank(), at));
            }
        }
        let seal = self.read_seal_of(header.geometry(), newest.1, buffer).await?;
        Ok((seal == Seal::Moved).then_some(newest.1))
    }
}
