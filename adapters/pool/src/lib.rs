//! The rules of leased and permanent worker ids, and the holder's side of a lease.
//!
//! They need a heap, so they are not in the core. They run on the fields that a store's
//! [`PoolStorage`](tallymark_std::backend::PoolStorage) lends for one atomic and durable step. Redis
//! repeats the rules of leases in Lua, for the clients that lease straight from it.
//!
//! This crate is internal, and may change in any release.

mod backup;
mod config;
mod fields;
mod history;
mod init;
mod leases;
mod leasing;
mod loss;
mod permanent;
mod records;
mod repair;
mod snapshot;
mod stretches;
mod worker_pool;

pub use backup::PoolBackup;
pub use config::{
    DEFAULT_LEASE_TIME, PoolConfig, PoolConfigUpdate, check_layout, check_leases, check_sid_offset,
    random_cursor, upper_half,
};
pub use history::UsedAhead;
pub use leases::{LEAST_TOKEN, Leases};
pub use leasing::{ALL_AHEAD, clock_is_off};
pub use permanent::{Allocation, OwnerLimit, Synced};
pub use records::{Owner, OwnerKind};
pub use repair::Rewound;
pub use snapshot::{Imported, PoolSnapshot, PoolWorker, WorkerUse};
pub use worker_pool::{MOVED, WorkerPool};
