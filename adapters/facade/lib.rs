//! Numbers that are never handed out twice: time-sorted 64-bit ids, named counters, and limited
//! stock held in escrow.
//!
//! With no feature this crate is `no_std` and needs no allocator: see [`Generator`] and
//! [`MemoryStore`]. Features only add:
//!
//! | feature | adds |
//! |---|---|
//! | `std` | `next_id()` with no set-up, `Builder`, worker files, `FileStore`, `InMemory`, `open`, `CachedCounter` and the `backend` and `shared` modules |
//! | `sqlite` | `Sqlite`, a store with holds, request keys, transactions and a journal; turns on `std` |
//! | `postgres` | `postgres://` stores and leases, and the `postgres` module for your own transactions; turns on `std` |
//! | `redis` | the `redis` module, `redis://` stores and `Builder::lease`; turns on `std` |
//! | `http` | a server's worker ids (`Builder::server`), leases and store; turns on `std` |
//! | `tls` | `rediss://` if `redis` is on, and `https://` if `http` is |
//! | `tokio` | `AsyncIdGenerator`, `AsyncStore` and the `nonblocking` module; turns on `std` |
//! | `rtc` | the `rtc` module: a clock for firmware, from an RTC chip and a tick counter |
//! | `flash` | the `flash` module: a worker id, counters and stock on NOR flash |
//! | `lending` | the `lending` module: the rules and messages by which a device sells lent stock offline; `std` turns it on |
//! | `serde` | ids and layouts as strings; [`Stock`] and [`Hold`] |
//! | `sqlx`, `sea-orm`, `diesel` | [`Id`] as a `BIGINT` column in that library |
//! | `defmt` | `defmt::Format` on the `no_std` types |

#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "lending")]
#[doc(inline)]
pub use tallymark_core::lending;
pub use tallymark_core::{
    Clock, ClockPolicy, Codec, Config, ConfigError, CounterName, CounterOp, CounterStore, Date,
    Day, Detected, Enrolment, EnrolmentError, Extension, FieldOrder, FitError, FixedConfig, Format,
    Generator, GeneratorError, Grant, Hold, HoldDetails, HoldItem, HoldOp, HoldOutcome, HoldState,
    HoldStore, Id, IdError, IdRange, IdText, KeyRecord, Keyed, Layout, LayoutError, LayoutSpec,
    LayoutText, LimitedClock, MemoryFull, MemoryStore, Name, Number, NumberText, OffsetError, Op,
    Outcome, ParseFormatError, ParseScopeError, Parts, Pattern, Refusal, Reply, Request, Retained,
    RetainedMemory, Scope, Settings, Stamped, Stock, StockOp, StockOutcome, StoreError,
    StoredWindow, TextError, TickPolicy, TimeLimits, Transaction, TransactionError, UnixMillis,
    UtcDateTime, UtcOffset, Window, WindowRequest, WorkerIdSource, asynch, ledger,
};
#[cfg(feature = "flash")]
#[doc(inline)]
pub use tallymark_flash as flash;
#[cfg(feature = "rtc")]
#[doc(inline)]
pub use tallymark_rtc as rtc;

tallymark_core::cfg_has_atomic_cas! {
    pub use tallymark_core::{Keeper, SharedGenerator};
}

/// Lends a store's stock to devices that sell it offline. Begin with [`Store::devices`].
#[cfg(feature = "std")]
pub mod devices {
    pub use tallymark_std::devices::{
        Device, DeviceCredential, DeviceRegistry, Devices, Incarnation,
    };
}

/// Counters, stock and holds inside your own PostgreSQL transaction. For a store, [`open`] its URL.
#[cfg(feature = "postgres")]
pub mod postgres {
    pub use tallymark_postgres::{
        AsyncInTransaction, AsyncSql, InTransaction, Schema, Sql, SqlError,
    };
}

/// Redis as a pool of leases, and as Icicle's nodes. For a store, [`open`] its URL.
#[cfg(feature = "redis")]
pub mod redis {
    pub use tallymark_redis::{
        Icicle, IcicleNode, Lease, NodeError, Pool, PoolInfo, PoolSettings, inspect,
    };
}

/// A store's calls through `&self`, for threads and tasks that share it.
// Not at the root, where `use tallymark::*` would have them hide the calls of `CounterStore`.
#[cfg(feature = "std")]
pub mod shared {
    #[cfg(feature = "tokio")]
    pub use tallymark_std::AsyncSharedStore;
    pub use tallymark_std::{SharedKeyed, SharedStore};
}

#[cfg(feature = "std")]
pub mod backend;
#[cfg(feature = "std")]
mod builder;
#[cfg(feature = "std")]
mod chain;
#[cfg(feature = "std")]
mod environment;
#[cfg(feature = "std")]
mod no_setup;
#[cfg(feature = "tokio")]
pub mod nonblocking;
#[cfg(feature = "std")]
mod path_url;
#[cfg(feature = "std")]
mod schemes;
#[cfg(feature = "std")]
mod server;
#[cfg(feature = "std")]
mod store;

#[cfg(feature = "std")]
#[doc(hidden)]
pub use schemes::open_for_leases;
#[cfg(feature = "sqlite")]
pub use tallymark_sqlite::Sqlite;
#[cfg(feature = "tokio")]
pub use tallymark_std::{AsyncIdGenerator, AsyncStore};
#[cfg(feature = "std")]
pub use {
    builder::Builder,
    no_setup::{default_generator, next_id, next_short_sid, next_sid},
    store::{StoreOptions, open, open_default},
    tallymark_file::{
        FileStore, FileSystem, FolderReport, Origin, Repair, WorkerFolder, WorkerInfo, WorkerState,
        inspect_folder,
    },
    tallymark_std::{
        Answer, CachedCounter, Cursor, DecodeWarning, Decoded, Decoder, Entry, Error, ErrorKind,
        Finding, Gateway, GatewayChange, GatewayUpdate, HoldRecord, IdGenerator, InMemory,
        JournalChange, JournalEntry, JournalItem, JournalKeep, JournalPage, JournalQuery,
        MAX_BATCH, MAX_LANES, Severity, SharedIdGenerator, Store, StoreSettings, StoreStatus,
        SuspendReason, SystemClock, TransactionAnswer, Warning, parse_duration,
    },
};

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "http", feature = "redis", feature = "sqlite", feature = "tokio"))]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/install.md")]
#[doc = include_str!("../../docs/ids.md")]
#[doc = include_str!("../../docs/counters-and-stock.md")]
#[doc = include_str!("../../docs/holds.md")]
#[doc = include_str!("../../docs/transactions.md")]
#[doc = include_str!("../../docs/journal.md")]
#[doc = include_str!("../../docs/gateways.md")]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../docs/extending.md")]
#[doc = include_str!("../../docs/icicle.md")]
#[doc = include_str!("../../docs/redis.md")]
#[doc = include_str!("../../docs/server-clients.md")]
struct Manual;

#[cfg(all(doctest, feature = "flash"))]
#[doc = include_str!("../../docs/flash.md")]
#[doc = include_str!("../../docs/flash-drivers.md")]
struct FlashManual;

#[cfg(all(doctest, feature = "rtc"))]
#[doc = include_str!("../../docs/clocks.md")]
struct ClocksManual;
