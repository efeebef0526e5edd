use crate::Refusal;

/// Units of one limited thing, each available, reserved or completed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Stock {
    available: u64,
    reserved: u64,
    completed: u64,
}

impl Stock {
    /// The most units in one stock: 2^53 - 1, which JavaScript and Lua hold exactly.
    pub const MAX_UNITS: u64 = (1 << 53) - 1;

    /// A stock with these figures, as a store read them back.
    pub const fn new(available: u64, reserved: u64, completed: u64) -> Result<Self, Refusal> {
        if available.saturating_add(reserved).saturating_add(completed) > Self::MAX_UNITS {
            return Err(Refusal::StockFull);
        }
        Ok(Self { available, reserved, completed })
    }

    /// Units that can be reserved.
    pub const fn available(&self) -> u64 {
        self.available
    }

    /// Units in escrow, to be completed or released.
    pub const fn reserved(&self) -> u64 {
        self.reserved
    }

    /// Units that are gone for good.
    pub const fn completed(&self) -> u64 {
        self.completed
    }

    /// Whether nothing is available and no release can change that.
    pub const fn exhausted(&self) -> bool {
        self.available == 0 && self.reserved == 0
    }

    fn without_reserved(self, units: u64) -> Result<Self, Refusal> {
        let too_few = Refusal::TooFewReserved { reserved: self.reserved };
        Ok(Self { reserved: self.reserved.checked_sub(units).ok_or(too_few)?, ..self })
    }
}

/// An operation on a stock. All but `Init` are refused if the stock is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum StockOp {
    /// Changes nothing.
    Get,
    /// Creates the stock with this many available. Refused if it exists.
    Init(u64),
    /// Like `Init`, and also replaces a stock that has nothing reserved or completed.
    Reset(u64),
    /// Moves this many from available to reserved, or none if there are fewer.
    Reserve(u64),
    /// Moves up to this many from available to reserved.
    ReservePartial(u64),
    /// Moves this many from reserved to completed. Refused if fewer are reserved.
    Complete(u64),
    /// Moves this many from reserved to available. Refused if fewer are reserved.
    Release(u64),
    /// Adds this many to available.
    Restock(u64),
    /// Takes up to this many from available.
    Withdraw(u64),
    /// Removes the stock.
    Delete,
}

/// What a [`StockOp`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct StockOutcome {
    /// The units that were moved, added or taken.
    pub moved: u64,
    /// The stock afterwards; for `Delete`, as it last was.
    pub stock: Stock,
}

impl StockOutcome {
    /// For stores whose arithmetic runs elsewhere.
    pub const fn new(moved: u64, stock: Stock) -> Self {
        Self { moved, stock }
    }
}

impl StockOp {
    /// The stock's new state (`None` is missing), and the outcome for the caller.
    ///
    /// ```
    /// # use tallymark_core::{Refusal, StockOp};
    /// let (state, _) = StockOp::Init(3).apply(None)?;
    /// let (state, first) = StockOp::Reserve(2).apply(state)?;
    /// let (state, second) = StockOp::Reserve(2).apply(state)?;
    /// assert_eq!((first.moved, second.moved), (2, 0));
    /// assert_eq!(StockOp::Complete(3).apply(state), Err(Refusal::TooFewReserved { reserved: 2 }));
    /// # Ok::<(), Refusal>(())
    /// ```
    pub fn apply(self, state: Option<Stock>) -> Result<(Option<Stock>, StockOutcome), Refusal> {
        let asked = self.units();
        if asked > Stock::MAX_UNITS {
            return Err(Refusal::AmountTooLarge);
        }
        let mut stock = match (self, state) {
            (Self::Init(_), Some(_)) => return Err(Refusal::StockExists),
            (Self::Reset(_), Some(old)) if old.reserved > 0 || old.completed > 0 => {
                return Err(Refusal::StockInUse);
            }
            (Self::Init(_) | Self::Reset(_), _) => Stock::default(),
            (_, state) => state.ok_or(Refusal::NoStock)?,
        };
        let moved = match self {
            Self::Reserve(_) if asked > stock.available => 0,
            Self::ReservePartial(_) | Self::Withdraw(_) => asked.min(stock.available),
            _ => asked,
        };
        match self {
            Self::Get => {}
            Self::Delete => return Ok((None, StockOutcome { moved, stock })),
            Self::Init(_) | Self::Reset(_) | Self::Restock(_) => {
                stock = Stock::new(stock.available + moved, stock.reserved, stock.completed)?;
            }
            Self::Reserve(_) | Self::ReservePartial(_) => {
                stock.available -= moved;
                stock.reserved += moved;
            }
            Self::Complete(_) => {
                stock = stock.without_reserved(moved)?;
                stock.completed += moved;
            }
            Self::Release(_) => {
                stock = stock.without_reserved(moved)?;
                stock.available += moved;
            }
            Self::Withdraw(_) => stock.available -= moved,
        }
        Ok((Some(stock), StockOutcome { moved, stock }))
    }

    const fn units(self) -> u64 {
        match self {
            Self::Get | Self::Delete => 0,
            Self::Init(units)
            | Self::Reset(units)
            | Self::Reserve(units)
            | Self::ReservePartial(units)
            | Self::Complete(units)
            | Self::Release(units)
            | Self::Restock(units)
            | Self::Withdraw(units) => units,
        }
    }
}
