//! The window that makes a region last.

use crate::geometry::Geometry;

const LIFE_SECONDS: u32 = 20 * 31_557_600;
const RATED_ERASES: u32 = 10_000;

/// A window is extended when three quarters of it are used. A tenth more is kept for restarts.
const WINDOW_MS_PER_WRITE_AND_ERASE: u32 =
    (LIFE_SECONDS / RATED_ERASES + 1) * 1000 / 3 * 4 / 10 * 11;

/// For 20 years of non-stop ids on flash that is rated for 10,000 erases.
pub(crate) fn default_window_ms(geometry: &Geometry, banks: u16) -> u32 {
    // One slot of each bank carries the last record over.
    let writes_per_erase = u32::from(banks).saturating_mul(geometry.slots() - 1);
    WINDOW_MS_PER_WRITE_AND_ERASE / writes_per_erase.max(1)
}
