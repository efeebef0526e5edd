//! The fields of a row. Each is a number in LEB128, or a text after a byte with its length.

use tallymark_core::{
    Date, Hold, HoldState, Number, Outcome, Stock, StockOutcome, UnixMillis, ledger::Moment,
};

use super::{
    room::Sizes,
    row::RowKind,
    table::{Full, Table},
};
use crate::window::{Gap, WorkerState};

/// The most bytes of each, from the most that its numbers can be.
pub(super) const NUMBER_LEN: usize = 10;
pub(super) const UNITS_LEN: usize = 8;
pub(super) const STOCK_LEN: usize = 4 * UNITS_LEN;
pub(super) const HOLD_LEN: usize = 1 + NUMBER_LEN + 5;
pub(super) const OUTCOME_LEN: usize = 1 + UNITS_LEN + STOCK_LEN;
pub(super) const WORKER_STATE_LEN: usize = 4 * 5 + UNITS_LEN;

/// Reads fields in their order. Past the end, numbers are 0: a checksum has vouched for the row.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn number(&mut self) -> u64 {
        let len = self.0.iter().take_while(|&&byte| byte >= 0x80).count() + 1;
        let (bytes, rest) = self.0.split_at_checked(len).unwrap_or_default();
        self.0 = rest;
        bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7F))
    }

    pub fn signed(&mut self) -> i64 {
        let zigzag = self.number();
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    }

    pub fn optional(&mut self) -> Option<u64> {
        self.number().checked_sub(1)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let (&len, rest) = self.0.split_first()?;
        let (text, rest) = rest.split_at_checked(len.into())?;
        self.0 = rest;
        str::from_utf8(text).ok()
    }

    pub fn stock(&mut self) -> Option<Stock> {
        let stock = Stock::new(self.number(), self.number(), self.number()).ok()?;
        stock.with_held(self.number()).ok()
    }

    pub fn hold(&mut self) -> Option<Hold> {
        let state = *HoldState::ALL.get(self.number() as usize)?;
        let due = match state {
            HoldState::Open => self.optional().map(UnixMillis),
            _ => Some(Moment::FOREVER),
        };
        Some(Hold::new(state, due).with_revision(self.number() as u32))
    }

    pub fn outcome(&mut self) -> Option<Outcome> {
        Some(match self.number() as u8 {
            0 => Outcome::Done,
            1 => Outcome::Counter(self.signed()),
            2 => Outcome::Stock(StockOutcome::new(self.number(), self.stock()?)),
            3 => Outcome::Hold(self.hold()?),
            4 => {
                let date = self.number() as u32;
                let date = Date::new(date >> 9, date >> 5 & 15, date & 31)?;
                Outcome::Number(Number::new(date, self.signed()))
            }
            _ => return None,
        })
    }

    pub fn worker(&mut self) -> WorkerState {
        let state = WorkerState::new(self.number() as u32, UnixMillis(self.number()));
        WorkerState {
            gap: Gap { from: self.number() as u32, until: self.number() as u32 },
            ..state
        }
    }
}

/// Each adds fields to the row that is being written.
impl<R: Sizes> Table<R> {
    pub fn push_number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    pub fn push_signed(&mut self, number: i64) {
        self.push_number((number << 1 ^ number >> 63) as u64);
    }

    pub fn push_optional(&mut self, number: Option<u64>) {
        self.push_number(number.map_or(0, |number| number.wrapping_add(1)));
    }

    pub fn push_text(&mut self, text: &str) {
        self.push(text.len() as u8);
        text.bytes().for_each(|byte| self.push(byte));
    }

    pub fn push_stock(&mut self, stock: &Stock) {
        self.push_number(stock.available());
        self.push_number(stock.reserved());
        self.push_number(stock.completed());
        self.push_number(stock.held());
    }

    pub fn push_hold(&mut self, hold: &Hold) {
        self.push(hold.state() as u8);
        if hold.is_open() {
            self.push_optional(hold.due().map(|due| due.0));
        }
        self.push_number(hold.revision().into());
    }

    pub fn push_outcome(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Counter(value) => {
                self.push(1);
                self.push_signed(*value);
            }
            Outcome::Stock(outcome) => {
                self.push(2);
                self.push_number(outcome.moved);
                self.push_stock(&outcome.stock);
            }
            Outcome::Hold(hold) => {
                self.push(3);
                self.push_hold(hold);
            }
            Outcome::Number(number) => {
                let (year, month, day) = number.date.parts();
                self.push(4);
                self.push_number((year << 9 | month << 5 | day).into());
                self.push_signed(number.value);
            }
            _ => self.push(0),
        }
    }

    /// `revision` counts how often the row was written. It is 0 if its window is in doubt.
    pub fn put_worker(&mut self, state: &WorkerState, revision: u32) -> Result<(), Full> {
        self.begin_named(RowKind::Worker, "");
        self.push_number(state.identity.worker.into());
        self.push_number(state.identity.window_end.0);
        self.push_number(state.gap.from.into());
        self.push_number(state.gap.until.into());
        self.push_number(revision.into());
        self.finish()
    }
}
