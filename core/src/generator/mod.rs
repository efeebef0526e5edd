//! Generators. `plan` decides the next id, `tenure` keeps the grants, and `own` and `shared` hold
//! the position that both work on.

mod config;
mod error;
mod own;
mod plan;
mod tenure;

pub use config::{ClockPolicy, Config, ConfigError, TickPolicy};
pub use error::{GeneratorError, IdError};
pub use own::Generator;

// On a chip without compare-and-swap these exist once the program gives portable-atomic a way.
portable_atomic::cfg_has_atomic_cas! {
    mod keeper;
    mod shared;

    pub use keeper::Keeper;
    pub use shared::SharedGenerator;
}

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
mod keeper;
#[cfg(false)]
mod shared;
