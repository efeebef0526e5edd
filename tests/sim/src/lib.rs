//! The real generator, pool, stores and lending, in worlds where one seed picks every fault.

mod checker;
mod clock;
mod files;
mod folder;
mod leases;
mod lending;
mod machine;
mod memory_pool;
mod network;
mod node;
mod operated;
mod sales;
mod shop;
mod world;

pub use files::run_files;
pub use lending::run_lending;
pub use memory_pool::MemoryPool;
pub use operated::run_operated;
pub use sales::{StoreKind, run_sales};
pub use world::{Sabotage, Tally, run};
