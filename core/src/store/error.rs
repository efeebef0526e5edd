use crate::{
    Hold, HoldState, Name, Stock,
    table::{RefusalClass, RefusalDetails},
};

/// Why the rules refused an operation. The state is as it was.
///
/// `item` counts from 0 in the list of items that was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error("a name must have 1 to {} bytes", Name::MAX_LEN)]
    NameLength,
    #[error("a name cannot contain control characters")]
    NameControl,
    #[error("the step cannot be 0")]
    ZeroStep,
    #[error("an amount of stock must be at most {}", Stock::MAX_UNITS)]
    AmountTooLarge,
    #[error("the counter would leave the range of a signed 64-bit integer")]
    Overflow,
    #[error("there is no such counter")]
    NoCounter,
    #[error("there is no such stock")]
    NoStock,
    #[error("the stock exists already")]
    StockExists,
    #[error("the stock has reserved or completed units, so it cannot be reset")]
    StockInUse,
    #[error("only {reserved} reserved")]
    TooFewReserved { reserved: u64 },
    #[error("a stock holds at most {} units in all", Stock::MAX_UNITS)]
    StockFull,
    #[error("the counter exists already")]
    CounterExists,
    #[error("only {reserved} reserved outside holds")]
    TooFewOutsideHolds { reserved: u64 },
    #[error("that is {shortfall} fewer than are reserved")]
    BelowReserved { shortfall: u64 },
    #[error("the stock has open holds")]
    StockHeld,
    #[error("a key must have 1 to {} bytes, and no control characters", Name::MAX_LEN)]
    BadKey,
    #[error("the request key was used for another change")]
    KeyReused,
    #[error("there is no such request key")]
    NoKey,
    #[error("a hold must have 1 to {} items", Hold::MAX_ITEMS)]
    ItemCount,
    #[error("an item of a hold needs at least 1 unit")]
    EmptyItem { item: u16 },
    #[error("a stock is named twice")]
    RepeatedItem { item: u16 },
    #[error("a time to live must be from 1 ms to {} days", Hold::MAX_TTL.as_secs() / 86_400)]
    BadTtl,
    #[error("no units would be completed; release the hold instead")]
    NothingToComplete,
    #[error("no store could have listed such a hold or request key")]
    BadRecord,
    #[error("there is no such hold")]
    NoHold,
    #[error("there is no such stock")]
    NoItemStock { item: u16 },
    #[error("only {available} available")]
    TooFewAvailable { item: u16, available: u64 },
    #[error("only {held} in the hold")]
    TooFewHeld { item: u16, held: u64 },
    #[error("the stock does not have the hold's units reserved")]
    ItemNotReserved { item: u16 },
    #[error("the hold exists with other items")]
    OtherItems,
    #[error("the hold was completed with other amounts")]
    CompletedOtherwise,
    #[error("the hold has ended: it is {state}")]
    HoldEnded { state: HoldState },
}

impl Refusal {
    /// Whether the request is wrong in itself, whatever the store holds.
    pub const fn is_bad_input(&self) -> bool {
        matches!(RefusalClass::of(*self), RefusalClass::BadInput)
    }

    /// Which of a hold's items it is about, if any.
    pub const fn item(&self) -> Option<usize> {
        match RefusalDetails::of(*self).item {
            Some(item) => Some(item as usize),
            None => None,
        }
    }
}

/// A refusal, or a failure (`E`) of the store itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum StoreError<E> {
    /// The rules refused, and nothing changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The store failed.
    #[error("{0}")]
    Store(E),
}
