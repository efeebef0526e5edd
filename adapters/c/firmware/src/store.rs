use core::ffi::{c_char, c_void};

#[cfg(feature = "shared-region")]
use tallymark::flash::SharedRegion;
use tallymark::{CounterOp, CounterStore, Name, Stock, StockOp, StockOutcome, flash::FlashStore};

use crate::{
    arguments::{handle, output, room, text},
    build_settings::{HOLDS, ITEMS, KEYS, LENT, NAMES},
    region::{Flash, tallymark_fw_region},
    status::{Outcome, invalid, status, tallymark_fw_status},
};

/// For TALLYMARK_FW_STORE_SIZE.
pub const TALLYMARK_FW_STORE_BASE: usize = 160;
/// For TALLYMARK_FW_STORE_SIZE.
pub const TALLYMARK_FW_STORE_EACH: usize = 72;
/// For TALLYMARK_FW_TILL_SIZE.
pub const TALLYMARK_FW_TILL_HOLD: usize = 96;
/// For TALLYMARK_FW_TILL_SIZE.
pub const TALLYMARK_FW_TILL_KEY: usize = 32;
/// For TALLYMARK_FW_TILL_SIZE.
pub const TALLYMARK_FW_TILL_ITEM: usize = 41;
/// For TALLYMARK_FW_LENT_SIZE.
pub const TALLYMARK_FW_LENT_EACH: usize = 104;
const _: () = {
    let promised = TALLYMARK_FW_STORE_BASE
        + NAMES * TALLYMARK_FW_STORE_EACH
        + HOLDS * TALLYMARK_FW_TILL_HOLD
        + KEYS * TALLYMARK_FW_TILL_KEY
        + (HOLDS + KEYS) * ITEMS * TALLYMARK_FW_TILL_ITEM
        + LENT * TALLYMARK_FW_LENT_EACH;
    assert!(NAMES > 0 || LENT == 0, "the incarnation needs one of TALLYMARK_NAMES");
    // Firmware with no names has no use for a store.
    let fits = NAMES == 0 || size_of::<tallymark_fw_store>() + 7 <= promised;
    assert!(fits, "a store would outgrow TALLYMARK_FW_STORE_SIZE; raise TALLYMARK_NAMES");
};

pub(crate) type Store = FlashStore<Flash, NAMES, 16, HOLDS, KEYS, ITEMS, LENT>;

/// Counters and stocks in flash, with names of up to 16 bytes: TALLYMARK_NAMES of them together. A till also has
/// TALLYMARK_HOLDS holds and the last TALLYMARK_KEYS request keys, whose keys are as long as names. A server can
/// lend it TALLYMARK_LENT further stocks.
pub struct tallymark_fw_store {
    #[cfg(feature = "shared-region")]
    pub(crate) shared: SharedRegion<Store>,
    #[cfg(not(feature = "shared-region"))]
    alone: Store,
}

impl tallymark_fw_store {
    #[inline(always)]
    fn new(store: Store) -> Self {
        Self {
            #[cfg(feature = "shared-region")]
            shared: SharedRegion::new(store),
            #[cfg(not(feature = "shared-region"))]
            alone: store,
        }
    }

    pub(crate) fn store(&mut self) -> &mut Store {
        #[cfg(feature = "shared-region")]
        return self.shared.store();
        #[cfg(not(feature = "shared-region"))]
        return &mut self.alone;
    }
}

/// What tallymark_fw_stock does with its `units`.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum tallymark_fw_stock_op {
    TALLYMARK_FW_GET = 0,
    /// Creates it.
    TALLYMARK_FW_INIT = 1,
    /// Also replaces one that has nothing reserved or completed.
    TALLYMARK_FW_RESET = 2,
    /// All or none. Moving none is no error, so look at `moved`.
    TALLYMARK_FW_RESERVE = 3,
    /// As many as there are.
    TALLYMARK_FW_RESERVE_PARTIAL = 4,
    TALLYMARK_FW_COMPLETE = 5,
    TALLYMARK_FW_RELEASE = 6,
    TALLYMARK_FW_RESTOCK = 7,
    /// As many as there are.
    TALLYMARK_FW_WITHDRAW = 8,
    TALLYMARK_FW_DELETE = 9,
}

/// What moved, and the stock afterwards.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_fw_units {
    pub moved: u64,
    pub available: u64,
    pub reserved: u64,
    pub completed: u64,
}

