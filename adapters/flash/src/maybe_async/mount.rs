//! Finds the bank in force from the headers, and what else they tell.

use super::{
    journal::{Journal, Outgoing},
    maybe_async,
    medium::{Found, Medium, Outcome, Pair, Size},
};
use crate::{
    Difference, FlashError, Wear,
    bank::Bank,
    geometry::{Geometry, Region, quotient},
    header::{HEADER_LEN, Header},
    record::tag,
};

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Finds the bank in force. Its records are not read yet, so it seems empty unless it is closed.
    pub async fn mount(&mut self, buffer: &mut [u8]) -> Outcome<(), M> {
        self.find_head(self.region, buffer).await?;
        match self.read_slot(self.head.seal_slot(), buffer).await? {
            Pair::Blank => {}
            Pair::Torn => self.head.close(),
            Pair::OneCopy | Pair::Whole if buffer.first() == Some(&tag::MOVED) => {
                return Err(FlashError::Moved);
            }
            Pair::OneCopy | Pair::Whole if buffer.first() == Some(&tag::WIPED) => {
                return Err(FlashError::NotProvisioned);
            }
            _ => return Err(FlashError::Damaged),
        }
        Ok(())
    }

    /// Makes the newest bank of `region` the head. It looks at every page, so that banks of another
    /// size are noticed too.
    pub async fn find_head(&mut self, region: Region, buffer: &mut [u8]) -> Outcome<(), M> {
        let plan = self.medium.plan();
        // Ranks are above 0.
        let (mut newest_rank, mut second_rank, mut second) = (0, 0, Outgoing::of(&self.head));
        // A header that does not fit is an error, unless it is left from before an upgrade or a move.
        let (mut at, mut least_prior_erases) = (region.start, 0);
        while at < region.end() {
            if self.read_header(at, buffer).await? {
                let header = Header::decode(buffer);
                if header.is_newer() {
                    return Err(FlashError::NewerFormat);
                } else if header.difference(&plan, region, at).is_some() {
                    least_prior_erases = least_prior_erases.max(header.prior_erases() + 1);
                } else if header.rank() > newest_rank {
                    (second_rank, second) = (newest_rank, Outgoing::of(&self.head));
                    (newest_rank, self.head) = (header.rank(), Bank::new(header, at));
                } else if header.rank() > second_rank {
                    (second_rank, second) =
                        (header.rank(), Outgoing::of(&Bank::<M>::new(header, at)));
                }
            }
            at += plan.page;
        }
        if ((newest_rank >> 32) as u32) < least_prior_erases {
            return Err(FlashError::Mismatch);
        } else if newest_rank == 0 {
            return Err(self.why_no_bank(region, buffer).await?);
        }
        let is_alone_in_force = match second_rank {
            // What is left of an earlier ring may be unsealed.
            0 => least_prior_erases == 0,
            _ => self.medium.read_pair(second.seal, second.size, buffer).await?.is_readable(),
        };
        // Nor does a bank take more records if it hangs on one copy of its header.
        let size = Size::new(self.head.geometry(), HEADER_LEN);
        if !is_alone_in_force
            || self.medium.read_pair(self.head.start, size, buffer).await? != Pair::Whole
        {
            self.head.close();
        }
        Ok(())
    }

    /// Reads the header of the bank that starts at `at` into `buffer`, from either copy. False if it has none.
    pub async fn read_header(&mut self, at: u32, buffer: &mut [u8]) -> Outcome<bool, M> {
        let plan = self.medium.plan();
        let size = Size { len: HEADER_LEN, padded: HEADER_LEN };
        let (older, newest) = (plan.older.padded(HEADER_LEN), plan.newest.padded(HEADER_LEN));
        let mut offset = 0;
        while let Found::Blank | Found::Invalid =
            self.medium.read_copy(at + offset, size, buffer).await?
        {
            offset = match offset {
                0 => older,
                _ if offset == newest => return Ok(false),
                _ => newest,
            };
        }
        Ok(Header::is_ours(buffer))
    }

    /// Whether the bank that starts at `at` has a header of this rank.
    pub async fn has_header(&mut self, at: u32, rank: u64, buffer: &mut [u8]) -> Outcome<bool, M> {
        Ok(self.read_header(at, buffer).await? && Header::decode(buffer).rank() == rank)
    }

    /// What differs, if [`mount`](Self::mount) gives `Mismatch`.
    pub async fn mismatch(&mut self, buffer: &mut [u8]) -> Outcome<Option<Difference>, M> {
        match self.mount(buffer).await {
            Err(FlashError::Mismatch) => {}
            Err(FlashError::Driver(error)) => return Err(FlashError::Driver(error)),
            _ => return Ok(None),
        }
        let (plan, mut latest) = (self.medium.plan(), None::<(u64, Difference)>);
        for at in (self.region.start..self.region.end()).step_by(plan.page as usize) {
            if self.read_header(at, buffer).await?
                && let header = Header::decode(buffer)
                && let Some(difference) = header.difference(&plan, self.region, at)
                && latest.is_none_or(|(rank, _)| rank < header.rank())
            {
                latest = Some((header.rank(), difference));
            }
        }
        Ok(latest.map(|(_, difference)| difference))
    }

    /// A bank that was passed over lacks the header that its last turn would have given it.
    pub async fn wear(&mut self, buffer: &mut [u8]) -> Outcome<Wear, M> {
        let head = self.head;
        let (mut bank, banks, mut worn) = (head, head.header.banks(), 0);
        for turns_ago in (1..banks).rev() {
            bank.advance();
            // A power cut in the switch to the next bank leaves that without a header too.
            let may_be_begun = turns_ago == banks - 1 && head.is_full();
            if turns_ago <= head.header.sequence() && !may_be_begun {
                let rank = head.header.rank() - u64::from(turns_ago);
                worn += u32::from(!self.has_header(bank.start, rank, buffer).await?);
            }
        }
        let worn_pages = worn * quotient(head.pages().len, self.medium.plan().page);
        Ok(Wear { erases: head.header.erases(), worn_pages })
    }

    async fn why_no_bank(
        &mut self,
        region: Region,
        buffer: &mut [u8],
    ) -> Outcome<FlashError<M::Error>, M> {
        if self.medium.is_blank(region, buffer).await? {
            return Ok(FlashError::NotProvisioned);
        }
        let plan = self.medium.plan();
        let has_records = self.has_records(region, plan.geometry_for(region), buffer).await?
            || (!plan.formats_are_alike() && self.has_records(region, plan.older, buffer).await?);
        Ok(if has_records { FlashError::Damaged } else { FlashError::Foreign })
    }

    #[inline(always)]
    async fn has_records(
        &mut self,
        region: Region,
        geometry: Geometry,
        buffer: &mut [u8],
    ) -> Outcome<bool, M> {
        for bank in 0..region.banks(geometry.bank_len) {
            let first = region.start + bank * geometry.bank_len + geometry.first_slot();
            for slot in 0..geometry.count_slots() {
                let (at, size) = (first + slot * geometry.slot_len(), Size::of_record(geometry));
                if self.medium.read_pair(at, size, buffer).await?.is_readable() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
