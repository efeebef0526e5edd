//! The files of `dual/`, which call storage, with their `async` and `.await` taken out.

use maybe_async::must_be_sync as form;

#[path = "dual/counter_store.rs"]
mod counter_store;
#[path = "dual/hold_store.rs"]
mod hold_store;
#[path = "dual/source.rs"]
mod source;
#[path = "dual/tenure.rs"]
pub(crate) mod tenure;

pub use counter_store::CounterStore;
pub use hold_store::{HoldStore, Keyed};
pub use source::WorkerIdSource;

portable_atomic::cfg_has_atomic_cas! {
    #[path = "dual/keeper.rs"]
    mod keeper;

    pub use keeper::Keeper;
}

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
#[path = "dual/keeper.rs"]
mod keeper;
