//! Every rule of Tallymark that needs no heap, with no I/O, sleeping or panics.
//!
//! - [`Layout`] packs a time, a worker id and a sequence number into an [`Id`].
//! - [`Generator`] stamps ids inside a window that a [`WorkerIdSource`] granted.
//! - [`Codec`] writes and reads ids as text.
//! - [`CounterOp`] and [`StockOp`] are the arithmetic that a [`CounterStore`] makes durable.
//! - [`ledger`] has the rules of holds and request keys, which a [`HoldStore`] makes durable.
//!
//! Most programs depend on the `tallymark` crate, which re-exports all of this but [`table`] and
//! [`step`].

#![no_std]
#![forbid(unsafe_code)]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unreachable,
    clippy::unwrap_used
)]

pub mod asynch;
mod blocking;
mod calendar;
#[cfg(any(feature = "diesel", feature = "sea-orm", feature = "sqlx"))]
mod columns;
mod enrolment;
mod generator;
mod grant;
mod id;
mod layout;
#[cfg(feature = "lending")]
pub mod lending;
mod retained_memory;
#[cfg(feature = "serde")]
mod serde_forms;
mod store;
pub mod table;
mod text;
mod time;
mod time_limits;
mod utc_offset;
mod wide;

pub use blocking::{CounterStore, HoldStore, Keyed, Retained, WorkerIdSource};
pub use calendar::{Date, UtcDateTime};
pub use enrolment::{Enrolment, EnrolmentError};
pub use generator::{
    ClockPolicy, Config, ConfigError, FixedConfig, Generator, GeneratorError, IdError, Settings,
    TickPolicy,
};
pub use grant::{Extension, Grant, ParseScopeError, Scope, StoredWindow, Window, WindowRequest};
pub use id::{Id, IdRange, Stamped};
pub use layout::{FieldOrder, FitError, Layout, LayoutError, LayoutSpec, LayoutText, Parts};
pub use retained_memory::RetainedMemory;
pub use store::{
    CounterName, CounterOp, Day, Hold, HoldDetails, HoldItem, HoldOp, HoldOutcome, HoldState,
    KeyRecord, MemoryFull, MemoryStore, Name, Number, NumberText, Op, Outcome, Pattern, Refusal,
    Reply, Request, Stock, StockOp, StockOutcome, StoreError, Transaction, TransactionError,
    ledger, step,
};
pub use text::{Codec, Detected, Format, IdText, ParseFormatError, TextError};
pub use time::{Clock, UnixMillis};
pub use time_limits::{LimitedClock, TimeLimits};
pub use utc_offset::{OffsetError, UtcOffset};

portable_atomic::cfg_has_atomic_cas! {
    pub use {blocking::Keeper, generator::SharedGenerator};
}

/// For the `tallymark` crate, which re-exports the shared generator only on chips that can have it.
#[doc(hidden)]
pub use portable_atomic::cfg_has_atomic_cas;
