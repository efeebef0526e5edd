//! A device's worker id and the time that it has used, and the records of a worker's region.
//!
//! ```text
//! worker    | tag | window's end: 7 bytes | worker id: 4 | CRC |
//! gap       | tag | 3 unused | from: 4 | until: 4 | CRC |          format 2, first in each bank
//! ```

use tallymark_core::{UnixMillis, Window, WindowRequest};

use crate::{
    FlashError,
    geometry::{Geometry, Kind, MAX_WORD, Plan},
    header::VERSION,
    record::{Records, WORKER_LEN, tag, word},
};

/// A gap is counted in steps of about a minute, so that it fits one record.
const STEP_BITS: u32 = 16;
/// The shortest jump that is recorded: about 25 days. A night without power must not replace it.
const JUMP_STEPS: u32 = 1 << 15;
const YEAR_2026: u32 = (1_767_225_600_000_u64 >> STEP_BITS) as u32;

/// What a provisioned device knows of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Identity {
    /// Its worker id.
    pub worker: u32,
    /// Every id so far is from before this time, even those of a window that has since been
    /// repaired. After provisioning, it is the not-before time.
    pub window_end: UnixMillis,
}

/// An exception to the window's end, in steps. Behind the end, it is time that a jump of the clock
/// skipped, which no id has. Ahead of it, after a repair, it is the time that ids do have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gap {
    pub from: u32,
    pub until: u32,
}

impl Gap {
    /// A month in a box must not replace the years that a wrong clock skipped. A gap from before any
    /// device existed says only that it was provisioned with no time.
    fn replaces(self, old: Self) -> bool {
        old.from < YEAR_2026
            || self.until.wrapping_sub(self.from) >= old.until.saturating_sub(old.from) / 8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WorkerState {
    pub identity: Identity,
    pub gap: Gap,
}

/// What a region says of its worker id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Nothing,
    Sound,
    /// A damaged record may have moved the window, so this worker id must never be used again.
    InDoubt,
}

impl WorkerState {
    pub const NONE: Self = Self::new(0, UnixMillis(0));
    /// Stands for a worker id that damage may have destroyed.
    pub const UNKNOWN: Self = Self::new(u32::MAX, UnixMillis(0));

    pub const fn new(worker: u32, window_end: UnixMillis) -> Self {
        Self { identity: Identity { worker, window_end }, gap: Gap { from: 0, until: 0 } }
    }

    /// A record has seven bytes for the window's end.
    pub fn check<E>(&self) -> Result<(), FlashError<E>> {
        if self.identity.window_end.0 >> 56 == 0 { Ok(()) } else { Err(FlashError::TimeOutOfRange) }
    }

    /// What callers are told. People take a not-before time from it, so it must cover every id.
    pub fn reported(&self) -> Identity {
        match self.is_repaired() {
            true => Identity { window_end: time(self.gap.until), ..self.identity },
            false => self.identity,
        }
    }

    /// Takes a new holder's window.
    pub fn acquire(&mut self, request: &WindowRequest) -> Window {
        let mut start = self.identity.window_end;
        let (from, repaired) = (steps(start).saturating_add(1), self.is_repaired());
        loop {
            let window = request.window_after(start);
            if self.reaches_used_time(window.until) {
                start = time(self.gap.until);
                (self.identity.window_end, self.gap) = (start, Gap { from, until: self.gap.from });
                continue;
            }
            let gap = Gap { from, until: steps(window.from) };
            if !repaired && self.jumps_to(window.from) && gap.replaces(self.gap) {
                self.gap = gap;
            }
            self.identity.window_end = window.until;
            return window;
        }
    }

    /// Moves the present holder's end. False if it must acquire anew, as its window would span a gap.
    pub fn extend(&mut self, request: &WindowRequest) -> bool {
        let until = request.extended_end(self.identity.window_end);
        let spans_gap = self.jumps_to(request.next) || self.reaches_used_time(until);
        if !spans_gap {
            self.identity.window_end = until;
        }
        !spans_gap
    }

