//! The real generator, pool, ledger, flash journal and lending, in worlds where one seed picks every fault.

mod checker;
mod clock;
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

pub use lending::run_lending;
pub use memory_pool::MemoryPool;
pub use operated::run_operated;
pub use sales::run_sales;
pub use world::{Sabotage, Tally, run};
