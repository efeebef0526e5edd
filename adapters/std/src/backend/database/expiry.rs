//! Expires holds in bounded steps, so that only those who need a stock wait for its backlog.

use std::collections::{BTreeMap, BTreeSet};

use tallymark_core::{HoldItem, Stock, StoreError, UnixMillis, ledger::Ledger};

use super::{Database, Tables, commit::Commit};
use crate::{
    Entry, EntryView,
    backend::{Call, continue_if},
};

/// Bounds how long others wait behind one step. It counts the items of holds.
const ITEMS_A_STEP: usize = 250;

/// The stocks that still have holds due after a step, each with its figures once those have expired,
/// if a reader wants them and the tables can tell.
#[derive(Default)]
pub(super) struct Backlog<'a>(BTreeMap<&'a str, Option<Stock>>);

impl Backlog<'_> {
    pub fn postpones(&self, call: &Call<'_>) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let takes_figures = is_plain_read(call);
        call.needed_stocks()
            .any(|name| self.0.get(name).is_some_and(|it| it.is_none() || !takes_figures))
    }

    pub fn figures(&self, name: &str) -> Option<Stock> {
        *self.0.get(name)?
    }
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
        if !first.is_cut {
            return self.expire(first.holds).map(|()| backlog);
        }
        let needed: BTreeSet<_> = calls.iter().flat_map(Call::needed_stocks).collect();
        let mut holds = Vec::new();
        if self.tables.indexes_holds_by_stock() {
            let read: BTreeSet<_> =
                calls.iter().filter(|it| is_plain_read(it)).flat_map(Call::needed_stocks).collect();
            for &name in &needed {
                let due = self.find_expirable(Some(name), ITEMS_A_STEP.div_ceil(needed.len()))?;
                if due.is_cut {
                    let figures =
                        if read.contains(name) { self.figures_after_expiry(name)? } else { None };
                    backlog.0.insert(name, figures);
                }
                holds.extend(due.holds);
            }
        } else if !needed.is_empty() {
            let due = self.find_expirable(None, ITEMS_A_STEP)?;
            backlog.0.extend(needed.iter().filter(|_| due.is_cut).map(|&name| (name, None)));
            holds = due.holds;
        }
        self.expire(holds).map(|()| backlog)
    }

    /// Expires the holds that have been due for longest, and says whether more may be due.
    pub fn expire_some(&mut self) -> Result<bool, D::Error> {
        if self.status.is_suspended() {
            return Ok(false);
        }
        let due = self.find_expirable(None, ITEMS_A_STEP)?;
        self.expire(due.holds).map(|()| due.is_cut)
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
        match self.step().expire(key) {
            Err(StoreError::Store(error)) => self.db.as_row_damage(error).map(drop),
            _ => Ok(()),
        }
    }

    fn expire(&mut self, holds: Vec<DueHold>) -> Result<(), D::Error> {
        holds.iter().try_for_each(|hold| self.expire_hold(&hold.key))
    }

    /// A hold on a damaged stock cannot expire. It is passed over and not counted, so that any number
    /// of those neither hide the others nor make a caller wait for ever.
    fn find_expirable(&mut self, stock: Option<&str>, most_items: usize) -> Result<Due, D::Error> {
        let (mut found, mut items, mut after) = (Due::default(), 0, None);
        loop {
            let page = self.find_due(stock, after.as_ref(), most_items)?;
            after = page.holds.last().map(|last| (last.time, last.key.clone()));
            for hold in page.holds {
                if self.can_expire(&hold)? {
                    items += hold.items.len();
                    found.holds.push(hold);
                }
            }
            found.is_cut = page.is_cut;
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

fn is_plain_read(call: &Call<'_>) -> bool {
    matches!(call, Call::Batch(_)) && call.is_read()
}
