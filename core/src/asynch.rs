//! The parts that call storage, for `async` firmware. They are compiled from the same source as
//! their blocking namesakes.
//!
//! Ids themselves never need `async`: a task runs the [`Keeper`], and any task or interrupt takes
//! them from its [`SharedGenerator`](crate::SharedGenerator).

#![expect(async_fn_in_trait, reason = "embedded executors need no Send bound")]
#![allow(clippy::duplicate_mod, reason = "one source, two forms")]

use maybe_async::must_be_async as form;

#[path = "dual/counter_store.rs"]
mod counter_store;
#[path = "dual/hold_store.rs"]
mod hold_store;
#[path = "dual/source.rs"]
mod source;

pub use counter_store::CounterStore;
pub use hold_store::{HoldStore, Keyed};
pub use source::WorkerIdSource;

portable_atomic::cfg_has_atomic_cas! {
    #[path = "dual/keeper.rs"]
    mod keeper;
    #[path = "dual/tenure.rs"]
    mod tenure;

    pub use keeper::Keeper;
}
