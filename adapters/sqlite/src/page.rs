//! One part of a listing. No lock is held while it is visited.

use rusqlite::Connection;
use tallymark_core::{KeyRecord, Stock, UnixMillis};
use tallymark_std::{
    Entry,
    adapter::{Span, Table},
};

use crate::{
    chain::lost_row,
    error::SqlError,
    rows::{self, END, HoldRow, Linked, Row, link_to},
};

/// In rows, or in items of holds.
const PAGE_LEN: usize = 1000;

#[derive(Default)]
pub(crate) struct Page {
    pub entries: Vec<Entry>,
    /// The name to go on after, unless the table has ended.
    pub more_after: Option<String>,
    /// The first that was passed over.
    pub damage: Option<SqlError>,
}

pub(crate) fn page(
    db: &Connection,
    table: Table,
    span: Span<'_>,
    now: UnixMillis,
) -> Result<Page, SqlError> {
    match table {
        Table::Counters => page_of::<Linked<i64>>(db, span, |_| true),
        Table::Stocks => page_of::<Linked<Stock>>(db, span, |_| true),
        Table::Holds => {
            page_of::<HoldRow>(db, span, |(hold, _)| hold.is_open() || !hold.is_due(now))
        }
        Table::Keys => page_of::<KeyRecord>(db, span, |record| record.kept_until > now),
    }
}

fn page_of<R: Row>(
    db: &Connection,
    span: Span<'_>,
    is_kept: impl Fn(&R) -> bool,
) -> Result<Page, SqlError> {
    let (sql, from) = match span {
        Span::After(name) => (R::SQL.after, name),
        Span::Only(name) => (R::SQL.get, name),
    };
    let link_of = |name: &str, row: &R| Some((row.link()?, name.to_owned()));
    let (mut page, mut len, mut expected) = (Page::default(), 0, None);
    if R::IS_LINKED {
        let mut select = db.prepare_cached(R::SQL.at_or_before)?;
        match rows::first(&mut select, from, |name, row| link_of(name, &row)) {
            Ok(Some(link)) => expected = link,
            Ok(None) => page.damage = Some(lost_row::<R>("")),
            Err(damage @ SqlError::Damaged(_)) => page.damage = Some(damage),
            Err(error) => return Err(error),
        }
    }
    let mut select = db.prepare_cached(sql)?;
    let mut found = select.query([from])?;
    while let Some(row) = found.next()? {
        let (name, content) = match rows::read::<R>(row) {
            Ok(row) => row,
            Err(damage) => {
                page.damage.get_or_insert(damage);
                continue;
            }
        };
        page.check_link::<R>(expected, link_to(name));
        expected = link_of(name, &content);
        let entry = is_kept(&content).then(|| content.into_entry(name.to_owned()));
        len += if let Some(Entry::Hold { items, .. }) = &entry { items.len() } else { 1 };
        page.entries.extend(entry);
        // Names that do not rise are damage, and must not make a listing loop.
        if len >= PAGE_LEN && name > from {
            page.more_after = Some(name.to_owned());
            return Ok(page);
        }
    }
    page.check_link::<R>(expected, END);
    Ok(page)
}

impl Page {
    fn check_link<R: Row>(&mut self, expected: Option<(i64, String)>, found: i64) {
        if let Some((_, after)) = expected.filter(|(link, _)| *link != found) {
            self.damage.get_or_insert(lost_row::<R>(&after));
        }
    }
}
