//! `cargo xtask hals` builds this beside each example, so that the macros which the HALs have in
//! common are compiled once. A firmware does not need it.
