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
    journal::Journal,
    maybe_async,
    medium::{Found, Medium, Outcome, Pair, Size},
};
use crate::{
    FlashError,
    bank::Bank,
    geometry::Region,
    record::{Records, tag},
};

/// A header has 16 bits for the wear, which must rise with each new ring. This leaves room for that.
const MAX_COUNTED_ERASES: u32 = 64_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seal {
    Blank,
    Spoiled,
    MoveBegun,
    Final,
}

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Whether `head` has the newest format, and the size that suits the region.
    pub fn is_best(&self, head: &Bank) -> bool {
        head.is_upgraded() && head.pages().len == self.first_bank(0).pages().len
    }

    /// Gives the region the newest format and the banks that suit it, unless it has them.
    pub async fn upgrade(
        &mut self,
        head: &mut Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        if self.is_best(head) {
            return Ok(());
        }
        let mut new = self.make_way(head, snapshot, buffer).await?;
        self.switch(Some(*head), &mut new, snapshot, buffer).await?;
        *head = new;
        Ok(())
    }

    /// The bank in force in `old`, if its records are still to be moved to this region.
    pub async fn bank_to_move(
        &mut self,
        old: Range<u32>,
        buffer: &mut [u8],
    ) -> Outcome<Option<Bank>, M> {
        let page = self.medium.plan().page;
        let old = Region::new(old, page, page, self.medium.capacity() as usize);
        let old = old.ok_or(FlashError::BadRegion)?;
        let source = match self.newest_bank(old, buffer).await {
            Ok(bank) => Ok((bank, self.seal_of(&bank, buffer).await?)),
            Err(error @ FlashError::Driver(_)) => return Err(error),
            Err(error) => Err(error),
        };
        match (self.mount(buffer).await, source) {
            (Err(error @ (FlashError::Driver(_) | FlashError::NewerFormat)), _) => Err(error),
            // This region was provisioned anew, while the old one has the real records.
            (Ok(head), Ok((bank, Seal::Blank | Seal::Spoiled | Seal::MoveBegun)))
                if bank.start != head.start
                    && bank.header.prior_erases() >= head.header.prior_erases() =>
            {
                Err(FlashError::AlreadyProvisioned)
            }
            (Ok(_), Ok((bank, Seal::MoveBegun))) => {
                self.end_move(&bank, buffer).await.map(|()| None)
            }
            (Ok(_), _) | (_, Err(FlashError::NotProvisioned | FlashError::Foreign)) => Ok(None),
            (Err(_), Ok((_, Seal::Final))) => Err(FlashError::Damaged),
            (Err(_), Ok((bank, _))) => {
                self.check_vacant(&bank, old, buffer).await.map(|()| Some(bank))
            }
            (Err(_), Err(error)) => Err(error),
        }
    }

    /// Moves `snapshot`, the records of `old`, to this region.
    pub async fn move_here(
        &mut self,
        mut old: Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let mut failure = FlashError::WriteFailed;
        for _ in 0..2 * old.header.banks() + 2 {
            let seal = self.seal_of(&old, buffer).await?;
            if seal == Seal::MoveBegun {
                let mut new = self.successor(&old).ok_or(FlashError::Moved)?;
                self.switch(Some(old), &mut new, snapshot, buffer).await?;
                return self.end_move(&old, buffer).await;
            } else if seal != Seal::Blank {
                self.renew(&mut old, snapshot, buffer).await?;
            }
            self.make_way(&mut old, snapshot, buffer).await?;
            buffer.iter_mut().take(1).for_each(|first| *first = tag::MOVED);
            let size = Size::of_record(old.geometry());
            if let Err(error) = self.medium.write_copy(old.seal_slot(), size, buffer).await {
                failure = error;
            }
        }
        Err(failure)
    }

    /// Goes round the old ring until a bank of the new one lies clear of `head`, and gives that bank.
    async fn make_way(
        &mut self,
        head: &mut Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<Bank, M> {
        if !snapshot.fit(self.first_bank(0).geometry(), buffer) {
            return Err(FlashError::Full);
        }
        for _ in 0..head.header.banks() {
            match self.successor(head) {
                Some(new) => return Ok(new),
                None => self.renew(head, snapshot, buffer).await?,
            }
        }
        Err(FlashError::BadRegion)
    }

    /// The first bank of a new ring that lies clear of `old`.
    fn successor(&self, old: &Bank) -> Option<Bank> {
        let erases = old.header.erases().min(MAX_COUNTED_ERASES).max(old.header.prior_erases() + 1);
        let mut new = self.first_bank(u16::try_from(erases).ok()?.into());
        for _ in 0..new.header.banks() {
            if !new.pages().overlaps(old.pages()) {
                new.header.restart_sequence();
                return Some(new);
            }
            new.advance();
        }
        None
    }

    /// Refuses to move onto banks that are neither those of `old` nor left from before it.
    async fn check_vacant(
        &mut self,
        bank: &Bank,
        old: Region,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let plan = self.medium.plan();
        for start in (self.region.start..self.region.end()).step_by(plan.page as usize) {
            if !old.overlaps(Region { start, len: plan.page })
                && let Some(header) = self.read_header(start, buffer).await?
                && !(header.is_of(plan.kind) && header.prior_erases() < bank.header.prior_erases())
            {
                return Err(FlashError::Mismatch);
            }
        }
        Ok(())
    }

    async fn end_move(&mut self, old: &Bank, buffer: &mut [u8]) -> Outcome<(), M> {
        // In regions that overlap, the new ring may have taken the old bank's pages by now.
        let header = self.read_header(old.start, buffer).await?;
        if header.is_none_or(|header| header.rank() != old.header.rank())
            || self.seal_of(old, buffer).await? != Seal::MoveBegun
        {
            return Ok(());
        }
        buffer.iter_mut().take(1).for_each(|first| *first = tag::MOVED);
        let size = Size::of_record(old.geometry());
        match self.medium.write_copy(old.seal_slot() + size.padded, size, buffer).await {
            // Any mark will do.
            Err(error) if self.seal_of(old, buffer).await? == Seal::MoveBegun => Err(error),
            _ => Ok(()),
        }
    }

    async fn seal_of(&mut self, bank: &Bank, buffer: &mut [u8]) -> Outcome<Seal, M> {
        Ok(match self.read_seal(bank, buffer).await? {
            Pair::Blank => Seal::Blank,
            Pair::Torn => Seal::Spoiled,
            Pair::OneCopy if buffer.first() == Some(&tag::MOVED) => {
                let size = Size::of_record(bank.geometry());
                match self.medium.read_copy(bank.seal_slot() + size.padded, size, buffer).await? {
                    Found::Blank => Seal::MoveBegun,
                    _ => Seal::Final,
                }
            }
            _ => Seal::Final,
        })
    }
}
