//! The PostgreSQL adapter, on real servers.

mod rig;
