use crate::{CounterOp, Hold, HoldOp, Op, Outcome, StockOp, StockOutcome};

/// What an [`Op`] works on.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Op`")]
pub enum OpView<'a> {
    Counter(CounterOp),
    Stock(StockOp),
    Hold(HoldOp<'a>),
    /// A request key.
    Key,
}

/// An [`Outcome`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Outcome`")]
pub enum OutcomeView {
    Counter(i64),
    Stock(StockOutcome),
    Hold(Hold),
    Done,
}

impl<'a> OpView<'a> {
    /// The view of `op`.
    pub const fn of(op: Op<'a>) -> Self {
        match op {
            Op::Counter(op) => Self::Counter(op),
            Op::Stock(op) => Self::Stock(op),
            Op::Hold(op) => Self::Hold(op),
            Op::GetKey | Op::RestoreKey(_) => Self::Key,
        }
    }
}

impl OutcomeView {
    /// The view of `outcome`.
    pub const fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Counter(value) => Self::Counter(value),
            Outcome::Stock(outcome) => Self::Stock(outcome),
            Outcome::Hold(hold) => Self::Hold(hold),
            Outcome::Done => Self::Done,
        }
    }
}
