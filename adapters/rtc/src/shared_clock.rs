use core::{cell::Cell, fmt};

use critical_section::Mutex;
use tallymark_core::{Clock, UnixMillis};

use crate::{Adjust, TickClock, Ticks, TimeUnknown};

/// A [`TickClock`] that tasks and interrupts share by reference. Each use is a short critical
/// section, and a resync reads the bus outside it.
pub struct SharedClock<T>(
    /// Empty before `install`, and while in use. A `RefCell` would link panic code.
    Mutex<Cell<Option<TickClock<T>>>>,
);

impl<T: Ticks> SharedClock<T> {
    /// It can be a `static`.
    pub const fn new(clock: TickClock<T>) -> Self {
        Self(Mutex::new(Cell::new(Some(clock))))
    }

    /// A `static` for ticks that exist only at run time. It has no time until [`install`](Self::install).
    pub const fn empty() -> Self {
        Self(Mutex::new(Cell::new(None)))
    }

    /// Puts `clock` in place of any earlier one.
    pub fn install(&self, clock: TickClock<T>) {
        critical_section::with(|section| self.0.borrow(section).set(Some(clock)));
    }

    /// See [`TickClock::start_over`].
    pub fn start_over(&self) {
        self.with(TickClock::start_over);
    }

    /// See [`TickClock::trust`].
    pub fn trust(&self, time: UnixMillis) {
        self.with(|clock| clock.trust(time));
    }

    /// See [`TickClock::is_resync_due`].
    pub fn is_resync_due(&self) -> bool {
        self.with(TickClock::is_resync_due).unwrap_or(false)
    }

    fn with<R>(&self, work: impl FnOnce(&mut TickClock<T>) -> R) -> Option<R> {
        critical_section::with(|section| {
            let cell = self.0.borrow(section);
            let mut clock = cell.take()?;
            let outcome = work(&mut clock);
            cell.set(Some(clock));
            Some(outcome)
        })
    }
}

impl<T: Ticks> Clock for &SharedClock<T> {
    type Error = TimeUnknown;

    fn now(&mut self) -> Result<UnixMillis, TimeUnknown> {
        self.with(TickClock::now).unwrap_or(Err(TimeUnknown))
    }

    fn is_true_time(&self) -> bool {
        self.with(|clock| clock.is_true_time()).unwrap_or(false)
    }

    fn confirms_jumps(&self) -> bool {
        true
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        self.with(|clock| clock.accepts(now, stored_end)).unwrap_or(false)
    }
}

impl<T: Ticks> Adjust for &SharedClock<T> {
    fn adjust(&mut self, reading: Option<UnixMillis>) {
        self.offer(reading);
    }

    fn offer(&mut self, reading: Option<UnixMillis>) -> bool {
        // Before `install` nothing judges the reading, so it is not reported as implausible.
        self.with(|clock| clock.offer(reading)).unwrap_or(reading.is_some())
    }
}

impl<T> fmt::Debug for SharedClock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedClock")
    }
}
