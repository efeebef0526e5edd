//! The parts that call storage, for `async` firmware. They are compiled from the same source as
//! their blocking namesakes.
//!
//! Ids themselves never need `async`: a task runs the [`Keeper`], and any task or interrupt takes
//! them from its [`SharedGenerator`](crate::SharedGenerator).

#![expect(async_fn_in_trait, reason = "embedded executors need no Send bound")]
#![allow(clippy::duplicate_mod, reason = "one source, two forms")]

use maybe_async::must_be_async as maybe_async;

#[path = "maybe_async/counter_store.rs"]
mod counter_store;
#[path = "maybe_async/hold_store.rs"]
mod hold_store;
#[path = "maybe_async/retained.rs"]
mod retained;
#[path = "maybe_async/source.rs"]
mod source;

pub use counter_store::CounterStore;
pub use hold_store::{HoldStore, Keyed};
pub use retained::Retained;
pub use source::WorkerIdSource;

portable_atomic::cfg_has_atomic_cas! {
    #[path = "maybe_async/keeper.rs"]
    mod keeper;
    #[path = "maybe_async/grant_set.rs"]
    mod grant_set;

    pub use keeper::Keeper;
}
