//! Tallymark on PostgreSQL.

#[allow(dead_code, unused_imports)]
mod connect;
