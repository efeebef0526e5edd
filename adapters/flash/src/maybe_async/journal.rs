//! A log of records in a ring of banks.
//!
//! Records are appended to the bank whose header has the highest rank. When it is full or fails, the
//! next is erased, a snapshot of the live records is written there, and its header is written last, so
//! a cut before that leaves the old bank in force. The old bank is then sealed: if it ever seems the
//! newest again, its successor was lost, and that is an error rather than an older state.
//! A bank takes changes only once the one before it is sealed; failing that, it counts as full.

use core::{marker::PhantomData, ops::Range};

use super::{
    NorFlash, maybe_async,
    medium::{Chip, Medium, Outcome, Pair, Purpose, Size},
};
use crate::{
    FlashError,
    bank::Bank,
    geometry::Region,
    header::{HEADER_LEN, Header},
    record::{Records, tag},
};

#[derive(Debug)]
pub(crate) struct Journal<M> {
    pub medium: M,
    pub region: Region,
}

impl<F: NorFlash, P: Purpose<F>> Journal<Chip<F, P>> {
    pub fn on_chip(flash: F, range: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let region = Region::new(range, P::PLAN.page, P::PLAN.min_bank_len, flash.capacity());
        Ok(Self { region: region.ok_or(FlashError::BadRegion)?, medium: Chip(flash, PhantomData) })
    }
}

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Starts a ring in a region that is blank or foreign. `nothing` has no records, since records
    /// without a header would look like damage after a cut.
    pub async fn format(&mut self, nothing: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        self.switch(None, &mut self.first_bank(0), nothing, buffer).await
    }

    /// The first bank of a new ring, with the geometry that suits the region now.
    pub fn first_bank(&self, prior_erases: u32) -> Bank {
        let plan = self.medium.plan();
        let geometry = plan.geometry_for(self.region);
        let banks = self.region.banks(geometry.bank_len);
        Bank::new(Header::first(plan.kind, geometry, banks, prior_erases), self.region.start)
    }

    /// Appends `changes`, or else starts another bank with `snapshot`, which includes them.
    pub async fn commit<R: Records>(
        &mut self,
        head: &mut Bank,
        changes: &R,
        snapshot: &R,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        match self.append(head, changes, buffer).await {
            Ok(()) => Ok(()),
            Err(_) => self.renew(head, snapshot, buffer).await,
        }
    }

    /// Replaces all records with `snapshot` in one step, in the next bank of the ring.
    pub async fn renew(
        &mut self,
        head: &mut Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let old = *head;
        head.advance();
        self.switch(Some(old), head, snapshot, buffer).await
    }

    /// Puts `new` in force with `snapshot`, or the first bank after it that works.
    pub async fn switch(
        &mut self,
        mut old: Option<Bank>,
        new: &mut Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        if let Some(old) = old.as_ref().filter(|old| !old.is_full()) {
            // A torn header can read as invalid at one boot and as valid at the next. So the old
            // bank must take nothing more, which a spoiled last slot sees to.
            buffer.iter_mut().for_each(|byte| *byte = 0);
            let spoiled = buffer.get(..old.slot_len() as usize / 2).unwrap_or_default();
            let _ = self.medium.write(old.seal_slot() - old.slot_len(), spoiled).await;
        }
        let mut outcome = Err(FlashError::WriteFailed);
        // Twice round, since a bank may serve only to seal the one before it.
        for _ in 0..2 * new.header.banks() {
            if !old.as_ref().is_some_and(|old| old.pages().overlaps(new.pages())) {
                outcome = self.fill(new, snapshot, buffer).await;
                let header = self.read_header(new.start, buffer).await?;
                if header.is_some_and(|header| header.rank() == new.header.rank()) {
                    if let Some(old) = &old {
                        outcome = outcome.and(self.seal(old, buffer).await);
                    }
                    if outcome.is_ok() {
                        return outcome;
                    }
                    old = Some(*new);
                }
            }
            new.advance();
        }
        outcome.and(Err(FlashError::WriteFailed))
    }

    pub async fn wipe(&mut self) -> Outcome<(), M> {
        self.medium.erase_and_check(self.region).await
    }

    pub async fn read_slot(&mut self, bank: &Bank, at: u32, buffer: &mut [u8]) -> Outcome<Pair, M> {
        self.medium.read_pair(at, Size::of_record(bank.geometry()), buffer).await
    }

    pub async fn read_seal(&mut self, bank: &Bank, buffer: &mut [u8]) -> Outcome<Pair, M> {
        self.read_slot(bank, bank.seal_slot(), buffer).await
    }

    async fn fill(
        &mut self,
        bank: &mut Bank,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        // Even if it reads as blank: an erase that was cut can leave it so, and unfit to write.
        self.medium.erase_and_check(bank.pages()).await?;
        self.append(bank, snapshot, buffer).await?;
        bank.header.encode(buffer);
        self.medium.write_pair(bank.start, Size::new(bank.geometry(), HEADER_LEN), buffer).await
    }

    async fn append(
        &mut self,
        bank: &mut Bank,
        records: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let mut records = records.clone();
        while records.next(bank.geometry(), buffer) {
            if bank.is_full() {
                return Err(FlashError::Full);
            }
            let at = bank.next;
            bank.next += bank.slot_len();
            self.medium.write_pair(at, Size::of_record(bank.geometry()), buffer).await?;
        }
        Ok(())
    }

    async fn seal(&mut self, bank: &Bank, buffer: &mut [u8]) -> Outcome<(), M> {
        match self.read_seal(bank, buffer).await? {
            Pair::Blank => {
                buffer.iter_mut().take(1).for_each(|first| *first = tag::SEAL);
                let size = Size::of_record(bank.geometry());
                self.medium.write_pair(bank.seal_slot(), size, buffer).await
            }
            pair if pair.is_readable() => Ok(()),
            _ => Err(FlashError::WriteFailed),
        }
    }
}
