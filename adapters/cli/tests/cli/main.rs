//! The program, run as its users run it.

mod bad_input;
mod flash;
mod holds;
mod ids;
mod interfaces;
mod maintenance;
mod manual;
mod redis;
mod samples;
mod server;
mod stores;
mod support;
mod syncs;
mod system_faults;
mod transfer;
