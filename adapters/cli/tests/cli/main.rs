//! The program, run as its users run it.

mod bad_input;
mod flash;
mod holds;
mod ids;
mod maintenance;
mod redis;
mod stores;
mod support;
mod system_faults;
mod transfer;
