//! What operations give.

use tallymark_core::{
    self as core, HoldState, StockOutcome, UnixMillis,
    table::{OutcomeView, Verb},
};

use crate::{Exact, Operation, Problem};

wire! {
    pub struct Figures {
        pub available: u64,
        pub reserved: u64,
        pub completed: u64,
        /// Those of the reserved units that are in open holds.
        #[serde(default)]
        pub held: u64,
        /// Nothing is available, and no release can change that.
        #[serde(default)]
        pub exhausted: bool,
    }

    pub struct HoldStatus {
        /// `open`, `completed`, `released` or `expired`.
        pub state: String,
        /// In Unix milliseconds: when an open hold expires, or an ended one is dropped.
        pub due_ms: Option<u64>,
        /// In RFC 3339, if it is open and has a time to live.
        pub expires: Option<String>,
        /// How often its items have been changed.
        #[serde(default)]
        pub revision: u32,
    }

    #[serde(tag = "kind", rename_all = "lowercase")]
    pub enum Outcome {
        Counter { value: Exact },
        Stock {
            /// The units that were moved, added or taken.
            moved: u64,
            #[serde(flatten)]
            figures: Figures,
        },
        Hold(HoldStatus),
        Done,
        Number {
            /// The pattern, filled in.
            #[serde(skip_serializing_if = "Option::is_none")]
            text: Option<String>,
            /// The counter's value.
            value: Exact,
            date: String,
        },
    }

    pub struct Reply {
        #[serde(flatten)]
        pub outcome: Outcome,
        /// False for a read and for a repeat.
        pub changed: bool,
        /// For a `key_get`: the date of a number, whose outcome is given as its counter's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub number_date: Option<String>,
    }

    #[serde(untagged)]
    pub enum Answer {
        Done(Reply),
        Failed { error: Problem },
    }

    pub struct Results {
        /// One for each operation, in their order.
        pub results: Vec<Answer>,
    }
}

impl From<core::Stock> for Figures {
    fn from(stock: core::Stock) -> Self {
        Self {
            available: stock.available(),
            reserved: stock.reserved(),
            completed: stock.completed(),
            held: stock.held(),
            exhausted: stock.exhausted(),
        }
    }
}

impl Figures {
    pub fn to_stock(&self) -> Result<core::Stock, core::Refusal> {
        core::Stock::new(self.available, self.reserved, self.completed)?.with_held(self.held)
    }
}

impl From<core::Hold> for HoldStatus {
    fn from(hold: core::Hold) -> Self {
        let (due_ms, expires) =
            (hold.due().map(|due| due.0), hold.expires().map(|it| it.to_string()));
        Self { state: hold.state().name().into(), due_ms, expires, revision: hold.revision() }
    }
}

impl HoldStatus {
    pub fn to_hold(&self) -> Option<core::Hold> {
        let hold = core::Hold::new(HoldState::from_name(&self.state)?, self.due_ms.map(UnixMillis));
        Some(hold.with_revision(self.revision))
    }
}

impl From<core::Outcome> for Outcome {
    fn from(outcome: core::Outcome) -> Self {
        match OutcomeView::of(outcome) {
            OutcomeView::Counter(value) => Self::Counter { value: Exact(value) },
            OutcomeView::Stock(it) => Self::Stock { moved: it.moved, figures: it.stock.into() },
            OutcomeView::Hold(hold) => Self::Hold(hold.into()),
            OutcomeView::Number(it) => {
                Self::Number { text: None, value: Exact(it.value), date: it.date.to_string() }
            }
            OutcomeView::Done => Self::Done,
        }
    }
}

impl Outcome {
    /// What a request key has recorded. A number becomes its counter's value and a date, since clients
    /// of the first release know no such kind of outcome.
    pub(crate) fn recorded(outcome: core::Outcome) -> (Self, Option<String>) {
        match outcome.into() {
            Self::Number { value, date, .. } => (Self::Counter { value }, Some(date)),
            outcome => (outcome, None),
        }
    }

    /// Undoes [`recorded`](Self::recorded).
    pub(crate) fn with_date(&self, date: Option<&str>) -> Option<core::Outcome> {
        Some(match (self.to_outcome()?, date) {
            (core::Outcome::Counter(value), Some(date)) => {
                core::Outcome::Number(core::Number::new(date.parse().ok()?, value))
            }
            (outcome, _) => outcome,
        })
    }

    pub fn to_outcome(&self) -> Option<core::Outcome> {
        Some(match self {
            Self::Counter { value } => core::Outcome::Counter(value.0),
            Self::Stock { moved, figures } => {
                core::Outcome::Stock(StockOutcome::new(*moved, figures.to_stock().ok()?))
            }
            Self::Hold(status) => core::Outcome::Hold(status.to_hold()?),
            Self::Number { value, date, .. } => {
                core::Outcome::Number(core::Number::new(date.parse().ok()?, value.0))
            }
            Self::Done => core::Outcome::Done,
        })
    }
}

impl From<core::Reply> for Reply {
    fn from(reply: core::Reply) -> Self {
        Self { outcome: reply.outcome.into(), changed: reply.changed, number_date: None }
    }
}

impl Reply {
    pub fn to(request: &core::Request<'_>, reply: core::Reply) -> Self {
        Self::to_verb(Verb::of(request.op).0, request.name, reply)
    }

    /// With the text of a number, whose pattern is `name`.
    fn to_verb(verb: Verb, name: &str, reply: core::Reply) -> Self {
        let mut it = Self::from(reply);
        if let (Outcome::Number { text, .. }, Verb::NumberNext) = (&mut it.outcome, verb) {
            *text = reply.number(name).ok().map(|text| text.to_string());
        } else if verb == Verb::KeyGet {
            (it.outcome, it.number_date) = Outcome::recorded(reply.outcome);
        }
        it
    }
}

impl Answer {
    pub fn to(operation: &Operation, answer: tallymark_std::Answer) -> Self {
        answer.map_or_else(
            |why| Self::Failed { error: why.into() },
            |reply| Self::Done(Reply::to_verb(operation.op.0, &operation.name, reply)),
        )
    }

    pub fn into_answer(self, url: &str) -> Option<tallymark_std::Answer> {
        Some(match self {
            Self::Done(reply) => {
                let outcome = reply.outcome.with_date(reply.number_date.as_deref())?;
                Ok(core::Reply::new(outcome, reply.changed))
            }
            Self::Failed { error } => Err(error.to_store_error(url)),
        })
    }
}
