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
    /// The bank in force, once it has been found and until a call fails or is cut short.
    pub head: Bank<M>,
}

/// The bank that a switch tries first.
pub(crate) enum Target<'a, M> {
    /// The head, in a region where no bank is in force.
    Head,
    /// The one after the head.
    Next,
    /// One of another ring.
    Other(&'a Bank<M>),
}

impl<F: NorFlash, P: Purpose<F>> Journal<Chip<F, P>> {
    #[inline(always)]
    pub fn on_chip(flash: F, range: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let region = Region::new(range, P::PLAN.page, P::PLAN.min_bank_len, flash.capacity());
        Ok(Self::new(Chip(flash, PhantomData), region.ok_or(FlashError::BadRegion)?))
    }
}

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    #[inline(always)]
    pub fn new(medium: M, region: Region) -> Self {
        let head = first_bank(&medium, region, 0);
        Self { medium, region, head }
    }

    /// Starts a ring in a region that is blank or foreign. Firmware gives it no `records`, since
    /// records without a header would look like damage after a cut.
    pub async fn format(&mut self, records: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        let target = match self.find_head(self.region, buffer).await {
            // The one that says that the region is wiped.
            Ok(()) => Target::Next,
            Err(FlashError::NotProvisioned | FlashError::Foreign) => {
                self.head = self.first_bank(0);
                Target::Head
            }
            Err(error) => return Err(error),
        };
        self.switch(target, records, buffer).await
    }

    /// The first bank of a new ring, with the geometry that suits the region now.
    #[inline(always)]
    pub fn first_bank(&self, prior_erases: u32) -> Bank<M> {
        first_bank(&self.medium, self.region, prior_erases)
    }

    /// Appends `records` to the head. After a failure, the next step is a [switch](Self::switch).
    pub async fn append(&mut self, records: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        let (mut records, head) = (records.clone(), &mut self.head);
        while records.next(head.geometry(), buffer) {
            if head.is_full() {
                return Err(FlashError::Full);
            }
            let at = head.next;
            head.next += head.slot_len();
            self.medium.write_pair(at, Size::of_record(head.geometry()), buffer).await?;
        }
        Ok(())
    }

    /// Replaces all records with `snapshot` in one step, in `target` or the first bank after it that works.
    pub async fn switch(
        &mut self,
        target: Target<'_, M>,
        snapshot: &impl Records,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        let mut old = (!matches!(target, Target::Head)).then(|| Outgoing::of(&self.head));
        if let Some(Outgoing { seal, size, .. }) = old.filter(|_| !self.head.is_full()) {
            // A torn header can read as invalid at one boot and as valid at the next. So the old
            // bank must take nothing more, which a spoiled last slot sees to.
            self.medium.spoil(seal - 2 * size.padded, size, buffer).await;
        }
        match target {
            Target::Head => {}
            Target::Next => self.head.advance(),
            Target::Other(bank) => self.head = *bank,
        }
        let mut failure = FlashError::WriteFailed;
        // Twice round, since a bank may serve only to seal the one before it.
        for _ in 0..2 * self.head.header.banks() {
            if !old.is_some_and(|old| old.pages.overlaps(self.head.pages())) {
                let mut outcome = self.fill(snapshot, buffer).await;
                if self.has_header(self.head.start, self.head.header.rank(), buffer).await? {
                    if let Some(old) = old {
                        outcome = outcome.and(self.seal(old, buffer).await);
                    }
                    old = Some(Outgoing::of(&self.head));
                } else {
                    outcome = outcome.and(Err(FlashError::WriteFailed));
                }
                let Err(error) = outcome else { return Ok(()) };
                failure = error;
            }
            self.head.advance();
        }
        Err(failure)
    }

    /// What a worn page keeps would pass for damage, so a later ring then says that the region is
    /// wiped. `nothing` has no records.
    pub async fn wipe(&mut self, nothing: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        let (len, mut is_blank, mut prior_erases) = (self.medium.plan().page, true, 0);
        for start in (self.region.start..self.region.end()).step_by(len as usize) {
            if self.medium.erase_and_check(Region { start, len }, buffer).await.is_err() {
                is_blank = false;
                if self.read_header(start, buffer).await? {
                    prior_erases = prior_erases.max(Header::decode(buffer).prior_erases() + 1);
                }
            }
        }
        if is_blank {
            return Ok(());
        }
        self.head = self.first_bank(prior_erases.min(u16::MAX.into()));
        self.switch(Target::Head, nothing, buffer).await?;
        let Outgoing { seal, size, .. } = Outgoing::of(&self.head);
        buffer.iter_mut().take(1).for_each(|first| *first = tag::WIPED);
        self.medium.write_pair(seal, size, buffer).await
    }

    /// Reads a slot of the head.
    pub async fn read_slot(&mut self, at: u32, buffer: &mut [u8]) -> Outcome<Pair, M> {
        self.medium.read_pair(at, Size::of_record(self.head.geometry()), buffer).await
    }

    async fn fill(&mut self, snapshot: &impl Records, buffer: &mut [u8]) -> Outcome<(), M> {
        // Even if it reads as blank: an erase that was cut can leave it so, and unfit to write.
        self.medium.erase_and_check(self.head.pages(), buffer).await?;
        self.append(snapshot, buffer).await?;
        self.head.header.encode(buffer);
        let size = Size::new(self.head.geometry(), HEADER_LEN);
        self.medium.write_pair(self.head.start, size, buffer).await
    }

    #[inline(always)]
    async fn seal(&mut self, old: Outgoing, buffer: &mut [u8]) -> Outcome<(), M> {
        match self.medium.read_pair(old.seal, old.size, buffer).await? {
            Pair::Blank => {
                buffer.iter_mut().take(1).for_each(|first| *first = tag::SEAL);
                self.medium.write_pair(old.seal, old.size, buffer).await
            }
            pair if pair.is_readable() => Ok(()),
            _ => Err(FlashError::WriteFailed),
        }
    }
}

#[inline(always)]
fn first_bank<M: Medium>(medium: &M, region: Region, prior_erases: u32) -> Bank<M> {
    let plan = medium.plan();
    let geometry = plan.geometry_for(region);
    let banks = region.banks(geometry.bank_len);
    Bank::new(Header::first(plan.kind, geometry, banks, prior_erases), region.start)
}

/// What must be known of a bank that is no longer the head.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing {
    pub pages: Region,
    pub seal: u32,
    pub size: Size,
}

impl Outgoing {
    #[inline(always)]
    pub fn of<M: Medium>(bank: &Bank<M>) -> Self {
        Self { pages: bank.pages(), seal: bank.seal_slot(), size: Size::of_record(bank.geometry()) }
    }
}
