/// Why an RTC chip gave no time, or took none. `E` is the bus's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum RtcError<E> {
    #[error("the RTC did not answer: {0:?}")]
    Bus(E),
    #[error("the RTC's oscillator has stopped since it was set; check its battery, and set it")]
    Stopped,
    #[error("the RTC's registers hold no real date and time; set it")]
    BadTime,
    #[error("the RTC holds the years 2000 to 2099 only")]
    OutOfRange,
    #[error("the RTC stayed busy for too long; try again")]
    Busy,
    #[error("this kind of RTC has no such setting")]
    Unsupported,
}

/// Why a resync failed. `E` is the wall clock's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum ClockError<E> {
    #[error("{0}")]
    Read(E),
    #[error("two readings in a row disagree")]
    Unsteady,
    #[error("the reading is implausible; correct it, or trust it if it is true")]
    Implausible,
}

/// The clock has not been resynced yet, or its last resync failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("the time is unknown until a resync succeeds")]
pub struct TimeUnknown;
