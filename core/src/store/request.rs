use crate::{
    CounterOp, Day, Hold, HoldItem, HoldOp, HoldOutcome, Name, Number, NumberText, Pattern,
    Refusal, Stock, StockOp, StockOutcome, UnixMillis,
    table::{Borrowed, Effect, Verb},
};

/// One operation for a [`HoldStore`](crate::HoldStore), as plain data.
///
/// ```
/// # use tallymark_core::{Refusal, Request, StockOp};
/// let request = Request::stock("seats", StockOp::Restock(5)).with_key("delivery-17");
/// assert_eq!(request.check(), Ok(()));
/// assert_eq!(request.with_key("").check(), Err(Refusal::BadKey));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Request<'a> {
    /// The name of the counter or stock, the key of the hold, or the pattern of the number.
    pub name: &'a str,
    /// What to do.
    pub op: Op<'a>,
    /// The request key. Reads ignore it.
    pub key: Option<&'a str>,
    /// A note for the journal. A hold also keeps the one that it is created with.
    pub note: Option<&'a str>,
    /// The name of the token that a server got the request with, for the journal.
    pub token_name: Option<&'a str>,
    /// Whether it may change a hold of lent units. No interface offers that.
    #[cfg(feature = "lending")]
    #[doc(hidden)]
    pub is_for_lending: bool,
}

/// What a [`Request`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Op<'a> {
    /// An operation on a counter.
    Counter(CounterOp),
    /// An operation on a stock.
    Stock(StockOp),
    /// An operation on a hold.
    Hold(HoldOp<'a>),
    /// Gives the outcome that a request key has recorded. The request's name is that key.
    GetKey,
    /// Recreates a request key that another store listed. The request's name is that key.
    RestoreKey(KeyRecord),
    /// Takes the next number of a [`Pattern`]. The request's name is that pattern.
    Number(Day<'a>),
    /// Like `RestoreKey` for the key of a transaction, with the outcome of each operation.
    RestoreTransactionKey(KeyRecord, &'a [Outcome]),
}

/// The answer to a [`Request`] that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Reply {
    /// What the operation gives.
    pub outcome: Outcome,
    /// False for a read, a repeat, and a reserve or withdrawal that got no units.
    pub changed: bool,
}

/// What an [`Op`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Outcome {
    /// A counter's value.
    Counter(i64),
    /// What moved in a stock.
    Stock(StockOutcome),
    /// A hold's state.
    Hold(Hold),
    /// Nothing.
    Done,
    /// What fills in a pattern.
    Number(Number),
}

/// What a store remembers under a request key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct KeyRecord {
    /// The [`Request::fingerprint`] of the change that was made.
    pub fingerprint: u64,
    /// What a repeat gets. [`Outcome::Done`] for a hold, which reports its present state.
    pub outcome: Outcome,
    /// When the key is dropped.
    pub kept_until: UnixMillis,
}

impl<'a> Request<'a> {
    /// A request with no request key.
    pub const fn new(name: &'a str, op: Op<'a>) -> Self {
        Self {
            name,
            op,
            key: None,
            note: None,
            token_name: None,
            #[cfg(feature = "lending")]
            is_for_lending: false,
        }
    }

    /// Lets it change a hold of lent units. It is for answers to devices and for copies of a store.
    #[cfg(feature = "lending")]
    #[doc(hidden)]
    #[must_use]
    pub const fn for_lending(self) -> Self {
        Self { is_for_lending: true, ..self }
    }

    /// A request on a counter.
    pub const fn counter(name: &'a str, op: CounterOp) -> Self {
        Self::new(name, Op::Counter(op))
    }

    /// A request on a stock.
    pub const fn stock(name: &'a str, op: StockOp) -> Self {
        Self::new(name, Op::Stock(op))
    }

    /// A request on a hold.
    pub const fn hold(key: &'a str, op: HoldOp<'a>) -> Self {
        Self::new(key, Op::Hold(op))
    }

    /// A request for the next number of a [`Pattern`].
    pub const fn number(pattern: &'a str, day: Day<'a>) -> Self {
        Self::new(pattern, Op::Number(day))
    }

    /// Adds a note of up to 200 bytes. An empty one is none.
    #[must_use]
    pub const fn with_note(self, note: &'a str) -> Self {
        Self { note: Some(note), ..self }
    }

