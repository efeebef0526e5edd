//! Faults on real files, threads and processes.

mod backends;
mod cached;
mod checkouts;
mod file_store;
mod gateway;
mod generators;
mod java;
mod processes;
mod sqlite;
mod sqlite_backlog;
mod sqlite_journal;
mod support;
mod worker_files;
