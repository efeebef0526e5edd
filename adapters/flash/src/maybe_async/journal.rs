//! A log of records in a ring of banks.
//!
//! Records are appended to the bank whose header has the highest sequence number. When it is full,
//! the next is erased, the live records are copied there, and its header is written last, so a cut
//! before that leaves the old bank in force. The old bank is then sealed: if it ever seems the
//! newest again, its successor was lost, and that is an error rather than an older state.
//! A bank takes changes only once the one before it is sealed; failing that, it counts as full.

use core::{marker::PhantomData, ops::Range};

use super::{
    NorFlash, maybe_async,
    medium::{Chip, Medium, Pair, RecordSet},
};
use crate::{
    FlashError,
    geometry::{Kind, Region},
    header::{HEADER_LEN, Header},
    record::{Buffer, SEAL, SMALL_BUFFER},
};

type Outcome<T, M> = Result<T, FlashError<<M as Medium>::Error>>;

#[derive(Debug)]
pub(crate) struct Journal<M> {
    pub medium: M,
    pub region: Region,
}

/// Where the next record goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub sequence: u32,
    /// From the start of the bank.
    next: u32,
    bank: u16,
}

impl<F: NorFlash, C: RecordSet> Journal<Chip<F, C>> {
    pub fn on_chip(flash: F, range: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let region = Region::new(&Chip::<F, C>::GEOMETRY, range, flash.capacity());
        Ok(Self { region: region.ok_or(FlashError::BadRegion)?, medium: Chip(flash, PhantomData) })
    }
}

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Finds the bank in force, and visits its records from oldest to newest.
    pub async fn mount(
        &mut self,
        buffer: &mut [u8],
        mut visit: impl FnMut(&[u8]) -> Outcome<(), M>,
    ) -> Outcome<Head, M> {
        let geometry = self.medium.geometry();
        let Some(mut head) = self.newest_bank(buffer).await? else {
            return Err(self.why_no_bank(buffer).await?);
        };
        let (mut at, mut damaged) = (geometry.first_slot(), false);
        while at <= geometry.seal_slot() {
            let pair = self
                .medium
                .read_pair(self.start_of(head.bank) + at, geometry.record_len, buffer)
                .await?;
            at += geometry.slot_len();
            if pair != Pair::Blank {
                head.next = head.next.max(at);
            }
            if pair == Pair::Damaged || (pair.is_readable() && buffer.first() == Some(&SEAL)) {
                damaged = true;
            } else if pair.is_readable() {
                visit(buffer)?;
                // A worker's record replaces all before it; a store's may have been any name's.
                damaged &= geometry.kind == Kind::Store;
            }
        }
        if damaged {
            return Err(FlashError::Damaged);
        }
        if head.sequence > 0 && !self.read_seal_before(&head, buffer).await?.is_readable() {
            head.next = geometry.seal_slot();
        }
        Ok(head)
    }

    /// Starts the first bank of a region that [`mount`](Self::mount) found blank or foreign.
    pub async fn format(&mut self) -> Outcome<Head, M> {
        let mut head = Head { sequence: 0, next: 0, bank: 0 };
        self.erase_bank(&mut head).await?;
        self.write_header(&head).await?;
        Ok(head)
    }

    /// Formats the region only if `mounted` shows that it holds nothing of ours.
    pub async fn provision(&mut self, mounted: Outcome<Head, M>) -> Outcome<Head, M> {
        match mounted {
            Ok(_) => Err(FlashError::AlreadyProvisioned),
            Err(FlashError::NotProvisioned | FlashError::Foreign) => self.format().await,
            Err(error) => Err(error),
        }
    }

    pub fn is_full(&self, head: &Head) -> bool {
        head.next >= self.medium.geometry().seal_slot()
    }

    pub async fn append(&mut self, head: &mut Head, record: &mut [u8]) -> Outcome<(), M> {
        let (at, geometry) = (self.start_of(head.bank) + head.next, self.medium.geometry());
        head.next += geometry.slot_len();
        self.medium.write_pair(at, geometry.record_len, record).await
    }

    /// Moves `head` to the next bank, erased, for the caller to copy the live records into.
    pub async fn begin_switch(&mut self, head: &mut Head) -> Outcome<(), M> {
        head.bank = if head.bank + 1 < self.region.banks { head.bank + 1 } else { 0 };
        // With an equal one, the new bank would not be found after a restart.
        head.sequence = head.sequence.checked_add(1).ok_or(FlashError::Damaged)?;
        self.erase_bank(head).await
    }

    /// Puts `head` in force. If the old bank's seal slot is spoiled, it is full at once.
    pub async fn finish_switch(&mut self, head: &mut Head, buffer: &mut [u8]) -> Outcome<(), M> {
        self.write_header(head).await?;
        let geometry = self.medium.geometry();
        if self.read_seal_before(head, buffer).await? != Pair::Blank {
            head.next = geometry.seal_slot();
            return Ok(());
        }
        buffer.iter_mut().take(1).for_each(|tag| *tag = SEAL);
        self.medium.write_pair(self.seal_before(head), geometry.record_len, buffer).await
    }

    pub async fn wipe(&mut self) -> Outcome<(), M> {
        self.medium.erase_and_check(self.region.start, self.start_of(self.region.banks)).await
    }

    fn start_of(&self, bank: u16) -> u32 {
        self.region.start + u32::from(bank) * self.medium.geometry().bank_len
    }

    /// Looks at every page, so that banks of another size are noticed too.
    async fn newest_bank(&mut self, buffer: &mut [u8]) -> Outcome<Option<Head>, M> {
        let (geometry, mut newest) = (self.medium.geometry(), None::<Head>);
        let (mut at, mut bank) = (self.region.start, 0);
        while bank < self.region.banks {
            let pair = self.medium.read_pair(at, HEADER_LEN, buffer).await?;
            if let Some(header) = Header::decode(buffer).filter(|_| pair.is_readable()) {
                if header.is_newer() {
                    return Err(FlashError::NewerFormat);
                }
                if at != self.start_of(bank) || !header.fits(&geometry, bank, self.region.banks) {
                    return Err(FlashError::Mismatch);
                }
                let sequence = header.sequence();
                if newest.is_none_or(|head| head.sequence < sequence) {
                    // A bank that hangs on one copy of its header takes no more records.
                    let next = if pair == Pair::Whole {
                        geometry.first_slot()
                    } else {
                        geometry.seal_slot()
                    };
                    newest = Some(Head { sequence, next, bank });
                }
            }
            at += geometry.page;
            bank += u16::from(at == self.start_of(bank + 1));
        }
        Ok(newest)
    }

    async fn why_no_bank(&mut self, buffer: &mut [u8]) -> Outcome<FlashError<M::Error>, M> {
        let geometry = self.medium.geometry();
        for bank in 0..self.region.banks {
            for slot in 0..geometry.slots() {
                let at = self.start_of(bank) + geometry.first_slot() + slot * geometry.slot_len();
                if self.medium.read_pair(at, geometry.record_len, buffer).await?.is_readable() {
                    return Ok(FlashError::Damaged);
                }
            }
        }
        let blank =
            self.medium.is_blank(self.region.start, self.start_of(self.region.banks)).await?;
        Ok(if blank { FlashError::NotProvisioned } else { FlashError::Foreign })
    }

    /// Even if it reads as blank: an erase that was cut can leave it so, and unfit to write.
    async fn erase_bank(&mut self, head: &mut Head) -> Outcome<(), M> {
        head.next = self.medium.geometry().first_slot();
        self.medium.erase_and_check(self.start_of(head.bank), self.start_of(head.bank + 1)).await
    }

    /// Where the bank before that of `head` has its seal.
    fn seal_before(&self, head: &Head) -> u32 {
        let after = if head.bank == 0 { self.region.banks } else { head.bank };
        self.start_of(after - 1) + self.medium.geometry().seal_slot()
    }

    async fn read_seal_before(&mut self, head: &Head, buffer: &mut [u8]) -> Outcome<Pair, M> {
        self.medium
            .read_pair(self.seal_before(head), self.medium.geometry().record_len, buffer)
            .await
    }

    async fn write_header(&mut self, head: &Head) -> Outcome<(), M> {
        let mut buffer = Buffer([0; SMALL_BUFFER]);
        Header::new(&self.medium.geometry(), head.sequence, head.bank, self.region.banks)
            .encode(&mut buffer.0);
        self.medium.write_pair(self.start_of(head.bank), HEADER_LEN, &mut buffer.0).await
    }
}
