//! How worn a region is, and the window that makes it last.

use crate::geometry::{Plan, Region};

const LIFE_SECONDS: u32 = 20 * 31_557_600;
const RATED_ERASES: u32 = 10_000;

/// A window is extended when three quarters of it are used. A tenth more is kept for restarts.
const WINDOW_MS_PER_WRITE_AND_ERASE: u32 =
    (LIFE_SECONDS / RATED_ERASES + 1) * 1000 / 3 * 4 / 10 * 11;

/// How worn a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Wear {
    /// How often its most worn page was erased, leaving out erases that a power cut spoiled.
    pub erases: u32,
    /// How many pages were passed over the last time that it was their turn.
    pub worn_pages: u32,
}

/// The default window in a worker's region. One slot of each bank is left to the gap.
#[inline(always)]
pub(crate) fn worker_window_ms(plan: &Plan, region: Region) -> u32 {
    default_window_ms(region.banks(plan.older.bank_len), plan.older.count_slots() - 1)
}

/// The default window in a shared region. Half of each bank is left to the store.
pub(crate) fn shared_window_ms(plan: &Plan, region: Region) -> u32 {
    let geometry = plan.geometry_for(region);
    default_window_ms(region.banks(geometry.bank_len), geometry.slots() / 2)
}

/// For 20 years of non-stop ids on flash that is rated for 10,000 erases.
#[inline(always)]
fn default_window_ms(banks: u32, writes_per_bank: u32) -> u32 {
    WINDOW_MS_PER_WRITE_AND_ERASE / (banks * writes_per_bank).max(1)
}
