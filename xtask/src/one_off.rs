//! The settings with which `test-all` compiles. Most of its time goes in building things once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const VARIABLES: [(&str, &str); 7] = [
    ("CARGO_INCREMENTAL", "0"),
    // A failed assertion still names its line.
    ("CARGO_PROFILE_DEV_DEBUG", "false"),
    ("CARGO_PROFILE_DEV_LTO", "off"),
    // The cores are busy with other crates anyway, and a crate takes less work in one piece.
    ("CARGO_PROFILE_DEV_CODEGEN_UNITS", "1"),
    ("CARGO_PROFILE_DEV_BUILD_OVERRIDE_CODEGEN_UNITS", "1"),
    // With LTO off, a crate that both a macro and a test use would be built otherwise than for the
    // macro alone, and the steps could share no macro. A setting of their own keeps the two apart.
    ("CARGO_PROFILE_DEV_BUILD_OVERRIDE_DEBUG_ASSERTIONS", "false"),
    // The compiler's allocator then takes huge pages and keeps them, which spares it page faults.
    ("MALLOC_CONF", "thp:always,metadata_thp:always,dirty_decay_ms:-1,narenas:1"),
];

static IS_ON: AtomicBool = AtomicBool::new(false);

/// For every program that is started from now on.
pub fn turn_on() {
    IS_ON.store(true, Relaxed);
}

pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    VARIABLES.into_iter().filter(|_| IS_ON.load(Relaxed))
}
