//! The C library for firmware. Its doc comments become those of `include/tallymark_firmware.h`, whose
//! first lines are the contract that every `unsafe` here relies on.

#![no_std]
#![expect(non_camel_case_types, reason = "the names are C's")]

mod arguments;
mod build_settings;
mod clock;
mod ids;
#[cfg(feature = "numbers")]
mod number;
mod region;
mod status;
mod store;
mod text;

/// Tallymark's own code cannot get here. Stopping lets a watchdog act, and repeats no id.
#[panic_handler]
fn stop(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
