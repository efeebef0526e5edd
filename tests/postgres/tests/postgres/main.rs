//! The PostgreSQL adapter, on real servers.

mod commits;
mod conformance;
mod failover;
mod growth;
mod journal;
mod locks;
mod next_function;
mod races;
mod rig;
mod schema;
mod support;
mod suspension;
mod within;
