use std::{ffi::c_char, ptr::null};

use tallymark::{Op, Stock, StockOp};

use crate::{
    arguments::output,
    status::{guard, tallymark_status},
    store::{apply, tallymark_store},
};

/// A stock's units.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_stock {
    pub available: u64,
    pub reserved: u64,
    pub completed: u64,
    /// Those of the reserved units that are in open holds.
    pub held: u64,
    /// Nothing is available, and no release can change that.
    pub exhausted: bool,
}

impl From<Stock> for tallymark_stock {
    fn from(stock: Stock) -> Self {
        Self {
            available: stock.available(),
            reserved: stock.reserved(),
            completed: stock.completed(),
            held: stock.held(),
            exhausted: stock.exhausted(),
        }
    }
}

/// Creates a stock. With `reset`, also replaces one that has nothing reserved or completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_init(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    reset: bool,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op = if reset { StockOp::Reset(units) } else { StockOp::Init(units) };
        apply(store, name, Op::Stock(op), request_key).map(drop)
    })
}

/// A stock's figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_get(
    store: *const tallymark_store,
    name: *const c_char,
    stock: *mut tallymark_stock,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let found = apply(store, name, Op::Stock(StockOp::Get), null())?.stock()?.stock;
        output(stock, "stock")?.write(found.into());
        Ok(())
    })
}

/// Moves units from available to reserved: all or none, or with `partial` as many as there are.
/// Moving none is no error, so look at `moved`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_reserve(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    partial: bool,
    request_key: *const c_char,
    moved: *mut u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let op = if partial { StockOp::ReservePartial(units) } else { StockOp::Reserve(units) };
        let place = output(moved, "moved")?;
        place.write(apply(store, name, Op::Stock(op), request_key)?.stock()?.moved);
        Ok(())
    })
}

/// Moves units from reserved to completed, for good.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_complete(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        apply(store, name, Op::Stock(StockOp::Complete(units)), request_key).map(drop)
    })
}

/// Moves units from reserved to available.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_release(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        apply(store, name, Op::Stock(StockOp::Release(units)), request_key).map(drop)
    })
}

/// Adds available units.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_restock(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        apply(store, name, Op::Stock(StockOp::Restock(units)), request_key).map(drop)
    })
}

/// Takes up to this many available units.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_withdraw(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    request_key: *const c_char,
    moved: *mut u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let place = output(moved, "moved")?;
        place.write(
            apply(store, name, Op::Stock(StockOp::Withdraw(units)), request_key)?.stock()?.moved,
        );
        Ok(())
    })
}

/// Books a stocktake: `units` are unsold, the reserved ones included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_count(
    store: *const tallymark_store,
    name: *const c_char,
    units: u64,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { apply(store, name, Op::Stock(StockOp::Count(units)), request_key).map(drop) })
}

/// Deletes a stock that has no open holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_stock_delete(
    store: *const tallymark_store,
    name: *const c_char,
    request_key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { apply(store, name, Op::Stock(StockOp::Delete), request_key).map(drop) })
}
