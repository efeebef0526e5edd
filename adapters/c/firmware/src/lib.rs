//! The C library for firmware. Its doc comments become those of `include/tallymark_firmware.h`, whose
//! first lines are the contract that every `unsafe` here relies on.

#![no_std]
#![expect(non_camel_case_types, reason = "the names are C's")]

mod arguments;
#[cfg(all(target_arch = "arm", target_os = "none"))]
mod arm_memory;
mod build_settings;
mod clock;
#[cfg(any(feature = "numbers", till))]
mod date;
mod driver;
mod ids;
mod layout;
#[cfg(feature = "lending")]
mod lending;
#[cfg(any(feature = "numbers", till))]
mod number;
mod place;
mod provisioning;
mod region;
mod rescue;
mod source;
mod status;
mod store;
mod text;
mod tick_clock;
#[cfg(till)]
mod till;
mod upkeep;

/// Tallymark's own code cannot get here. Stopping lets a watchdog act, and repeats no id.
#[panic_handler]
fn stop(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
