//! Holds, request keys and transactions. They are built if TALLYMARK_HOLDS or TALLYMARK_KEYS is not 0.

mod holds;
mod operation;
mod result;
mod transaction;
