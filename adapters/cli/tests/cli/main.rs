//! The program, run as its users run it.

mod bad_input;
mod flash;
mod holds;
mod ids;
mod maintenance;
mod redis;
mod server;
mod stores;
mod support;
mod system_faults;
mod transfer;
