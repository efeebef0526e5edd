//! Generators. `plan` decides the next id, `own` and `shared` hold the position that it works on,
//! and a grant set steers them through `cursor` as grants come and go.

mod config;
mod cursor;
mod error;
mod own;
mod plan;
mod settings;

pub use config::{ClockPolicy, Config, ConfigError, TickPolicy};
pub(crate) use cursor::Cursor;
pub use error::{GeneratorError, IdError};
pub use own::Generator;
pub use settings::{FixedConfig, Settings};

// On a chip without compare-and-swap it exists once the program gives portable-atomic a way.
portable_atomic::cfg_has_atomic_cas! {
    mod atomics;
    mod shared;

    pub use shared::SharedGenerator;
}

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
mod atomics;
#[cfg(false)]
mod shared;
