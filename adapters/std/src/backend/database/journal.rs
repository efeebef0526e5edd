//! Reads, restores and configures a journal that is kept in tables.

use std::ops::{ControlFlow, Range};

use tallymark_core::{Refusal, StoreError, UnixMillis};

use super::{Database, Tables};
use crate::{
    Cursor, Error, ErrorKind, JournalEntry, JournalKeep, JournalPage, JournalQuery, Setting,
    StoreSettings, SuspendReason,
    backend::{check_restored_entries, continue_if, unsupported},
    journal::names_in_line,
};

/// A page ends early once its lines have this many bytes, as a hold can have 1,000 items.
pub const JOURNAL_PAGE_BYTES: usize = 4 << 20;

/// A store's journal and its settings, during one transaction.
///
/// An entry is a [line of text](JournalEntry::to_line) under a [`Cursor`]. Positions have no gaps.
pub trait JournalTable {
    /// How reading or writing fails.
    type Error;

    /// The stored settings.
    fn settings(&mut self) -> Result<StoreSettings, Self::Error>;

    /// Stores the settings.
    fn put_settings(&mut self, settings: StoreSettings) -> Result<(), Self::Error>;

    /// The cursor just before the oldest entry, and that of the latest. They are equal if it has none.
    fn span(&mut self) -> Result<(Cursor, Cursor), Self::Error>;

    /// Adds entries under the next positions, all with this tag. Each of `lines` ends with a line feed.
    ///
    /// It also drops the oldest entries that `keep` does not [keep](JournalKeep::keeps), at its leisure
    /// but faster than new ones come.
    fn append(
        &mut self,
        tag: u32,
        lines: &str,
        keep: JournalKeep,
        now: UnixMillis,
    ) -> Result<(), Self::Error>;

    /// Removes every entry, so that the journal begins and ends at `start`.
    fn restart(&mut self, start: Cursor) -> Result<(), Self::Error>;

