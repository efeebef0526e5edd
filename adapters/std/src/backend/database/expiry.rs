//! Expires holds in bounded steps, so that only those who need a stock wait for its backlog.

use std::collections::{BTreeMap, BTreeSet};

use tallymark_core::{
    HoldItem, Op, Reply, Stock, StockOutcome, StoreError, UnixMillis, ledger::Ledger,
};

use super::{Database, Tables, commit::Commit};
use crate::{
    Answer, Entry, EntryView,
    backend::{Call, continue_if},
};

/// Bounds how long others wait behind one step. It counts the items of holds.
const ITEMS_A_STEP: usize = 250;

/// The stocks that still have holds due after a step.
#[derive(Default)]
pub(super) struct Backlog<'a> {
    /// Those that have more than one step expires.
    long: BTreeSet<&'a str>,
    /// The figures once those holds have expired, if a reader wants them and the tables can tell.
    figures: BTreeMap<&'a str, Stock>,
}

impl Backlog<'_> {
    pub fn postpones(&self, call: &Call<'_>) -> bool {
        if self.long.is_empty() {
            return false;
        }
        let takes_figures = call.is_plain_read();
        let is_read = |name| takes_figures && self.figures.contains_key(name);
        call.needed_stocks().any(|name| self.long.contains(name) && !is_read(name))
    }

    /// A stock that is behind reads as it will be once its due holds have expired.
    pub fn correct(&self, call: &Call<'_>, answers: &mut [Answer]) {
        if self.figures.is_empty() || !call.is_plain_read() {
            return;
        }
        for (request, answer) in call.requests().iter().zip(answers) {
            if let (Op::Stock(op), Some(&stock), Ok(reply)) =
                (request.op, self.figures.get(request.name), answer)
            {
                *reply = Reply::to_stock_op(op, StockOutcome::new(0, stock));
            }
        }
    }
}

/// Which holds are still due after a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Left {
    Nothing,
    /// Another step would find the same, until their transactions end.
    Locked,
    More,
}

/// Holds that are due, in the order of their times.
#[derive(Default)]
struct Due {
    holds: Vec<DueHold>,
    /// More may follow.
    is_cut: bool,
}

struct DueHold {
    time: UnixMillis,
    key: String,
    items: Vec<HoldItem<String>>,
}

