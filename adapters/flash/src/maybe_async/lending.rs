//! Stock that a server lends to the device. The core's rules change the table in RAM, and the rows
//! that an answer changed are written as one change.

use tallymark_core::lending::{self, Accepted, Credential, LineError, SyncError};

use super::{FlashStore, NorFlash, journal::Target, maybe_async, medium::Pair, store::Outcome};
use crate::{
    FlashError,
    record::{Buffer, LARGE_BUFFER},
    store::{RowKind, StoreRecords},
};

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> FlashStore<F, N, L, H, K, I, B>
{
    /// The longest report, and the longest answer that has no more stocks than the store has room for.
    pub const MAX_MESSAGE_LEN: usize = 41 + B * (34 + L);

    const HAS_ROOM: () = assert!(B > 0, "lending needs a store whose LENT is above 0");

    /// Lets the store take lent stock, with `random` as its incarnation. It does nothing to a store
    /// that has one, so it can stand in the boot code. It gives the incarnation that is in force.
    ///
    /// **`random` must come from a true source of randomness.** A store that was wiped and got its
    /// old number again would take an old answer, and sell those units twice.
    ///
    /// Firmware whose `LENT` is 0 refuses the region from then on.
    pub async fn set_up_lending(&mut self, random: u64) -> Outcome<u64, F> {
        if let Some(incarnation) = self.incarnation().await? {
            return Ok(incarnation);
        } else if random == 0 || random == u64::MAX {
            return Err(FlashError::NotRandom);
        }
        self.table.put_incarnation(random)?;
        self.commit().await.map(|()| random)
    }

    /// `None` until [`set_up_lending`](Self::set_up_lending), and after a wipe or a rescue.
    pub async fn incarnation(&mut self) -> Outcome<Option<u64>, F> {
        let () = Self::HAS_ROOM;
        self.mount().await.map(|()| self.table.incarnation())
    }

    /// The credential that a factory image or [`set_credential`](Self::set_credential) stored.
    pub async fn credential(&mut self) -> Outcome<Option<Credential>, F> {
        let () = Self::HAS_ROOM;
        self.mount().await.map(|()| self.table.credential())
    }

    /// Stores the device's credential, or replaces its secret. Storing the same again writes nothing.
    ///
    /// Once stock has been lent, another device's is refused, as the totals would go to its books.
    pub async fn set_credential(&mut self, credential: &Credential) -> Outcome<(), F> {
        if let Some(old) = self.credential().await? {
            if old.device() != credential.device() {
                if self.table.rows().any(|row| row.is(RowKind::Loan)) {
                    return Err(FlashError::OtherDevice);
                }
            } else if old.secret().iter().eq(credential.secret()) {
                return Ok(());
            }
        }
        self.table.put_credential(credential)?;
        self.commit().await
    }

    /// Writes the device's report into `buffer`, and gives the part that it fills. Send that to the server.
    pub async fn report<'a>(
        &mut self,
        credential: &Credential,
        buffer: &'a mut [u8],
    ) -> Result<&'a [u8], SyncError<FlashError<F::Error>>> {
        let () = Self::HAS_ROOM;
        self.make_durable().await.map_err(SyncError::Store)?;
        lending::report(&mut self.rows(), credential, buffer)
    }

    /// Takes in the server's answer: all of it or none, even through a power cut. One that brings
    /// nothing new writes nothing, so answers may be repeated, late or out of order.
    ///
    /// `skipped` is told of each stock that cannot be taken. The others are taken all the same.
    pub async fn accept(
        &mut self,
        credential: &Credential,
        answer: &[u8],
        mut skipped: impl FnMut(&str, LineError),
    ) -> Result<Accepted, SyncError<FlashError<F::Error>>> {
        let () = Self::HAS_ROOM;
        self.open().await.map_err(SyncError::Store)?;
        let accepted = lending::accept(&mut self.rows(), credential, answer, &mut skipped)?;
        self.commit().await.map(|()| accepted).map_err(SyncError::Store)
    }

    /// Mounts the store, and rewrites it if a power cut left its last change unfinished. That change counts
    /// now, but damage could undo it unnoticed, and units that were reported as returned would be for sale again.
    #[inline(never)]
    async fn make_durable(&mut self) -> Outcome<(), F> {
        self.mount().await?;
        let (journal, buffer) = (&mut self.journal, &mut Buffer([0; LARGE_BUFFER]).0);
        // A bank with such a change has been closed. So has one that is merely full, and that needs no write.
        if !journal.head.is_full() {
            return Ok(());
        }
        self.is_mounted = false;
        // By itself this closes a bank only for an unfinished switch.
        journal.mount(buffer).await?;
        let (mut is_unfinished, mut at) = (journal.head.is_full(), journal.head.first_slot());
        journal.head.close();
        while !is_unfinished {
            if at >= journal.head.seal_slot() {
                return Ok(());
            }
            is_unfinished = journal.read_slot(at, buffer).await? == Pair::OneCopy;
            at += journal.head.slot_len();
        }
        journal.switch(Target::Next, &StoreRecords::snapshot(&self.table), buffer).await
    }
}
