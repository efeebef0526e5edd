//! What operations give.

use tallymark_core::{self as core, HoldState, StockOutcome, UnixMillis, table::OutcomeView};

use crate::{Exact, Problem};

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
    }

    pub struct Reply {
        #[serde(flatten)]
        pub outcome: Outcome,
        /// False for a read and for a repeat.
        pub changed: bool,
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
        Self { state: hold.state().name().into(), due_ms, expires }
    }
}

impl HoldStatus {
    pub fn to_hold(&self) -> Option<core::Hold> {
        Some(core::Hold::new(HoldState::from_name(&self.state)?, self.due_ms.map(UnixMillis)))
    }
}

impl From<core::Outcome> for Outcome {
    fn from(outcome: core::Outcome) -> Self {
        match OutcomeView::of(outcome) {
            OutcomeView::Counter(value) => Self::Counter { value: Exact(value) },
            OutcomeView::Stock(it) => Self::Stock { moved: it.moved, figures: it.stock.into() },
            OutcomeView::Hold(hold) => Self::Hold(hold.into()),
            OutcomeView::Done => Self::Done,
        }
    }
}

impl Outcome {
    pub fn to_outcome(&self) -> Option<core::Outcome> {
        Some(match self {
            Self::Counter { value } => core::Outcome::Counter(value.0),
            Self::Stock { moved, figures } => {
                core::Outcome::Stock(StockOutcome::new(*moved, figures.to_stock().ok()?))
            }
            Self::Hold(status) => core::Outcome::Hold(status.to_hold()?),
            Self::Done => core::Outcome::Done,
        })
    }
}

impl From<core::Reply> for Reply {
    fn from(reply: core::Reply) -> Self {
        Self { outcome: reply.outcome.into(), changed: reply.changed }
    }
}

impl From<tallymark_std::Answer> for Answer {
    fn from(answer: tallymark_std::Answer) -> Self {
        answer
            .map_or_else(|why| Self::Failed { error: why.into() }, |reply| Self::Done(reply.into()))
    }
}

impl Answer {
    pub fn into_answer(self, url: &str) -> Option<tallymark_std::Answer> {
        Some(match self {
            Self::Done(reply) => Ok(core::Reply::new(reply.outcome.to_outcome()?, reply.changed)),
            Self::Failed { error } => Err(error.to_store_error(url)),
        })
    }
}