impl<D: Database> Commit<'_, '_, D> {
    /// Expires every due hold if there are few. Otherwise it spends the step on the stocks that `calls` need.
    pub fn expire_for<'c>(&mut self, calls: &[Call<'c>]) -> Result<Backlog<'c>, D::Error> {
        let mut backlog = Backlog::default();
        if self.status.is_suspended() || !calls.iter().any(Call::sees_holds) {
            return Ok(backlog);
        }
        let first = self.find_due(None, None, ITEMS_A_STEP)?;
        if first.holds.is_empty() {
            return Ok(backlog);
        }
        let needed: BTreeSet<_> = calls.iter().flat_map(Call::needed_stocks).collect();
        let (mut holds, is_indexed) = (Vec::new(), self.tables.indexes_holds_by_stock());
        if !first.is_cut {
            holds = first.holds;
        } else if is_indexed {
            for &name in &needed {
                let due = self.find_expirable(Some(name), ITEMS_A_STEP.div_ceil(needed.len()))?;
                backlog.long.extend(due.is_cut.then_some(name));
                holds.extend(due.holds);
            }
        } else if !needed.is_empty() {
            let due = self.find_expirable(None, ITEMS_A_STEP)?;
            backlog.long.extend(needed.iter().filter(|_| due.is_cut));
            holds = due.holds;
        }
        let locked = holds.iter().filter(|hold| !self.tables.may_expire(&hold.key));
        let late: BTreeSet<_> = locked.flat_map(|hold| &hold.items).map(|it| &*it.name).collect();
        let read = calls.iter().filter(|it| is_indexed && it.is_plain_read());
        for name in read.flat_map(Call::needed_stocks).collect::<BTreeSet<_>>() {
            if backlog.long.contains(name) || late.contains(name) {
                backlog.figures.extend(self.figures_after_expiry(name)?.map(|it| (name, it)));
            }
        }
        self.expire(holds).map(|()| backlog)
    }

    /// Expires the holds that have been due for longest.
    pub fn expire_some(&mut self) -> Result<Left, D::Error> {
        if self.status.is_suspended() {
            return Ok(Left::Nothing);
        }
        let due = self.find_expirable(None, ITEMS_A_STEP)?;
        let left = match due.holds.iter().all(|hold| self.tables.may_expire(&hold.key)) {
            _ if due.is_cut => Left::More,
            true => Left::Nothing,
            false => Left::Locked,
        };
        self.expire(due.holds).map(|()| left)
    }

    /// Whether any hold is due.
    pub fn has_due_holds(&mut self) -> Result<bool, D::Error> {
        Ok(!self.status.is_suspended() && !self.find_due(None, None, 1)?.holds.is_empty())
    }

    /// `None` if the stock is missing or damaged.
    pub fn figures_after_expiry(&mut self, name: &str) -> Result<Option<Stock>, D::Error> {
        let Some(stock) = self.sound_stock(name)? else { return Ok(None) };
        match self.tables.due_units(name, self.moment.now()) {
            Ok(units) => Ok(stock.after_expiry(units)),
            Err(error) => self.db.as_row_damage(error).map(|_| None),
        }
    }

    pub fn expire_hold(&mut self, key: &str) -> Result<(), D::Error> {
        if !self.tables.may_expire(key) {
            return Ok(());
        }
        match self.step().expire(key) {
            Err(StoreError::Store(error)) => self.db.as_row_damage(error).map(drop),
            _ => Ok(()),
        }
    }

    fn expire(&mut self, holds: Vec<DueHold>) -> Result<(), D::Error> {
        holds.iter().try_for_each(|hold| self.expire_hold(&hold.key))
    }

    /// A hold on a damaged stock cannot expire. It is passed over and not counted, so that any number
    /// of those neither hide the others nor make a caller wait for ever. Locked holds are among those
    /// found, and a step that finds only those is the last.
    fn find_expirable(&mut self, stock: Option<&str>, most_items: usize) -> Result<Due, D::Error> {
        let (mut found, mut items, mut after) = (Due::default(), 0, None);
        let mut advances = false;
        loop {
            let page = self.find_due(stock, after.as_ref(), most_items)?;
            after = page.holds.last().map(|last| (last.time, last.key.clone()));
            for hold in page.holds {
                let is_locked = !self.tables.may_expire(&hold.key);
                if is_locked || self.can_expire(&hold)? {
                    advances |= !is_locked;
                    items += hold.items.len();
                    found.holds.push(hold);
                }
            }
            found.is_cut = page.is_cut && advances;
            if !page.is_cut || items >= most_items {
                return Ok(found);
            }
        }
    }

    fn find_due(
        &mut self,
        stock: Option<&str>,
        after: Option<&(UnixMillis, String)>,
        most_items: usize,
    ) -> Result<Due, D::Error> {
        let after = after.map_or((UnixMillis(0), ""), |(time, key)| (*time, key));
        let (mut due, mut count, now) = (Due::default(), 0, self.moment.now());
        let mut visit = |entry: Entry| {
            due.is_cut = count >= most_items;
            // A hold that is not later than `after` is damage, and must not make the search loop.
            if let EntryView::Hold(hold, items, _) = EntryView::of(&entry)
                && let Some(time) =
                    hold.expires().filter(|&time| time <= now && (time, entry.name()) > after)
                && !due.is_cut
            {
                count += items.len().max(1);
                due.holds.push(DueHold { time, key: entry.name().into(), items: items.into() });
            }
            continue_if(!due.is_cut)
        };
        match stock {
            Some(stock) => self.tables.due_holds_of(stock, now, after, &mut visit)?,
            None => self.tables.due_holds(now, after, &mut visit)?,
        }
        Ok(due)
    }

    fn can_expire(&mut self, hold: &DueHold) -> Result<bool, D::Error> {
        for item in hold.items.iter().filter(|item| item.held() > 0) {
            if self.sound_stock(&item.name)?.is_none_or(|stock| stock.held() < item.held()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn sound_stock(&mut self, name: &str) -> Result<Option<Stock>, D::Error> {
        self.tables.stock(name).or_else(|error| self.db.as_row_damage(error).map(|_| None))
    }
}
