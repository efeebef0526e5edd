mod error;
mod presets;
mod text;
mod typed;

use core::ops::RangeInclusive;

pub use error::{FitError, LayoutError};
pub use typed::LayoutText;

use crate::{Id, UnixMillis};

/// How a time, a worker id and a sequence number share the bits of an id.
///
/// The time is always the highest field, which is what sorts ids by time.
///
/// ```
/// use tallymark_core::{FieldOrder, Id, Layout, LayoutSpec, UnixMillis};
///
/// let parts = Layout::IDWORKER.decode(Id::new(149_346_876_358_656))?;
/// assert_eq!(parts.time.to_string(), "2013-12-25T07:48:32.267Z");
/// assert_eq!((parts.worker, parts.sequence), (112, 0));
/// assert!(Layout::IDWORKER.compose(parts.time, 1024, 0).is_err());
///
/// // A wrong layout fails the build.
/// const ORDERS: Layout = match Layout::new(LayoutSpec {
///     time_bits: 40,
///     worker_bits: 8,
///     sequence_bits: 15,
///     order: FieldOrder::WorkerThenSequence,
///     tick_ms: 2,
///     epoch: UnixMillis(1_735_689_600_000),
/// }) {
///     Ok(layout) => layout,
///     Err(_) => panic!("bad layout"),
/// };
/// assert_eq!("time=40,worker=8,sequence=15,tick=2ms,epoch=2025-01-01".parse(), Ok(ORDERS));
/// # Ok::<(), tallymark_core::FitError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout(LayoutSpec);

/// The figures of a [`Layout`], not yet checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LayoutSpec {
    /// At least 1. The three fields take at most 64 bits together.
    pub time_bits: u8,
    /// 0 to 32.
    pub worker_bits: u8,
    /// 1 to 32.
    pub sequence_bits: u8,
    /// The order of the two fields below the time.
    pub order: FieldOrder,
    /// The unit of the time field: 1 ms to one minute.
    pub tick_ms: u32,
    /// When tick 0 begins.
    pub epoch: UnixMillis,
}

/// The order of the fields below the time, from high bits to low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum FieldOrder {
    /// The sequence is lowest, as lanes, batches and spread need.
    WorkerThenSequence,
    /// The worker id is lowest, as in Sonyflake.
    SequenceThenWorker,
}

/// The fields of an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Parts {
    /// The start of the id's tick.
    pub time: UnixMillis,
    /// Who issued it.
    pub worker: u32,
    /// Its place among that worker's ids of the tick.
    pub sequence: u32,
}

const MAX_TICK_MS: u32 = 60_000;

impl Layout {
    /// Checks a custom layout.
    pub const fn new(spec: LayoutSpec) -> Result<Self, LayoutError> {
        let total = spec.time_bits as u32 + spec.worker_bits as u32 + spec.sequence_bits as u32;
        if total > 64 {
            return Err(LayoutError::TooManyBits { total });
        }
        if spec.time_bits == 0 || spec.sequence_bits == 0 {
            return Err(LayoutError::EmptyField);
        }
        if spec.worker_bits > 32 || spec.sequence_bits > 32 {
            return Err(LayoutError::FieldTooWide);
        }
        if spec.tick_ms == 0 || spec.tick_ms > MAX_TICK_MS {
            return Err(LayoutError::Tick);
        }
        let span_ms = (1u64 << spec.time_bits).saturating_mul(spec.tick_ms as u64);
        if spec.epoch.plus(span_ms).0 > i64::MAX as u64 {
            return Err(LayoutError::EndsTooLate);
        }
        Ok(Self(spec))
    }

    /// The figures, for reading or as the start of a custom layout.
    pub const fn spec(&self) -> LayoutSpec {
        self.0
    }

    /// The highest worker id.
    pub const fn max_worker(&self) -> u32 {
        low_bits(self.0.worker_bits) as u32
    }

    /// The highest sequence number.
    pub const fn max_sequence(&self) -> u32 {
        low_bits(self.0.sequence_bits) as u32
    }

    /// The last millisecond that an id can carry.
    pub const fn last_valid_time(&self) -> UnixMillis {
        UnixMillis(self.0.epoch.0 + self.span_ms() - 1)
    }

