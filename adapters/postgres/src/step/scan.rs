//! Reads a table in the order of its names, a page at a time.

use tallymark_std::{
    Entry, Error,
    backend::{Span, Table, Visit},
};

use super::{
    Kind, garbled,
    row::{Line, Value},
};
use crate::Schema;

/// A little more than a page of a listing, in rows or in items of holds.
const PAGE_LEN: usize = 1010;

pub(crate) struct Scan {
    pub statement: String,
    /// The statement's parameter, until the table has ended.
    pub from: Option<String>,
    is_of_one: bool,
    /// The first damaged row that [`visit`](Self::visit) passed over.
    pub damage: Option<Error>,
}

impl Scan {
    pub fn new(schema: &Schema, table: Table, span: Span<'_>) -> Result<Self, Error> {
        let (comparison, from) = match span {
            // PostgreSQL takes no NUL. No name has one, so what follows it makes no difference.
            Span::After(name) => (">", name.split('\0').next()),
            Span::Only(name) => ("=", Some(name).filter(|name| !name.contains('\0'))),
        };
        let size = if table == Table::Holds { "cardinality((it).units)" } else { "1" };
        let statement = format!(
            "SELECT string_agg(@schema@.line(it), '' ORDER BY (it).name) FROM (\
               SELECT it, sum({size}) OVER (ORDER BY (it).name ROWS UNBOUNDED PRECEDING) - {size} AS earlier \
               FROM (SELECT it FROM @schema@.{} it WHERE name {comparison} $1 ORDER BY name LIMIT {PAGE_LEN}) page\
             ) sized WHERE coalesce(earlier, 0) < {PAGE_LEN}",
            Kind::of(table)?.table()
        );
        let is_of_one = matches!(span, Span::Only(_));
        Ok(Self {
            statement: schema.fill(&statement),
            from: from.map(Into::into),
            is_of_one,
            damage: None,
        })
    }

    /// Gives the rows of a reply, with an error for each that is damaged, and moves on.
    pub fn page(&mut self, reply: Option<&str>) -> Result<Vec<Result<Entry, Error>>, Error> {
        let lines = reply.unwrap_or_default().split('\n').skip(1).map(Line::parse);
        let lines: Vec<_> = lines.collect::<Option<_>>().ok_or_else(garbled)?;
        // The size of a damaged row is not known here, so it may have filled the page.
        let size = |line: &Line<'_>| match &line.2 {
            Some(Value::Hold(_, items, _)) => items.len().max(1),
            Some(_) => 1,
            None => PAGE_LEN,
        };
        let is_full = !self.is_of_one && lines.iter().map(size).sum::<usize>() >= PAGE_LEN;
        self.from = lines.last().filter(|_| is_full).map(|line| line.1.into());
        Ok(lines.into_iter().map(Line::into_entry).collect())
    }

    /// Visits the sound rows of a page. The scan ends if `visit` returns `Break`.
    pub fn visit(&mut self, rows: Vec<Result<Entry, Error>>, visit: Visit<'_>) {
        for row in rows {
            match row.map(&mut *visit) {
                Ok(flow) if flow.is_break() => return self.from = None,
                Ok(_) => {}
                Err(error) => _ = self.damage.get_or_insert(error),
            }
        }
    }
}
