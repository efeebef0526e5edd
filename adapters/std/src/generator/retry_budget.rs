use std::{convert::Infallible, time::Duration};

use tallymark_core::{ClockPolicy, GeneratorError, IdError, UnixMillis};

use super::Setup;
use crate::{Error, ErrorKind, clock::since_1970};

/// A clock counts as stuck once it has stood still for this much longer than its tolerance.
const GRACE_MS: u64 = 1_000;
const MAX_WINDOWS_MISSED: u32 = 32;

pub(super) type CoreError = GeneratorError<Infallible, Error>;

/// Decides how long one call waits before it asks the core again, and when it gives up.
///
/// It counts the waits that it asked for, not time passed, so a paused process is not misjudged.
#[derive(Default)]
pub(super) struct RetryBudget {
    highest_reading: UnixMillis,
    waited_since_ms: u64,
    windows_missed: u32,
    /// The reading with which this call last renewed the window.
    pub renewed_at: Option<UnixMillis>,
}

impl RetryBudget {
    /// The pause before the next try, after an error with the clock at `reading`.
    pub fn pause(
        &mut self,
        setup: &Setup,
        error: CoreError,
        reading: UnixMillis,
    ) -> Result<Duration, Error> {
        let refusal = match error {
            GeneratorError::Refused(refusal) => refusal,
            GeneratorError::Source(error) => return Err(error),
        };
        if matches!(refusal, IdError::WindowEnded | IdError::ClockJumped { .. }) {
            self.windows_missed += 1;
            if self.windows_missed > MAX_WINDOWS_MISSED {
                return Err(refusal.into());
            }
        }
        match refusal.retry_in_ms() {
            Some(wait_ms) => self.wait(setup, wait_ms.into(), reading),
            None if refusal == IdError::WindowEnded => Ok(Duration::ZERO),
            None => Err(refusal.into()),
        }
    }

    fn wait(&mut self, setup: &Setup, ms: u64, reading: UnixMillis) -> Result<Duration, Error> {
        if reading > self.highest_reading {
            (self.highest_reading, self.waited_since_ms) = (reading, 0);
        }
        let tolerance_ms = match setup.config.clock_policy {
            ClockPolicy::NeverLead { tolerance_ms } => tolerance_ms.into(),
            _ => 0,
        };
        if self.waited_since_ms > tolerance_ms + GRACE_MS {
            let message =
                format!("the clock is stuck at {reading}, and no id is left for that time");
            return Err(Error::new(ErrorKind::Clock, message));
        }
        self.waited_since_ms += ms;
        let full = Duration::from_millis(ms);
        if setup.clock.is_some() {
            return Ok(full);
        }
        // To the start of the millisecond, or every wait would waste a part of the next one.
        Ok(Duration::from_millis(reading.plus(ms).0).saturating_sub(since_1970()).min(full))
    }
}
