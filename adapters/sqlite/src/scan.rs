//! Reads a table in order, and notices rows that are missing from its chain.

use std::ops::ControlFlow;

use rusqlite::Connection;
use tallymark_std::{Entry, backend::Span};

use crate::{
    chain::lost_row,
    error::SqlError,
    rows::{self, END, Row, link_to},
};

pub(crate) fn scan<R: Row>(
    db: &Connection,
    span: Span<'_>,
    visit: &mut dyn FnMut(Result<Entry, SqlError>) -> ControlFlow<()>,
) -> Result<(), SqlError> {
    let (sql, from) = match span {
        Span::After(name) => (R::SQL.after, name),
        Span::Only(name) => (R::SQL.get, name),
    };
    let link_of = |name: &str, row: &R| Some((row.link()?, name.to_owned()));
    let lost = |expected: Option<(i64, String)>, found| {
        expected.filter(|(link, _)| *link != found).map(|(_, after)| Err(lost_row::<R>(&after)))
    };
    let mut expected = None;
    if R::IS_LINKED {
        let mut select = db.prepare_cached(R::SQL.at_or_before)?;
        let before = rows::first(&mut select, from, |name, row| link_of(name, &row));
        match before
            .and_then(|link| link.ok_or_else(|| lost_row::<R>("")))
            .map_err(|why| visit(Err(why)))
        {
            Ok(link) => expected = link,
            Err(ControlFlow::Continue(())) => {}
            Err(ControlFlow::Break(())) => return Ok(()),
        }
    }
    let mut select = db.prepare_cached(sql)?;
    let mut found = select.query([from])?;
    while let Some(row) = found.next()? {
        let flow = match rows::read::<R>(row) {
            Ok((name, content)) => {
                let gap =
                    lost(std::mem::replace(&mut expected, link_of(name, &content)), link_to(name));
                gap.into_iter()
                    .chain([Ok(content.into_entry(name.to_owned()))])
                    .try_for_each(&mut *visit)
            }
            Err(damage) => visit(Err(damage)),
        };
        if flow.is_break() {
            return Ok(());
        }
    }
    let _ = lost(expected, END).map(visit);
    Ok(())
}