    /// Whether ids have the Sid text forms, which need 10 worker and 11 sequence bits.
    pub const fn has_sids(&self) -> bool {
        self.0.worker_bits == 10 && self.0.sequence_bits == 11
    }

    /// Packs an id. This is arithmetic alone: only a generator makes ids that are unique.
    pub fn compose(&self, time: UnixMillis, worker: u32, sequence: u32) -> Result<Id, FitError> {
        let tick = self.tick_at(time)?;
        self.check_worker(worker)?;
        if sequence > self.max_sequence() {
            return Err(FitError::Sequence { sequence, max: self.max_sequence() });
        }
        Ok(Id::new(self.pack(tick, worker, sequence)))
    }

    /// Unpacks an id. One with bits above the layout's is an error.
    #[inline]
    pub fn decode(&self, id: Id) -> Result<Parts, FitError> {
        let (tick, worker, sequence) = self.unpack(id.get());
        if tick >= self.tick_count() {
            return Err(FitError::Id { id, bits: self.0.time_bits + self.time_shift() });
        }
        Ok(Parts { time: self.tick_start(tick), worker, sequence })
    }

    /// The lowest and highest id of the period from `from` to `to`, both included.
    ///
    /// The part of the period outside the layout holds no ids, and is left out.
    pub fn id_range(
        &self,
        from: UnixMillis,
        to: UnixMillis,
    ) -> Result<RangeInclusive<Id>, FitError> {
        if from > to {
            return Err(FitError::BackwardPeriod { from, to });
        }
        let lowest = self.compose(from.max(self.0.epoch), 0, 0)?;
        let last = to.min(self.last_valid_time());
        Ok(lowest..=self.compose(last, self.max_worker(), self.max_sequence())?)
    }

    /// An error unless `worker` fits the worker field.
    pub const fn check_worker(&self, worker: u32) -> Result<(), FitError> {
        if worker > self.max_worker() {
            return Err(FitError::Worker { worker, max: self.max_worker() });
        }
        Ok(())
    }

    /// An error, with the date, unless an id can carry `time`.
    pub fn check_time(&self, time: UnixMillis) -> Result<(), FitError> {
        self.tick_at(time).map(drop)
    }

    pub(crate) fn tick_at(&self, time: UnixMillis) -> Result<u64, FitError> {
        if !self.can_carry(time) {
            return Err(self.misfit(time));
        }
        Ok(self.whole_ticks(time.0 - self.0.epoch.0))
    }

    #[inline]
    pub(crate) const fn can_carry(&self, time: UnixMillis) -> bool {
        time.0.wrapping_sub(self.0.epoch.0) < self.span_ms()
    }

    /// The error for a time that no id can carry. Built in place, as a copy would link `memcpy`.
    #[inline(always)]
    pub(crate) fn misfit(&self, time: UnixMillis) -> FitError {
        if time < self.0.epoch {
            FitError::BeforeEpoch { time, epoch: self.0.epoch }
        } else {
            FitError::AfterEnd { time, last: self.last_valid_time() }
        }
    }

    /// `new` has checked that the epoch plus this fits in 63 bits.
    #[inline]
    const fn span_ms(&self) -> u64 {
        (self.0.tick_ms as u64) << self.0.time_bits
    }

    /// How many ticks lie wholly before `time`.
    pub(crate) fn ticks_ended_by(&self, time: UnixMillis) -> u64 {
        self.whole_ticks(time.since(self.0.epoch))
    }

    /// The first tick that lies wholly at or after `time`.
    pub(crate) fn first_tick_from(&self, time: UnixMillis) -> u64 {
        self.ticks_ended_by(self.round_up(time))
    }

    /// The first start of a tick at or after `time`, which is not before the epoch.
    #[inline(always)]
    pub(crate) fn round_up(&self, time: UnixMillis) -> UnixMillis {
        if self.0.tick_ms == 1 { time } else { self.round_up_to_long_tick(time) }
    }

    fn round_up_to_long_tick(self, time: UnixMillis) -> UnixMillis {
        match self.divide_by_tick(time.since(self.0.epoch)).1 {
            0 => time,
            into_tick => time.plus((self.0.tick_ms - into_tick).into()),
        }
    }

