//! Every decision Tallymark makes, with no allocation, I/O, sleeping or panics.
//!
//! - [`Layout`] packs a time, a worker id and a sequence number into an [`Id`].
//! - [`Generator`] stamps ids inside a window that a [`WorkerIdSource`] granted.
//! - [`Codec`] writes and reads ids as text.
//! - [`CounterOp`] and [`StockOp`] are the arithmetic that a [`CounterStore`] makes durable.
//! - [`ledger`] has the rules of holds and request keys, which a [`HoldStore`] makes durable.
//!
//! Most programs depend on the `tallymark` crate, which re-exports all of this.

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
mod enrolment;
mod generator;
mod grant;
mod id;
mod layout;
#[cfg(feature = "serde")]
mod serde_forms;
mod store;
mod text;
mod time;
mod utc_offset;

pub use blocking::*;
pub use calendar::UtcDateTime;
pub use enrolment::{Enrolment, EnrolmentError};
pub use generator::*;
pub use grant::{Extension, Grant, ParseScopeError, Scope, Window, WindowRequest};
pub use id::{Id, IdRange, Stamped};
pub use layout::{FieldOrder, FitError, Layout, LayoutError, LayoutSpec, Parts};
pub use store::*;
pub use text::{Codec, Detected, Format, IdText, ParseFormatError, TextError};
pub use time::{Clock, UnixMillis};
pub use utc_offset::{OffsetError, UtcOffset};
