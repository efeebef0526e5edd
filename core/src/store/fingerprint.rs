//! Tells a repeated request from another one under the same request key.
//!
//! Fingerprints are stored and exported, so what is hashed here can never change.

use core::hash::Hasher;

use siphasher::sip::SipHasher24;

use super::ledger::whole_millis;
use crate::{CounterOp, Day, HoldOp, Op, Request, Stock, StockOp, Transaction};

impl Request<'_> {
    /// A digest of the name and the operation that is the same in every store and release.
    ///
    /// The order of a hold's items, its first time to live and the note are not part of it.
    pub fn fingerprint(&self) -> u64 {
        let of = |tag, numbers: &[u64]| digest(tag, numbers, self.name);
        let figures = |stock: Stock| [stock.available(), stock.reserved(), stock.completed()];
        match self.op {
            Op::Counter(op) => match op {
                CounterOp::Get => of(0, &[]),
                CounterOp::Next { step, last_used: None } => of(1, &[step as u64]),
                CounterOp::Next { step, last_used: Some(used) } => {
                    of(2, &[step as u64, used as u64])
                }
                CounterOp::Set(value) => of(3, &[value as u64]),
                CounterOp::Delete => of(4, &[]),
                CounterOp::Create(value) => of(5, &[value as u64]),
            },
            Op::Stock(op) => match op {
                StockOp::Get => of(20, &[]),
                StockOp::Init(units) => of(21, &[units]),
                StockOp::Reset(units) => of(22, &[units]),
                StockOp::Reserve(units) => of(23, &[units]),
                StockOp::ReservePartial(units) => of(24, &[units]),
                StockOp::Complete(units) => of(25, &[units]),
                StockOp::Release(units) => of(26, &[units]),
                StockOp::Restock(units) => of(27, &[units]),
                StockOp::Withdraw(units) => of(28, &[units]),
                StockOp::Delete => of(29, &[]),
                StockOp::Create(stock) => of(30, &figures(stock)),
                StockOp::Set(stock) => of(31, &figures(stock)),
                StockOp::Count(units) => of(32, &[units]),
            },
            Op::Hold(op) => match op {
                HoldOp::Get => of(40, &[]),
                HoldOp::Create { items, .. } => of(41, &[items_fingerprint(items.iter().copied())]),
                HoldOp::Complete => of(42, &[]),
                HoldOp::CompletePart(items) => of(43, &[items_fingerprint(items.iter().copied())]),
                HoldOp::Release => of(44, &[]),
                HoldOp::Extend(ttl) => of(45, &[whole_millis(ttl)]),
                HoldOp::Change { items, revision } => {
                    let revision = revision.map_or(u64::MAX, u64::from);
                    of(47, &[items_fingerprint(items.iter().copied()), revision])
                }
                HoldOp::CompleteSoFar(items) => of(48, &[items_fingerprint(items.iter().copied())]),
                HoldOp::Restore { items, .. } | HoldOp::RestoreWithDetails { items, .. } => {
                    of(46, &[items_fingerprint(items.iter().map(|item| (item.name, item.units)))])
                }
            },
            Op::GetKey => of(60, &[]),
            Op::RestoreKey(record) | Op::RestoreTransactionKey(record, _) => {
                of(61, &[record.fingerprint])
            }
            Op::Number(Day::Today) => of(70, &[]),
            Op::Number(Day::TodayIn(zone)) => of(71, &[digest(254, &[], zone)]),
            Op::Number(Day::On(date)) => of(72, &[date.year, date.month, date.day].map(u64::from)),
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

fn digest(tag: u8, numbers: &[u64], name: &str) -> u64 {
    let mut hasher = SipHasher24::new();
    hasher.write(&[tag]);
    numbers.iter().for_each(|number| hasher.write(&number.to_le_bytes()));
    hasher.write(name.as_bytes());
    hasher.finish()
}
