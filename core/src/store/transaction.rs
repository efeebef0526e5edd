use core::fmt;

use crate::{
    HoldOp, Op, Refusal, Reply, Request, StockOp, StoreError,
    table::{OpView, Verb},
};

/// Up to 100 operations that all happen, or none. Later ones see the earlier ones' effects.
///
/// Any refusal refuses the whole. A reserve or a withdrawal that gets nothing is a refusal here, and
/// so is a repeat on a hold: completing it a second time must not take a second invoice number.
///
/// ```
/// # use tallymark_core::{Day, HoldOp, Refusal, Request, Transaction};
/// let sale = [
///     Request::hold("order-17", HoldOp::Complete),
///     Request::number("INV-{YYYY}-{N:6}", Day::Today),
/// ];
/// assert!(Transaction::new(&sale).with_key("payment-17").check::<()>().is_ok());
/// assert!(Transaction::new(&[]).check::<()>().is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Transaction<'a> {
    /// The operations, which have no request keys of their own.
    pub requests: &'a [Request<'a>],
    /// The request key, which covers all of them. A repeat gets the first answers.
    pub key: Option<&'a str>,
    /// The journal's note for those that have none of their own.
    pub note: Option<&'a str>,
    /// As [`Request::token_name`].
    pub token_name: Option<&'a str>,
}

/// Why a [`Transaction`] was not applied, or is not known to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct TransactionError<E> {
    /// Which operation it is about, from 0. `None` if it is about the whole.
    pub operation: Option<usize>,
    /// The refusal, or the store's failure.
    pub cause: StoreError<E>,
}

impl<'a> Transaction<'a> {
    /// The most operations in one.
    pub const MAX_LEN: usize = 100;

    /// A transaction with no request key.
    pub const fn new(requests: &'a [Request<'a>]) -> Self {
        Self { requests, key: None, note: None, token_name: None }
    }

    /// Has it applied at most once, however often it is sent.
    #[must_use]
    pub const fn with_key(self, key: &'a str) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Adds a note of up to 200 bytes to its entries in the journal.
    #[must_use]
    pub const fn with_note(self, note: &'a str) -> Self {
        Self { note: Some(note), ..self }
    }

    /// Whether it only asks for the present state.
    pub fn is_read(&self) -> bool {
        self.requests.iter().all(Request::is_read)
    }

    /// Refuses a transaction that is wrong in itself, whatever the store holds.
    pub fn check<E>(&self) -> Result<(), TransactionError<E>> {
        if !(1..=Self::MAX_LEN).contains(&self.requests.len()) {
            return Err(Refusal::OperationCount.into());
        }
        super::request::check_labels(self.key, self.note, self.token_name)?;
        let check = |(at, request)| check_part(request).map_err(|it| TransactionError::at(at, it));
        self.requests.iter().enumerate().try_for_each(check)
    }
}

fn check_part(request: &Request<'_>) -> Result<(), Refusal> {
    let is_copy = matches!(OpView::of(request.op), OpView::Key)
        || Verb::only(&request.op) == Verb::HoldRestore;
    match request.op {
        _ if request.key.is_some() => Err(Refusal::KeyInTransaction),
        _ if is_copy => Err(Refusal::NotInTransaction),
        Op::Stock(StockOp::Reserve(0) | StockOp::ReservePartial(0) | StockOp::Withdraw(0)) => {
            Err(Refusal::NoUnits)
        }
        _ => request.check(),
    }
}

/// The refusal that a reply becomes in a transaction, since what follows would rest on nothing.
pub(super) fn require_effect(
    request: &Request<'_>,
    reply: Reply,
    whole: &[Request<'_>],
) -> Result<(), Refusal> {
    let completes_it =
        |it: &Request<'_>| it.name == request.name && Verb::only(&it.op) == Verb::HoldComplete;
    match request.op {
        _ if reply.changed || request.is_read() => Ok(()),
        // The hold lasts as long as was asked, which is all that an extension promises.
        Op::Hold(HoldOp::Extend(_)) => Ok(()),
        // The basket has the items that were paid for already. Its completion tells a repeat.
        Op::Hold(HoldOp::Change { .. }) if whole.iter().any(completes_it) => Ok(()),
        Op::Stock(_) => {
            Err(Refusal::TooFewAvailable { item: 0, available: reply.stock()?.stock.available() })
        }
        _ => Err(Refusal::AlreadyApplied),
    }
}

impl<E> TransactionError<E> {
    /// An error of the operation at this index.
    pub fn at(operation: usize, cause: impl Into<StoreError<E>>) -> Self {
        Self { operation: Some(operation), cause: cause.into() }
    }

    /// The refusal, unless the store failed.
    pub const fn refusal(&self) -> Option<Refusal> {
        if let StoreError::Refused(refusal) = self.cause { Some(refusal) } else { None }
    }
}

impl<E> From<StoreError<E>> for TransactionError<E> {
    fn from(cause: StoreError<E>) -> Self {
        Self { operation: None, cause }
    }
}

impl<E> From<Refusal> for TransactionError<E> {
    fn from(refusal: Refusal) -> Self {
        StoreError::Refused(refusal).into()
    }
}

impl<E: fmt::Display> fmt::Display for TransactionError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operation {
            Some(at) => write!(f, "operations[{at}]: {}", self.cause),
            None => self.cause.fmt(f),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> core::error::Error for TransactionError<E> {}
