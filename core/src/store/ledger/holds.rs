//! The hold's state machine.
//!
//! ```text
//! missing --create--> open --complete--> completed --+
//!                      | \---release---> released  --+--retention--> missing
//!                      \-------time----> expired   --+
//! ```

use super::{Ledger, LedgerResult, Moment, whole_millis};
use crate::{Hold, HoldItem, HoldOp, HoldState, Outcome, Refusal, Reply, Stock, StoreError};

type Found<L> = Option<(Hold, <L as Ledger>::Items)>;

impl Moment {
    /// Ends a hold if it is open and due. Refused only if its stocks do not have its units.
    pub fn expire<L: Ledger>(self, ledger: &mut L, key: &str) -> LedgerResult<(), L> {
        self.present_hold(ledger, key).map(drop)
    }

    pub(super) fn apply_to_hold<L: Ledger>(
        self,
        ledger: &mut L,
        key: &str,
        op: HoldOp<'_>,
    ) -> LedgerResult<Reply, L> {
        let Some((hold, mut items)) = self.present_hold(ledger, key)? else {
            return self.create(ledger, key, op);
        };
        let changed = match (op, hold.state()) {
            (HoldOp::Get, _) | (HoldOp::Release, HoldState::Released | HoldState::Expired) => None,
            (HoldOp::Create { items: asked, .. }, _) => {
                same_items(&items, asked.iter().copied()).map(|()| None)?
            }
            (HoldOp::Restore { items: asked, .. }, _) => {
                same_items(&items, asked.iter().map(|item| (item.name, item.units)))
                    .map(|()| None)?
            }
            (HoldOp::Complete | HoldOp::CompletePart(_), HoldState::Open) => {
                mark_completed(&mut items, op)?;
                Some(self.end(ledger, key, HoldState::Completed, &items)?)
            }
            (HoldOp::Complete | HoldOp::CompletePart(_), HoldState::Completed) => {
                if mark_completed(&mut items, op)? {
                    return Err(Refusal::CompletedOtherwise.into());
                }
                None
            }
            (HoldOp::Release, HoldState::Open) => {
                Some(self.end(ledger, key, HoldState::Released, &items)?)
            }
            (HoldOp::Extend(ttl), HoldState::Open) => {
                let until = self.now.plus(whole_millis(ttl));
                let later = hold.is_due(until) && hold.due() != Some(until);
                let extended = later.then(|| Hold::new(HoldState::Open, Some(until)));
                if let Some(extended) = extended {
                    ledger.put_hold(key, extended, &items).map_err(StoreError::Store)?;
                }
                extended
            }
            (_, state) => return Err(Refusal::HoldEnded { state }.into()),
        };
        Ok(Reply::new(Outcome::Hold(changed.unwrap_or(hold)), changed.is_some()))
    }

    /// Answers an operation that its request key shows to have been applied.
    pub(super) fn repeat_on_hold<L: Ledger>(
        self,
        ledger: &mut L,
        key: &str,
        op: HoldOp<'_>,
    ) -> LedgerResult<Reply, L> {
        let (hold, _) = self.present_hold(ledger, key)?.ok_or(Refusal::NoHold)?;
        match op {
            HoldOp::Extend(_) if !hold.is_open() => {
                Err(Refusal::HoldEnded { state: hold.state() }.into())
            }
            _ => Ok(Reply::new(Outcome::Hold(hold), false)),
        }
    }

    fn present_hold<L: Ledger>(self, ledger: &mut L, key: &str) -> LedgerResult<Found<L>, L> {
        match ledger.hold(key).map_err(StoreError::Store)? {
            Some((hold, items)) if hold.is_open() && self.must_expire(hold) => {
                Ok(Some((self.end(ledger, key, HoldState::Expired, &items)?, items)))
            }
            found => Ok(found.filter(|(hold, _)| hold.is_open() || !hold.is_due(self.now))),
        }
    }

    fn must_expire(self, open: Hold) -> bool {
        self.expires_holds && open.is_due(self.now)
    }

