use crate::{Name, Stock};

/// Why the rules refused an operation. The state is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error("a name has 1 to {} bytes", Name::MAX_LEN)]
    NameLength,
    #[error("a name cannot hold control characters")]
    NameControl,
    #[error("the step cannot be 0")]
    ZeroStep,
    #[error("an amount of stock is at most {}", Stock::MAX_UNITS)]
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
}

impl Refusal {
    /// Whether the request is wrong in itself, whatever the store holds.
    pub const fn is_bad_input(&self) -> bool {
        matches!(self, Self::NameLength | Self::NameControl | Self::ZeroStep | Self::AmountTooLarge)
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
