//! The one loop that expires holds, applies requests and pages through listings.

use std::ops::ControlFlow::{self, Break, Continue};

use tallymark_core::{
    Request, StoreError, UnixMillis,
    ledger::{Ledger, Moment},
};

use super::{Span, Table, Visit, continue_if, sees_holds};
use crate::{Answer, Entry, Error, StoreStatus};

/// Bounds the time and memory of one transaction when many holds are due at once.
const ITEMS_A_SWEEP: usize = 10_000;
/// In rows, or in items of holds.
const PAGE_LEN: usize = 1000;

/// Storage that has tables and transactions. Tallymark's rules run on it, so that it only reads and
/// writes rows.
///
/// Implement [`transact`](Self::transact), and call the provided methods from your
/// [`Backend`](super::Backend).
pub trait Database: Sized {
    /// How reading or writing a table fails.
    type Error;
    /// The tables during one transaction.
    type Tables<'a>: Tables<Error = Self::Error>;

    /// Runs `work` in isolation, with the time on the store's clock. If it returns `Ok`, commits
    /// durably; otherwise rolls back. It may be run again, after a rollback.
    ///
    /// `expects_writes` is a hint for choosing a lock. Even without it, `work` may write an expiry.
    fn transact<T>(
        &self,
        expects_writes: bool,
        work: impl FnMut(&mut Self::Tables<'_>, Moment) -> Result<T, Self::Error>,
    ) -> Result<T, Error>;

    /// Returns `Ok` if `error` is damage to a single row. Only the requests that need that row then
    /// fail, with the returned error. By default, every error ends the transaction.
    fn as_row_damage(&self, error: Self::Error) -> Result<Error, Self::Error> {
        Err(error)
    }

    /// Does the work of [`Backend::run`](super::Backend::run).
    fn apply_requests(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        commit(self, requests, requests.iter().any(sees_holds))
            .unwrap_or_else(|error| vec![Err(StoreError::Store(error)); requests.len()])
    }

    /// Does the work of [`Backend::list`](super::Backend::list), with a transaction for each page.
    /// It visits every sound row before it reports a damaged one.
    fn list_entries(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut damage = None;
        let _ = visit_pages(self, table, span, table.sees_holds(), visit, &mut damage)?;
        damage.map_or(Ok(()), Err)
    }

    /// Expires every hold that is due, unless the store is suspended.
    fn expire_holds(&self) -> Result<(), Error> {
        commit(self, &[], true).map(drop)
    }

    /// Visits every table, and writes nothing. For a [`Backend::snapshot`](super::Backend::snapshot)
    /// of one moment, [expire holds](Self::expire_holds), then call this on a view that stays as it is.
    fn list_tables(&self, visit: Visit<'_>) -> Result<(), Error> {
        let mut damage = None;
        for table in Table::ALL {
            if visit_pages(self, table, Span::After(""), false, visit, &mut damage)?.is_break() {
                break;
            }
        }
        damage.map_or(Ok(()), Err)
    }
}

/// A [`Ledger`] whose rows can also be read in order. None of these methods is called after a write in the
/// same transaction.
pub trait Tables: Ledger {
    /// The store's status, if it is suspended. No transaction that got `None` may commit after
    /// [`Backend::replace_status`](super::Backend::replace_status) has suspended the store.
    fn suspension(&mut self) -> Result<Option<StoreStatus>, Self::Error> {
        Ok(None)
    }

    /// Visits the rows in `span`, in the byte order of their names, until `visit` returns `Break`.
    /// A damaged row is visited as an error.
    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Result<Entry, Self::Error>) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;

