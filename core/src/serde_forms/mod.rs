//! The forms in which serde writes and reads our types.

mod ids;
mod sales;
