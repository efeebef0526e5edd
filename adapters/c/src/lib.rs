//! The C library. Its doc comments become those of `include/tallymark.h`, whose first lines are the
//! contract that every `unsafe` here relies on: pointers are valid for their type, or NULL.

#![expect(unsafe_code, reason = "this crate is the boundary with C")]
#![expect(non_camel_case_types, reason = "the names are C's")]

mod arguments;
mod counters;
mod gateway;
mod holds;
mod id_text;
mod ids;
mod journal;
mod lent;
mod listings;
mod numbers;
#[cfg(windows)]
mod pin;
mod settings;
mod shared;
mod status;
mod stock;
mod store;
mod suspension;
mod transaction;
mod transaction_steps;
