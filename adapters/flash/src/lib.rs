//! A worker id with its window ([`FlashWorker`]), and counters and stock ([`FlashStore`]), on NOR
//! flash and without a heap.
//!
//! Each takes a region of its own, of two or more erase pages. No word is written twice, and a
//! power cut at any moment loses nothing that was acknowledged.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod asynch;
mod blocking;
pub mod drivers;
mod error;
mod geometry;
mod header;
pub mod image;
mod record;
mod table;
mod wear;

pub use blocking::{FlashStore, FlashWorker};
pub use error::FlashError;
pub use record::Identity;
