//! Pages through a table, with no transaction open while the caller's visitor runs.

use std::ops::ControlFlow;

use tallymark_core::{UnixMillis, ledger::Ledger};

use super::{
    Database, Tables,
    commit::{Commit, commit},
    expiry::Left,
};
use crate::{
    Entry, EntryView, Error,
    backend::{Span, Table, Visit, continue_if},
};

/// In rows, or in items of holds.
const PAGE_LEN: usize = 1000;

#[derive(Default)]
struct Page {
    entries: Vec<Entry>,
    /// The name to go on after, unless the table has ended.
    more_after: Option<String>,
    /// The first damaged row that was passed over.
    damage: Option<Error>,
}

/// With `expires`, stocks and holds are shown as they are once the holds that are due have expired.
pub(super) fn visit_pages(
    db: &impl Database,
    table: Table,
    first: Span<'_>,
    expires: bool,
    visit: Visit<'_>,
    damage: &mut Option<Error>,
) -> Result<ControlFlow<()>, Error> {
    let mut after = None;
    loop {
        let is_behind =
            expires && commit(db, false, |commit| commit.expire_some())? != Left::Nothing;
        if is_behind
            && table == Table::Stocks
            && !db.transact(false, |tables, _| Ok(tables.indexes_holds_by_stock()))?
        {
            db.expire_holds()?;
        }
        let span = after.as_deref().map_or(first, Span::After);
        let page = match is_behind {
            false => db.transact(false, |tables, at| read_page(db, tables, table, span, at.now())),
            true => commit(db, false, |commit| {
                let mut page = read_page(db, commit.tables, table, span, commit.moment.now())?;
                if commit.has_due_holds()? {
                    page.entries.iter_mut().try_for_each(|entry| commit.bring_up_to_date(entry))?;
                }
                Ok(page)
            }),
        }?;
        *damage = damage.take().or(page.damage);
        let flow = page.entries.into_iter().try_for_each(&mut *visit);
        after = page.more_after;
        if after.is_none() || flow.is_break() {
            return Ok(flow);
        }
    }
}

fn read_page<D: Database>(
    db: &D,
    tables: &mut D::Tables<'_>,
    table: Table,
    span: Span<'_>,
    now: UnixMillis,
) -> Result<Page, D::Error> {
    let (Span::After(from) | Span::Only(from)) = span;
    let (mut page, mut len, mut failure) = (Page::default(), 0, None);
    tables.scan(table, span, &mut |row| {
        match row.map_err(|error| db.as_row_damage(error)) {
            Ok(entry) => {
                len += if let EntryView::Hold(_, items, _) = EntryView::of(&entry) {
                    items.len()
                } else {
                    1
                };
                // Names that do not rise are damage, and must not make a listing loop.
                page.more_after =
                    (len >= PAGE_LEN && entry.name() > from).then(|| entry.name().into());
                page.entries.extend(entry.is_retained(now).then_some(entry));
            }
            Err(Ok(damage)) => _ = page.damage.get_or_insert(damage),
            Err(Err(error)) => failure = Some(error),
        }
        continue_if(page.more_after.is_none() && failure.is_none())
    })?;
    failure.map_or(Ok(page), Err)
}

impl<D: Database> Commit<'_, '_, D> {
    fn bring_up_to_date(&mut self, entry: &mut Entry) -> Result<(), D::Error> {
        let name = entry.name().to_owned();
        match EntryView::of(entry) {
            EntryView::Stock(stock) if stock.held() > 0 => {
                *entry = Entry::Stock {
                    stock: self.figures_after_expiry(&name)?.unwrap_or(stock),
                    name,
                };
            }
            EntryView::Hold(hold, ..) if hold.is_open() && hold.is_due(self.moment.now()) => {
                self.expire_hold(&name)?;
                if let Some((hold, items, details)) = self.tables.hold_with_details(&name)? {
                    let items = items.iter().map(|item| item.borrowed().into_owned()).collect();
                    *entry = Entry::hold(name, hold, items, details.borrowed().into_owned());
                }
            }
            _ => {}
        }
        Ok(())
    }
}