impl tallymark_fw_units {
    pub(crate) fn new(moved: u64, stock: Stock) -> Self {
        let (available, reserved) = (stock.available(), stock.reserved());
        Self { moved, available, reserved, completed: stock.completed() }
    }
}

impl From<StockOutcome> for tallymark_fw_units {
    fn from(outcome: StockOutcome) -> Self {
        Self::new(outcome.moved, outcome.stock)
    }
}

/// Makes a store in `memory`, which must last as long as it is used. Nothing is read yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_init(
    memory: *mut c_void,
    size: usize,
    region: *const tallymark_fw_region,
    store: *mut *mut tallymark_fw_store,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let place = output(store)?.write(core::ptr::null_mut());
        let (flash, range) = tallymark_fw_region::checked(region)?;
        *place = room(memory, size)?.write(tallymark_fw_store::new(FlashStore::new(flash, range)?));
        Ok(())
    })
}

/// Makes an empty store in a blank region. No other call does, so wiped flash does not count from 0 unseen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_store_provision(
    store: *mut tallymark_fw_store,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| Ok(unsafe { handle(store) }?.store().provision()?))
}

/// Adds `step`, and gives the new value. `last_used` may be NULL; if it is further than the counter in the
/// direction of `step`, counting goes on from there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_counter_next(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    step: i64,
    last_used: *const i64,
    value: *mut i64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        count(store, name, CounterOp::Next { step, last_used: last_used.as_ref().copied() }, value)
    })
}

/// A counter's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_counter_get(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    value: *mut i64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { count(store, name, CounterOp::Get, value) })
}

/// Sets a counter. Setting it back makes it repeat values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_counter_set(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    value: i64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { count(store, name, CounterOp::Set(value), &mut 0) })
}

/// Deletes a counter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_counter_delete(
    store: *mut tallymark_fw_store,
    name: *const c_char,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { count(store, name, CounterOp::Delete, &mut 0) })
}

/// Applies a tallymark_fw_stock_op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_stock(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    op: i32,
    units: u64,
    result: *mut tallymark_fw_units,
) -> tallymark_fw_status {
    use tallymark_fw_stock_op::*;
    let ops = [
        (TALLYMARK_FW_GET, StockOp::Get),
        (TALLYMARK_FW_INIT, StockOp::Init(units)),
        (TALLYMARK_FW_RESET, StockOp::Reset(units)),
        (TALLYMARK_FW_RESERVE, StockOp::Reserve(units)),
        (TALLYMARK_FW_RESERVE_PARTIAL, StockOp::ReservePartial(units)),
        (TALLYMARK_FW_COMPLETE, StockOp::Complete(units)),
        (TALLYMARK_FW_RELEASE, StockOp::Release(units)),
        (TALLYMARK_FW_RESTOCK, StockOp::Restock(units)),
        (TALLYMARK_FW_WITHDRAW, StockOp::Withdraw(units)),
        (TALLYMARK_FW_DELETE, StockOp::Delete),
    ];
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (_, op) = *ops.iter().find(|(known, _)| *known as i32 == op).ok_or(invalid(()))?;
        change(store, name, op, result)
    })
}

/// Books a stocktake: `units` are unsold, the reserved ones included. Fewer than are reserved are refused.
/// The library must be built with the feature "stocktakes".
#[cfg(feature = "stocktakes")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_stock_count(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    units: u64,
    result: *mut tallymark_fw_units,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { change(store, name, StockOp::Count(units), result) })
}

// Inlined, so that firmware with no stocktakes does not pay for a call.
#[inline(always)]
unsafe fn change(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    op: StockOp,
    result: *mut tallymark_fw_units,
) -> Outcome {
    // SAFETY: the header's contract.
    unsafe {
        let place = output(result)?;
        place.write(handle(store)?.store().apply_stock(Name::new(text(name)?)?, op)?.into());
    }
    Ok(())
}

unsafe fn count(
    store: *mut tallymark_fw_store,
    name: *const c_char,
    op: CounterOp,
    value: *mut i64,
) -> Outcome {
    // SAFETY: the header's contract.
    unsafe {
        let place = output(value)?;
        place.write(handle(store)?.store().apply_counter(Name::new(text(name)?)?, op)?);
    }
    Ok(())
}
