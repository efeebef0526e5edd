use tallymark_core::UnixMillis;

/// A clock that a [`WallClock`](crate::WallClock) can resync.
pub trait Adjust {
    /// Takes a fresh reading, which may be rounded down to the second; `None` if there is none.
    ///
    /// A reading that is implausible counts as none. For a source that can misread, use
    /// [`WallClock::resync`](crate::WallClock::resync), which reads twice.
    fn adjust(&mut self, reading: Option<UnixMillis>);

    /// The same, and returns whether there was a reading that the clock believed.
    fn offer(&mut self, reading: Option<UnixMillis>) -> bool {
        self.adjust(reading);
        reading.is_some()
    }
}

impl<A: Adjust + ?Sized> Adjust for &mut A {
    fn adjust(&mut self, reading: Option<UnixMillis>) {
        A::adjust(self, reading);
    }

    fn offer(&mut self, reading: Option<UnixMillis>) -> bool {
        A::offer(self, reading)
    }
}
