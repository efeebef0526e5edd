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
    store::{fingerprint::items_fingerprint, items::Items},
};

type Pairs<'a> = &'a [(&'a str, u64)];

/// A hold as its row has it.
pub(super) struct Row<'a, L: Ledger> {
    key: &'a str,
    hold: Hold,
    items: &'a mut L::Items,
    details: HoldDetails<&'a str>,
}

impl<L: Ledger, H: Host> Step<'_, L, H> {
    /// Ends a hold if it is open and due. Refused only if its stocks do not have its units.
    pub fn expire(&mut self, key: &str) -> Done<(), L> {
        match self.present_hold(key) {
            Ok(_) | Err(StoreError::Refused(Refusal::NoHold)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn apply_to_hold(
        &mut self,
        key: &str,
        op: &HoldOp<'_>,
        note: Option<&str>,
    ) -> Done<Reply, L> {
        match self.ledger.hold_with_details(key) {
            Ok(Some((hold, ref mut items, ref details))) if !self.is_past(&hold) => {
                let row = &mut Row { key, hold, items, details: details.borrowed() };
                let changed = self.apply_to_row(row, op)?;
                Ok(Reply::new(Outcome::Hold(row.hold), changed))
            }
            Ok(_) => self.create(key, op, note),
            Err(error) => Err(StoreError::Store(error)),
        }
    }

    /// Answers an operation that its request key shows to have been applied.
    pub(super) fn repeat_on_hold(&mut self, key: &str, op: &HoldOp<'_>) -> Done<Reply, L> {
        let hold = self.present_hold(key)?;
        match (op, hold.state()) {
            (HoldOp::Extend(_), state @ HoldState::Completed)
            | (
                HoldOp::Extend(_) | HoldOp::Change { .. },
                state @ (HoldState::Released | HoldState::Expired),
            ) => Err(Refusal::HoldEnded { state }.into()),
            _ => Ok(Reply::new(Outcome::Hold(hold), false)),
        }
    }

    pub(super) fn present_hold(&mut self, key: &str) -> Done<Hold, L> {
        Ok(self.apply_to_hold(key, &HoldOp::Get, None)?.hold()?.hold)
    }

    /// Whether it has ended and outlived its retention, and so counts as missing.
    fn is_past(&self, hold: &Hold) -> bool {
        !hold.is_open() && hold.is_due(self.moment.now())
    }

    /// Whether `op` changed the hold.
    fn apply_to_row(&mut self, row: &mut Row<'_, L>, op: &HoldOp<'_>) -> Done<bool, L> {
        if row.hold.is_open() && self.moment.must_expire(row.hold) {
            self.settle(row, &HoldOp::Release, HoldState::Expired)?;
            if self.host.has_journal() {
                let (name, change, note) = (row.key, Change::Hold(row.hold), row.details.note);
                let op = HOLD_EXPIRE;
                self.host.record(&Event { op, name, change, key: None, token_name: None, note });
            }
        }
        if is_repeat(row, op)? {
            return Ok(false);
        }
        let state = match *op {
            _ if !row.hold.is_open() => {
                return Err(Refusal::HoldEnded { state: row.hold.state() }.into());
            }
            HoldOp::Extend(ttl) => return self.extend(row, whole_millis(ttl)),
            HoldOp::Change { items, revision } => {
                return self.change(row, items, revision).map(|()| true);
            }
            HoldOp::CompleteSoFar(_) => HoldState::Open,
            HoldOp::Release => HoldState::Released,
            _ => HoldState::Completed,
        };
        if let HoldOp::CompletePart(_) = op
            && row.items().any(|item| total_asked(op, &item) < item.completed)
        {
            row.details.last_items = Some(op.items().fingerprint());
        }
        self.settle(row, op, state).map(|()| true)
    }

    #[inline(never)]
    fn create(&mut self, key: &str, op: &HoldOp<'_>, note: Option<&str>) -> Done<Reply, L> {
        let now = self.moment.now();
        let (hold, details) = match (op, op.restored()) {
            (HoldOp::Create { ttl, .. }, _) => (
                Hold::new(HoldState::Open, ttl.map(|ttl| now.plus(whole_millis(ttl)))),
                HoldDetails { created: Some(now), note, ..HoldDetails::NONE },
            ),
            (_, Some((hold, _, details))) => (*hold, *details),
            _ => return Err(Refusal::NoHold.into()),
        };
        let is_kept = !self.is_past(&hold);
        if is_kept {
            let items = &mut L::own_items(op.items()).map_err(StoreError::Store)?;
            let row = Row::<L> { key, hold, items, details };
            let nth = |at| {
                let item = row.item(at).filter(|_| hold.is_open())?;
                Some(match op {
                    HoldOp::Create { .. } => Move::new(None, item, at, true),
                    _ => Move { item, at, kind: Kind::TakeOver },
                })
            };
            self.move_units(row.items.len(), &nth, Some(&row))?;
        }
        Ok(Reply::new(Outcome::Hold(hold), is_kept))
    }

    fn extend(&mut self, row: &mut Row<'_, L>, ttl_ms: u64) -> Done<bool, L> {
        let until = self.moment.now().plus(ttl_ms);
        if row.hold.due().is_none_or(|due| due >= until) {
            return Ok(false);
        }
        row.hold = Hold::new(HoldState::Open, Some(until)).with_revision(row.hold.revision());
        match self.host.has_journal() {
            // Nothing moves, but the entry belongs to the hold's stocks too.
            true => self.settle(row, &HoldOp::Get, HoldState::Open)?,
            false => self.put(row)?,
        }
        Ok(true)
    }

    #[inline(never)]
    fn change(
        &mut self,
        row: &mut Row<'_, L>,
        asked: Pairs<'_>,
        expected: Option<u32>,
    ) -> Done<(), L> {
        let revision = row.hold.revision();
        if expected.is_some_and(|expected| expected != revision) {
            return Err(Refusal::StaleRevision { revision }.into());
        }
        let hold = row.hold.with_revision(revision.checked_add(1).ok_or(Refusal::Overflow)?);
        // The items that are asked for, and then those that are left out.
        let nth = |at: usize| {
            let (old, name, units, at) = match asked.get(at) {
                Some(&(name, units)) => (row.items().find(|it| it.name == name), name, units, at),
                None => {
                    let old = row.item(at - asked.len())?;
                    units_of(asked, old.name).is_none().then_some((Some(old), old.name, 0, 0))?
                }
            };
            let completed = old.map_or(0, |it| it.completed);
            Some(Move::new(old, HoldItem { name, units, completed }, at, true))
        };
        let count = asked.len() + row.items.len();
        let wanted = || (0..count).filter_map(&nth).map(|step| step.item);
        if let Some(short) = wanted().find(|item| item.units < item.completed) {
            return Err(Refusal::BelowCompleted { completed: short.completed }.into());
        }
        let kept = wanted().filter(|item| item.units > 0);
        let items = &mut L::own_items(kept).map_err(StoreError::Store)?;
        let first = || items_fingerprint(row.items().map(|it| (it.name, it.units)));
        let first_items = Some(row.details.first_items.unwrap_or_else(first));
        let details = HoldDetails { first_items, ..row.details };
        self.move_units(count, &nth, Some(&Row { key: row.key, hold, items, details }))?;
        row.hold = hold;
        Ok(())
    }

    /// Completes the units that `op` asks for, and frees the rest unless `state` is open. Units that
    /// were completed before stay so.
    fn settle(&mut self, row: &mut Row<'_, L>, op: &HoldOp<'_>, state: HoldState) -> Done<(), L> {
        let stays_open = state == HoldState::Open;
        let total = |item: &HoldItem<&str>| total_asked(op, item).max(item.completed);
        let nth = |at| {
            let old = row.item(at)?;
            Some(Move::new(Some(old), HoldItem { completed: total(&old), ..old }, at, stays_open))
        };
        self.move_units(row.items.len(), &nth, None)?;
        row.items.iter_mut().for_each(|item| item.completed = total(&item.borrowed()));
        if !stays_open {
            let ended = Hold::new(state, Some(self.moment.kept_until));
            row.hold = ended.with_revision(row.hold.revision());
            row.details.ended = Some(self.moment.now());
        }
        self.put(row)
    }

    pub(super) fn put(&mut self, row: &Row<'_, L>) -> Done<(), L> {
        let put = self.ledger.put_hold_with_details(row.key, row.hold, row.items, row.details);
        put.map_err(StoreError::Store)
    }
}

impl<L: Ledger> Row<'_, L> {
    fn items(&self) -> impl Iterator<Item = HoldItem<&str>> {
        self.items.iter().map(HoldItem::borrowed)
    }

    fn item(&self, at: usize) -> Option<HoldItem<&str>> {
        self.items.get(at).map(HoldItem::borrowed)
    }

    /// Whether it has exactly those of `asked` that have units.
    fn has_items(&self, asked: Items<'_>) -> bool {
        let mut count = 0;
        for asked in asked.filter(|item| item.units > 0) {
            let is_same =
                |item: HoldItem<&str>| item.name == asked.name && item.units == asked.units;
            if !self.item(count).is_some_and(is_same) && !self.items().any(is_same) {
                return false;
            }
            count += 1;
        }
        count == self.items.len()
    }
}

/// Whether the hold is already as `op` wants it. Refuses what contradicts the hold.
fn is_repeat<L: Ledger>(row: &Row<'_, L>, op: &HoldOp<'_>) -> Result<bool, Refusal> {
    let Row { hold, details, .. } = row;
    let has_items = || row.has_items(op.items());
    let was_asked = |then: Option<u64>| then.is_some_and(|it| it == op.items().fingerprint());
    if let (HoldOp::CompleteSoFar(asked), _)
    | (HoldOp::CompletePart(asked), HoldState::Open | HoldState::Completed) = (op, hold.state())
    {
        check_held(row, asked)?;
    }
    match (op, hold.state()) {
        (HoldOp::Get, _) | (HoldOp::Release, HoldState::Released | HoldState::Expired) => Ok(true),
        (HoldOp::Create { .. }, _) if was_asked(details.first_items) => Ok(true),
        (HoldOp::Create { .. } | HoldOp::Restore { .. } | HoldOp::RestoreWithDetails { .. }, _) => {
            has_items().then_some(true).ok_or(Refusal::OtherItems)
        }
        // A change that names the present revision always raises it, so that only one such change wins.
        (HoldOp::Change { revision, .. }, HoldState::Open | HoldState::Completed) => {
            let was_applied = revision.is_none_or(|it| it.checked_add(1) == Some(hold.revision()));
            Ok(was_applied && has_items())
        }
        (HoldOp::CompleteSoFar(_), _) => {
            Ok(row.items().all(|item| total_asked(op, &item) <= item.completed))
        }
        (HoldOp::CompletePart(_), HoldState::Completed) if was_asked(details.last_items) => {
            Ok(true)
        }
        (HoldOp::Complete | HoldOp::CompletePart(_), HoldState::Completed) => {
            let is_same = row.items().all(|item| total_asked(op, &item) == item.completed);
            is_same.then_some(true).ok_or(Refusal::CompletedOtherwise)
        }
        _ => Ok(false),
    }
}

/// How many of the item's units `op` completes in all.
fn total_asked(op: &HoldOp<'_>, item: &HoldItem<&str>) -> u64 {
    match op {
        HoldOp::Complete => item.units,
        HoldOp::CompletePart(asked) | HoldOp::CompleteSoFar(asked) => {
            units_of(asked, item.name).unwrap_or(0)
        }
        _ => 0,
    }
}

fn check_held<L: Ledger>(row: &Row<'_, L>, asked: Pairs<'_>) -> Result<(), Refusal> {
    for (at, &(name, units)) in (0..).zip(asked) {
        let held = row.items().find(|item| item.name == name).map(|item| item.units);
        if held.is_none_or(|held| held < units) {
            return Err(Refusal::TooFewHeld { item: at, held: held.unwrap_or(0) });
        }
    }
    Ok(())
}

fn units_of(pairs: Pairs<'_>, name: &str) -> Option<u64> {
    pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1)
}
