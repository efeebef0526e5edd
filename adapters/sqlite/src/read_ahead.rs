//! Rows that are read before they are asked for.
//!
//! A batch or an expiry often goes through time-ordered keys, and the next row costs far less than a search.

use rusqlite::Connection;

use crate::{
    error::SqlError,
    row_buffer::RowBuffer,
    rows::{self, Row},
};

/// How many names must rise before any row is read ahead.
const LEAST_RUN: usize = 8;
const MOST_ROWS: usize = 128;

pub(crate) struct ReadAhead<R: Row> {
    rows: RowBuffer<R>,
    taken: usize,
    /// The last name that was searched for.
    searched: String,
    /// For how long names have risen, without a row being read in vain.
    run: usize,
}

impl<R: Row> ReadAhead<R> {
    pub fn new() -> Self {
        Self { rows: RowBuffer::new(), taken: 0, searched: String::new(), run: 0 }
    }

    /// The row of this name, if it is the next.
    pub fn take(&mut self, name: &str) -> Option<R> {
        let row = self.rows.get(self.taken).filter(|next| next.name == name)?.decode()?;
        (self.taken, self.run) = (self.taken + 1, self.run + 1);
        Some(row)
    }

    /// Notes that a search has found this name.
    pub fn is_worth_it_after(&mut self, name: &str) -> bool {
        let goes_on = self.taken == self.rows.len() && *self.searched < *name;
        self.clear(if goes_on { self.run + 1 } else { 0 });
        name.clone_into(&mut self.searched);
        self.run >= LEAST_RUN
    }

    /// Reads the rows after that name. It stops at a damaged one, which its own search will report.
    pub fn fill(&mut self, db: &Connection) -> Result<(), SqlError> {
        let mut select = db.prepare_cached(R::SQL.after)?;
        let mut found = select.query([&self.searched])?;
        while self.rows.len() < MOST_ROWS.min(self.run / 2)
            && let Some(row) = found.next()?
            && let Some(row) = rows::sound_columns(row)
        {
            self.rows.push(row);
        }
        Ok(())
    }

    /// Must be told of every row that is written.
    pub fn forget(&mut self, name: &str) {
        if self.rows.get(self.taken).is_some_and(|next| next.name <= name) {
            self.clear(0);
        }
    }

    fn clear(&mut self, run: usize) {
        self.rows.clear();
        (self.taken, self.run) = (0, run);
    }
}
