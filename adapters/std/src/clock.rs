use std::{
    convert::Infallible,
    time::{Duration, SystemTime},
};

use tallymark_core::{Clock, UnixMillis};

/// The operating system's wall clock. A time before 1970 reads as 0, which layouts refuse.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl SystemClock {
    /// The present time.
    #[inline]
    pub fn read() -> UnixMillis {
        let time = since_1970();
        UnixMillis(time.as_secs().saturating_mul(1000).saturating_add(time.subsec_millis().into()))
    }
}

impl Clock for SystemClock {
    type Error = Infallible;

    #[inline]
    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        Ok(Self::read())
    }
}

#[inline]
pub(crate) fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
