//! The files of `maybe_async/`, which call storage, with their `async` and `.await` taken out.

use maybe_async::must_be_sync as maybe_async;

#[path = "maybe_async/counter_store.rs"]
mod counter_store;
#[path = "maybe_async/grant_set.rs"]
pub(crate) mod grant_set;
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

    pub use keeper::Keeper;
}

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
#[path = "maybe_async/keeper.rs"]
mod keeper;
