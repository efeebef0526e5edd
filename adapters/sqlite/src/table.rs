//! The tables of holds and request keys during one transaction.

use rusqlite::{CachedStatement, Connection};

use crate::{
    error::SqlError,
    read_ahead::ReadAhead,
    row_buffer::RowBuffer,
    rows::{self, Columns, Row},
};

/// Within one statement, SQLite keeps its cursors open from row to row.
const ROWS_A_STATEMENT: usize = 32;
/// After this many, it pays to learn the table's last name.
const MISSES_OF_A_BATCH: u32 = 8;

/// Writes its rows several at a time.
pub(crate) struct BufferedTable<'db, R: Row> {
    db: &'db Connection,
    select: Option<CachedStatement<'db>>,
    put_many: Option<CachedStatement<'db>>,
    unwritten: RowBuffer<R>,
    ahead: ReadAhead<R>,
    stored: usize,
    misses: u32,
    /// Time-ordered keys come after it, and need no search.
    last_name: Option<String>,
}

impl<'db, R: Row> BufferedTable<'db, R> {
    pub fn new(db: &'db Connection) -> Self {
        let unwritten = RowBuffer::new();
        Self {
            db,
            select: None,
            put_many: None,
            unwritten,
            ahead: ReadAhead::new(),
            stored: 0,
            misses: 0,
            last_name: None,
        }
    }

    pub fn get(&mut self, name: &str) -> Result<Option<R>, SqlError> {
        if self.last_name.as_deref().is_some_and(|last| name > last) {
            return Ok(None);
        }
        if let Some(row) = self.ahead.take(name) {
            return Ok(Some(row));
        }
        if let Some(row) = self.unwritten.find(name) {
            return Ok(row.decode());
        }
        let select = match &mut self.select {
            Some(select) => select,
            unused => unused.insert(self.db.prepare_cached(R::SQL.get)?),
        };
        let row = rows::first(select, name, |_, row| row)?;
        if row.is_none() {
            self.misses += 1;
            if self.misses == MISSES_OF_A_BATCH {
                self.last_name = self.find_last_name()?;
            }
        } else if self.ahead.is_worth_it_after(name)
            && self.unwritten.iter().all(|it| it.name < name)
        {
            self.ahead.fill(self.db)?;
        }
        Ok(row)
    }

    pub fn put(
        &mut self,
        name: &str,
        (numbers, text): (R::Numbers, String),
    ) -> Result<(), SqlError> {
        if let Some(last) = self.last_name.as_mut().filter(|last| name > last.as_str()) {
            name.clone_into(last);
        }
        self.ahead.forget(name);
        self.stored += 1;
        self.unwritten.push(Columns { name, numbers, text: &text });
        if self.unwritten.len() == ROWS_A_STATEMENT {
            let put = match &mut self.put_many {
                Some(put) => put,
                unused => {
                    let more = format!(", {}", R::SQL.values).repeat(ROWS_A_STATEMENT - 1);
                    unused.insert(self.db.prepare_cached(&format!("{}{more}", R::SQL.put))?)
                }
            };
            rows::write(put, self.unwritten.iter())?;
            self.unwritten.clear();
        }
        Ok(())
    }

    /// Returns how many rows were stored in all.
    pub fn finish(self) -> Result<usize, SqlError> {
        for row in self.unwritten.iter() {
            rows::write(&mut *self.db.prepare_cached(R::SQL.put)?, [row])?;
        }
        Ok(self.stored)
    }

    /// `None` if that row is damaged.
    fn find_last_name(&self) -> Result<Option<String>, SqlError> {
        let mut select = self.db.prepare_cached(R::SQL.last)?;
        let mut found = select.query([])?;
        let written = found.next()?.map_or(Some(""), |row| Some(rows::read::<R>(row).ok()?.0));
        let unwritten = self.unwritten.iter().map(|row| row.name);
        Ok(written.map(|written| unwritten.fold(written, Ord::max).to_owned()))
    }
}
