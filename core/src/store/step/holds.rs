//! A hold's state machine.
//!
//! ```text
//! missing --create--> open --complete--> completed --+
//!                      | \---release---> released  --+--retention--> missing
//!                      \-------time----> expired   --+
//! ```
//!
//! An open hold may also be changed, extended, and completed in part.

use super::{
    Change, Done, Event, HOLD_EXPIRE, Host, Step,
    units::{Kind, Move},
};
use crate::{
    Hold, HoldDetails, HoldItem, HoldOp, HoldState, Outcome, Refusal, Reply, StoreError,
    ledger::{Ledger, whole_millis},
    store::fingerprint::items_fingerprint,
};

type Pairs<'a> = &'a [(&'a str, u64)];

/// A hold as its row has it.
struct Row<L: Ledger> {
    hold: Hold,
    items: L::Items,
    details: HoldDetails<L::Name>,
}

impl<L: Ledger, H: Host> Step<'_, L, H> {
    /// Ends a hold if it is open and due. Refused only if its stocks do not have its units.
    pub fn expire(&mut self, key: &str) -> Done<(), L> {
        self.present_hold(key).map(drop)
    }

    pub(super) fn apply_to_hold(
        &mut self,
        key: &str,
        op: HoldOp<'_>,
        note: Option<&str>,
    ) -> Done<Reply, L> {
        let Some(mut row) = self.present_hold(key)? else {
            return self.create(key, op, note);
        };
        let changed = match op {
            _ if is_repeat(&row, op)? => false,
            _ if !row.hold.is_open() => {
                return Err(Refusal::HoldEnded { state: row.hold.state() }.into());
            }
            HoldOp::Extend(ttl) => self.extend(key, &mut row, whole_millis(ttl))?,
            HoldOp::Change { items, revision } => {
                self.change(key, &mut row, items, revision).map(|()| true)?
            }
            _ => self.settle(key, &mut row, op).map(|()| true)?,
        };
        Ok(Reply::new(Outcome::Hold(row.hold), changed))
    }

    /// Answers an operation that its request key shows to have been applied.
    pub(super) fn repeat_on_hold(&mut self, key: &str, op: HoldOp<'_>) -> Done<Reply, L> {
        let hold = self.present_hold(key)?.ok_or(Refusal::NoHold)?.hold;
        match (op, hold.state()) {
            (HoldOp::Extend(_), state @ HoldState::Completed)
            | (
                HoldOp::Extend(_) | HoldOp::Change { .. },
                state @ (HoldState::Released | HoldState::Expired),
            ) => Err(Refusal::HoldEnded { state }.into()),
            _ => Ok(Reply::new(Outcome::Hold(hold), false)),
        }
    }

    fn present_hold(&mut self, key: &str) -> Done<Option<Row<L>>, L> {
        let found = self.ledger.hold_with_details(key).map_err(StoreError::Store)?;
        let Some((hold, items, details)) = found else { return Ok(None) };
        let mut row = Row { hold, items, details };
        if !hold.is_open() {
            return Ok((!hold.is_due(self.moment.now())).then_some(row));
        } else if self.moment.must_expire(hold) {
            self.end(key, &mut row, HoldState::Expired, |item| item.completed)?;
            if self.host.has_journal() {
                let (change, note) = (Change::Hold(row.hold), row.details.borrowed().note);
                let op = HOLD_EXPIRE;
                self.host.record(&Event {
                    op,
                    name: key,
                    change,
                    key: None,
                    token_name: None,
                    note,
                });
            }
        }
        Ok(Some(row))
    }

    fn create(&mut self, key: &str, op: HoldOp<'_>, note: Option<&str>) -> Done<Reply, L> {
        let now = self.moment.now();
        let (hold, items, details) = match (op, op.restored()) {
            (HoldOp::Create { items, ttl }, _) => {
                let items =
                    items.iter().map(|&(name, units)| HoldItem { name, units, completed: 0 });
                let hold = Hold::new(HoldState::Open, ttl.map(|ttl| now.plus(whole_millis(ttl))));
                (
                    hold,
                    L::own_items(items),
                    HoldDetails { created: Some(now), note, ..HoldDetails::NONE },
                )
            }
            (_, Some((hold, ..))) if !hold.is_open() && hold.is_due(now) => {
                return Ok(Reply::new(Outcome::Hold(hold), false));
            }
            (_, Some((hold, items, details))) => {
                (hold, L::own_items(items.iter().copied()), details)
            }
            _ => return Err(Refusal::NoHold.into()),
        };
        let items = items.map_err(StoreError::Store)?;
        let moves = numbered(&items).filter(|_| hold.is_open()).map(|(item, at)| match op {
            HoldOp::Create { .. } => Move::new(None, item, at, true),
            _ => Move { item, at, kind: Kind::TakeOver },
        });
        self.check_moves(moves.clone())?;
        self.put(key, hold, &items, details)?;
        self.make_moves(moves)?;
        Ok(Reply::new(Outcome::Hold(hold), true))
    }

    fn extend(&mut self, key: &str, row: &mut Row<L>, ttl_ms: u64) -> Done<bool, L> {
        let until = self.moment.now().plus(ttl_ms);
        if !row.hold.is_due(until) || row.hold.due() == Some(until) {
            return Ok(false);
        }
        if self.host.has_journal() {
            // Nothing moves, but the entry belongs to the hold's stocks too.
            self.complete_items(row, true, |item| item.completed)?;
        }
        row.hold = Hold::new(HoldState::Open, Some(until)).with_revision(row.hold.revision());
        self.put(key, row.hold, &row.items, row.details.borrowed()).map(|()| true)
    }

    fn change(
        &mut self,
        key: &str,
        row: &mut Row<L>,
        asked: Pairs<'_>,
        expected: Option<u32>,
    ) -> Done<(), L> {
        let revision = row.hold.revision();
        if expected.is_some_and(|expected| expected != revision) {
            return Err(Refusal::StaleRevision { revision }.into());
        }
        let hold = row.hold.with_revision(revision.checked_add(1).ok_or(Refusal::Overflow)?);
        let old = |name: &str| numbered(&row.items).map(|it| it.0).find(|it| it.name == name);
        let dropped = numbered(&row.items).filter(|(item, _)| units_of(asked, item.name).is_none());
        let dropped = dropped.map(|(item, _)| ((item.name, 0), 0));
        let moves = asked.iter().copied().zip(0..).chain(dropped).map(|((name, units), at)| {
            let old = old(name);
            Move::new(
                old,
                HoldItem { name, units, completed: old.map_or(0, |it| it.completed) },
                at,
                true,
            )
        });
        let wanted = moves.clone().map(|step| step.item);
        if let Some(short) = wanted.clone().find(|item| item.units < item.completed) {
            return Err(Refusal::BelowCompleted { completed: short.completed }.into());
        }
        let items =
            L::own_items(wanted.filter(|item| item.units > 0)).map_err(StoreError::Store)?;
        self.check_moves(moves.clone())?;
        let first = || items_fingerprint(numbered(&row.items).map(|(it, _)| (it.name, it.units)));
        let first_items = Some(row.details.first_items.unwrap_or_else(first));
        self.put(key, hold, &items, HoldDetails { first_items, ..row.details.borrowed() })?;
        self.make_moves(moves)?;
        row.hold = hold;
        Ok(())
    }

    /// Completes or releases an open hold. Units that were completed before stay so.
    fn settle(&mut self, key: &str, row: &mut Row<L>, op: HoldOp<'_>) -> Done<(), L> {
        let total = |item: HoldItem<&str>| total_asked(op, item).max(item.completed);
        match op {
            HoldOp::CompleteSoFar(_) => {
                self.complete_items(row, true, total)?;
                self.put(key, row.hold, &row.items, row.details.borrowed())
            }
            HoldOp::Release => self.end(key, row, HoldState::Released, total),
            _ => {
                if let HoldOp::CompletePart(asked) = op
                    && numbered(&row.items).any(|(item, _)| total_asked(op, item) < item.completed)
                {
                    row.details.last_items = Some(items_fingerprint(asked.iter().copied()));
                }
                self.end(key, row, HoldState::Completed, total)
            }
        }
    }

    fn end(
        &mut self,
        key: &str,
        row: &mut Row<L>,
        state: HoldState,
        total: impl Fn(HoldItem<&str>) -> u64,
    ) -> Done<(), L> {
        self.complete_items(row, false, total)?;
        row.hold =
            Hold::new(state, Some(self.moment.kept_until)).with_revision(row.hold.revision());
        row.details.ended = Some(self.moment.now());
        self.put(key, row.hold, &row.items, row.details.borrowed())
    }

    /// Brings each item's completed units to `total`, and frees the rest unless the hold stays open.
    fn complete_items(
        &mut self,
        row: &mut Row<L>,
        stays_open: bool,
        total: impl Fn(HoldItem<&str>) -> u64,
    ) -> Done<(), L> {
        let moves = numbered(&row.items).map(|(item, at)| {
            Move::new(Some(item), HoldItem { completed: total(item), ..item }, at, stays_open)
        });
        self.check_moves(moves.clone())?;
        self.make_moves(moves)?;
        row.items.iter_mut().for_each(|item| item.completed = total(item.borrowed()));
        Ok(())
    }

    fn put(
        &mut self,
        key: &str,
        hold: Hold,
        items: &L::Items,
        details: HoldDetails<&str>,
    ) -> Done<(), L> {
        self.ledger.put_hold_with_details(key, hold, items, details).map_err(StoreError::Store)
    }
}

/// Whether the hold is already as `op` wants it. Refuses what contradicts the hold.
fn is_repeat<L: Ledger>(row: &Row<L>, op: HoldOp<'_>) -> Result<bool, Refusal> {
    let Row { hold, items, details } = row;
    let all_items = |test: &dyn Fn(u64, u64) -> bool| {
        numbered(items).all(|(item, _)| test(total_asked(op, item), item.completed))
    };
    match (op, hold.state()) {
        (HoldOp::Get, _) | (HoldOp::Release, HoldState::Released | HoldState::Expired) => Ok(true),
        (HoldOp::Create { items: asked, .. }, _) => {
            let asked = asked.iter().copied();
            let is_first = || details.first_items == Some(items_fingerprint(asked.clone()));
            (same_items(items, asked.clone()) || is_first())
                .then_some(true)
                .ok_or(Refusal::OtherItems)
        }
        (
            HoldOp::Restore { items: asked, .. } | HoldOp::RestoreWithDetails { items: asked, .. },
            _,
        ) => {
            let asked = asked.iter().map(|item| (item.name, item.units));
            same_items(items, asked).then_some(true).ok_or(Refusal::OtherItems)
        }
        // A change that names the present revision always raises it, so that only one such change wins.
        (HoldOp::Change { items: asked, revision }, HoldState::Open | HoldState::Completed) => {
            let was_applied = revision.is_none_or(|it| it.checked_add(1) == Some(hold.revision()));
            Ok(was_applied && same_items(items, asked.iter().copied().filter(|it| it.1 > 0)))
        }
        (HoldOp::CompleteSoFar(asked), _) => {
            check_held(items, asked)?;
            Ok(all_items(&|asked, completed| asked <= completed))
        }
        (HoldOp::CompletePart(asked), HoldState::Open) => check_held(items, asked).map(|()| false),
        (HoldOp::Complete | HoldOp::CompletePart(_), HoldState::Completed) => {
            if let HoldOp::CompletePart(asked) = op {
                check_held(items, asked)?;
                if details
                    .last_items
                    .is_some_and(|it| it == items_fingerprint(asked.iter().copied()))
                {
                    return Ok(true);
                }
            }
            let is_same = all_items(&|asked, completed| asked == completed);
            is_same.then_some(true).ok_or(Refusal::CompletedOtherwise)
        }
        _ => Ok(false),
    }
}

/// How many of the item's units `op` completes in all.
fn total_asked(op: HoldOp<'_>, item: HoldItem<&str>) -> u64 {
    match op {
        HoldOp::Complete => item.units,
        HoldOp::CompletePart(asked) | HoldOp::CompleteSoFar(asked) => {
            units_of(asked, item.name).unwrap_or(0)
        }
        _ => 0,
    }
}

fn check_held<N: AsRef<str>>(items: &[HoldItem<N>], asked: Pairs<'_>) -> Result<(), Refusal> {
    for (at, &(name, units)) in (0..).zip(asked) {
        let held = items.iter().find(|item| item.name.as_ref() == name).map(|item| item.units);
        if held.is_none_or(|held| held < units) {
            return Err(Refusal::TooFewHeld { item: at, held: held.unwrap_or(0) });
        }
    }
    Ok(())
}

fn same_items<'a, N: AsRef<str>>(
    items: &[HoldItem<N>],
    asked: impl Iterator<Item = (&'a str, u64)> + Clone,
) -> bool {
    asked.clone().count() == items.len()
        && asked.enumerate().all(|(at, asked)| {
            let pair = |item: &HoldItem<N>| (item.name.as_ref(), item.units) == asked;
            items.get(at).is_some_and(pair) || items.iter().any(pair)
        })
}

fn units_of(pairs: Pairs<'_>, name: &str) -> Option<u64> {
    pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1)
}

fn numbered<N: AsRef<str>>(
    items: &[HoldItem<N>],
) -> impl Iterator<Item = (HoldItem<&str>, u16)> + Clone {
    items.iter().map(HoldItem::borrowed).zip(0..)
}
