//! The one description of each operation and each refusal, for Tallymark's own adapters.
//!
//! The public enums are `#[non_exhaustive]`, so a match on them outside this crate needs a wildcard,
//! which would hide a missing case. Everything here is exhaustive: an adapter that matches on it
//! stops compiling until it handles what was added. That is also why `tallymark` does not re-export it.

mod operations;
mod refusals;
mod views;

pub use crate::store::items_fingerprint;
pub use operations::{Arguments, BadArguments, Effect, Offered, Param, ReplyKind, Spec, Verb};
pub use refusals::{RefusalClass, RefusalDetails};
pub use views::{Borrowed, OpView, OutcomeView};
