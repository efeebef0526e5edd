use crate::{Id, UnixMillis};

/// Not a usable layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum LayoutError {
    #[error("the fields take {total} bits, and an id has 64")]
    TooManyBits { total: u32 },
    #[error("the time and the sequence need at least one bit each")]
    EmptyField,
    #[error("the worker id and the sequence take at most 32 bits each")]
    FieldTooWide,
    #[error("a tick must last from 1ms to 60s, written like tick=10ms")]
    Tick,
    #[error("the layout would end more than 2^63 ms after 1970; use fewer time bits")]
    EndsTooLate,
    #[error("the time must be the first field, or ids would not sort by time")]
    TimeNotFirst,
    #[error(
        "the epoch must be Unix milliseconds, a date like 2025-01-01, or a time with its offset, \
         like 2025-01-01T08:00:00Z or 2025-01-01T08:00:00+08:00"
    )]
    Epoch,
    #[error("a custom layout needs time, worker, sequence and epoch, each once")]
    Incomplete,
    #[error(
        "expected idworker, icicle, twitter, discord, instagram, sonyflake, js53, mastodon, \
         tiktok, tsid, or fields like time=41,worker=10,sequence=12,tick=1ms,epoch=2025-01-01"
    )]
    Syntax,
    #[error("the parts of a worker id must be next to each other, with no sequence between them")]
    WorkerApart,
}

/// A value that a layout cannot hold. Nothing is ever masked to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum FitError {
    #[error("{time} is before the layout's epoch, {epoch}")]
    BeforeEpoch { time: UnixMillis, epoch: UnixMillis },
    #[error("{time} is after the layout's last valid time, {last}")]
    AfterEnd { time: UnixMillis, last: UnixMillis },
    #[error("worker id {worker} does not fit the layout, whose highest is {max}")]
    Worker { worker: u32, max: u32 },
    #[error("sequence number {sequence} does not fit the layout, whose highest is {max}")]
    Sequence { sequence: u32, max: u32 },
    #[error("{id} does not fit the layout's {bits} bits")]
    Id { id: Id, bits: u8 },
    #[error("the period starts at {from}, after its end at {to}")]
    BackwardPeriod { from: UnixMillis, to: UnixMillis },
}
