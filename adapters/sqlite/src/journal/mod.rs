//! The journal, in blocks of lines.
//!
//! A last row, with no entries, marks the end, so that the loss of the latest block is noticed. It
//! also has all else that changes with the journal, so a small commit writes only the table's last page.

mod blocks;
mod names;

use std::ops::{
    ControlFlow::{self, Break, Continue},
    Range,
};

use rusqlite::Connection;
use tallymark_core::UnixMillis;
use tallymark_std::{
    Cursor, Error, ErrorKind, JournalKeep, StoreSettings,
    backend::{JournalTable, continue_if, text::time_of_line},
};

use self::blocks::{Block, Blocks, Flow, POSITION_BITS};
use crate::{error::SqlError, settings};

/// The cursor of a store whose file does not exist yet. It stands for the start of the journal to come.
pub(crate) const ORIGIN: Cursor = Cursor::new(0, 0);

/// No block crosses a multiple of this, and the index finds a name to within that many positions.
const GROUP_LEN: u64 = 64;
/// A block ends with the line that brings it to this size.
const BLOCK_BYTES: usize = 16 << 10;
/// The latest entries are searched without the index, until they are this many or this large.
const UNINDEXED_ENTRIES: u64 = 16_384;
const UNINDEXED_BYTES: u64 = 4 << 20;

type VisitLine<'a> = &'a mut dyn FnMut(Cursor, &str) -> ControlFlow<()>;

pub(crate) struct Journal<'db> {
    db: &'db Connection,
    bounds: Option<Bounds>,
}

/// What the last row says.
#[derive(Clone, Copy)]
struct Bounds {
    start: Cursor,
    end: Cursor,
    /// The last position that the index covers.
    indexed: u64,
    unindexed_bytes: u64,
}

impl<'db> Journal<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self { db, bounds: None }
    }

    /// Reads all of the journal and its index.
    pub fn check(&mut self) -> Result<(), SqlError> {
        let Bounds { start, end, indexed, .. } = self.bounds()?;
        let first = start.position() + 1;
        let pass = |_: Block<'_>| Ok(Continue(()));
        let _ = Blocks::entries(self.db).walk(first..end.position() + 1, false, pass)?;
        (0..=u8::MAX).try_for_each(|bucket| {
            Blocks::names(self.db, bucket).walk(first..indexed + 1, false, pass).map(drop)
        })
    }

    fn bounds(&mut self) -> Result<Bounds, SqlError> {
        if self.bounds.is_none() {
            Blocks::entries(self.db).rows(u64::MAX, true, |last| {
                self.bounds = last.and_then(Bounds::read);
                Ok(Break(()))
            })?;
        }
        let lost = || SqlError::Journal("the journal's end is lost or fails its checksum".into());
        self.bounds.ok_or_else(lost)
    }

    fn put_bounds(&mut self, bounds: Bounds) -> Result<(), SqlError> {
        let Bounds { start, end, indexed, unindexed_bytes } = *self.bounds.insert(bounds);
        let (next, text) = (end.position() + 1, format!("{start} {indexed} {unindexed_bytes}"));
        let last = Block { positions: next..next, tag: end.tag(), body: text.as_bytes() };
        Blocks::entries(self.db).put(last)
    }

    /// Drops about `most` entries at most, and gives the new start. A damaged block goes with the next.
    fn trim(
        &self,
        Bounds { start: old_start, end, .. }: Bounds,
        most: u64,
        keeps: impl Fn(UnixMillis, u64) -> bool,
    ) -> Result<Cursor, SqlError> {
        let (entries, mut start) = (Blocks::entries(self.db), old_start);
        entries.rows(start.position() + 1, false, |block| {
            let Some(Block { positions, tag, body }) = block else { return Ok(Continue(())) };
            let line = body.rsplit(|&byte| byte == b'\n').nth(1);
            let time = line.and_then(|line| time_of_line(str::from_utf8(line).ok()?));
            let last = positions.end.saturating_sub(1).clamp(start.position(), end.position());
            if time.is_none_or(|time| keeps(time, end.position() - last)) {
                return Ok(Break(()));
            }
            start = Cursor::new(last, tag);
            Ok(continue_if(last - old_start.position() < most))
        })?;
        if start != old_start {
            let mut delete = self.db.prepare_cached("DELETE FROM journal WHERE id <= ?")?;
            delete.execute([start.position().cast_signed()])?;
        }
        Ok(start)
    }
}

