use core::convert::Infallible;

use crate::{FitError, Scope, UnixMillis};

/// Why a generator issued nothing. A refused call uses up no id and no window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum IdError {
    #[error("this tick has no ids left; retry in {retry_in_ms} ms")]
    TickFull { retry_in_ms: u32 },
    #[error("the clock is behind the last id; retry in {retry_in_ms} ms")]
    ClockCatchingUp { retry_in_ms: u32 },
    #[error("the clock is {behind_ms} ms behind the last id, which is more than the tolerance")]
    ClockBehind { behind_ms: u64 },
    #[error("the clock jumped to {to}; that is followed once another reading agrees")]
    ClockJumped { to: UnixMillis },
    #[error("no granted window covers the next id")]
    WindowEnded,
    #[error("the worker id has scope {granted}, and {required} is required")]
    WeakScope { granted: Scope, required: Scope },
    #[error("the source granted worker id {worker} against its contract")]
    BadGrant { worker: u32 },
    #[error("batches need a layout whose lowest field is the sequence")]
    NoBatches,
    #[error("a batch must have at least one id")]
    EmptyBatch,
    #[error(transparent)]
    Fit(#[from] FitError),
    #[error("the clock reads {time}, which is implausibly far past the stored window; correct it")]
    ImplausibleTime { time: UnixMillis },
}

impl IdError {
    /// How long to wait before calling again, when waiting is the remedy.
    pub const fn retry_in_ms(&self) -> Option<u32> {
        match *self {
            Self::TickFull { retry_in_ms } | Self::ClockCatchingUp { retry_in_ms } => {
                Some(retry_in_ms)
            }
            Self::ClockJumped { .. } => Some(1),
            _ => None,
        }
    }
}

/// A refusal, or a failure of the clock (`C`) or the source (`S`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum GeneratorError<C, S = Infallible> {
    /// The generator's rules refused.
    #[error(transparent)]
    Refused(#[from] IdError),
    /// The clock could not be read.
    #[error("the clock failed: {0}")]
    Clock(C),
    /// The source could not grant a window.
    #[error("the worker id source failed: {0}")]
    Source(S),
}
