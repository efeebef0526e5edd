//! The PostgreSQL adapter, on real servers.

mod commits;
mod conformance;
mod connecting;
mod counting;
mod devices;
mod doctor;
mod failover;
mod fork;
mod growth;
mod journal;
mod locks;
mod next_function;
mod pooler;
mod races;
mod rig;
mod schema;
mod support;
mod suspension;
mod tls;
mod within;
