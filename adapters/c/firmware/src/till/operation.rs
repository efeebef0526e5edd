//! C's description of an operation, and the request that it stands for.

use core::{ffi::c_char, time::Duration};

use tallymark::{CounterOp, HoldOp, Op, Request, StockOp};

use crate::{
    arguments::{slice, text},
    build_settings::ITEMS,
    date::tallymark_fw_date,
    status::{Outcome, invalid, tallymark_fw_status::TALLYMARK_FW_TOO_MANY_ITEMS},
};

/// What a tallymark_fw_operation does, and the fields that it reads beside `name`.
#[repr(i32)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "C makes its values")]
pub enum tallymark_fw_op {
    /// Adds `value`.
    TALLYMARK_FW_COUNTER_NEXT = 101,
    TALLYMARK_FW_COUNTER_GET = 102,
    /// To `value`.
    TALLYMARK_FW_COUNTER_SET = 103,
    TALLYMARK_FW_COUNTER_DELETE = 104,
    /// For `date`. The name is a pattern.
    TALLYMARK_FW_NUMBER_NEXT = 105,
    TALLYMARK_FW_STOCK_GET = 106,
    /// This and those down to TALLYMARK_FW_STOCK_COUNT take `units`.
    TALLYMARK_FW_STOCK_INIT = 107,
    TALLYMARK_FW_STOCK_RESET = 108,
    TALLYMARK_FW_STOCK_RESERVE = 109,
    TALLYMARK_FW_STOCK_RESERVE_PARTIAL = 110,
    TALLYMARK_FW_STOCK_COMPLETE = 111,
    TALLYMARK_FW_STOCK_RELEASE = 112,
    TALLYMARK_FW_STOCK_RESTOCK = 113,
    TALLYMARK_FW_STOCK_WITHDRAW = 114,
    TALLYMARK_FW_STOCK_COUNT = 115,
    TALLYMARK_FW_STOCK_DELETE = 116,
    /// Of `items`, for `ttl_ms`. Here and below, the name is the hold's key.
    TALLYMARK_FW_HOLD_CREATE = 117,
    /// To `items`, if it has the revision `expected`.
    TALLYMARK_FW_HOLD_CHANGE = 118,
    TALLYMARK_FW_HOLD_COMPLETE = 119,
    /// Completes `items`.
    TALLYMARK_FW_HOLD_COMPLETE_PART = 120,
    /// The totals in `items`.
    TALLYMARK_FW_HOLD_COMPLETE_SO_FAR = 121,
    TALLYMARK_FW_HOLD_RELEASE = 122,
    /// For `ttl_ms`.
    TALLYMARK_FW_HOLD_EXTEND = 123,
    TALLYMARK_FW_HOLD_GET = 124,
}

/// Units of one stock.
#[repr(C)]
pub struct tallymark_fw_item {
    pub name: *const c_char,
    pub units: u64,
}

/// One operation of a transaction. Leave the fields that it does not read 0 or NULL.
#[repr(C)]
pub struct tallymark_fw_operation {
    /// A tallymark_fw_op.
    pub op: i32,
    pub name: *const c_char,
    pub value: i64,
    pub units: u64,
    /// It may be TALLYMARK_FW_FOREVER.
    pub ttl_ms: u64,
    pub items: *const tallymark_fw_item,
    pub item_count: usize,
    /// It may be NULL if the pattern shows no date.
    pub date: *const tallymark_fw_date,
    /// It may be NULL, for any revision.
    pub expected: *const u32,
}

/// Room for the items of one request.
pub(super) type Items<'a> = [(&'a str, u64); ITEMS];
pub(super) const NO_ITEMS: Items<'static> = [("", 0); ITEMS];

impl tallymark_fw_operation {
    pub(super) const fn new(op: tallymark_fw_op, name: *const c_char) -> Self {
        use core::ptr::null;
        let (items, date, expected) = (null(), null(), null());
        let op = op as i32;
        Self { op, name, value: 0, units: 0, ttl_ms: 0, items, item_count: 0, date, expected }
    }

