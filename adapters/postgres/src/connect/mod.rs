//! Blocking connections to the database that a URL names.
//!
//! There is no runtime and no thread here, as calls come from async threads, where a second runtime
//! panics, and from forked children, which inherit no threads.

mod address;
mod connection;
mod handshake;
mod host;
mod parameters;
mod password_file;
mod socket;
mod tls;
mod transport;
mod verifier;

pub(crate) use address::Address;
pub(crate) use connection::{Connection, Failure};
