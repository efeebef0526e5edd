//! The device's side of a sync, on any store: [`report`], and then [`accept`] for the answer.

use super::{Answer, Borrowed, Credential, Envelope, MessageError, Offer, message::Writer};
use crate::{Refusal, Stock, ledger::Ledger};

/// The tables of a device's store. Its [`is_lent`](Ledger::is_lent) must be true for each stock
/// that has a [`Borrowed`].
pub trait DeviceLedger: Ledger {
    /// The random number that the store got when it was set up for lending.
    fn incarnation(&mut self) -> Result<Option<u64>, Self::Error>;

    /// What it keeps beside a lent stock.
    fn borrowed(&mut self, name: &str) -> Result<Option<Borrowed>, Self::Error>;

    /// Writes a lent stock and what is kept beside it. Neither is ever removed.
    fn put_borrowed(
        &mut self,
        name: &str,
        borrowed: &Borrowed,
        stock: &Stock,
    ) -> Result<(), Self::Error>;

    /// Visits each lent stock, in any order.
    fn visit_borrowed(
        &mut self,
        visit: &mut dyn FnMut(&str, &Borrowed, &Stock),
    ) -> Result<(), Self::Error>;

    /// Whether it can keep another lent stock, with this name.
    fn check_room(&self, _name: &str) -> Result<(), LineError> {
        Ok(())
    }
}

/// Why no report was written, or an answer was not taken. `E` is the store's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum SyncError<E> {
    /// Nothing has changed.
    #[error(transparent)]
    Message(#[from] MessageError),
    /// Nothing has changed.
    #[error("the store has no incarnation, as it has not been set up for lending")]
    NoIncarnation,
    /// The store failed.
    #[error("{0}")]
    Store(E),
}

/// Why one stock of an answer was passed over. Its units stay held on the server, and a later
/// answer brings them once the cause is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum LineError {
    #[error("the device has no room for another lent stock")]
    NoRoom,
    #[error("the name is longer than the device has room for")]
    NameTooLong,
    #[error("the device has a stock of that name with units of its own; delete that first")]
    OwnStock,
    #[error("a stock holds at most {} units in all", Stock::MAX_UNITS)]
    TooManyUnits,
}

/// What [`accept`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Accepted {
    /// False if the answer brought nothing new. Nothing was written then.
    pub changed: bool,
    /// Whether the device has sold or returned units that the answer did not know of. Returned
    /// units go on sale again only after the next report.
    pub is_report_due: bool,
    /// How many of its stocks were passed over.
    pub skipped: u32,
}

/// Writes the store's report into `buffer`, and gives the part that it fills.
///
/// It changes nothing. Send it only once all that it read is durable.
pub fn report<'a, L: DeviceLedger>(
    ledger: &mut L,
    credential: &Credential,
    buffer: &'a mut [u8],
) -> Result<&'a [u8], SyncError<L::Error>> {
    let mut envelope = Envelope { incarnation: incarnation(ledger)?, level_number: 0 };
    let mut see = |_: &str, borrowed: &Borrowed, _: &Stock| {
        envelope.level_number = envelope.level_number.max(borrowed.level_number);
    };
    ledger.visit_borrowed(&mut see).map_err(SyncError::Store)?;
    let mut writer = Writer::for_report(buffer, credential, envelope);
    let mut add = |name: &str, borrowed: &Borrowed, stock: &Stock| {
        writer.add_line(name, &Offer { totals: borrowed.totals(*stock), level: 0 });
    };
    ledger.visit_borrowed(&mut add).map_err(SyncError::Store)?;
    Ok(writer.finish()?)
}

/// Checks an answer, and takes in each of its stocks. `skipped` is told of those that cannot be taken.
///
/// The caller makes what this wrote durable, all or none, and discards it after an error.
pub fn accept<L: DeviceLedger>(
    ledger: &mut L,
    credential: &Credential,
    answer: &[u8],
    skipped: &mut dyn FnMut(&str, LineError),
) -> Result<Accepted, SyncError<L::Error>> {
    let answer = Answer::read(answer, credential, incarnation(ledger)?)?;
    let mut accepted = Accepted::default();
    for (name, offer) in answer.lines() {
        let taken = take_line(ledger, name, offer, answer.envelope.level_number, &mut accepted);
        if let Err(why) = taken.map_err(SyncError::Store)? {
            accepted.skipped += 1;
            skipped(name, why);
        }
    }
    Ok(accepted)
}

fn take_line<L: DeviceLedger>(
    ledger: &mut L,
    name: &str,
    offer: Offer,
    level_number: u64,
    accepted: &mut Accepted,
) -> Result<Result<(), LineError>, L::Error> {
    let known = ledger.borrowed(name)?;
    if known.is_none() {
        // A level that was taken back before anything was lent must not use up room.
        if offer == Offer::default() {
            return Ok(Ok(()));
        } else if let Err(why) = ledger.check_room(name) {
            return Ok(Err(why));
        }
    }
    let before = ledger.stock(name)?.unwrap_or_default();
    let (mut borrowed, mut stock) = (known.unwrap_or_default(), before);
    match borrowed.accept(offer, level_number, &mut stock) {
        Ok(()) => {}
        Err(Refusal::StockInUse) => return Ok(Err(LineError::OwnStock)),
        Err(_) => return Ok(Err(LineError::TooManyUnits)),
    }
    accepted.is_report_due |= borrowed.totals(stock) != offer.totals;
    if known != Some(borrowed) || stock != before {
        ledger.put_borrowed(name, &borrowed, &stock)?;
        accepted.changed = true;
    }
    Ok(Ok(()))
}

fn incarnation<L: DeviceLedger>(ledger: &mut L) -> Result<u64, SyncError<L::Error>> {
    ledger.incarnation().map_err(SyncError::Store)?.ok_or(SyncError::NoIncarnation)
}