    /// Its note, unless that is empty.
    pub fn note(&self) -> Option<&'a str> {
        self.note.filter(|note| !note.is_empty())
    }

    /// Whether a store refuses it until its format has been upgraded.
    #[doc(hidden)]
    pub fn needs_upgrade(&self) -> bool {
        match self.op {
            _ if self.note().is_some() && !self.is_read() => true,
            Op::Counter(_) | Op::Stock(_) | Op::GetKey => false,
            Op::Hold(op) => op.needs_upgrade(),
            Op::RestoreKey(record) => matches!(record.outcome, Outcome::Number(_)),
            Op::Number(_) | Op::RestoreTransactionKey(..) => true,
        }
    }

    /// Has the change applied at most once, however often it is sent.
    #[must_use]
    pub const fn with_key(self, key: &'a str) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Whether it only asks for the present state.
    #[inline]
    pub const fn is_read(&self) -> bool {
        matches!(Verb::only(&self.op).spec().effect, Effect::Reads)
    }

    /// Refuses a request that is wrong in itself, whatever the store holds.
    pub fn check(&self) -> Result<(), Refusal> {
        check_labels(self.key, self.note, self.token_name)?;
        match &self.op {
            Op::Counter(op) => Name::new(self.name).and(op.check()),
            Op::Stock(op) => Name::new(self.name).and(op.check()),
            #[cfg(feature = "lending")]
            Op::Hold(_)
                if self.name.starts_with(crate::lending::HOLD_PREFIX)
                    && !self.is_for_lending
                    && !self.is_read() =>
            {
                Err(Refusal::LentHold)
            }
            Op::Hold(op) => check_key(self.name).and(op.check()),
            Op::GetKey => check_key(self.name),
            Op::Number(_) => Pattern::new(self.name).map(drop),
            Op::RestoreKey(record) => self.check_restored(record, true),
            Op::RestoreTransactionKey(record, outcomes) => {
                let is_sound = (1..=crate::Transaction::MAX_LEN).contains(&outcomes.len())
                    && record.outcome == Outcome::Done
                    && outcomes.iter().all(Outcome::is_storable);
                self.check_restored(record, is_sound)
            }
        }
    }

    fn check_restored(&self, record: &KeyRecord, is_rest_sound: bool) -> Result<(), Refusal> {
        check_key(self.name)?;
        let is_sound = is_rest_sound
            && record.outcome.is_storable()
            && !matches!(record.outcome, Outcome::Hold(_))
            && is_storable(record.kept_until)
            && self.key.is_none();
        is_sound.then_some(()).ok_or(Refusal::BadRecord)
    }
}

impl Op<'_> {
    /// The same operation with whichever of these lists it takes in place of its own, for adapters
    /// that copy requests. Anything else that it borrows, such as a time zone, comes back empty.
    pub const fn with_items<'b>(
        self,
        pairs: &'b [(&'b str, u64)],
        items: &'b [HoldItem<&'b str>],
    ) -> Op<'b> {
        Borrowed { pairs, items, ..Borrowed::NONE }.put_in(self)
    }
}

impl Outcome {
    fn is_storable(&self) -> bool {
        match self {
            Self::Counter(_) | Self::Number(_) | Self::Done => true,
            Self::Stock(outcome) => outcome.moved <= Stock::MAX_UNITS,
            Self::Hold(hold) => hold.due().is_none_or(is_storable),
        }
    }
}

impl Reply {
    /// A reply with these parts.
    pub const fn new(outcome: Outcome, changed: bool) -> Self {
        Self { outcome, changed }
    }

    /// The reply to a counter operation that gave `value`.
    pub const fn to_counter_op(op: CounterOp, value: i64) -> Self {
        Self::new(Outcome::Counter(value), !matches!(op, CounterOp::Get))
    }

    /// The reply to a stock operation that gave `outcome`.
    pub const fn to_stock_op(op: StockOp, outcome: StockOutcome) -> Self {
        let changed = match op {
            StockOp::Get => false,
            StockOp::Reserve(_) | StockOp::ReservePartial(_) | StockOp::Withdraw(_) => {
                outcome.moved > 0
            }
            _ => true,
        };
        Self::new(Outcome::Stock(outcome), changed)
    }

    /// The value that a counter operation gave.
    ///
    /// Only a request key that was recorded for something else brings another kind of outcome, so
    /// this and its siblings refuse with [`Refusal::KeyReused`].
    pub const fn counter(self) -> Result<i64, Refusal> {
        match self.outcome {
            Outcome::Counter(value) => Ok(value),
            _ => Err(Refusal::KeyReused),
        }
    }

    /// The text that a request for a number of this pattern gave.
    pub fn number(self, pattern: &str) -> Result<NumberText<'_>, Refusal> {
        match self.outcome {
            Outcome::Number(number) => Ok(Pattern::new(pattern)?.fill(number)),
            _ => Err(Refusal::KeyReused),
        }
    }

    /// What a stock operation gave.
    pub const fn stock(self) -> Result<StockOutcome, Refusal> {
        match self.outcome {
            Outcome::Stock(outcome) => Ok(outcome),
            _ => Err(Refusal::KeyReused),
        }
    }

    /// What a hold operation gave.
    pub const fn hold(self) -> Result<HoldOutcome, Refusal> {
        match self.outcome {
            Outcome::Hold(hold) => Ok(HoldOutcome { hold, changed: self.changed }),
            _ => Err(Refusal::KeyReused),
        }
    }
}

impl KeyRecord {
    /// A record as a store read it back.
    pub const fn new(fingerprint: u64, outcome: Outcome, kept_until: UnixMillis) -> Self {
        Self { fingerprint, outcome, kept_until }
    }
}

fn check_key(key: &str) -> Result<(), Refusal> {
    Name::new(key).map(drop).map_err(|_| Refusal::BadKey)
}

pub(super) fn check_labels(
    key: Option<&str>,
    note: Option<&str>,
    token_name: Option<&str>,
) -> Result<(), Refusal> {
    key.map_or(Ok(()), check_key)?;
    let is_bad =
        |text: Option<&str>| text.is_some_and(|it| !it.is_empty() && Name::new(it).is_err());
    if is_bad(note) || is_bad(token_name) { Err(Refusal::BadNote) } else { Ok(()) }
}

/// Whether every store keeps this time exactly, even one that counts in doubles.
pub(super) fn is_storable(time: UnixMillis) -> bool {
    time.0 < 1 << 53
}