    /// Goes back to the start of the time that was skipped, if `now` is not past it.
    pub fn repaired(self, now: UnixMillis) -> Option<Self> {
        let Gap { from, until } = self.gap;
        let used = Gap { from: until, until: steps(self.identity.window_end).checked_add(1)? };
        let identity = Identity { window_end: time(from), ..self.identity };
        (!self.is_repaired() && from < until && now < time(until))
            .then_some(Self { identity, gap: used })
    }

    /// Whether ids have been issued ahead of the window's end.
    pub fn is_repaired(&self) -> bool {
        self.gap.from < self.gap.until && steps(self.identity.window_end) < self.gap.until
    }

    fn reaches_used_time(&self, until: UnixMillis) -> bool {
        self.is_repaired() && steps(until) >= self.gap.from
    }

    fn jumps_to(&self, time: UnixMillis) -> bool {
        steps(time).saturating_sub(steps(self.identity.window_end)) > JUMP_STEPS
    }

    /// Takes in a record of a worker's region, and gives its tag.
    pub fn decode(&mut self, record: &[u8]) -> Option<u8> {
        let (first, second, third) = (word(record, 0), word(record, 1), word(record, 2));
        match first as u8 {
            tag::WORKER | tag::REPAIRED => {
                let window_end = UnixMillis(u64::from(second) << 24 | u64::from(first >> 8));
                self.identity = Identity { worker: third, window_end };
            }
            tag::GAP => self.gap = Gap { from: second, until: third },
            _ => return None,
        }
        Some(first as u8)
    }

    /// Its last `count` records: 2 for all of it, 1 for the window's end.
    pub fn records(&self, count: u8) -> WorkerRecords<'_> {
        WorkerRecords { state: self, left: count }
    }
}

#[inline(never)]
fn steps(time: UnixMillis) -> u32 {
    (time.0 >> STEP_BITS).try_into().unwrap_or(u32::MAX)
}

fn time(steps: u32) -> UnixMillis {
    UnixMillis(u64::from(steps) << STEP_BITS)
}

#[derive(Clone)]
pub(crate) struct WorkerRecords<'a> {
    state: &'a WorkerState,
    left: u8,
}

impl Records for WorkerRecords<'_> {
    fn next(&mut self, geometry: Geometry, record: &mut [u8]) -> bool {
        let WorkerState { identity: Identity { worker, window_end: UnixMillis(end) }, gap } =
            *self.state;
        let tag = if self.state.is_repaired() { tag::REPAIRED } else { tag::WORKER };
        let (left, words) = match self.left {
            0 => return false,
            2 if geometry.version > 1 => (1, [tag::GAP.into(), gap.from, gap.until]),
            _ => (0, [u32::from(tag) | (end as u32) << 8, (end >> 24) as u32, worker]),
        };
        for (bytes, word) in record.as_chunks_mut().0.iter_mut().zip(&words) {
            *bytes = word.to_le_bytes();
        }
        self.left = left;
        true
    }
}

/// The plan of a worker's region. Format 1 padded its records to `word`, the larger of the driver's
/// read and write sizes.
pub(crate) const fn worker_plan(page: u32, write_size: u32, word: u32) -> Plan {
    let older = Geometry::new(1, word, WORKER_LEN, 3, page);
    let newest = Geometry::new(VERSION, write_size, WORKER_LEN, 3, page);
    let (mut alike_words, mut word) = (0, MAX_WORD);
    while word > 0 && older.is_like(&newest) {
        alike_words = alike_words << 1 | newest.is_like(&Geometry { word, ..newest }) as u32;
        word -= 1;
    }
    let min_bank_len = newest.bank_len;
    Plan { kind: Kind::Worker, page, write_size, older, newest, min_bank_len, alike_words }
}
