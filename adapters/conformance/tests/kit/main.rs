//! The kit on Tallymark's own stores, sources and clocks, and on some that are broken on purpose.

mod broken;
mod clocks;
mod file;
mod flash;
mod leases;
mod memory;
mod sqlite;
mod support;
