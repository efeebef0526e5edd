use tallymark_core::{Clock, UnixMillis};

use crate::{ClockError, TickClock, Ticks, WallClock};

/// A [`TickClock`] that resyncs itself. That puts bus traffic in one reading a minute, so it is
/// not for interrupts.
#[derive(Debug)]
pub struct RtcClock<W, T> {
    wall: W,
    clock: TickClock<T>,
}

impl<W: WallClock, T: Ticks> RtcClock<W, T> {
    /// Joins the two. The bus is first used by the first reading.
    pub const fn new(wall: W, clock: TickClock<T>) -> Self {
        Self { wall, clock }
    }

    /// Resyncs now, as after waking from sleep.
    #[inline(never)]
    pub fn resync(&mut self) -> Result<(), ClockError<W::Error>> {
        self.wall.resync(&mut self.clock)
    }

    /// The wall clock, to set it. Then call [`start_over`](Self::start_over).
    pub fn wall_mut(&mut self) -> &mut W {
        &mut self.wall
    }

    /// See [`TickClock::start_over`].
    pub fn start_over(&mut self) {
        self.clock.start_over();
    }

    /// See [`TickClock::trust`].
    pub fn trust(&mut self, time: UnixMillis) {
        self.clock.trust(time);
    }

    /// Gives back the two clocks.
    pub fn into_parts(self) -> (W, TickClock<T>) {
        (self.wall, self.clock)
    }

    fn count_and_resync(&mut self) -> Result<UnixMillis, ClockError<W::Error>> {
        let resynced = if self.clock.is_resync_due() { self.resync() } else { Ok(()) };
        // A clock without a time is always due, so the resync has the reason.
        self.clock.counted_time().map_err(|_| resynced.err().unwrap_or(ClockError::Unsteady))
    }
}

impl<W: WallClock, T: Ticks> Clock for RtcClock<W, T> {
    type Error = ClockError<W::Error>;

    #[inline(always)]
    fn now(&mut self) -> Result<UnixMillis, Self::Error> {
        match self.clock.unchanged_time() {
            Some(now) => Ok(now),
            None => self.count_and_resync(),
        }
    }

    fn is_true_time(&self) -> bool {
        self.clock.is_true_time()
    }

    fn confirms_jumps(&self) -> bool {
        true
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        self.clock.accepts(now, stored_end)
    }
}

/// An on-chip RTC, or any other source of the date, read by a closure.
///
/// It is a [`WallClock`]. If it tells milliseconds and is cheap to read, it also serves directly
/// as a generator's clock.
#[derive(Clone, Copy, Debug)]
pub struct FnClock<F>(pub F);

impl<E, F: FnMut() -> Result<UnixMillis, E>> Clock for FnClock<F> {
    type Error = E;

    fn now(&mut self) -> Result<UnixMillis, E> {
        (self.0)()
    }
}
