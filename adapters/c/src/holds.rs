use std::{ffi::c_char, time::Duration};

use tallymark::{Error, Hold, HoldItem, HoldOp, HoldState, HoldStore, Op, Refusal};

use crate::{
    arguments::{array, give, null, terminated, text},
    status::{guard, tallymark_status},
    store::{apply, handle, tallymark_store},
};

/// cbindgen:ignore
const TALLYMARK_FOREVER: u64 = u64::MAX;

/// Whether a hold has ended, and how.
#[repr(C)]
#[derive(Default)]
pub enum tallymark_hold_state {
    #[default]
    TALLYMARK_OPEN = 0,
    TALLYMARK_COMPLETED = 1,
    TALLYMARK_RELEASED = 2,
    TALLYMARK_EXPIRED = 3,
}

/// A hold after a call.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_hold {
    pub state: tallymark_hold_state,
    /// False for a repeat: of all the calls that complete one hold, one gets true.
    pub changed: bool,
    /// In Unix milliseconds; 0 unless it is open and has a time to live.
    pub expires_ms: u64,
}

/// Units of one stock.
#[repr(C)]
pub struct tallymark_item {
    pub name: *const c_char,
    pub units: u64,
}

/// What a hold has of one stock.
#[repr(C)]
pub struct tallymark_held_item {
    pub units: u64,
    pub completed: u64,
    pub name: [c_char; 201],
}

impl<N: AsRef<str>> From<&HoldItem<N>> for tallymark_held_item {
    fn from(item: &HoldItem<N>) -> Self {
        Self { units: item.units, completed: item.completed, name: terminated(item.name.as_ref()) }
    }
}

/// Reserves all of the items, or is refused. `ttl_ms` may be TALLYMARK_FOREVER. A repeat moves nothing,
/// and is refused if the hold was released or has expired. `hold` may be NULL, here and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_create(
    store: *const tallymark_store,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    ttl_ms: u64,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op = HoldOp::Create { items: &pairs(items, count)?, ttl: ttl(ttl_ms) };
        change(store, key, op, request_key, hold)
    })
}

/// Gives an open hold exactly these items, or is refused and leaves it what it had. `expected` may be NULL;
/// otherwise the hold must have that revision. `revision` gets the one afterwards, and may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_change(
    store: *const tallymark_store,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    expected: *const u32,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
    revision: *mut u32,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op =
            HoldOp::Change { items: &pairs(items, count)?, revision: expected.as_ref().copied() };
        let done = apply(store, key, Op::Hold(op), request_key)?.hold()?;
        give(hold, described(done.hold, done.changed));
        give(revision, done.hold.revision());
        Ok(())
    })
}

/// Completes all of a hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_complete(
    store: *const tallymark_store,
    key: *const c_char,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { change(store, key, HoldOp::Complete, request_key, hold) })
}

/// Completes these units of a hold, and releases the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_complete_part(
    store: *const tallymark_store,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        change(store, key, HoldOp::CompletePart(&pairs(items, count)?), request_key, hold)
    })
}

/// These totals of a hold are completed so far, and the rest stay held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_complete_so_far(
    store: *const tallymark_store,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        change(store, key, HoldOp::CompleteSoFar(&pairs(items, count)?), request_key, hold)
    })
}

/// Gives a hold's units back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_release(
    store: *const tallymark_store,
    key: *const c_char,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { change(store, key, HoldOp::Release, request_key, hold) })
}

/// Makes a hold last at least this long from now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_extend(
    store: *const tallymark_store,
    key: *const c_char,
    ttl_ms: u64,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op = HoldOp::Extend(Duration::from_millis(ttl_ms));
        change(store, key, op, request_key, hold)
    })
}

/// Reads a hold, and its first `capacity` items. `count` gets how many it has, which is at most 1,000.
/// `items` may be NULL if `capacity` is 0, and so may `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_hold_get(
    store: *const tallymark_store,
    key: *const c_char,
    hold: *mut tallymark_hold,
    items: *mut tallymark_held_item,
    capacity: usize,
    count: *mut usize,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        if items.is_null() && capacity > 0 {
            return Err(null("items"));
        }
        let mut is_found = false;
        handle(store)?.read_hold(text(key, "key")?, &mut |_, found, held| {
            is_found = true;
            give(hold, described(found, false));
            give(count, held.len());
            for (at, item) in held.iter().take(capacity).enumerate() {
                items.add(at).write(item.into());
            }
        })?;
        if is_found { Ok(()) } else { Err(Refusal::NoHold.into()) }
    })
}

unsafe fn change(
    store: *const tallymark_store,
    key: *const c_char,
    op: HoldOp<'_>,
    request_key: *const c_char,
    hold: *mut tallymark_hold,
) -> Result<(), Error> {
    // SAFETY: the header's contract.
    unsafe {
        let done = apply(store, key, Op::Hold(op), request_key)?.hold()?;
        give(hold, described(done.hold, done.changed));
    }
    Ok(())
}

pub(crate) fn ttl(ms: u64) -> Option<Duration> {
    (ms != TALLYMARK_FOREVER).then(|| Duration::from_millis(ms))
}

pub(crate) fn described(hold: Hold, changed: bool) -> tallymark_hold {
    let state = match hold.state() {
        HoldState::Open => tallymark_hold_state::TALLYMARK_OPEN,
        HoldState::Completed => tallymark_hold_state::TALLYMARK_COMPLETED,
        HoldState::Released => tallymark_hold_state::TALLYMARK_RELEASED,
        HoldState::Expired => tallymark_hold_state::TALLYMARK_EXPIRED,
    };
    tallymark_hold { state, changed, expires_ms: hold.expires().map_or(0, |time| time.0) }
}

pub(crate) unsafe fn pairs<'a>(
    items: *const tallymark_item,
    count: usize,
) -> Result<Vec<(&'a str, u64)>, Error> {
    // SAFETY: the header's contract.
    unsafe {
        let pair = |item: &tallymark_item| Ok((text(item.name, "an item's name")?, item.units));
        array(items, count, "items")?.iter().map(pair).collect()
    }
}
