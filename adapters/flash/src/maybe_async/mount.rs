//! Finds the bank in force from the headers, and what else they tell.

use super::{
    journal::Journal,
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
    /// The bank in force. Its records are not read yet, so it seems empty unless it is closed.
    pub async fn mount(&mut self, buffer: &mut [u8]) -> Outcome<Bank, M> {
        let mut head = self.newest_bank(self.region, buffer).await?;
        match self.read_seal(&head, buffer).await? {
            Pair::Blank => {}
            Pair::Torn => head.close(),
            Pair::OneCopy | Pair::Whole if buffer.first() == Some(&tag::MOVED) => {
                return Err(FlashError::Moved);
            }
            _ => return Err(FlashError::Damaged),
        }
        Ok(head)
    }

    /// Looks at every page, so that banks of another size are noticed too.
    pub async fn newest_bank(&mut self, region: Region, buffer: &mut [u8]) -> Outcome<Bank, M> {
        let plan = self.medium.plan();
        let (mut newest, mut second) = (None::<Bank>, None::<Bank>);
        // A header that does not fit is an error, unless it is left from before an upgrade or a move.
        let (mut at, mut least_prior_erases) = (region.start, 0);
        while at < region.end() {
            if let Some(header) = self.read_header(at, buffer).await? {
                let outranks = |bank: &Option<Bank>| {
                    bank.as_ref().is_none_or(|bank| bank.header.rank() < header.rank())
                };
                if header.is_newer() {
                    return Err(FlashError::NewerFormat);
                } else if header.difference(&plan, region, at).is_some() {
                    least_prior_erases = least_prior_erases.max(header.prior_erases() + 1);
                } else if outranks(&second) {
                    let is_newest = outranks(&newest);
                    second = Some(Bank::new(header, at));
                    if is_newest {
                        core::mem::swap(&mut newest, &mut second);
                    }
                }
            }
            at += plan.page;
        }
        if newest.as_ref().map_or(0, |head| head.header.prior_erases()) < least_prior_erases {
            return Err(FlashError::Mismatch);
        }
        let Some(mut head) = newest else { return Err(self.why_no_bank(region, buffer).await?) };
        // A bank that hangs on one copy of its header takes no more records.
        let size = Size::new(head.geometry(), HEADER_LEN);
        let mut is_safe = self.medium.read_pair(head.start, size, buffer).await? == Pair::Whole;
        if let Some(second) = &second {
            is_safe &= self.read_seal(second, buffer).await?.is_readable();
        }
        // What is left of an earlier ring may be unsealed too.
        if !is_safe || (second.is_none() && least_prior_erases > 0) {
            head.close();
        }
        Ok(head)
    }

    /// The header of the bank that starts at `at`, from either copy.
    pub async fn read_header(&mut self, at: u32, buffer: &mut [u8]) -> Outcome<Option<Header>, M> {
        let plan = self.medium.plan();
        let size = Size { len: HEADER_LEN, padded: HEADER_LEN };
        for offset in &[0, plan.older.padded(HEADER_LEN), plan.newest.padded(HEADER_LEN)] {
            if let Found::Valid(_) = self.medium.read_copy(at + offset, size, buffer).await? {
                return Ok(Header::decode(buffer));
            }
        }
        Ok(None)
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
            if let Some(header) = self.read_header(at, buffer).await?
                && let Some(difference) = header.difference(&plan, self.region, at)
                && latest.is_none_or(|(rank, _)| rank < header.rank())
            {
                latest = Some((header.rank(), difference));
            }
        }
        Ok(latest.map(|(_, difference)| difference))
    }

    /// A bank that was passed over lacks the header that its last turn would have given it.
    pub async fn wear(&mut self, head: &Bank, buffer: &mut [u8]) -> Outcome<Wear, M> {
        let (mut bank, banks, mut worn) = (*head, head.header.banks(), 0);
        for turns_ago in (1..banks).rev() {
            bank.advance();
            // A power cut in the switch to the next bank leaves that without a header too.
            let may_be_begun = turns_ago == banks - 1 && head.is_full();
            let had_turn = turns_ago <= head.header.sequence() && !may_be_begun;
            let rank = self.read_header(bank.start, buffer).await?.map(|header| header.rank());
            worn += u32::from(had_turn && rank < Some(head.header.rank() - u64::from(turns_ago)));
        }
        let worn_pages = worn * quotient(head.pages().len, self.medium.plan().page);
        Ok(Wear { erases: head.header.erases(), worn_pages })
    }

    async fn why_no_bank(
        &mut self,
        region: Region,
        buffer: &mut [u8],
    ) -> Outcome<FlashError<M::Error>, M> {
        if self.medium.is_blank(region).await? {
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
            for slot in 0..geometry.slots() {
                let (at, size) = (first + slot * geometry.slot_len(), Size::of_record(geometry));
                if self.medium.read_pair(at, size, buffer).await?.is_readable() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
