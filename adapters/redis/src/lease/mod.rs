//! Worker ids on lease, for processes that have no disk.

mod client;
mod pool;
mod source;
mod storage;

pub(crate) use client::Client;
pub use pool::{Pool, PoolInfo, PoolSettings};
pub use source::Lease;
pub(crate) use storage::RedisPool;
