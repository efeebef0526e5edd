//! Listings and the journal, in pieces that are short in both memory and time. Between two of them,
//! the host language can run its signal handlers.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    time::{Duration, Instant},
};

use tallymark::{
    CounterStore, Error, ErrorKind, HoldRecord, HoldState, JournalPage, JournalQuery, Stock, Store,
};

/// The highest limit of a page. It also ends once it has looked at this many items of holds.
const MAX_PAGE: usize = 10_000;
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// Part of a listing, in the byte order of the names.
#[derive(Debug)]
pub struct Page<T> {
    /// A page of holds can be short, or empty, before the end.
    pub entries: Vec<T>,
    /// The `after` of the next page, or `None` at the end.
    pub next: Option<String>,
    limit: usize,
    work: usize,
}

impl<T> Page<T> {
    fn new(limit: usize) -> Result<Self, Error> {
        if !(1..=MAX_PAGE).contains(&limit) {
            let message = format!("a page must have 1 to {MAX_PAGE} entries");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self { entries: Vec::new(), next: None, limit, work: 0 })
    }

    fn visit(&mut self, name: &str, work: usize, entry: Option<T>) -> ControlFlow<()> {
        self.entries.extend(entry);
        self.work += work;
        if self.entries.len() < self.limit && self.work < MAX_PAGE {
            return Continue(());
        }
        self.next = Some(name.into());
        Break(())
    }
}

/// The counters whose names sort after `after`.
pub fn counters(store: &Store, after: &str, limit: usize) -> Result<Page<(String, i64)>, Error> {
    let mut page = Page::new(limit)?;
    let mut visit = |name: &str, value| page.visit(name, 1, Some((name.into(), value)));
    store.clone().list_counters(after, &mut visit).map(|()| page)
}

/// The stocks whose names sort after `after`.
pub fn stocks(store: &Store, after: &str, limit: usize) -> Result<Page<(String, Stock)>, Error> {
    let mut page = Page::new(limit)?;
    let mut visit = |name: &str, stock| page.visit(name, 1, Some((name.into(), stock)));
    store.clone().list_stocks(after, &mut visit).map(|()| page)
}

/// The holds whose keys sort after `after`: all of them, or those in the state with this name.
pub fn holds(
    store: &Store,
    state: Option<&str>,
    after: &str,
    limit: usize,
) -> Result<Page<HoldRecord>, Error> {
    let expected = "a hold's state is open, completed, released or expired";
    let parse =
        |name| HoldState::from_name(name).ok_or_else(|| crate::bad("state", name)(expected));
    let (state, mut page) = (state.map(parse).transpose()?, Page::new(limit)?);
    store.require_holds()?;
    store.list_hold_records(after, |record| {
        let is_wanted = state.is_none_or(|state| state == record.hold.state());
        page.visit(&record.key.clone(), record.items.len(), is_wanted.then_some(record))
    })?;
    Ok(page)
}

/// Reads the journal, and waits for a moment at most. `Continue` has an empty page, and leaves
/// `query` ready for the rest of its wait.
pub fn journal(
    store: &Store,
    query: &mut JournalQuery,
) -> Result<ControlFlow<JournalPage, JournalPage>, Error> {
    let started = Instant::now();
    let page = store.journal(&query.clone().wait(query.wait.min(LONGEST_WAIT)))?;
    let left = query.wait.saturating_sub(started.elapsed());
    if !page.entries.is_empty() || query.before.is_some() || left.is_zero() {
        return Ok(Break(page));
    }
    (query.after, query.takes_latest, query.wait) = (Some(page.next), false, left);
    Ok(Continue(page))
}
