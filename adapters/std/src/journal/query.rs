use std::time::Duration;

use tallymark_core::{Name, StoreError};

use super::{Cursor, JournalEntry};
use crate::{Error, ErrorKind};

/// Which entries of a journal to read. By default they are the oldest 1,000.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct JournalQuery {
    /// Only those after this cursor.
    pub after: Option<Cursor>,
    /// Only those before this cursor.
    pub before: Option<Cursor>,
    /// Only those of this counter, stock or hold. A stock's include those of the holds on it.
    pub name: Option<String>,
    /// At most this many.
    pub limit: usize,
    /// If more than `limit` match, takes the latest of them and not the oldest.
    pub takes_latest: bool,
    /// If none matches, how long to wait for one.
    pub wait: Duration,
}

/// Entries of a journal, oldest first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalPage {
    /// The entries.
    pub entries: Vec<JournalEntry>,
    /// Where to go on: reading after it gives each later entry once.
    pub next: Cursor,
    /// The cursor just before the oldest entry that the journal keeps.
    pub start: Cursor,
    /// The cursor of the journal's latest entry, or `start` if it has none.
    pub end: Cursor,
}

impl JournalQuery {
    /// The highest `limit`.
    pub const MAX_LIMIT: usize = 10_000;

    /// The oldest 1,000 entries.
    pub const fn new() -> Self {
        Self {
            after: None,
            before: None,
            name: None,
            limit: 1000,
            takes_latest: false,
            wait: Duration::ZERO,
        }
    }

    /// Begins after this cursor, or at the start if it is `None`.
    pub fn after(self, cursor: impl Into<Option<Cursor>>) -> Self {
        Self { after: cursor.into(), ..self }
    }

    /// The page just before this cursor.
    pub fn before(self, cursor: Cursor) -> Self {
        Self { before: Some(cursor), takes_latest: true, ..self }
    }

    /// Only the entries of this name.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// At most this many entries.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// This many of the latest entries.
    pub fn last(self, limit: usize) -> Self {
        Self { limit, takes_latest: true, ..self }
    }

    /// Waits this long for an entry, if there is none yet. Holds expire on time meanwhile.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Refuses a query that is wrong in itself.
    pub fn check(&self) -> Result<(), StoreError<Error>> {
        self.name.as_deref().map(Name::new).transpose()?;
        if (1..=Self::MAX_LIMIT).contains(&self.limit) {
            return Ok(());
        }
        let message = format!("a page of the journal must have 1 to {} entries", Self::MAX_LIMIT);
        Err(StoreError::Store(Error::new(ErrorKind::InvalidInput, message)))
    }
}

impl Default for JournalQuery {
    fn default() -> Self {
        Self::new()
    }
}

impl JournalPage {
    /// A page as a store read it.
    pub const fn new(entries: Vec<JournalEntry>, next: Cursor, start: Cursor, end: Cursor) -> Self {
        Self { entries, next, start, end }
    }

    /// Whether the journal had nothing after [`next`](Self::next) when this was read.
    pub fn is_last(&self) -> bool {
        self.next == self.end
    }
}
