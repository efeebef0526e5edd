//! Finds and reads the regions in a dump.

use core::ops::Range;

use heapless::Vec;
use tallymark_core::Hold;

use super::{
    PAGE_SIZES,
    bytes::{Access, Bytes, CutShort},
};
use crate::{
    FlashError, Identity, Value, Wear,
    blocking::{journal::Journal, medium::Pair},
    geometry::{Geometry, Kind, Plan, Region},
    header::{HEADER_LEN, Header},
    record::{self, Buffer, LARGE_BUFFER, tag},
    store::{Part, Row, RowKind},
    window::{Stored, WorkerState},
};

/// A region that [`find_region`] found.
#[derive(Clone, Copy, Debug)]
pub struct FoundRegion {
    start: usize,
    header: Header,
}

/// A record of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Record<'a> {
    /// A worker region's, or a shared one's.
    Worker(Identity),
    /// A store's: a name and its state.
    Entry(&'a str, Value),
    /// A hold, with its key. The firmware may have let it go since it ended.
    Hold(&'a str, Hold),
    /// A request key. The firmware keeps only the last few.
    Key(&'a str),
    /// What is kept beside the [`Value::LentStock`] of that name.
    #[non_exhaustive]
    Loan {
        /// The stock's name.
        name: &'a str,
        /// The units that the server has lent in all.
        granted: u64,
        /// Those that the device has given back.
        returned: u64,
        /// The most unsold units that it should have.
        level: u64,
    },
    /// The number that the store got when it was set up for lending.
    Incarnation(u64),
    /// The number of the device whose credential the store has. The secret is left out.
    Credential(u32),
}

/// The first region with a bank at or after `from` in a dump.
pub fn find_region(dump: &[u8], from: usize) -> Option<FoundRegion> {
    let mut found = find_bank(dump, from..dump.len())?.1;
    // After an upgrade or a move, banks of the earlier ring may lie before or among those of the later.
    let mut rest = from.max(found.start)..found.range().end;
    while let Some((at, other)) = find_bank(dump, rest.clone()) {
        let is_later = other.header.prior_erases() > found.header.prior_erases();
        if is_later && other.is_store() == found.is_store() {
            found = other;
        }
        rest = at + PAGE_SIZES.start as usize..found.range().end;
    }
    Some(found)
}

/// The first header that starts within `starts`: where it is, and its ring.
fn find_bank(dump: &[u8], starts: Range<usize>) -> Option<(usize, FoundRegion)> {
    (starts.start..starts.end.min(dump.len())).find_map(|at| {
        let copy = dump.get(at..)?;
        let is_header = Header::is_ours(copy) && record::verify(copy, HEADER_LEN).is_some();
        let header = is_header.then(|| Header::decode(copy))?;
        let geometry = geometry_of(&header);
        let copy_len = geometry.map_or(0, |geometry| geometry.padded(HEADER_LEN) as usize);
        let has_twin =
            copy.get(copy_len..).and_then(|twin| record::verify(twin, HEADER_LEN)).is_some();
        // Alone and that far into a page, it is the second copy of a header whose first is damaged.
        let is_second = !has_twin && at % PAGE_SIZES.start as usize == copy_len;
        let bank_start = if is_second { at - copy_len } else { at };
        let before = geometry.map_or(0, |geometry| geometry.bank_len as usize);
        let start = bank_start.checked_sub(before.checked_mul(header.bank() as usize)?);
        Some((at, FoundRegion { start: start.unwrap_or(bank_start), header }))
    })
}

fn geometry_of(header: &Header) -> Option<Geometry> {
    header.is_sound().then(|| header.geometry())
}

impl FoundRegion {
    /// Where it is in the dump.
    pub fn range(&self) -> Range<usize> {
        let len = |geometry: Geometry| {
            (geometry.bank_len as usize).saturating_mul(self.header.banks() as usize)
        };
        let len = geometry_of(&self.header).map_or(0, len).max(PAGE_SIZES.start as usize);
        self.start..self.start.saturating_add(len)
    }

    /// Whether it is a store's, not a worker's.
    pub fn is_store(&self) -> bool {
        self.header.is_of(Kind::Store)
    }

    /// The version of its format.
    pub fn version(&self) -> u8 {
        self.header.geometry().version
    }

    /// Visits the records as firmware would read them, so that a later one replaces an earlier.
    /// Those that can be read are visited even if the outcome is [`FlashError::Damaged`], which for
    /// a store it is whenever a record is damaged.
    pub fn read(
        &self,
        dump: &[u8],
        mut visit: impl FnMut(Record<'_>),
    ) -> Result<Wear, FlashError<CutShort>> {
        if self.header.is_newer() {
            return Err(FlashError::NewerFormat);
        }
        let geometry = geometry_of(&self.header).ok_or(FlashError::Mismatch)?;
        let bytes = dump.get(self.range()).ok_or(FlashError::Driver(CutShort))?;
        let len = u32::try_from(bytes.len()).map_err(|_| FlashError::Mismatch)?;
        // A dump does not tell the chip's sizes, so each bank is taken for a page.
        let (kind, page) =
            (if self.is_store() { Kind::Store } else { Kind::Worker }, geometry.bank_len);
        let (older, newest) = (geometry, geometry);
        let plan =
            Plan { kind, page, write_size: 1, older, newest, min_bank_len: page, alike_words: 0 };
        let region = Region::new(0..len, page, page, bytes.len()).ok_or(FlashError::Mismatch)?;
        let mut journal = Journal::new(Bytes(Access::Read(bytes), plan), region);
        let buffer = &mut Buffer([0; LARGE_BUFFER]).0;
        journal.find_head(region, buffer)?;
        let read = match kind {
            Kind::Worker => read_worker(&mut journal, buffer, &mut visit),
            Kind::Store => read_store(&mut journal, buffer, &mut visit),
        };
        let wear = journal.wear(buffer);
        journal.mount(buffer).and(read).and(wear)
    }
}

fn read_worker(
    journal: &mut Journal<Bytes<'_>>,
    buffer: &mut [u8],
    visit: &mut dyn FnMut(Record<'_>),
) -> Result<(), FlashError<CutShort>> {
    let (mut state, head) = (WorkerState::NONE, journal.head);
    for at in (head.first_slot()..head.seal_slot()).step_by(head.slot_len() as usize) {
        if journal.read_slot(at, buffer)?.is_readable()
            && state.decode(buffer).is_some_and(|tag| tag != tag::GAP)
        {
            visit(Record::Worker(state.reported()));
        }
    }
    match journal.replay_worker(&mut state, buffer)? {
        Stored::InDoubt => Err(FlashError::Damaged),
        _ => Ok(()),
    }
}

fn read_store(
    journal: &mut Journal<Bytes<'_>>,
    buffer: &mut [u8],
    visit: &mut dyn FnMut(Record<'_>),
) -> Result<(), FlashError<CutShort>> {
    let (end, mut damaged) = journal.end_of_changes(buffer)?;
    let head = journal.head;
    // All that a `Record` tells is in the start of a row.
    let mut row = None::<Vec<u8, LARGE_BUFFER>>;
    for at in (head.first_slot()..end).step_by(head.slot_len() as usize) {
        let pair = journal.read_slot(at, buffer)?;
        let part = Part(buffer);
        if !pair.is_readable() {
            damaged += u32::from(pair == Pair::Damaged || head.is_upgraded());
            row = None;
        } else if !head.is_upgraded() {
            let (name, value) = Value::decode(buffer).ok_or(FlashError::Damaged)?;
            visit(Record::Entry(name, value));
        } else if let Some(mut bytes) = part.starts_row().then(Vec::new).or(row.take()) {
            let _longer = part.bytes().iter().try_for_each(|&byte| bytes.push(byte));
            if part.ends_row() {
                bytes.truncate(bytes.len().saturating_sub(part.digest_len()));
                match record_of(Row(&bytes)).ok_or(FlashError::Damaged)? {
                    Record::Worker(it) if it.worker == WorkerState::UNKNOWN.identity.worker => {}
                    record => visit(record),
                }
            } else {
                row = Some(bytes);
            }
        }
    }
    if damaged == 0 { Ok(()) } else { Err(FlashError::Damaged) }
}

fn record_of(row: Row<'_>) -> Option<Record<'_>> {
    let mut fields = row.fields();
    Some(match row.kind()? {
        RowKind::Counter | RowKind::Stock | RowKind::LentStock => {
            Record::Entry(row.name()?, Value::of(row)?)
        }
        RowKind::Hold => Record::Hold(row.name()?, fields.hold()?),
        RowKind::Key => Record::Key(row.name()?),
        RowKind::Worker => Record::Worker(fields.worker().reported()),
        RowKind::Loan => {
            let [granted, returned, level] = [(); 3].map(|()| fields.number());
            Record::Loan { name: row.name()?, granted, returned, level }
        }
        RowKind::Incarnation => Record::Incarnation(fields.number()),
        RowKind::Credential => Record::Credential(fields.number() as u32),
    })
}