    fn create<L: Ledger>(
        self,
        ledger: &mut L,
        key: &str,
        op: HoldOp<'_>,
    ) -> LedgerResult<Reply, L> {
        let hold = match op {
            HoldOp::Create { items, ttl } => {
                let items =
                    items.iter().map(|&(name, units)| HoldItem { name, units, completed: 0 });
                let items = L::own_items(items).map_err(StoreError::Store)?;
                let expires = ttl.map(|ttl| self.now.plus(whole_millis(ttl)));
                write(
                    ledger,
                    key,
                    Hold::new(HoldState::Open, expires),
                    &items,
                    |stock, item, at| {
                        let stock = stock.ok_or(Refusal::NoItemStock { item: at })?;
                        let too_few =
                            Refusal::TooFewAvailable { item: at, available: stock.available() };
                        stock.hold(item.units).ok_or(too_few)
                    },
                )?
            }
            HoldOp::Restore { hold, .. } if !hold.is_open() && hold.is_due(self.now) => {
                return Ok(Reply::new(Outcome::Hold(hold), false));
            }
            HoldOp::Restore { hold, items } => {
                let items = L::own_items(items.iter().copied()).map_err(StoreError::Store)?;
                if !hold.is_open() {
                    ledger.put_hold(key, hold, &items).map_err(StoreError::Store)?;
                    return Ok(Reply::new(Outcome::Hold(hold), true));
                }
                write(ledger, key, hold, &items, |stock, item, at| {
                    let stock = stock.ok_or(Refusal::NoItemStock { item: at })?;
                    let held = stock.with_held(stock.held() + item.units);
                    held.map_err(|_| Refusal::ItemNotReserved { item: at })
                })?;
                match self.must_expire(hold) {
                    true => self.end(ledger, key, HoldState::Expired, &items)?,
                    false => hold,
                }
            }
            _ => return Err(Refusal::NoHold.into()),
        };
        Ok(Reply::new(Outcome::Hold(hold), true))
    }

    fn end<L: Ledger>(
        self,
        ledger: &mut L,
        key: &str,
        state: HoldState,
        items: &L::Items,
    ) -> LedgerResult<Hold, L> {
        write(ledger, key, Hold::new(state, Some(self.kept_until)), items, |stock, item, at| {
            let settled = stock.and_then(|stock| stock.settle(item.units, item.completed));
            settled.ok_or(Refusal::ItemNotReserved { item: at })
        })
    }
}

/// Writes a hold and takes each of its stocks through `step`, or refuses and writes nothing.
fn write<L: Ledger>(
    ledger: &mut L,
    key: &str,
    hold: Hold,
    items: &L::Items,
    step: impl Fn(Option<Stock>, HoldItem<&str>, u16) -> Result<Stock, Refusal>,
) -> LedgerResult<Hold, L> {
    let numbered = || items.iter().map(HoldItem::borrowed).zip(0..);
    for (item, at) in numbered() {
        step(ledger.stock(item.name).map_err(StoreError::Store)?, item, at)?;
    }
    ledger.put_hold(key, hold, items).map_err(StoreError::Store)?;
    for (item, at) in numbered() {
        let stock = step(ledger.stock(item.name).map_err(StoreError::Store)?, item, at)?;
        ledger.put_stock(item.name, Some(stock)).map_err(StoreError::Store)?;
    }
    Ok(hold)
}

fn same_items<'a, N: AsRef<str>>(
    items: &[HoldItem<N>],
    asked: impl ExactSizeIterator<Item = (&'a str, u64)>,
) -> Result<(), Refusal> {
    let same = asked.len() == items.len()
        && asked.enumerate().all(|(at, asked)| {
            let pair = |item: &HoldItem<N>| (item.name.as_ref(), item.units) == asked;
            items.get(at).is_some_and(pair) || items.iter().any(pair)
        });
    same.then_some(()).ok_or(Refusal::OtherItems)
}

/// Sets how much of each item `op` completes, and says whether that differs from before.
fn mark_completed<N: AsRef<str>>(
    items: &mut [HoldItem<N>],
    op: HoldOp<'_>,
) -> Result<bool, Refusal> {
    let part = if let HoldOp::CompletePart(part) = op { Some(part) } else { None };
    for (at, &(name, units)) in (0..).zip(part.unwrap_or_default()) {
        let held = items.iter().find(|item| item.name.as_ref() == name).map(|item| item.units);
        if held.is_none_or(|held| held < units) {
            return Err(Refusal::TooFewHeld { item: at, held: held.unwrap_or(0) });
        }
    }
    let mut differs = false;
    for item in items {
        let completed = part.map_or(item.units, |part| {
            part.iter().find(|(name, _)| *name == item.name.as_ref()).map_or(0, |&(_, units)| units)
        });
        differs |= item.completed != completed;
        item.completed = completed;
    }
    Ok(differs)
}
