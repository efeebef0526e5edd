//! Arithmetic on 64 bits, off the fast path, in the forms that keep a firmware small.
//!
//! On a core like the Cortex-M0 a comparison or a saturating sum takes about 25 bytes, and a call
//! takes 4. Such cores are told by their lack of atomics; on others the compiler inlines as usual.

#[cfg_attr(target_has_atomic = "32", inline)]
#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
pub(crate) const fn max(a: u64, b: u64) -> u64 {
    if a > b { a } else { b }
}

#[cfg_attr(target_has_atomic = "32", inline)]
#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
pub(crate) const fn min(a: u64, b: u64) -> u64 {
    if a < b { a } else { b }
}

#[cfg_attr(target_has_atomic = "32", inline)]
#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
pub(crate) const fn saturating_add(a: u64, b: u64) -> u64 {
    a.saturating_add(b)
}

#[cfg_attr(target_has_atomic = "32", inline)]
#[cfg_attr(not(target_has_atomic = "32"), inline(never))]
pub(crate) const fn saturating_sub(a: u64, b: u64) -> u64 {
    a.saturating_sub(b)
}

/// A zero that the compiler stores word by word. For a run of zeros that it can see, it links one
/// more variant of `memset` or `memcpy`, of 160 to 600 bytes.
#[inline(always)]
pub(crate) const fn opaque_zero() -> u64 {
    core::hint::black_box(0u32) as u64
}
