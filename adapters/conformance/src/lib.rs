//! The tests that a Tallymark store, pool, source of worker ids or clock must pass.
//!
//! In a test file, write a *fixture*, which sets up what is to be tested. Then give it to
//! [`conformance!`] with the groups of checks that apply.
//!
//! ```
//! use tallymark::{InMemory, Store};
//! use tallymark_conformance::{Fixture, conformance};
//!
//! struct Empty(Store);
//!
//! impl Default for Empty {
//!     fn default() -> Self {
//!         Self(InMemory::new().open().unwrap())
//!     }
//! }
//!
//! impl Fixture for Empty {
//!     type Store = Store;
//!
//!     fn open(&self) -> Store {
//!         self.0.clone()
//!     }
//! }
//!
//! conformance!(Empty: basics, shared);
//! # fn main() {}
//! ```
//!
//! The fixtures and the names of the groups are stable. The checks are not: any release may add to a
//! group, as it does when Tallymark gains an operation.
//!
//! The checks cannot cut the power, so they do not show that a change was synced. For firmware,
//! [`flash`] has chips that do lose power. Without the default feature `checks`, it is all that is built.

#[cfg(feature = "checks")]
#[doc(hidden)]
pub mod checks;
#[cfg(feature = "checks")]
mod fixtures;
pub mod flash;
#[cfg(feature = "checks")]
mod groups;

#[cfg(feature = "checks")]
pub use fixtures::{
    ClockFixture, DamageFixture, Fixture, LeaseFixture, SourceFixture, TimedFixture,
};

/// Declares a module of tests for each group that is named: `conformance!(MyFixture: basics, durable);`.
///
/// | group | for | the fixture is |
/// |---|---|---|
/// | `basics` | any store: counters, stock, names and listings | [`Fixture`] |
/// | `durable` | a store that outlives its handles | [`Fixture`] |
/// | `shared` | a store with several handles open at once | [`Fixture`] and `Sync` |
/// | `holds` | a store with holds and request keys | [`TimedFixture`] |
/// | `batches` | a [`Store`](tallymark::Store) with holds and no limit on its size | [`TimedFixture`] and `Sync` |
/// | `sales` | the same, with transactions, notes, time zones and suspension | [`TimedFixture`] and `Sync` |
/// | `journal` | the same, with a journal and settings of its own | [`TimedFixture`] and `Sync` |
/// | `damage` | a `Store` that notices a damaged entry | [`DamageFixture`] |
/// | `hold_damage` | the same, with holds and no limit on its size | [`DamageFixture`] and [`TimedFixture`] |
/// | `suspension` | a `Store` that can be [suspended](tallymark::StoreStatus) | [`Fixture`] and `Sync` |
/// | `hold_suspension` | the same, with holds | [`TimedFixture`] |
/// | `devices` | a `Store` that [lends stock](tallymark::devices), with a journal and suspension | [`TimedFixture`] and `Sync` |
/// | `pool` | a `Store` with a [pool](tallymark::backend::PoolStorage); includes `leases` | [`TimedFixture`] and `Sync` |
/// | `leases` | a provider of leases; includes `source` and `shared_source` | [`LeaseFixture`] |
/// | `source` | any source of worker ids | [`SourceFixture`] |
/// | `shared_source` | a source that several generators use at once | [`SourceFixture`] and `Sync` |
/// | `clock` | a clock | [`ClockFixture`] |
///
/// Each module has its group's name, and each test makes a new fixture with [`Default`].
#[cfg(feature = "checks")]
#[macro_export]
macro_rules! conformance {
    ($fixture:ty: $($group:ident),+ $(,)?) => {$(
        mod $group {
            #[allow(unused_imports)]
            use super::*;

            $crate::__group!($group: $fixture);
        }
    )+};
}
