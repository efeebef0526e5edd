//! Tells a repeated request from another one under the same request key.
//!
//! Fingerprints are stored and exported, so what is hashed here can never change.

use super::{digest::digest, items::Items, ledger::whole_millis};
use crate::{CounterOp, Day, HoldOp, Op, Request, StockOp, Transaction};

impl Request<'_> {
    /// A digest of the name and the operation that is the same in every store and release.
    ///
    /// The order of a hold's items, its first time to live and the note are not part of it.
    pub fn fingerprint(&self) -> u64 {
        let of = |tag, numbers: &[u64]| digest(tag, numbers, self.name);
        match &self.op {
            Op::Counter(op) => match *op {
                CounterOp::Get => of(0, &[]),
                CounterOp::Next { step, last_used: None } => of(1, &[step as u64]),
                CounterOp::Next { step, last_used: Some(used) } => {
                    of(2, &[step as u64, used as u64])
                }
                CounterOp::Set(value) => of(3, &[value as u64]),
                CounterOp::Delete => of(4, &[]),
                CounterOp::Create(value) => of(5, &[value as u64]),
            },
            Op::Stock(op) => {
                let tag = match op {
                    StockOp::Get => 20,
                    StockOp::Init(_) => 21,
                    StockOp::Reset(_) => 22,
                    StockOp::Reserve(_) => 23,
                    StockOp::ReservePartial(_) => 24,
                    StockOp::Complete(_) => 25,
                    StockOp::Release(_) => 26,
                    StockOp::Restock(_) => 27,
                    StockOp::Withdraw(_) => 28,
                    StockOp::Delete => 29,
                    StockOp::Create(_) => 30,
                    StockOp::Set(_) => 31,
                    StockOp::Count(_) => 32,
                };
                match op {
                    StockOp::Get | StockOp::Delete => of(tag, &[]),
                    StockOp::Create(stock) | StockOp::Set(stock) => {
                        of(tag, &[stock.available(), stock.reserved(), stock.completed()])
                    }
                    _ => of(tag, &[op.units()]),
                }
            }
            Op::Hold(op) => {
                let items = op.items().fingerprint();
                match *op {
                    HoldOp::Get => of(40, &[]),
                    HoldOp::Create { .. } => of(41, &[items]),
                    HoldOp::Complete => of(42, &[]),
                    HoldOp::CompletePart(_) => of(43, &[items]),
                    HoldOp::Release => of(44, &[]),
                    HoldOp::Extend(ttl) => of(45, &[whole_millis(ttl)]),
                    HoldOp::Restore { .. } | HoldOp::RestoreWithDetails { .. } => of(46, &[items]),
                    HoldOp::Change { revision, .. } => {
                        of(47, &[items, revision.map_or(u64::MAX, u64::from)])
                    }
                    HoldOp::CompleteSoFar(_) => of(48, &[items]),
                }
            }
            Op::GetKey => of(60, &[]),
            Op::RestoreKey(record) | Op::RestoreTransactionKey(record, _) => {
                of(61, &[record.fingerprint])
            }
            Op::Number(Day::Today) => of(70, &[]),
            Op::Number(Day::TodayIn(zone)) => of(71, &[digest(254, &[], zone)]),
            Op::Number(Day::On(date)) => {
                of(72, &[date.year.into(), date.month.into(), date.day.into()])
            }
        }
    }
}

impl Transaction<'_> {
    /// A digest of its operations' [fingerprints](Request::fingerprint), in their order.
    pub fn fingerprint(&self) -> u64 {
        self.requests.iter().fold(0, |before, it| digest(80, &[before, it.fingerprint()], ""))
    }
}

/// A digest of a hold's items, in any order.
pub fn items_fingerprint<'a>(items: impl Iterator<Item = (&'a str, u64)>) -> u64 {
    items.map(|(name, units)| digest(255, &[units], name)).fold(0, u64::wrapping_add)
}

impl Items<'_> {
    pub fn fingerprint(self) -> u64 {
        items_fingerprint(self.map(|item| (item.name, item.units)))
    }
}
