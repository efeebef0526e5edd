//! Reads a journal for a copy, and compares the copy with it, a page at a time.

use tallymark::{
    Cursor, Error, ErrorKind, JournalEntry, JournalKeep, JournalQuery, Refusal, Store, StoreError,
    UnixMillis, backend::Backend,
};

/// Takes the entries that follow a cursor. If that is not where the last page ended, the journal
/// begins anew there, and the earlier pages no longer count.
pub type PageSink<'a> = &'a mut dyn FnMut(Cursor, &[JournalEntry]) -> Result<(), Error>;

/// The journal that a backup has, or that a move has copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalReport {
    /// How many entries it has.
    pub entries: u64,
    /// Where it ends. Later entries are the changes that the copy lacks.
    pub cursor: Cursor,
}

impl JournalReport {
    pub(crate) const fn between(start: Cursor, end: Cursor) -> Self {
        Self { entries: end.position().saturating_sub(start.position()), cursor: end }
    }
}

/// Gives at least one page, and the last one ends at `end`. A store in use may drop entries before
/// they are read, and the journal then begins anew after those.
pub fn read_pages(store: &Store, end: Cursor, sink: PageSink<'_>) -> Result<(), Error> {
    let mut query = JournalQuery::new().limit(JournalQuery::MAX_LIMIT);
    while query.after != Some(end) {
        let mut page = match store.read_journal(&query) {
            Err(StoreError::Refused(Refusal::TrimmedCursor)) if query.after.is_some() => {
                query.after = None;
                continue;
            }
            Err(StoreError::Refused(Refusal::JournalOff)) => return sink(end, &[]),
            Err(StoreError::Refused(Refusal::ForeignCursor)) => return Err(rolled_back()),
            page => page?,
        };
        let after = query.after.unwrap_or(page.start);
        if after.position() > end.position() {
            return sink(end, &[]);
        }
        page.entries.retain(|entry| entry.cursor.position() <= end.position());
        query.after = Some(page.entries.last().map_or(after, |last| last.cursor));
        if page.entries.is_empty() && after != end {
            return Err(rolled_back());
        }
        sink(after, &page.entries)?;
    }
    Ok(())
}

/// Checks that a store's journal has the same entries under the same cursors as the pages that it is given.
pub struct Comparison<'a> {
    copy: &'a Store,
    keep: JournalKeep,
    /// The copy may have dropped what `keep` no longer keeps at this time.
    now: UnixMillis,
    start: Cursor,
    end: Cursor,
}

impl<'a> Comparison<'a> {
    pub fn new(
        copy: &'a Store,
        (keep, end): (JournalKeep, Cursor),
        now: UnixMillis,
    ) -> Result<Self, Error> {
        let page = copy.read_journal(&JournalQuery::new().last(1))?;
        let is_same = page.end == end && copy.settings()?.journal == keep;
        is_same.then_some(Self { copy, keep, now, start: page.start, end }).ok_or_else(differs)
    }

    pub fn check(&self, mut after: Cursor, entries: &[JournalEntry]) -> Result<(), Error> {
        let dropped = entries.partition_point(|it| it.cursor.position() <= self.start.position());
        let (dropped, mut rest) = entries.split_at(dropped);
        for entry in dropped {
            let later = self.end.position().saturating_sub(entry.cursor.position());
            if self.keep.keeps(entry.time, later, self.now) {
                return Err(differs());
            }
            after = entry.cursor;
        }
        while !rest.is_empty() {
            let query = JournalQuery::new().after(after).limit(rest.len());
            let page = self.copy.read_journal(&query).map_err(|why| match why {
                StoreError::Refused(_) => differs(),
                StoreError::Store(why) => why,
            })?;
            let more = rest.strip_prefix(&page.entries[..]).zip(page.entries.last());
            (rest, after) = more.map(|(rest, last)| (rest, last.cursor)).ok_or_else(differs)?;
        }
        Ok(())
    }

    pub const fn report(&self) -> JournalReport {
        JournalReport::between(self.start, self.end)
    }
}

fn rolled_back() -> Error {
    let message = "the store's journal went back while it was read, as after a failover; try again";
    Error::new(ErrorKind::Unavailable, message)
}

fn differs() -> Error {
    let message = "the journal differs in the copy; if something else wrote to the new store, begin \
                   again with an empty one";
    Error::new(ErrorKind::Refused, message)
}
