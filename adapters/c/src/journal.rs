use std::{
    ffi::{c_char, c_void},
    ops::ControlFlow::{Break, Continue},
    ptr::null,
    time::Duration,
};

use tallymark::{Cursor, Error, JournalChange, JournalEntry, JournalPage, JournalQuery};
use tallymark_ffi as ffi;

use crate::{
    arguments::optional_text,
    holds::{described, tallymark_hold},
    lent::{Parts, free, lend},
    status::tallymark_status,
    stock::tallymark_stock,
    store::{handle, tallymark_store},
};

/// Which entries of the journal to read. Any pointer may be NULL, and all zeros give the oldest 1,000.
#[repr(C)]
pub struct tallymark_journal_query {
    /// Only those after this cursor.
    pub after: *const c_char,
    /// Only those just before this cursor.
    pub before: *const c_char,
    /// Only those of this counter, stock or hold. A stock's include those of the holds on it.
    pub name: *const c_char,
    /// At most this many, up to 10,000.
    pub limit: usize,
    /// If more than `limit` match, takes the latest of them and not the oldest.
    pub latest: bool,
    /// If none matches, how long to wait for one. It may be TALLYMARK_FOREVER.
    pub wait_ms: u64,
    /// Called with `context` about five times a second during the wait. True ends the wait, with an empty
    /// page. It can return a flag that a signal handler sets.
    pub should_stop: Option<unsafe extern "C" fn(context: *mut c_void) -> bool>,
    pub context: *mut c_void,
}

/// What a change of a hold did to one stock.
#[repr(C)]
pub struct tallymark_journal_item {
    pub name: *const c_char,
    /// The hold's units afterwards, the completed ones included.
    pub units: u64,
    pub completed: u64,
    /// By how many units the stock's available ones rose, or fell.
    pub available_change: i64,
    /// The stock afterwards.
    pub stock: tallymark_stock,
}

/// One change or expiry. What does not apply to it is 0 or NULL.
#[repr(C)]
pub struct tallymark_journal_entry {
    /// Reading after it gives the next entry.
    pub cursor: *const c_char,
    /// In Unix milliseconds.
    pub time_ms: u64,
    /// The operation's name, such as "stock_restock", or "hold_expire".
    pub op: *const c_char,
    /// The counter, the stock, the hold's key or the device's serial. A number has its counter's.
    pub name: *const c_char,
    /// What "counter_next" added.
    pub step: i64,
    /// The counter afterwards, unless it was deleted.
    pub value: *const i64,
    /// The number that "number_next" gave out, or what happened to a device, in words.
    pub text: *const c_char,
    /// The units of the stock that were moved, added or taken.
    pub moved: u64,
    /// By how many units the stock's available ones rose, or fell.
    pub available_change: i64,
    /// The stock afterwards, unless it was deleted.
    pub stock: *const tallymark_stock,
    /// The hold afterwards.
    pub hold: *const tallymark_hold,
    pub revision: u32,
    pub items: *const tallymark_journal_item,
    pub item_count: usize,
    pub request_key: *const c_char,
    /// The same for all the entries of one transaction.
    pub transaction: u64,
    /// The name of the token that a server got the request with.
    pub token_name: *const c_char,
    pub note: *const c_char,
}

/// Entries of the journal, oldest first.
#[repr(C)]
pub struct tallymark_journal_page {
    pub entries: *const tallymark_journal_entry,
    pub count: usize,
    /// The `after` of the next page. Its text equals that of `end` once there is nothing more to read.
    pub next: *const c_char,
    /// The cursor just before the oldest entry that is kept.
    pub start: *const c_char,
    /// The cursor of the latest entry.
    pub end: *const c_char,
}

/// Reads a page of the journal. `query` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_journal_read(
    store: *const tallymark_store,
    query: *const tallymark_journal_query,
    page: *mut *const tallymark_journal_page,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(page, |parts| {
            let (store, given) = (handle(store)?, query.as_ref());
            let mut query = given.map(|it| query_from(it)).transpose()?.unwrap_or_default();
            let should_stop = |it: &tallymark_journal_query| {
                it.should_stop.is_some_and(|should_stop| should_stop(it.context))
            };
            loop {
                match ffi::journal(&store, &mut query)? {
                    Continue(_) if !given.is_some_and(should_stop) => {}
                    Continue(page) | Break(page) => return Ok(page_view(parts, &page)),
                }
            }
        })
    }
}

/// Frees a page of the journal. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_journal_page_free(page: *const tallymark_journal_page) {
    // SAFETY: the header's contract.
    unsafe { free(page) }
}

unsafe fn query_from(given: &tallymark_journal_query) -> Result<JournalQuery, Error> {
    let mut query = JournalQuery::new().wait(Duration::from_millis(given.wait_ms));
    // SAFETY: the header's contract.
    unsafe {
        query.after = optional_text(given.after, "after")?.map(str::parse).transpose()?;
        query.before = optional_text(given.before, "before")?.map(str::parse).transpose()?;
        query.name = optional_text(given.name, "name")?.map(Into::into);
    }
    query.takes_latest = given.latest || query.before.is_some();
    Ok(if given.limit == 0 { query } else { query.limit(given.limit) })
}

fn page_view(parts: &mut Parts, page: &JournalPage) -> tallymark_journal_page {
    let entries = page.entries.iter().map(|entry| entry_view(parts, entry)).collect();
    let [next, start, end] =
        [page.next, page.start, page.end].map(|it: Cursor| parts.text(&it.to_string()));
    let (entries, count) = (parts.array(entries), page.entries.len());
    tallymark_journal_page { entries, count, next, start, end }
}

fn entry_view(parts: &mut Parts, entry: &JournalEntry) -> tallymark_journal_entry {
    let mut view = tallymark_journal_entry {
        cursor: parts.text(&entry.cursor.to_string()),
        time_ms: entry.time.0,
        op: parts.text(entry.op),
        name: parts.text(&entry.name),
        step: 0,
        value: parts.optional(entry.counter().and_then(|(_, value)| value)),
        text: null(),
        moved: 0,
        available_change: 0,
        stock: null(),
        hold: null(),
        revision: 0,
        items: null(),
        item_count: 0,
        request_key: parts.optional_text(entry.key.as_deref()),
        transaction: entry.transaction.unwrap_or(0),
        token_name: parts.optional_text(entry.token_name.as_deref()),
        note: parts.optional_text(entry.note.as_deref()),
    };
    match &entry.change {
        JournalChange::Counter { step, .. } => view.step = step.unwrap_or(0),
        JournalChange::Number { text, .. } | JournalChange::Device { text } => {
            view.text = parts.text(text)
        }
        &JournalChange::Stock { moved, available_change, stock } => {
            (view.moved, view.available_change) = (moved, available_change);
            view.stock = parts.optional(stock.map(Into::into));
        }
        JournalChange::Hold { hold, items } => {
            view.hold = parts.optional(Some(described(*hold, true)));
            (view.revision, view.item_count) = (hold.revision(), items.len());
            let items = items.iter().map(|item| tallymark_journal_item {
                name: parts.text(&item.name),
                units: item.units,
                completed: item.completed,
                available_change: item.available_change,
                stock: item.stock.into(),
            });
            let items = items.collect();
            view.items = parts.array(items);
        }
        _ => {}
    }
    view
}
