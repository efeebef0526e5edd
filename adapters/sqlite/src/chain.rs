//! The tables of counters and stocks during one transaction.
//!
//! A flipped bit in a page's header can hide a row, and a hidden counter would start again at 0. So
//! each row has a link to the next, from a head with the empty name, and a name is only missing if
//! its neighbours are linked.

use std::collections::BTreeMap;

use rusqlite::Connection;

use crate::{
    error::SqlError,
    rows::{self, END, Figures, Linked, Row, link_to},
};

/// Many requests may change one row. It is read once and written once.
pub(crate) struct Chain<'db, F> {
    db: &'db Connection,
    rows: BTreeMap<String, Gathered<F>>,
}

struct Gathered<F> {
    state: Option<F>,
    /// `None` if the table has no such row.
    stored_link: Option<i64>,
    changed: bool,
}

impl<'db, F: Figures> Chain<'db, F> {
    pub fn new(db: &'db Connection) -> Self {
        Self { db, rows: BTreeMap::new() }
    }

    pub fn write_head(&self) -> Result<(), SqlError> {
        self.write("", F::default(), END)
    }

    pub fn get(&mut self, name: &str) -> Result<Option<F>, SqlError> {
        if let Some(row) = self.rows.get(name) {
            return Ok(row.state);
        }
        let (found, row) = self.at_or_before(name)?;
        let stored = (found == name).then_some(row);
        if stored.is_none() {
            let next = self.first(F::SQL.after, name)?;
            if row.link != next.map_or(END, |(next, _)| link_to(&next)) {
                return Err(lost_row::<Linked<F>>(&found));
            }
        }
        let (state, stored_link) = stored.map(|row| (row.figures, row.link)).unzip();
        self.rows.insert(name.to_owned(), Gathered { state, stored_link, changed: false });
        Ok(state)
    }

    pub fn put(&mut self, name: &str, state: Option<F>) -> Result<(), SqlError> {
        match self.rows.get_mut(name) {
            Some(row) => (row.state, row.changed) = (state, true),
            None => return self.get(name).and_then(|_| self.put(name, state)),
        }
        Ok(())
    }

    /// In rising order, so that no row's link has changed by the time it is written.
    pub fn finish(self) -> Result<(), SqlError> {
        for (name, row) in self.rows.iter().filter(|(_, row)| row.changed) {
            match (row.state, row.stored_link) {
                (Some(figures), Some(link)) => self.write(name, figures, link)?,
                (Some(figures), None) => {
                    self.write(name, figures, self.relink(name, link_to(name))?)?
                }
                (None, Some(link)) => {
                    self.db.prepare_cached(F::SQL.delete)?.execute([name])?;
                    self.relink(name, link)?;
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// Changes the link of the row before `gap`, and returns what it was.
    fn relink(&self, gap: &str, link: i64) -> Result<i64, SqlError> {
        let (name, row) = self.at_or_before(gap)?;
        self.write(&name, row.figures, link).map(|()| row.link)
    }

    fn at_or_before(&self, name: &str) -> Result<(String, Linked<F>), SqlError> {
        self.first(F::SQL.at_or_before, name)?.ok_or_else(|| lost_row::<Linked<F>>(""))
    }

    fn first(&self, sql: &str, name: &str) -> Result<Option<(String, Linked<F>)>, SqlError> {
        rows::first(&mut *self.db.prepare_cached(sql)?, name, |name, row| (name.to_owned(), row))
    }

    fn write(&self, name: &str, figures: F, link: i64) -> Result<(), SqlError> {
        let row = rows::linked(name, Linked { figures, link });
        rows::write(&mut *self.db.prepare_cached(F::SQL.put)?, [row])
    }
}

pub(crate) fn lost_row<R: Row>(after: &str) -> SqlError {
    SqlError::Damaged(match after {
        "" => format!("the first {} is lost", R::WHAT),
        _ => format!("the {} after {after:?} is lost", R::WHAT),
    })
}
