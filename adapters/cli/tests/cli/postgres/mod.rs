//! The program on real PostgreSQL servers.

mod commands;
mod failover;
mod leases;
mod locked_rows;
mod passwords;
mod traffic;
