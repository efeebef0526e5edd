use tallymark_core::UnixMillis;

use super::maybe_async;
use crate::{Adjust, ClockError, FnClock};

/// Two readings in a row may straddle a second, and a busy bus may take another.
const MAX_READING_GAP_MS: u64 = 2_000;

/// Knows the date, to the second or better: an RTC chip, an on-chip RTC, a GPS receiver.
#[maybe_async(AFIT)]
pub trait WallClock {
    /// Why it has no time to give.
    type Error;

    /// The present time, rounded down.
    async fn read(&mut self) -> Result<UnixMillis, Self::Error>;

    /// Corrects `clock`, or tells it that the time is invalid.
    ///
    /// It reads twice, so that one garbled reading cannot throw the clock years ahead.
    async fn resync(&mut self, mut clock: impl Adjust) -> Result<(), ClockError<Self::Error>> {
        let steady = match (self.read().await, self.read().await) {
            (Err(error), _) | (_, Err(error)) => Err(ClockError::Read(error)),
            (Ok(first), Ok(second)) if second.0.wrapping_sub(first.0) <= MAX_READING_GAP_MS => {
                Ok(second)
            }
            _ => Err(ClockError::Unsteady),
        };
        let is_believed = clock.offer(steady.as_ref().ok().copied());
        steady?;
        if is_believed { Ok(()) } else { Err(ClockError::Implausible) }
    }
}

#[maybe_async(AFIT)]
impl<W: WallClock> WallClock for &mut W {
    type Error = W::Error;

    async fn read(&mut self) -> Result<UnixMillis, Self::Error> {
        W::read(self).await
    }
}

#[maybe_async(AFIT)]
impl<E, F: FnMut() -> Result<UnixMillis, E>> WallClock for FnClock<F> {
    type Error = E;

    async fn read(&mut self) -> Result<UnixMillis, E> {
        (self.0)()
    }
}
