//! Tallymark on PostgreSQL.
