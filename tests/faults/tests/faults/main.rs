//! Faults on real files, threads and processes.

mod file_store;
mod generators;
mod java;
mod processes;
mod support;
mod worker_files;
