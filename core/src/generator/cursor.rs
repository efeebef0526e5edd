use super::plan::Position;
use crate::{Grant, Layout};

/// The part of a generator that stamps ids, as its grant set steers it.
pub(crate) trait Cursor {
    fn position(&self) -> Position;

    /// Takes on new worker ids, sorted. Only called while stopped.
    fn set_lanes(&mut self, grants: &[Grant], spread_turn: u32);

    /// Allows the ticks from `from` up to, but not including, `end`.
    fn set_window(&mut self, layout: &Layout, from: u64, end: u64);

    /// Stops issuing, and returns the first tick that was never used.
    fn stop(&mut self, layout: &Layout) -> u64;
}
