use crate::{
    Hold, HoldState, Name, Pattern, Stock, Transaction,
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
    #[error("the hold would have no units; release it instead")]
    NothingToHold,
    #[error("the hold cannot go below the {completed} of an item that are completed")]
    BelowCompleted { completed: u64 },
    #[error("the hold has been changed meanwhile, and is at revision {revision}")]
    StaleRevision { revision: u32 },
    #[error("a note can have at most {} bytes, and no control characters", Name::MAX_LEN)]
    BadNote,
    #[error("a transaction must have 1 to {} operations", Transaction::MAX_LEN)]
    OperationCount,
    #[error("an operation in a transaction cannot have a request key; give the transaction one")]
    KeyInTransaction,
    #[error("this operation serves to copy a store, and cannot be in a transaction")]
    NotInTransaction,
    #[error("in a transaction, a reserve or a withdrawal needs at least 1 unit")]
    NoUnits,
    #[error("this was done before, so the transaction was not applied")]
    AlreadyApplied,
    #[error(
        "a pattern's fields are {{YYYY}}, {{YY}}, {{MM}}, {{DD}} and {{N}} or {{N:WIDTH}}; \
         write {{{{ or }}}} for a brace"
    )]
    BadPattern,
    #[error("a pattern must have exactly one {{N}} or {{N:WIDTH}}")]
    NumberFieldCount,
    #[error("the width in {{N:WIDTH}} must be from 1 to {}", Pattern::MAX_WIDTH)]
    BadWidth,
    #[error("a date must be a day from 1970 to 9999, written like 2026-11-30")]
    BadDate,
    #[error("this store has no calendar, so a pattern with a date needs to be given one")]
    NoDate,
    #[error("there is no such time zone; use a name like Europe/Berlin")]
    UnknownTimeZone,
    #[error("the store has an older format, which cannot do that; run `tallymark upgrade`")]
    NeedsUpgrade,
    #[error("the store's journal is off; turn it on with `tallymark journal keep`")]
    JournalOff,
    #[error("that is not a cursor; use the one of an entry in the journal")]
    BadCursor,
    #[error("the entries after that cursor are no longer kept")]
    TrimmedCursor,
    #[error(
        "that cursor is from another store, or from entries that a restore or a rollback undid"
    )]
    ForeignCursor,
    #[error("there is no such device")]
    NoDevice,
    #[error("the device exists already; to give it a new credential, revoke it first")]
    DeviceExists,
    #[error("the device's credential has been revoked")]
    DeviceRevoked,
    #[error("give the level of at least one stock")]
    NoLevels,
    #[error(
        "that hold has units that are lent to a device; only its reports and a write-off change it"
    )]
    LentHold,
    #[error("that stock is lent by a server; only sales and the server's answers change it")]
    LentStock,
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