    /// From `time` to the end of `tick`, which is the tick that it lies in.
    pub(crate) fn rest_of_tick_ms(&self, tick: u64, time: UnixMillis) -> u32 {
        // The answer is small, so the low words are enough.
        let since_epoch = (time.0 as u32).wrapping_sub(self.0.epoch.0 as u32);
        (tick as u32).wrapping_add(1).wrapping_mul(self.0.tick_ms).wrapping_sub(since_epoch)
    }

    pub(crate) fn whole_ticks(&self, ms: u64) -> u64 {
        self.divide_by_tick(ms).0
    }

    /// The quotient and the remainder.
    #[inline(always)]
    fn divide_by_tick(&self, ms: u64) -> (u64, u32) {
        match self.0.tick_ms {
            // Most layouts, and division is slow on small chips.
            0 | 1 => (ms, 0),
            tick_ms if cfg!(target_pointer_width = "64") => {
                (ms / u64::from(tick_ms), (ms % u64::from(tick_ms)) as u32)
            }
            tick_ms => divide_by_halfwords(ms, tick_ms),
        }
    }

    #[inline]
    pub(crate) const fn tick_start(&self, tick: u64) -> UnixMillis {
        self.0.epoch.plus(tick.saturating_mul(self.0.tick_ms as u64))
    }

    #[inline]
    pub(crate) const fn tick_count(&self) -> u64 {
        1 << self.0.time_bits
    }

    /// The lowest number of a tick, or the ceiling if that is lower.
    pub(crate) fn tick_floor(&self, tick: u64) -> u64 {
        let floor = if tick < self.tick_count() { tick << self.time_shift() } else { u64::MAX };
        floor.min(self.ceiling())
    }

    /// Generators issue only numbers below this. A 64-bit layout gives up its last 2^20 steps, so
    /// that callers racing past the end cannot wrap a generator's position round to zero.
    pub(crate) fn ceiling(&self) -> u64 {
        let end = 1u64.checked_shl((self.0.time_bits + self.time_shift()).into());
        end.unwrap_or(u64::MAX - (self.step() << 20))
    }

    pub(crate) const fn sequence_is_lowest(&self) -> bool {
        matches!(self.0.order, FieldOrder::WorkerThenSequence)
    }

    /// The distance between one worker's consecutive ids.
    #[inline(always)]
    pub(crate) const fn step(&self) -> u64 {
        1 << self.shifts().1
    }

    #[inline(always)]
    pub(crate) const fn pack(&self, tick: u64, worker: u32, sequence: u32) -> u64 {
        let (worker_shift, sequence_shift) = self.shifts();
        tick << self.time_shift()
            | (worker as u64) << worker_shift
            | (sequence as u64) << sequence_shift
    }

    #[inline]
    pub(crate) const fn unpack(&self, id: u64) -> (u64, u32, u32) {
        let (worker_shift, sequence_shift) = self.shifts();
        (
            id >> self.time_shift(),
            (id >> worker_shift) as u32 & self.max_worker(),
            (id >> sequence_shift) as u32 & self.max_sequence(),
        )
    }

    #[inline]
    const fn time_shift(&self) -> u8 {
        self.0.worker_bits + self.0.sequence_bits
    }

    /// Where the worker id and the sequence begin.
    #[inline(always)]
    const fn shifts(&self) -> (u8, u8) {
        if self.sequence_is_lowest() { (self.0.sequence_bits, 0) } else { (0, self.0.worker_bits) }
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self::IDWORKER
    }
}

#[inline]
const fn low_bits(count: u8) -> u64 {
    (1 << count) - 1
}

/// Long division by a `divisor` below 2^16. A full 64-bit division is a kilobyte of code on a
/// small chip.
fn divide_by_halfwords(mut value: u64, divisor: u32) -> (u64, u32) {
    let mut remainder = 0;
    for _ in 0..4 {
        let part = remainder << 16 | (value >> 48) as u32;
        remainder = part % divisor;
        value = value << 16 | u64::from(part / divisor);
    }
    (value, remainder)
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_by_halfwords_is_exact_for_every_tick() {
        for tick_ms in 2..=super::MAX_TICK_MS {
            for value in [0, 59_999, 1_800_000_000_007, u64::MAX - u64::from(tick_ms)] {
                let exact = (value / u64::from(tick_ms), (value % u64::from(tick_ms)) as u32);
                assert_eq!(super::divide_by_halfwords(value, tick_ms), exact);
            }
        }
    }
}
