//! Replaces a ring with another: in its own region, or in a new one.
//!
//! In its own region that is an ordinary switch of banks. A firmware that knows only the old region
//! cannot see a header in the new one, so a move seals the old bank first:
//!
//! 1. The first copy of the seal says `MOVED`. The old region takes no more changes.
//! 2. The first bank of the new ring is written. After a cut, this is done again from the old bank.
//! 3. The second copy of the seal is written. The old bank is never read again, even if the new is lost.

use core::ops::Range;

use super::{
    journal::{Journal, Outgoing, Target},
    maybe_async,
    medium::{Found, Medium, Outcome, Pair, Size},
};
use crate::{
    FlashError,
    bank::Bank,
    geometry::{Geometry, Region},
    record::{Records, tag},
};

/// A header has 16 bits for the wear, which must rise with each new ring. This leaves room for that.
const MAX_COUNTED_ERASES: u32 = 64_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seal {
    Blank,
    Spoiled,
    MoveBegun,
    Moved,
    Wiped,
    /// A later bank of its ring has taken over.
    Replaced,
}

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Whether the head has the newest format, and the size that suits the region.
    pub fn is_best(&self) -> bool {
        self.head.is_upgraded() && self.head.pages().len == self.first_bank(0).pages().len
    }

    /// Gives the region the newest format and the banks that suit it, unless it has them.
    pub async fn upgrade(&mut self, snapshot: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        if self.is_best() {
            return Ok(());
        }
        for _ in 0..self.head.header.banks() {
            let new = self.make_way(snapshot, buffer).await?;
            if self.try_ring(&new, snapshot, buffer).await? {
                return Ok(());
            }
        }
        Err(FlashError::WriteFailed)
    }

    /// Whether `old` has records that are still to be moved to this region. Its bank in force is then the head.
    pub async fn is_move_due(
        &mut self,
        old: Range<u32>,
        may_overlap: bool,
        buffer: &mut [u8],
    ) -> Outcome<bool, M> {
        let page = self.medium.plan().page;
        let old = Region::new(old, page, page, self.medium.capacity() as usize);
        let old = old.ok_or(FlashError::BadRegion)?;
        if old.overlaps(self.region) && !may_overlap {
            return Err(FlashError::Overlap);
        }
        let here = match self.mount(buffer).await {
            Err(error @ (FlashError::Driver(_) | FlashError::NewerFormat)) => return Err(error),
            mounted => mounted.ok().map(|()| self.head),
        };
        if here.is_some() {
            self.erase_straddling_header(old.start..old.end(), buffer).await?;
        }
        match self.find_head(old, buffer).await {
            Ok(()) => {}
            Err(error @ FlashError::Driver(_)) => return Err(error),
            Err(FlashError::NotProvisioned | FlashError::Foreign) => return Ok(false),
            // Another region has taken its pages.
            Err(FlashError::Mismatch) if !self.has_own_bank(old, buffer).await? => {
                return Ok(false);
            }
            Err(error) => return here.map(|_| false).ok_or(error),
        }
        let there = self.head;
        match (here, self.read_seal(buffer).await?) {
            (_, Seal::Wiped) | (Some(_), Seal::Moved | Seal::Replaced) => Ok(false),
            // This region was provisioned anew, while the old one has the real records.
            (Some(here), _)
                if here.start != there.start
                    && here.header.prior_erases() <= there.header.prior_erases() =>
            {
                Err(FlashError::BothInUse)
            }
            (Some(_), _) => self.end_move(buffer).await.map(|()| false),
            (None, Seal::Moved) => Err(FlashError::Moved),
            (None, Seal::Replaced) => Err(FlashError::Damaged),
            (None, _) => self.vacate(old, may_overlap, buffer).await.map(|()| true),
        }
    }

    /// Moves `snapshot`, the records of the head, from `old` to this region.
    pub async fn move_here(
        &mut self,
        old: Range<u32>,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let mut failure = FlashError::WriteFailed;
        for _ in 0..2 * self.head.header.banks() + 2 {
            // A move that was begun with other sizes may have no bank that lies clear.
            match (self.read_seal(buffer).await?, self.successor()) {
                (Seal::Blank, _) => {}
                (Seal::MoveBegun, Some(new)) => {
                    let head = self.head;
                    if self.try_ring(&new, snapshot, buffer).await? {
                        self.erase_straddling_header(old, buffer).await?;
                        self.head = head;
                        return self.end_move(buffer).await;
                    }
                }
                _ => {
                    // As `mount` would. A programmer may have written even its blank slots.
                    self.head.close();
                    self.switch(Target::Next, snapshot, buffer).await?;
                }
            }
            self.make_way(snapshot, buffer).await?;
            self.erase_unsealed(&old, buffer).await?;
            if let Err(error) = self.write_moved(0, buffer).await {
                failure = error;
            }
        }
        Err(failure)
    }

    /// Switches to the ring of `new`. If all of its banks that lie clear of the head are worn, this
    /// takes a step in the old ring instead, to clear others, and gives false.
    async fn try_ring(
        &mut self,
        new: &Bank<M>,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<bool, M> {
        let old = self.head;
        let Err(failure) = self.switch(Target::Other(new), snapshot, buffer).await else {
            return Ok(true);
        };
        match self.find_head(self.region, buffer).await {
            Err(FlashError::Driver(_)) => return Err(failure),
            Ok(()) if self.head.header.rank() > old.header.rank() => return Err(failure),
            _ => self.head = old,
        }
        self.head.close();
        self.switch(Target::Next, snapshot, buffer).await.map(|()| false)
    }

    /// Goes round the old ring until a bank of the new one lies clear of the head, and gives that bank.
    async fn make_way(
        &mut self,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<Bank<M>, M> {
        if !snapshot.fit(self.first_bank(0).geometry(), buffer) {
            return Err(FlashError::Full);
        }
        // Twice round, since a switch passes over a bank if it cannot seal the one before it.
        for _ in 0..2 * self.head.header.banks() {
            match self.successor() {
                Some(new) => return Ok(new),
                None => self.switch(Target::Next, snapshot, buffer).await?,
            }
        }
        Err(FlashError::BadRegion)
    }

    /// The first bank of a new ring that lies clear of the head.
    fn successor(&self) -> Option<Bank<M>> {
        let old = &self.head.header;
        let erases = old.erases().min(MAX_COUNTED_ERASES).max(old.prior_erases() + 1);
        let mut new = self.first_bank(u16::try_from(erases).ok()?.into());
        for _ in 0..new.header.banks() {
            if !new.pages().overlaps(self.head.pages()) {
                new.header.restart_sequence();
                return Some(new);
            }
            new.advance();
        }
        None
    }

    /// Finishes the head's seal, if its move was begun.
    async fn end_move(&mut self, buffer: &mut [u8]) -> Outcome<(), M> {
        // In regions that overlap, the new ring may have taken its pages by now.
        if !self.has_header(self.head.start, self.head.header.rank(), buffer).await?
            || self.read_seal(buffer).await? != Seal::MoveBegun
        {
            return Ok(());
        }
        match self.write_moved(1, buffer).await {
            // Any mark will do.
            Err(error) if self.read_seal(buffer).await? == Seal::MoveBegun => Err(error),
            _ => Ok(()),
        }
    }

    /// Writes the first copy of the head's seal (0) or the second (1).
    async fn write_moved(&mut self, copy: u32, buffer: &mut [u8]) -> Outcome<(), M> {
        let Outgoing { seal, size, .. } = Outgoing::of(&self.head);
        buffer.iter_mut().take(1).for_each(|first| *first = tag::MOVED);
        self.medium.write_copy(seal + copy * size.padded, size, buffer).await
    }

    async fn read_seal(&mut self, buffer: &mut [u8]) -> Outcome<Seal, M> {
        self.read_seal_of(self.head.geometry(), self.head.start, buffer).await
    }

    /// Reads the seal of the bank at `start`.
    pub async fn read_seal_of(
        &mut self,
        geometry: Geometry,
        start: u32,
        buffer: &mut [u8],
    ) -> Outcome<Seal, M> {
        let (seal, size) = (start + geometry.seal_slot(), Size::of_record(geometry));
        Ok(match self.medium.read_pair(seal, size, buffer).await? {
            Pair::Blank => Seal::Blank,
            Pair::Torn => Seal::Spoiled,
            Pair::OneCopy | Pair::Whole if buffer.first() == Some(&tag::MOVED) => {
                match self.medium.read_copy(seal + size.padded, size, buffer).await? {
                    Found::Blank => Seal::MoveBegun,
                    _ => Seal::Moved,
                }
            }
            Pair::OneCopy | Pair::Whole if buffer.first() == Some(&tag::WIPED) => Seal::Wiped,
            _ => Seal::Replaced,
        })
    }
}
