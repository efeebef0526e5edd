//! The constants that `build.rs` makes of the `TALLYMARK_*` variables.

include!(concat!(env!("OUT_DIR"), "/settings.rs"));
