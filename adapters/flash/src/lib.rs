//! A worker id with its window ([`FlashWorker`]), and counters, stock and whole sales
//! ([`FlashStore`]), on NOR flash and without a heap.
//!
//! Each takes a region of two or more erase pages, or both take one ([`SharedRegion`]). No word is
//! written twice, and a power cut at any moment loses nothing that was acknowledged.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod asynch;
mod bank;
mod blocking;
pub mod drivers;
mod error;
mod geometry;
mod header;
pub mod image;
mod record;
mod store;
mod wear;
mod window;

pub use blocking::{FlashStore, FlashWorker, SharedRegion};
pub use error::{Difference, FlashError};
pub use store::Value;
pub use wear::Wear;
pub use window::Identity;
