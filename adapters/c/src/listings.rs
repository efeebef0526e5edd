use std::ffi::c_char;

use tallymark::{Error, HoldRecord, Refusal, UnixMillis};
use tallymark_ffi as ffi;

use crate::{
    arguments::{optional_text, text},
    holds::{described, tallymark_held_item, tallymark_hold},
    lent::{Parts, free, lend},
    status::tallymark_status,
    stock::tallymark_stock,
    store::{handle, tallymark_store},
};

/// A counter in a listing.
#[repr(C)]
pub struct tallymark_counter_entry {
    pub name: *const c_char,
    pub value: i64,
}

/// A stock in a listing.
#[repr(C)]
pub struct tallymark_stock_entry {
    pub name: *const c_char,
    pub stock: tallymark_stock,
}

/// All that a store knows of a hold.
#[repr(C)]
pub struct tallymark_hold_record {
    pub key: *const c_char,
    pub hold: tallymark_hold,
    /// How often its items have been changed.
    pub revision: u32,
    /// In Unix milliseconds; 0 if that was before the store's upgrade.
    pub created_ms: u64,
    /// The same, and 0 while it is open.
    pub ended_ms: u64,
    /// The note that it was created with, or NULL.
    pub note: *const c_char,
    pub items: *const tallymark_held_item,
    pub item_count: usize,
}

/// Part of a listing of counters.
#[repr(C)]
pub struct tallymark_counter_page {
    pub entries: *const tallymark_counter_entry,
    pub count: usize,
    /// The `after` of the next page, or NULL at the end.
    pub next: *const c_char,
}

/// Part of a listing of stocks.
#[repr(C)]
pub struct tallymark_stock_page {
    pub entries: *const tallymark_stock_entry,
    pub count: usize,
    /// The `after` of the next page, or NULL at the end.
    pub next: *const c_char,
}

/// Part of a listing of holds.
#[repr(C)]
pub struct tallymark_hold_page {
    pub entries: *const tallymark_hold_record,
    pub count: usize,
    /// The `after` of the next page, or NULL at the end.
    pub next: *const c_char,
}

/// Lists counters in the byte order of their names: those after `after`, or with NULL from the first.
/// `limit` is from 1 to 10,000. A page can be short or empty before the end, so go on until `next` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_list(
    store: *const tallymark_store,
    after: *const c_char,
    limit: usize,
    page: *mut *const tallymark_counter_page,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(page, |parts| {
            let found = ffi::counters(&handle(store)?, start(after)?, limit)?;
            let (entries, count, next) = viewed(parts, &found, |parts, (name, value)| {
                tallymark_counter_entry { name: parts.text(name), value: *value }
            });
            Ok(tallymark_counter_page { entries, count, next })
        })
    }
}

/// Frees a page of counters. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_counter_page_free(page: *const tallymark_counter_page) {
    // SAFETY: the header's contract.
    unsafe { free(page) }
}

/// Lists stocks in the same way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_list(
    store: *const tallymark_store,
    after: *const c_char,
    limit: usize,
    page: *mut *const tallymark_stock_page,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(page, |parts| {
            let found = ffi::stocks(&handle(store)?, start(after)?, limit)?;
            let (entries, count, next) = viewed(parts, &found, |parts, (name, stock)| {
                tallymark_stock_entry { name: parts.text(name), stock: (*stock).into() }
            });
            Ok(tallymark_stock_page { entries, count, next })
        })
    }
}

/// Frees a page of stocks. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_page_free(page: *const tallymark_stock_page) {
    // SAFETY: the header's contract.
    unsafe { free(page) }
}

/// Lists holds in the same way. `state` is "open", "completed", "released" or "expired", or NULL for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_list(
    store: *const tallymark_store,
    state: *const c_char,
    after: *const c_char,
    limit: usize,
    page: *mut *const tallymark_hold_page,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(page, |parts| {
            let state = optional_text(state, "state")?;
            let found = ffi::holds(&handle(store)?, state, start(after)?, limit)?;
            let (entries, count, next) = viewed(parts, &found, hold_record);
            Ok(tallymark_hold_page { entries, count, next })
        })
    }
}

/// Frees a page of holds. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_page_free(page: *const tallymark_hold_page) {
    // SAFETY: the header's contract.
    unsafe { free(page) }
}

/// Reads one hold, with its revision, its times, its note and its items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_read(
    store: *const tallymark_store,
    key: *const c_char,
    record: *mut *const tallymark_hold_record,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        lend(record, |parts| {
            let found = handle(store)?.hold_record(text(key, "key")?)?;
            Ok(hold_record(parts, &found.ok_or(Refusal::NoHold)?))
        })
    }
}

/// Frees a record from tallymark_hold_read, but not one in a page. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_record_free(record: *const tallymark_hold_record) {
    // SAFETY: the header's contract.
    unsafe { free(record) }
}

unsafe fn start<'a>(after: *const c_char) -> Result<&'a str, Error> {
    // SAFETY: the header's contract.
    Ok(unsafe { optional_text(after, "after") }?.unwrap_or_default())
}

fn viewed<T, V: 'static>(
    parts: &mut Parts,
    page: &ffi::Page<T>,
    view: fn(&mut Parts, &T) -> V,
) -> (*const V, usize, *const c_char) {
    let entries = page.entries.iter().map(|entry| view(parts, entry)).collect();
    (parts.array(entries), page.entries.len(), parts.optional_text(page.next.as_deref()))
}

fn hold_record(parts: &mut Parts, record: &HoldRecord) -> tallymark_hold_record {
    let ms = |time: Option<UnixMillis>| time.map_or(0, |time| time.0);
    tallymark_hold_record {
        key: parts.text(&record.key),
        hold: described(record.hold, false),
        revision: record.hold.revision(),
        created_ms: ms(record.details.created),
        ended_ms: ms(record.details.ended),
        note: parts.optional_text(record.details.note.as_deref()),
        items: parts.array(record.items.iter().map(Into::into).collect()),
        item_count: record.items.len(),
    }
}
