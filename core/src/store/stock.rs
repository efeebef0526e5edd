use crate::Refusal;

/// Units of one limited thing, each available, reserved or completed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Stock {
    available: u64,
    reserved: u64,
    completed: u64,
    held: u64,
}

impl Stock {
    /// The most units in one stock: 2^53 - 1, which JavaScript and Lua hold exactly.
    pub const MAX_UNITS: u64 = (1 << 53) - 1;

    /// A stock with these figures, as a store read them back.
    pub const fn new(available: u64, reserved: u64, completed: u64) -> Result<Self, Refusal> {
        if available.saturating_add(reserved).saturating_add(completed) > Self::MAX_UNITS {
            return Err(Refusal::StockFull);
        }
        Ok(Self { available, reserved, completed, held: 0 })
    }

    /// The same stock with `held` of its reserved units in open holds, as a store read it back.
    pub const fn with_held(self, held: u64) -> Result<Self, Refusal> {
        if held > self.reserved {
            return Err(Refusal::TooFewReserved { reserved: self.reserved });
        }
        Ok(Self { held, ..self })
    }

    /// Units that can be reserved.
    pub const fn available(&self) -> u64 {
        self.available
    }

    /// Units in escrow, to be completed or released.
    pub const fn reserved(&self) -> u64 {
        self.reserved
    }

    /// Those of the reserved units that are in open holds, and move only with them.
    pub const fn held(&self) -> u64 {
        self.held
    }

    /// Units that are gone for good.
    pub const fn completed(&self) -> u64 {
        self.completed
    }

    /// Whether nothing is available and no release can change that.
    pub const fn exhausted(&self) -> bool {
        self.available == 0 && self.reserved == 0
    }

    /// The stock once holds with this many of its units have expired. `None` if fewer are held.
    #[doc(hidden)]
    pub fn after_expiry(self, units: u64) -> Option<Self> {
        self.settle(units, 0)
    }

    /// Moves available units into a hold.
    pub(crate) fn hold(self, units: u64) -> Option<Self> {
        let available = self.available.checked_sub(units)?;
        Some(Self { available, reserved: self.reserved + units, held: self.held + units, ..self })
    }

    /// Takes units out of a hold: `completed` of them for good, and the rest back to available.
    pub(crate) fn settle(self, units: u64, completed: u64) -> Option<Self> {
        Some(Self {
            held: self.held.checked_sub(units)?,
            available: self.available + units.checked_sub(completed)?,
            reserved: self.reserved - units,
            completed: self.completed + completed,
        })
    }

    fn without_reserved(self, units: u64) -> Result<Self, Refusal> {
        match self.reserved - self.held {
            free if units <= free => Ok(Self { reserved: self.reserved - units, ..self }),
            reserved if self.held == 0 => Err(Refusal::TooFewReserved { reserved }),
            reserved => Err(Refusal::TooFewOutsideHolds { reserved }),
        }
    }
}

/// An operation on a stock. Those that do not create it are refused if it is missing.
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
    /// Moves this many from reserved to completed. Refused if fewer are reserved outside holds.
    Complete(u64),
    /// Moves this many from reserved to available. Refused if fewer are reserved outside holds.
    Release(u64),
    /// Adds this many to available.
    Restock(u64),
    /// Takes up to this many from available.
    Withdraw(u64),
    /// Removes the stock. Refused if it has open holds.
    Delete,
    /// Creates the stock with these figures, and none of its units held. Refused if it exists.
    Create(Stock),
    /// Like `Create`, and also replaces a stock that has no open holds.
    Set(Stock),
    /// A stocktake: this many units are unsold, the reserved ones included. Refused if more are reserved.
    Count(u64),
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
        self.check()?;
        let asked = self.units();
        let mut stock = match (self, state) {
            (Self::Init(_) | Self::Create(_), Some(_)) => return Err(Refusal::StockExists),
            (Self::Delete | Self::Set(_), Some(old)) if old.held > 0 => {
                return Err(Refusal::StockHeld);
            }
            (Self::Create(new) | Self::Set(new), _) => Stock { held: 0, ..new },
            (Self::Reset(_), Some(old)) if old.reserved > 0 || old.completed > 0 => {
                return Err(Refusal::StockInUse);
            }
            (Self::Init(_) | Self::Reset(_), _) => Stock::default(),
            (_, state) => state.ok_or(Refusal::NoStock)?,
        };
        let moved = match self {
            Self::Reserve(_) if asked > stock.available => 0,
            Self::ReservePartial(_) | Self::Withdraw(_) => asked.min(stock.available),
            Self::Count(_) => asked.abs_diff(stock.available + stock.reserved),
            _ => asked,
        };
        match self {
            Self::Get | Self::Create(_) | Self::Set(_) => {}
            Self::Delete => return Ok((None, StockOutcome { moved, stock })),
            Self::Init(_) | Self::Reset(_) | Self::Restock(_) => {
                let grown = Stock::new(stock.available + moved, stock.reserved, stock.completed)?;
                stock.available = grown.available;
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
            Self::Count(_) => {
                let below = Refusal::BelowReserved { shortfall: stock.reserved.abs_diff(asked) };
                let available = asked.checked_sub(stock.reserved).ok_or(below)?;
                stock.available = Stock::new(available, stock.reserved, stock.completed)?.available;
            }
        }
        Ok((Some(stock), StockOutcome { moved, stock }))
    }

    /// Whether it leaves a stock's units in all as they are, and its completed ones completed.
    pub(super) const fn is_sale_or_read(self) -> bool {
        use StockOp::*;
        matches!(self, Get | Reserve(_) | ReservePartial(_) | Complete(_) | Release(_))
    }

    pub(super) fn check(self) -> Result<(), Refusal> {
        if self.units() > Stock::MAX_UNITS { Err(Refusal::AmountTooLarge) } else { Ok(()) }
    }

    pub(super) const fn units(self) -> u64 {
        match self {
            Self::Get | Self::Delete | Self::Create(_) | Self::Set(_) => 0,
            Self::Init(units)
            | Self::Reset(units)
            | Self::Reserve(units)
            | Self::ReservePartial(units)
            | Self::Complete(units)
            | Self::Release(units)
            | Self::Restock(units)
            | Self::Withdraw(units)
            | Self::Count(units) => units,
        }
    }
}
