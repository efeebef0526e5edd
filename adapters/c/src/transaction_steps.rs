//! A call for each operation that a transaction can have. cbindgen expands no macros.

use std::{ffi::c_char, time::Duration};

use tallymark::{CounterOp, HoldOp, Op, StockOp};

use crate::{
    holds::{pairs, tallymark_item, ttl},
    numbers::day,
    status::tallymark_status,
    transaction::{build, tallymark_transaction},
};

/// Adds tallymark_counter_next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_counter_next(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    step: i64,
    last_used: *const i64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = CounterOp::Next { step, last_used: last_used.as_ref().copied() };
            it.add(name, Op::Counter(op))
        })
    }
}

/// Adds tallymark_counter_get.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_counter_get(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Counter(CounterOp::Get))) }
}

/// Adds tallymark_counter_set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_counter_set(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    value: i64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Counter(CounterOp::Set(value)))) }
}

/// Adds tallymark_counter_delete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_counter_delete(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Counter(CounterOp::Delete))) }
}

/// Adds tallymark_number_next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_number_next(
    transaction: *mut tallymark_transaction,
    pattern: *const c_char,
    date: *const c_char,
    time_zone: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(pattern, Op::Number(day(date, time_zone)?))) }
}

/// Adds tallymark_stock_init.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_init(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
    reset: bool,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = if reset { StockOp::Reset(units) } else { StockOp::Init(units) };
            it.add(name, Op::Stock(op))
        })
    }
}

/// Adds tallymark_stock_get.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_get(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Get))) }
}

/// Adds tallymark_stock_reserve. Here, moving none is a refusal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_reserve(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
    partial: bool,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = if partial { StockOp::ReservePartial(units) } else { StockOp::Reserve(units) };
            it.add(name, Op::Stock(op))
        })
    }
}

/// Adds tallymark_stock_complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_complete(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Complete(units)))) }
}

/// Adds tallymark_stock_release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_release(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Release(units)))) }
}

/// Adds tallymark_stock_restock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_restock(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Restock(units)))) }
}

/// Adds tallymark_stock_withdraw. Here, taking none is a refusal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_withdraw(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Withdraw(units)))) }
}

/// Adds tallymark_stock_count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_count(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
    units: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Count(units)))) }
}

/// Adds tallymark_stock_delete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_stock_delete(
    transaction: *mut tallymark_transaction,
    name: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(name, Op::Stock(StockOp::Delete))) }
}

/// Adds tallymark_hold_create. Here and below, a repeat is refused as "already_applied".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_create(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    ttl_ms: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = HoldOp::Create { items: &pairs(items, count)?, ttl: ttl(ttl_ms) };
            it.add(key, Op::Hold(op))
        })
    }
}

/// Adds tallymark_hold_change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_change(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
    expected: *const u32,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = HoldOp::Change {
                items: &pairs(items, count)?,
                revision: expected.as_ref().copied(),
            };
            it.add(key, Op::Hold(op))
        })
    }
}

/// Adds tallymark_hold_complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_complete(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(key, Op::Hold(HoldOp::Complete))) }
}

/// Adds tallymark_hold_complete_part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_complete_part(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = HoldOp::CompletePart(&pairs(items, count)?);
            it.add(key, Op::Hold(op))
        })
    }
}

/// Adds tallymark_hold_complete_so_far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_complete_so_far(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
    items: *const tallymark_item,
    count: usize,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = HoldOp::CompleteSoFar(&pairs(items, count)?);
            it.add(key, Op::Hold(op))
        })
    }
}

/// Adds tallymark_hold_release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_release(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(key, Op::Hold(HoldOp::Release))) }
}

/// Adds tallymark_hold_extend. It is no refusal if the hold lasts that long already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_extend(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
    ttl_ms: u64,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe {
        build(transaction, |it| {
            let op = HoldOp::Extend(Duration::from_millis(ttl_ms));
            it.add(key, Op::Hold(op))
        })
    }
}

/// Adds tallymark_hold_get. Its result has no items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_transaction_hold_get(
    transaction: *mut tallymark_transaction,
    key: *const c_char,
) -> tallymark_status {
    // SAFETY: the header's contract.
    unsafe { build(transaction, |it| it.add(key, Op::Hold(HoldOp::Get))) }
}