impl JournalTable for Journal<'_> {
    type Error = SqlError;

    fn settings(&mut self) -> Result<StoreSettings, SqlError> {
        settings::read(self.db)
    }

    fn put_settings(&mut self, new: StoreSettings) -> Result<(), SqlError> {
        settings::write(self.db, new)
    }

    fn span(&mut self) -> Result<(Cursor, Cursor), SqlError> {
        self.bounds().map(|bounds| (bounds.start, bounds.end))
    }

    fn append(
        &mut self,
        tag: u32,
        lines: &str,
        keep: JournalKeep,
        now: UnixMillis,
    ) -> Result<(), SqlError> {
        let mut bounds = self.bounds()?;
        let first = bounds.end.position() + 1;
        let (mut next, mut positions, mut from) = (first, first..first, 0);
        for (feed, _) in lines.match_indices('\n') {
            next += 1;
            positions.end = next;
            if next % GROUP_LEN == 0 || feed - from >= BLOCK_BYTES || feed + 1 == lines.len() {
                let body = &lines.as_bytes()[from..=feed];
                Blocks::entries(self.db).put(Block { positions, tag, body })?;
                (positions, from) = (next..next, feed + 1);
            }
        }
        bounds.end = Cursor::new(next - 1, tag);
        bounds.unindexed_bytes = bounds.unindexed_bytes.saturating_add(lines.len() as u64);

        // Trimming writes other pages, so where a count is kept it is done once for each group.
        let (count, _) = keep.limits();
        if bounds.end.position() - bounds.start.position() > count
            && (count == 0 || first / GROUP_LEN != next / GROUP_LEN)
        {
            let most = 2 * (next - first) + 8 * GROUP_LEN;
            bounds.start = self.trim(bounds, most, |time, later| keep.keeps(time, later, now))?;
        }
        let oldest = bounds.start.position() + 1;
        let unindexed = oldest.max(bounds.indexed + 1)..next;
        if next - unindexed.start >= UNINDEXED_ENTRIES || bounds.unindexed_bytes >= UNINDEXED_BYTES
        {
            names::add(self.db, unindexed, oldest)?;
            (bounds.indexed, bounds.unindexed_bytes) = (next - 1, 0);
        }
        self.put_bounds(bounds)
    }

    fn restart(&mut self, start: Cursor) -> Result<(), SqlError> {
        if start.position() >> (POSITION_BITS - 1) != 0 {
            let message = "a journal's positions must be below 2^53";
            return Err(Error::new(ErrorKind::InvalidInput, message).into());
        }
        self.db.execute_batch("DELETE FROM journal; DELETE FROM journal_names")?;
        self.put_bounds(Bounds { start, end: start, indexed: start.position(), unindexed_bytes: 0 })
    }

    fn scan(
        &mut self,
        positions: Range<u64>,
        backwards: bool,
        name: Option<&str>,
        visit: VisitLine<'_>,
    ) -> Result<(), SqlError> {
        let (db, Bounds { start, end, indexed, .. }) = (self.db, self.bounds()?);
        let (first, end) =
            (positions.start.max(start.position() + 1), positions.end.min(end.position() + 1));
        let mut read = |stretch| read_lines(db, stretch, backwards, name, visit);
        let Some(name) = name else { return read(first..end).map(drop) };
        let (older, latest) = (first..end.min(indexed + 1), first.max(indexed + 1)..end);
        if backwards {
            if read(latest)?.is_continue() {
                let _ = names::find(db, name, older, true, read)?;
            }
        } else if names::find(db, name, older, false, &mut read)?.is_continue() {
            let _ = read(latest)?;
        }
        Ok(())
    }
}

impl Bounds {
    fn read(Block { positions, tag, body }: Block<'_>) -> Option<Self> {
        let mut fields = str::from_utf8(body).ok()?.split(' ');
        let bounds = Self {
            start: fields.next()?.parse().ok()?,
            end: Cursor::new(positions.start.checked_sub(1)?, tag),
            indexed: fields.next()?.parse().ok()?,
            unindexed_bytes: fields.next()?.parse().ok()?,
        };
        let fits = bounds.start.position().max(bounds.indexed) <= bounds.end.position();
        (positions.is_empty() && fits).then_some(bounds)
    }
}

/// Visits the entries at `positions`. It passes over blocks in which `needle` does not occur.
fn read_lines(
    db: &Connection,
    positions: Range<u64>,
    backwards: bool,
    needle: Option<&str>,
    visit: VisitLine<'_>,
) -> Flow {
    let entries = Blocks::entries(db);
    entries.walk(positions.clone(), backwards, |Block { positions: own, tag, body }| {
        let text = str::from_utf8(body).map_err(|_| entries.damaged_at(own.start))?;
        if needle.is_some_and(|needle| !text.contains(needle)) {
            return Ok(Continue(()));
        }
        let visit = |(position, line)| match positions.contains(&position) {
            true => visit(Cursor::new(position, tag), line),
            false => Continue(()),
        };
        Ok(match backwards {
            true => own.rev().zip(text.rsplit_terminator('\n')).try_for_each(visit),
            false => own.zip(text.split_terminator('\n')).try_for_each(visit),
        })
    })
}
