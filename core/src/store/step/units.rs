//! Moves units between a hold and its stocks: all of them are checked before any is written.

use super::{Done, Host, ItemChange, Step, holds::Row, host::available_change};
use crate::{HoldItem, Refusal, Stock, StoreError, ledger::Ledger};

/// What becomes of one item.
#[derive(Clone, Copy)]
pub(super) struct Move<'a> {
    /// The item afterwards.
    pub item: HoldItem<&'a str>,
    /// Its index, for a refusal.
    pub at: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// The hold had `held` units reserved and `completed` completed, and may stay open.
    From { held: u64, completed: u64, stays_open: bool },
    /// The units are reserved already, outside holds.
    TakeOver,
}

impl<'a> Move<'a> {
    /// From `old`, or from nothing, to `item`.
    pub fn new(
        old: Option<HoldItem<&str>>,
        item: HoldItem<&'a str>,
        at: usize,
        stays_open: bool,
    ) -> Self {
        let (held, completed) = old.map_or((0, 0), |old| (old.held(), old.completed));
        Self { item, at, kind: Kind::From { held, completed, stays_open } }
    }

    fn apply(self, stock: Option<Stock>) -> Result<Stock, Refusal> {
        let (item, at, kind) = (self.item, self.at as u16, self.kind);
        let not_reserved = Refusal::ItemNotReserved { item: at };
        let missing = Refusal::NoItemStock { item: at };
        let Kind::From { held, completed, stays_open } = kind else {
            let stock = stock.ok_or(missing)?;
            return stock.with_held(stock.held() + item.held()).map_err(|_| not_reserved);
        };
        let stock = stock.ok_or(if held == 0 { missing } else { not_reserved })?;
        let newly_completed = item.completed.saturating_sub(completed);
        let freed = stock.settle(held, newly_completed).ok_or(not_reserved)?;
        let too_few = Refusal::TooFewAvailable { item: at, available: stock.available() };
        freed.hold(if stays_open { item.held() } else { 0 }).ok_or(too_few)
    }

    /// An item that is wholly completed holds nothing, so its stock may since have been deleted.
    fn is_idle(self) -> bool {
        let was_held = matches!(self.kind, Kind::From { held: 1.., .. });
        !was_held && self.item.held() == 0
    }
}

impl<L: Ledger, H: Host> Step<'_, L, H> {
    /// Checks the moves that `nth` gives for `0..count`, writes `new_row` if there is one, and then
    /// makes the moves. `nth` is not generic, so that firmware gets one copy of this.
    #[inline(never)]
    pub(super) fn move_units<'m>(
        &mut self,
        count: usize,
        nth: &dyn Fn(usize) -> Option<Move<'m>>,
        new_row: Option<&Row<'_, L>>,
    ) -> Done<(), L> {
        for is_checked in [false, true] {
            if is_checked && let Some(row) = new_row {
                self.put(row)?;
            }
            for step in (0..count).filter_map(nth).filter(|step| !step.is_idle()) {
                let HoldItem { name, units, completed } = step.item;
                let before = self.ledger.stock(name).map_err(StoreError::Store)?;
                let stock = step.apply(before)?;
                if is_checked && before != Some(stock) {
                    self.ledger.put_stock(name, Some(stock)).map_err(StoreError::Store)?;
                }
                if is_checked && self.host.has_journal() {
                    let change = available_change(before, Some(stock));
                    self.host.record_item(&ItemChange::new(name, units, completed, change, stock));
                }
            }
        }
        Ok(())
    }
}