    /// Visits the entries at these positions, the latest first if `backwards`, until `visit` returns
    /// `Break`. With a `name`, it may leave out those that are not [of that name](names_in_line).
    fn scan(
        &mut self,
        positions: Range<u64>,
        backwards: bool,
        name: Option<&str>,
        visit: &mut dyn FnMut(Cursor, &str) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;
}

type Journal<'a, E> = &'a mut dyn JournalTable<Error = E>;
type Scan<'a, E> = &'a mut dyn FnMut(
    Range<u64>,
    bool,
    Option<&str>,
    &mut dyn FnMut(Cursor, &str) -> ControlFlow<()>,
) -> Result<(), E>;
type Answered<T> = Result<T, StoreError<Error>>;

/// Runs `work` on the journal in one transaction. Only a store that has moved refuses to write.
fn with_journal<D: Database, T>(
    db: &D,
    writes: bool,
    mut work: impl FnMut(Journal<'_, D::Error>, UnixMillis) -> Result<Answered<T>, D::Error>,
) -> Answered<T> {
    let done = db.transact(writes, |tables, moment| {
        let status =
            if writes { tables.suspension()?.unwrap_or_default() } else { Default::default() };
        if let (true, Err(moved)) = (status.has(SuspendReason::Moved), status.check_open()) {
            return Ok(Err(StoreError::Store(moved)));
        }
        let is_upgraded = tallymark_core::ledger::Ledger::is_upgraded(tables);
        match tables.journal() {
            Some(journal) => work(journal, moment.now()),
            None if is_upgraded => Ok(Err(StoreError::Store(unsupported("journal or settings")))),
            None => Ok(Err(Refusal::NeedsUpgrade.into())),
        }
    });
    done.map_err(StoreError::Store)?
}

pub(super) fn read(db: &impl Database, query: &JournalQuery) -> Answered<JournalPage> {
    query.check()?;
    with_journal(db, false, |journal, _| {
        let (keep, span) = (journal.settings()?.journal, journal.span()?);
        read_journal_page(query, keep, span, &mut |positions, backwards, name, visit| {
            journal.scan(positions, backwards, name, visit)
        })
    })
}

pub(super) fn change_setting(db: &impl Database, setting: Setting) -> Answered<()> {
    let tag = setting.check().and(Cursor::fresh(0)).map_err(StoreError::Store)?.tag();
    with_journal(db, true, |journal, _| {
        let settings = journal.settings()?.with(setting);
        if setting == Setting::Journal(JournalKeep::Off) {
            // The position that is skipped stands for the changes that go unrecorded.
            let position = match journal.span() {
                Ok((_, end)) => end.position() + 1,
                // This is how a damaged journal is repaired. The new tag voids its cursors.
                Err(error) => db.as_row_damage(error).map(|_| 0)?,
            };
            journal.restart(Cursor::new(position, tag))?;
        }
        journal.put_settings(settings).map(Ok)
    })
}

pub(super) fn restore(db: &impl Database, after: Cursor, entries: &[JournalEntry]) -> Answered<()> {
    check_restored_entries(after, entries)?;
    with_journal(db, true, |journal, now| {
        if journal.settings()?.journal != JournalKeep::Off {
            let message = "entries can be copied into a journal only while it is off";
            return Ok(Err(StoreError::Store(Error::new(ErrorKind::Refused, message))));
        }
        if journal.span()?.1 != after {
            journal.restart(after)?;
        }
        for commit in entries.chunk_by(|a, b| a.cursor.tag() == b.cursor.tag()) {
            let lines: String = commit.iter().map(|entry| entry.to_line() + "\n").collect();
            journal.append(commit[0].cursor.tag(), &lines, JournalKeep::Forever, now)?;
        }
        Ok(Ok(()))
    })
}

/// Makes a page from a journal's [span](JournalTable::span) and its [scan](JournalTable::scan).
pub fn read_journal_page<E>(
    query: &JournalQuery,
    keep: JournalKeep,
    (mut start, end): (Cursor, Cursor),
    scan: Scan<'_, E>,
) -> Result<Answered<JournalPage>, E> {
    if keep == JournalKeep::Off {
        return Ok(Err(Refusal::JournalOff.into()));
    }
    // A count is exact, although a store drops entries at its leisure.
    if let JournalKeep::Count(count) = keep
        && end.position() - start.position() > count
    {
        start = cursor_at(scan, end.position() - count)?.unwrap_or(start);
    }
    for cursor in
        [query.after, query.before].into_iter().flatten().filter(|it| ![start, end].contains(it))
    {
        if cursor.position() < start.position() {
            return Ok(Err(Refusal::TrimmedCursor.into()));
        } else if !(start.position() + 1..=end.position()).contains(&cursor.position())
            || cursor_at(scan, cursor.position())? != Some(cursor)
        {
            return Ok(Err(Refusal::ForeignCursor.into()));
        }
    }
    let after = query.after.unwrap_or(start);
    let stop = query.before.map_or(end.position() + 1, Cursor::position);
    let (mut entries, mut bytes, mut is_cut, mut damaged) = (Vec::new(), 0, false, None);
    let name = query.name.as_deref();
    if after.position() + 1 < stop {
        scan(after.position() + 1..stop, query.takes_latest, name, &mut |cursor, line| {
            if name
                .is_none_or(|name| line.contains(name) && names_in_line(line).any(|it| it == name))
            {
                match JournalEntry::from_line(cursor, line) {
                    Some(entry) => entries.push(entry),
                    None => damaged = Some(cursor),
                }
                bytes += line.len();
                is_cut = entries.len() >= query.limit || bytes >= JOURNAL_PAGE_BYTES;
            }
            continue_if(!is_cut && damaged.is_none())
        })?;
    }
    if let Some(cursor) = damaged {
        let message = format!("the journal's entry {cursor} is damaged");
        return Ok(Err(StoreError::Store(Error::new(ErrorKind::Damaged, message))));
    }
    if query.takes_latest {
        entries.reverse();
    }
    let has_seen_end = query.before.is_none() && (query.takes_latest || !is_cut);
    let next = if has_seen_end { end } else { entries.last().map_or(after, |last| last.cursor) };
    Ok(Ok(JournalPage::new(entries, next, start, end)))
}

fn cursor_at<E>(scan: Scan<'_, E>, position: u64) -> Result<Option<Cursor>, E> {
    let mut found = None;
    scan(position..position + 1, false, None, &mut |cursor, _| {
        found = Some(cursor);
        ControlFlow::Break(())
    })?;
    Ok(found)
}
