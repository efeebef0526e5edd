//! The text of a layout as people type it, in the words of the system that they know it from.

use core::{fmt::Write, str::FromStr};

use super::text::{self, Given};
use crate::{FieldOrder, Layout, LayoutError, UnixMillis, UtcOffset};

const TIME_NAMES: [&str; 2] = ["time", "timestamp"];
const SEQUENCE_NAMES: [&str; 5] = ["sequence", "seq", "counter", "increment", "step"];
/// A closed list, so that a misspelt `sequence` does not become a part of the worker id.
const WORKER_NAMES: [&str; 8] =
    ["worker", "datacenter", "machine", "node", "process", "shard", "region", "instance"];

/// A layout, with the names that its text gives to the parts of the worker id.
///
/// ```
/// use tallymark_core::{Layout, LayoutText};
///
/// let text: LayoutText = "time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657".parse()?;
/// assert_eq!(text.layout(), Layout::TWITTER);
/// assert!(text.worker_fields(354).eq([("datacenter", 11), ("worker", 2)]));
/// # Ok::<(), tallymark_core::LayoutError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LayoutText {
    layout: Layout,
    /// Each part's name and bits, from high to low.
    parts: [Option<(&'static str, u8)>; WORKER_NAMES.len()],
}

impl LayoutText {
    /// The layout, in which all the parts together are the worker id.
    pub const fn layout(&self) -> Layout {
        self.layout
    }

    /// The parts of a worker id by name, from high to low. There are none unless the text splits it.
    pub fn worker_fields(&self, worker: u32) -> impl Iterator<Item = (&'static str, u32)> {
        let is_split = self.parts.iter().flatten().count() > 1;
        let mut below = self.layout.spec().worker_bits;
        self.parts.into_iter().flatten().filter(move |_| is_split).map(move |(name, bits)| {
            below -= bits;
            (name, (u64::from(worker) >> below & super::low_bits(bits)) as u32)
        })
    }

    fn take(&mut self, given: &mut Given, key: &str, value: &str) -> Result<(), LayoutError> {
        let among =
            |names: &[&'static str]| names.iter().copied().find(|it| it.eq_ignore_ascii_case(key));
        if let Some(name) = among(&WORKER_NAMES) {
            self.take_part(given, name, value)
        } else if among(&TIME_NAMES).is_some() {
            given.take("time", value)
        } else if among(&SEQUENCE_NAMES).is_some() {
            given.take("sequence", value)
        } else if let Some(epoch) = among(&["epoch"]).and_then(|_| with_offset(value)) {
            text::once(&mut given.epoch, epoch)
        } else {
            given.take(key, value)
        }
    }

    fn take_part(
        &mut self,
        given: &mut Given,
        name: &'static str,
        value: &str,
    ) -> Result<(), LayoutError> {
        let slot = self.parts.iter_mut().find(|part| part.is_none_or(|(known, _)| known == name));
        let bits = value.parse().map_err(|_| LayoutError::Syntax)?;
        text::once(slot.ok_or(LayoutError::Incomplete)?, (name, bits))?;
        if given.order == Some(FieldOrder::WorkerThenSequence) && given.sequence.is_some() {
            return Err(LayoutError::WorkerApart);
        }
        given.order.get_or_insert(FieldOrder::WorkerThenSequence);
        given.worker = Some(given.worker.unwrap_or(0).saturating_add(bits));
        Ok(())
    }
}

impl From<Layout> for LayoutText {
    fn from(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }
}

/// Reads a preset (`icicle`), a preset with another epoch or tick (`icicle,epoch=2020-01-01`), or
/// fields from high bits to low (`time=41,worker=10,sequence=12,tick=1ms,epoch=2020-01-01`).
impl FromStr for LayoutText {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let mut read = Self::default();
        read.layout =
            text::read(text, Layout::PRESETS, |given, key, value| read.take(given, key, value))?;
        Ok(read)
    }
}

/// Reads what a [`LayoutText`] does.
impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        text.parse().map(|text: LayoutText| text.layout)
    }
}

/// Reads `2016-11-01T00:00:00+08:00`, or the same with a space for the `T`.
fn with_offset(text: &str) -> Option<UnixMillis> {
    let (date, time) = text.split_once(['T', 't', ' '])?;
    let (time, offset) = time.split_at_checked(time.find(['+', '-', 'Z', 'z', 'U'])?)?;
    let mut as_utc = heapless::String::<24>::new();
    write!(as_utc, "{date}T{}Z", time.trim_end()).ok()?;
    let offset: UtcOffset = offset.parse().ok()?;
    UnixMillis::parse_utc(&as_utc)?.0.checked_add_signed(-offset.millis()).map(UnixMillis)
}
