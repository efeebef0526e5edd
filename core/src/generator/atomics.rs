//! The atomics of the shared generator.
//!
//! On a bare chip that has compare-and-swap but not for 64 bits, such as a Cortex-M4,
//! portable-atomic falls back on a spin lock even with its `critical-section` feature. An interrupt
//! would deadlock on that, so there the 64-bit words use a critical section directly.

#[cfg(tallymark_loom)]
pub(super) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
#[cfg(not(tallymark_loom))]
pub(super) use {
    portable_atomic::{AtomicBool, AtomicU32},
    wide::AtomicU64,
};

#[cfg(not(tallymark_loom))]
#[cfg(not(all(
    target_os = "none",
    target_has_atomic = "ptr",
    not(target_has_atomic = "64")
)))]
use portable_atomic as wide;

#[cfg(all(target_os = "none", target_has_atomic = "ptr", not(target_has_atomic = "64")))]
mod wide {
    use core::{cell::Cell, sync::atomic::Ordering};

    use critical_section::Mutex;

    /// A critical section orders memory at least as strongly as any `Ordering` asks.
    #[derive(Debug)]
    pub struct AtomicU64(Mutex<Cell<u64>>);

    impl AtomicU64 {
        pub const fn new(value: u64) -> Self {
            Self(Mutex::new(Cell::new(value)))
        }

        pub fn load(&self, _: Ordering) -> u64 {
            self.replace(|old| old)
        }

        pub fn store(&self, value: u64, _: Ordering) {
            self.replace(|_| value);
        }

        pub fn fetch_add(&self, value: u64, _: Ordering) -> u64 {
            self.replace(|old| old.wrapping_add(value))
        }

        pub fn fetch_max(&self, value: u64, _: Ordering) -> u64 {
            self.replace(|old| old.max(value))
        }

        pub fn compare_exchange(
            &self,
            expected: u64,
            value: u64,
            a: Ordering,
            b: Ordering,
        ) -> Result<u64, u64> {
            self.fetch_update(a, b, |old| (old == expected).then_some(value))
        }

        pub fn fetch_update(
            &self,
            _: Ordering,
            _: Ordering,
            update: impl Fn(u64) -> Option<u64>,
        ) -> Result<u64, u64> {
            let old = self.replace(|old| update(old).unwrap_or(old));
            update(old).map(|_| old).ok_or(old)
        }

        fn replace(&self, update: impl FnOnce(u64) -> u64) -> u64 {
            critical_section::with(|section| {
                let cell = self.0.borrow(section);
                cell.replace(update(cell.get()))
            })
        }
    }
}
