use std::fmt;

use tallymark::{Error, HoldState, Op, Refusal, Request};
use tallymark_core::table::{RefusalDetails, Verb};
use tallymark_wire::Problem;

/// What a program can read of an error, beside its message.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// As in the HTTP API.
    pub code: String,
    /// The refusal, if it is one.
    pub refusal: Option<Refusal>,
    /// Which of a transaction's operations it is about, from 0.
    pub operation: Option<usize>,
    /// Which of the items it is about, from 0.
    pub item: Option<u16>,
    /// The name of that item's stock.
    pub item_name: Option<String>,
    /// The number of units that the message gives.
    pub units: Option<u64>,
    /// How the hold ended.
    pub state: Option<HoldState>,
    /// The revision that the hold has.
    pub revision: Option<u32>,
}

impl Details {
    /// Those of any error.
    pub fn of(error: &Error) -> Self {
        if let Some(details) = error.cause_as::<Self>() {
            return details.clone();
        }
        let Some(&refusal) = error.cause_as::<Refusal>() else {
            return Self { code: Problem::from(error.clone()).code, ..Self::default() };
        };
        let RefusalDetails { item, units, state, revision } = RefusalDetails::of(refusal);
        let (code, refusal) = (refusal.code().into(), Some(refusal));
        Self { code, refusal, operation: None, item, item_name: None, units, state, revision }
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.code)
    }
}

impl std::error::Error for Details {}

/// The error, with what only the caller's side knows: the operation, and the name of the item.
pub fn explained(error: Error, request: Option<&Request<'_>>, operation: Option<usize>) -> Error {
    let details = Details::of(&error);
    let item_name = details.refusal.zip(request).and_then(|(it, request)| item_name(it, request));
    let place = operation.map(|at| format!("operations[{at}]: ")).unwrap_or_default();
    let stock = item_name.map(|name| format!("{name:?}: ")).unwrap_or_default();
    let details = Details { operation, item_name: item_name.map(Into::into), ..details };
    Error::with_source(error.kind(), format!("{place}{stock}{error}"), details)
}

fn item_name<'a>(refusal: Refusal, request: &Request<'a>) -> Option<&'a str> {
    let at = refusal.item()?;
    match (request.op, refusal) {
        (Op::Stock(_), _) => Some(request.name),
        // It counts the hold's own items, which need not be those of the request.
        (_, Refusal::ItemNotReserved { .. }) => None,
        (op, _) => Some(Verb::of(op).1.items?.get(at)?.0),
    }
}
