use crate::{CounterOp, Day, Hold, HoldItem, HoldOp, Number, Op, Outcome, StockOp, StockOutcome};

/// What an [`Op`] works on.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Op`")]
pub enum OpView<'a> {
    Counter(CounterOp),
    Stock(StockOp),
    Hold(HoldOp<'a>),
    Number(Day<'a>),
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
    Number(Number),
    Done,
}

impl<'a> OpView<'a> {
    /// The view of `op`.
    pub const fn of(op: Op<'a>) -> Self {
        match op {
            Op::Counter(op) => Self::Counter(op),
            Op::Stock(op) => Self::Stock(op),
            Op::Hold(op) => Self::Hold(op),
            Op::Number(day) => Self::Number(day),
            Op::GetKey | Op::RestoreKey(_) | Op::RestoreTransactionKey(..) => Self::Key,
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
            Outcome::Number(number) => Self::Number(number),
            Outcome::Done => Self::Done,
        }
    }
}

/// All that an [`Op`] may borrow, for an adapter that keeps a copy of one.
#[derive(Clone, Copy, Debug)]
pub struct Borrowed<'a> {
    /// The items that are asked for.
    pub pairs: &'a [(&'a str, u64)],
    /// The items of a restored hold.
    pub items: &'a [HoldItem<&'a str>],
    /// The outcomes of a restored transaction.
    pub outcomes: &'a [Outcome],
    /// A time zone, or the note of a restored hold.
    pub text: &'a str,
}

impl<'a> Borrowed<'a> {
    /// Nothing.
    pub const NONE: Self = Self { pairs: &[], items: &[], outcomes: &[], text: "" };

    /// What `op` borrows.
    #[inline]
    pub fn of(op: Op<'a>) -> Self {
        let (_, given) = super::Verb::of(op);
        Self {
            pairs: given.items.unwrap_or_default(),
            items: given.hold.map_or(&[], |(_, items, _)| items),
            outcomes: given.record.map_or(&[], |(_, outcomes)| outcomes),
            text: given.time_zone.or(given.hold.and_then(|it| it.2.note)).unwrap_or_default(),
        }
    }

    /// `op`, borrowing these in place of its own.
    pub const fn put_in(self, op: Op<'_>) -> Op<'a> {
        let Self { pairs, items, outcomes, text } = self;
        Op::Hold(match op {
            Op::Counter(op) => return Op::Counter(op),
            Op::Stock(op) => return Op::Stock(op),
            Op::Number(Day::Today) => return Op::Number(Day::Today),
            Op::Number(Day::TodayIn(_)) => return Op::Number(Day::TodayIn(text)),
            Op::Number(Day::On(date)) => return Op::Number(Day::On(date)),
            Op::GetKey => return Op::GetKey,
            Op::RestoreKey(record) => return Op::RestoreKey(record),
            Op::RestoreTransactionKey(record, _) => {
                return Op::RestoreTransactionKey(record, outcomes);
            }
            Op::Hold(HoldOp::Get) => HoldOp::Get,
            Op::Hold(HoldOp::Create { ttl, .. }) => HoldOp::Create { items: pairs, ttl },
            Op::Hold(HoldOp::Change { revision, .. }) => HoldOp::Change { items: pairs, revision },
            Op::Hold(HoldOp::Complete) => HoldOp::Complete,
            Op::Hold(HoldOp::CompletePart(_)) => HoldOp::CompletePart(pairs),
            Op::Hold(HoldOp::CompleteSoFar(_)) => HoldOp::CompleteSoFar(pairs),
            Op::Hold(HoldOp::Release) => HoldOp::Release,
            Op::Hold(HoldOp::Extend(ttl)) => HoldOp::Extend(ttl),
            Op::Hold(HoldOp::Restore { hold, .. }) => HoldOp::Restore { hold, items },
            Op::Hold(HoldOp::RestoreWithDetails { hold, details, .. }) => {
                let note = if details.note.is_some() { Some(text) } else { None };
                HoldOp::RestoreWithDetails { hold, items, details: details.with_note(note) }
            }
        })
    }
}
