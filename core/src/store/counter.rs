use crate::Refusal;

/// An operation on a counter, an exact `i64` that starts at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum CounterOp {
    /// Gives the value. Refused if the counter is missing.
    Get,
    /// Adds `step`, and gives the new value.
    Next {
        /// Any value but 0.
        step: i64,
        /// Repairs a lost or rewound counter: count on from here if the counter is missing, or
        /// if this is further in the direction of `step` than its value.
        last_used: Option<i64>,
    },
    /// Stores a value, and gives it.
    Set(i64),
    /// Removes the counter, and gives its last value. Refused if it is missing.
    Delete,
    /// Like `Set`, but refused if the counter exists.
    Create(i64),
}

impl CounterOp {
    /// Adds 1.
    pub const NEXT: Self = Self::Next { step: 1, last_used: None };

    /// The counter's new state (`None` is missing), and the value for the caller.
    ///
    /// ```
    /// # use tallymark_core::{CounterOp, Refusal};
    /// let repair = CounterOp::Next { step: 1, last_used: Some(500) };
    /// assert_eq!(repair.apply(Some(7)), Ok((Some(501), 501)));
    /// assert_eq!(repair.apply(Some(900)), Ok((Some(901), 901)));
    /// assert_eq!(repair.apply(Some(i64::MAX)), Err(Refusal::Overflow));
    /// ```
    pub fn apply(self, state: Option<i64>) -> Result<(Option<i64>, i64), Refusal> {
        self.check()?;
        let value = match self {
            Self::Get => state.ok_or(Refusal::NoCounter)?,
            Self::Create(_) if state.is_some() => return Err(Refusal::CounterExists),
            Self::Set(value) | Self::Create(value) => value,
            Self::Delete => return Ok((None, state.ok_or(Refusal::NoCounter)?)),
            Self::Next { step, last_used } => {
                let from = match (state, last_used) {
                    (Some(stored), Some(used)) if step > 0 => stored.max(used),
                    (Some(stored), Some(used)) => stored.min(used),
                    _ => state.or(last_used).unwrap_or(0),
                };
                from.checked_add(step).ok_or(Refusal::Overflow)?
            }
        };
        Ok((Some(value), value))
    }

    pub(super) fn check(self) -> Result<(), Refusal> {
        if let Self::Next { step: 0, .. } = self { Err(Refusal::ZeroStep) } else { Ok(()) }
    }
}