    pub(super) unsafe fn request<'a, 'b>(&self, room: &'a mut Items<'b>) -> Outcome<Request<'a>> {
        use tallymark_fw_op::*;
        let Self { value, units, ttl_ms, .. } = *self;
        let known = TALLYMARK_FW_COUNTER_NEXT as i32..=TALLYMARK_FW_HOLD_GET as i32;
        if !known.contains(&self.op) {
            return Err(invalid(()));
        }
        let items = room.get_mut(..self.item_count).ok_or(TALLYMARK_FW_TOO_MANY_ITEMS)?;
        let ttl = (ttl_ms != u64::MAX).then(|| Duration::from_millis(ttl_ms));
        // SAFETY: the header's contract; and the enum has no gap, so it has `op`.
        unsafe {
            for (pair, item) in items.iter_mut().zip(slice(self.items, self.item_count)?) {
                *pair = (text(item.name)?, item.units);
            }
            let op = match core::mem::transmute::<i32, tallymark_fw_op>(self.op) {
                TALLYMARK_FW_COUNTER_NEXT => {
                    Op::Counter(CounterOp::Next { step: value, last_used: None })
                }
                TALLYMARK_FW_COUNTER_GET => Op::Counter(CounterOp::Get),
                TALLYMARK_FW_COUNTER_SET => Op::Counter(CounterOp::Set(value)),
                TALLYMARK_FW_COUNTER_DELETE => Op::Counter(CounterOp::Delete),
                TALLYMARK_FW_NUMBER_NEXT => Op::Number(tallymark_fw_date::day(self.date)?),
                TALLYMARK_FW_STOCK_GET => Op::Stock(StockOp::Get),
                TALLYMARK_FW_STOCK_INIT => Op::Stock(StockOp::Init(units)),
                TALLYMARK_FW_STOCK_RESET => Op::Stock(StockOp::Reset(units)),
                TALLYMARK_FW_STOCK_RESERVE => Op::Stock(StockOp::Reserve(units)),
                TALLYMARK_FW_STOCK_RESERVE_PARTIAL => Op::Stock(StockOp::ReservePartial(units)),
                TALLYMARK_FW_STOCK_COMPLETE => Op::Stock(StockOp::Complete(units)),
                TALLYMARK_FW_STOCK_RELEASE => Op::Stock(StockOp::Release(units)),
                TALLYMARK_FW_STOCK_RESTOCK => Op::Stock(StockOp::Restock(units)),
                TALLYMARK_FW_STOCK_WITHDRAW => Op::Stock(StockOp::Withdraw(units)),
                TALLYMARK_FW_STOCK_COUNT => Op::Stock(StockOp::Count(units)),
                TALLYMARK_FW_STOCK_DELETE => Op::Stock(StockOp::Delete),
                TALLYMARK_FW_HOLD_CREATE => Op::Hold(HoldOp::Create { items, ttl }),
                TALLYMARK_FW_HOLD_CHANGE => {
                    Op::Hold(HoldOp::Change { items, revision: self.expected.as_ref().copied() })
                }
                TALLYMARK_FW_HOLD_COMPLETE => Op::Hold(HoldOp::Complete),
                TALLYMARK_FW_HOLD_COMPLETE_PART => Op::Hold(HoldOp::CompletePart(items)),
                TALLYMARK_FW_HOLD_COMPLETE_SO_FAR => Op::Hold(HoldOp::CompleteSoFar(items)),
                TALLYMARK_FW_HOLD_RELEASE => Op::Hold(HoldOp::Release),
                TALLYMARK_FW_HOLD_EXTEND => Op::Hold(HoldOp::Extend(ttl.ok_or(invalid(()))?)),
                TALLYMARK_FW_HOLD_GET => Op::Hold(HoldOp::Get),
            };
            Ok(Request::new(text(self.name)?, op))
        }
    }
}
