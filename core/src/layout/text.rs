//! The text of a layout that pools store and servers send, which every release reads.

use core::fmt;

use super::presets::WRITTEN_BY_NAME;
use crate::{FieldOrder, Layout, LayoutError, LayoutSpec, UnixMillis};

impl Layout {
    /// Reads the text that `Display` writes, with a UTC date as the epoch too. It is for firmware,
    /// as it links less code than [`LayoutText`](crate::LayoutText) does.
    pub fn parse_basic(text: &str) -> Result<Self, LayoutError> {
        read(text, &WRITTEN_BY_NAME, Given::take)
    }
}

/// `take` gets each `key=value`.
pub(super) fn read(
    text: &str,
    presets: &[(&str, Layout)],
    mut take: impl FnMut(&mut Given, &str, &str) -> Result<(), LayoutError>,
) -> Result<Layout, LayoutError> {
    let mut items = text.split(',').map(str::trim).peekable();
    let base = match items.next_if(|item| !item.contains('=')) {
        Some(name) => Some(named(presets, name)?),
        None => None,
    };
    let mut given = Given::default();
    for item in items {
        let (key, value) = item.split_once('=').ok_or(LayoutError::Syntax)?;
        take(&mut given, key.trim(), value.trim())?;
    }
    Layout::new(given.into_spec(base)?)
}

/// Writes text that parses back to the same layout.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = WRITTEN_BY_NAME.iter().find(|(_, preset)| preset == self) {
            return f.write_str(name);
        }
        let spec = self.spec();
        let (worker, sequence) = (spec.worker_bits, spec.sequence_bits);
        write!(f, "time={},", spec.time_bits)?;
        match spec.order {
            FieldOrder::WorkerThenSequence => write!(f, "worker={worker},sequence={sequence}")?,
            FieldOrder::SequenceThenWorker => write!(f, "sequence={sequence},worker={worker}")?,
        }
        write!(f, ",tick={}ms,epoch={}", spec.tick_ms, spec.epoch.0)
    }
}

#[derive(Default)]
pub(super) struct Given {
    time: Option<u8>,
    pub worker: Option<u8>,
    pub sequence: Option<u8>,
    /// Set by whichever of worker and sequence comes first.
    pub order: Option<FieldOrder>,
    tick_ms: Option<u32>,
    pub epoch: Option<UnixMillis>,
}

impl Given {
    pub fn take(&mut self, key: &str, value: &str) -> Result<(), LayoutError> {
        let is = |name: &str| key.eq_ignore_ascii_case(name);
        let bits = || value.parse().map_err(|_| LayoutError::Syntax);
        if is("time") {
            if self.order.is_some() && self.time.is_none() {
                return Err(LayoutError::TimeNotFirst);
            }
            once(&mut self.time, bits()?)
        } else if is("worker") {
            self.order.get_or_insert(FieldOrder::WorkerThenSequence);
            once(&mut self.worker, bits()?)
        } else if is("sequence") {
            self.order.get_or_insert(FieldOrder::SequenceThenWorker);
            once(&mut self.sequence, bits()?)
        } else if is("tick") {
            once(&mut self.tick_ms, tick_ms(value).ok_or(LayoutError::Tick)?)
        } else if is("epoch") {
            let epoch = value.parse().ok().map(UnixMillis).or_else(|| UnixMillis::parse_utc(value));
            once(&mut self.epoch, epoch.ok_or(LayoutError::Epoch)?)
        } else {
            Err(LayoutError::Syntax)
        }
    }

    fn into_spec(self, base: Option<LayoutSpec>) -> Result<LayoutSpec, LayoutError> {
        match (base, self.time, self.order) {
            (Some(base), None, None) => Ok(LayoutSpec {
                tick_ms: self.tick_ms.unwrap_or(base.tick_ms),
                epoch: self.epoch.unwrap_or(base.epoch),
                ..base
            }),
            (Some(_), ..) => Err(LayoutError::Syntax),
            (None, Some(time_bits), Some(order)) => Ok(LayoutSpec {
                time_bits,
                worker_bits: self.worker.ok_or(LayoutError::Incomplete)?,
                sequence_bits: self.sequence.ok_or(LayoutError::Incomplete)?,
                order,
                tick_ms: self.tick_ms.unwrap_or(1),
                epoch: self.epoch.ok_or(LayoutError::Incomplete)?,
            }),
            (None, ..) => Err(LayoutError::Incomplete),
        }
    }
}

fn named(presets: &[(&str, Layout)], name: &str) -> Result<LayoutSpec, LayoutError> {
    let preset = presets.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    preset.map(|(_, layout)| layout.spec()).ok_or(LayoutError::Syntax)
}

pub(super) fn once<T>(slot: &mut Option<T>, value: T) -> Result<(), LayoutError> {
    slot.replace(value).map_or(Ok(()), |_| Err(LayoutError::Incomplete))
}

fn tick_ms(text: &str) -> Option<u32> {
    match text.strip_suffix("ms") {
        Some(ms) => ms.parse().ok(),
        None => text.strip_suffix('s')?.parse::<u32>().ok()?.checked_mul(1000),
    }
}
