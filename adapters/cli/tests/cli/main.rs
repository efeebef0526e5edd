//! The program, run as its users run it.

mod backup;
mod bad_input;
mod devices;
mod flash;
mod gateway;
mod holds;
mod ids;
mod interfaces;
mod journal;
mod lent_copies;
mod maintenance;
mod manual;
mod moving;
mod postgres;
mod redis;
mod sales;
mod samples;
mod server;
mod stores;
mod support;
mod suspension;
mod syncs;
mod system_faults;
mod transfer;
mod upgrade;