    /// Visits the open holds that are due at `now`, ordered by their due time and then their key, until
    /// `visit` returns `Break`. It begins after the given pair of those, and skips damaged rows.
    ///
    /// By default it scans every hold, before each call on a stock or a hold. Use an index if you have one.
    fn due_holds(
        &mut self,
        now: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Result<(), Self::Error> {
        let mut due = Vec::new();
        self.scan(Table::Holds, Span::After(""), &mut |row| {
            if let Ok(entry @ Entry::Hold { hold, .. }) = row
                && let Some(time) = hold.expires()
                && time <= now
                && (time, entry.name()) > after
            {
                due.push((time, entry));
            }
            Continue(())
        })?;
        // Stable, so holds of one time stay in the order of their keys.
        due.sort_by_key(|(time, _)| *time);
        let _ = due.into_iter().try_for_each(|(_, entry)| visit(entry));
        Ok(())
    }
}

/// A due time and a key.
type SweepCursor = (UnixMillis, String);

/// With `sweeps`, the holds that are due expire first, in as many transactions as that takes.
fn commit<D: Database>(
    db: &D,
    requests: &[Request<'_>],
    sweeps: bool,
) -> Result<Vec<Answer>, Error> {
    let (expects_writes, mut after) =
        (!requests.iter().all(Request::is_read), SweepCursor::default());
    loop {
        let step = db.transact(expects_writes, |tables, moment| {
            let status = tables.suspension()?.unwrap_or_default();
            let moment = if status.is_suspended() { moment.without_expiry() } else { moment };
            if sweeps
                && !status.is_suspended()
                && let Some(last) = sweep(db, tables, moment, &after)?
            {
                return Ok(Continue(last));
            }
            let answer = |request| {
                if let Err(refusal) = status.check(request) {
                    return Ok(Err(refusal));
                }
                match moment.apply(tables, request) {
                    Ok(reply) => Ok(Ok(reply)),
                    Err(StoreError::Refused(refusal)) => Ok(Err(refusal.into())),
                    Err(StoreError::Store(error)) => {
                        Ok(Err(StoreError::Store(db.as_row_damage(error)?)))
                    }
                }
            };
            requests.iter().map(answer).collect::<Result<_, _>>().map(Break)
        })?;
        match step {
            Continue(last) => after = last,
            Break(answers) => return Ok(answers),
        }
    }
}

/// Expires a bounded number of holds, and says where to go on if more may be due. A hold on a damaged
/// stock cannot expire, so the cursor is what lets the sweep get past any number of those.
fn sweep<D: Database>(
    db: &D,
    tables: &mut D::Tables<'_>,
    moment: Moment,
    after: &SweepCursor,
) -> Result<Option<SweepCursor>, D::Error> {
    let (mut due, mut items, mut is_cut) = (Vec::<SweepCursor>::new(), 0, false);
    tables.due_holds(moment.now(), (after.0, &after.1), &mut |entry| {
        items += weight(&entry);
        if let Entry::Hold { key, hold, .. } = entry {
            due.push((hold.due().unwrap_or_default(), key));
        }
        // A cursor that does not rise is damage, and must not make the sweep loop.
        is_cut = items >= ITEMS_A_SWEEP && due.last() > Some(after);
        continue_if(!is_cut)
    })?;
    for (_, key) in &due {
        if let Err(StoreError::Store(error)) = moment.expire(tables, key) {
            db.as_row_damage(error)?;
        }
    }
    Ok(due.pop().filter(|_| is_cut))
}

#[derive(Default)]
struct Page {
    entries: Vec<Entry>,
    /// The name to go on after, unless the table has ended.
    more_after: Option<String>,
    /// The first damaged row that was passed over.
    damage: Option<Error>,
}

/// No transaction is open while `visit` runs.
fn visit_pages(
    db: &impl Database,
    table: Table,
    first: Span<'_>,
    sweeps: bool,
    visit: Visit<'_>,
    damage: &mut Option<Error>,
) -> Result<ControlFlow<()>, Error> {
    let mut after = None;
    loop {
        if sweeps {
            db.expire_holds()?;
        }
        let span = after.as_deref().map_or(first, Span::After);
        let page = db.transact(false, |tables, at| read_page(db, tables, table, span, at.now()))?;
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
                len += weight(&entry);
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

fn weight(entry: &Entry) -> usize {
    if let Entry::Hold { items, .. } = entry { items.len() } else { 1 }
}
