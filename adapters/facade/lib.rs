//! Numbers that are never handed out twice: time-sorted 64-bit ids, named counters, and limited
//! stock held in escrow.
//!
//! With no feature this crate is `no_std` and needs no allocator: see [`Generator`] and
//! [`MemoryStore`]. Features only add:
//!
//! | feature | adds |
//! |---|---|
//! | `std` | `next_id()` with no set-up, `Builder`, worker files, `FileStore`, `open` and `CachedCounter` |
//! | `sqlite` | `Sqlite`, a store with holds and request keys; turns on `std` |
//! | `redis` | the `redis` module, `redis://` stores and `Builder::lease`; turns on `std` |
//! | `http` | a server's worker ids (`Builder::server`), leases and store; turns on `std` |
//! | `tls` | `rediss://` if `redis` is on, and `https://` if `http` is |
//! | `tokio` | `AsyncIdGenerator`, `AsyncStore` and the `nonblocking` module; turns on `std` |
//! | `rtc` | the `rtc` module: a clock for firmware, from an RTC chip and a tick counter |
//! | `flash` | the `flash` module: a worker id, counters and stock on NOR flash |
//! | `serde` | ids and layouts as strings |
//! | `defmt` | `defmt::Format` on the `no_std` types |

#![cfg_attr(not(feature = "std"), no_std)]

pub use tallymark_core::*;
#[cfg(feature = "flash")]
#[doc(inline)]
pub use tallymark_flash as flash;
#[cfg(feature = "redis")]
#[doc(inline)]
pub use tallymark_redis as redis;
#[cfg(feature = "rtc")]
#[doc(inline)]
pub use tallymark_rtc as rtc;

#[cfg(feature = "std")]
#[doc(hidden)]
pub mod bindings;
#[cfg(feature = "std")]
mod builder;
#[cfg(feature = "std")]
mod chain;
#[cfg(feature = "std")]
mod environment;
#[cfg(feature = "std")]
mod lease;
#[cfg(feature = "std")]
mod no_setup;
#[cfg(feature = "tokio")]
pub mod nonblocking;
#[cfg(feature = "std")]
mod server;
#[cfg(feature = "std")]
mod store;

#[cfg(feature = "sqlite")]
pub use tallymark_sqlite::Sqlite;
#[cfg(feature = "tokio")]
pub use tallymark_std::{AsyncIdGenerator, AsyncStore};
#[cfg(feature = "std")]
pub use {
    builder::Builder,
    no_setup::{default_generator, next_id, next_short_sid, next_sid},
    store::{StoreOptions, open, open_default},
    tallymark_std::{
        Answer, CachedCounter, Entry, Error, ErrorKind, FileStore, FileSystem, Finding,
        FolderReport, IdGenerator, MAX_BATCH, MAX_LANES, Origin, Repair, Severity,
        SharedIdGenerator, Store, SystemClock, Warning, WorkerFolder, WorkerInfo, WorkerState,
        inspect_folder, parse_duration,
    },
};

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "http", feature = "redis", feature = "sqlite", feature = "tokio"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/install.md")]
#[doc = include_str!("../../docs/ids.md")]
#[doc = include_str!("../../docs/counters-and-stock.md")]
#[doc = include_str!("../../docs/holds.md")]
#[doc = include_str!("../../docs/icicle.md")]
#[doc = include_str!("../../docs/redis.md")]
#[doc = include_str!("../../docs/server-clients.md")]
struct Manual;
