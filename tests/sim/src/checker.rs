//! Keeps its own books from what was sent and answered, with none of the core's arithmetic.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Range,
};

use tallymark_core::{CounterStore, HoldState, Outcome, Reply};

use crate::shop::{FIRST_UNITS, Order, STOCKS, Shop, Wish, units_of};

pub type Verdict = Result<(), String>;

#[derive(Default)]
pub struct Checker {
    pub ids: HashSet<u64>,
    /// The last value of each device's counter.
    on_flash: BTreeMap<usize, i64>,
    /// Which order each value went to.
    values: BTreeMap<i64, u32>,
    /// The orders of each kind that have reached the store.
    counts: BTreeSet<u32>,
    restocks: BTreeSet<u32>,
    pub holds: BTreeMap<u32, HoldState>,
    /// The first thing that was wrong at the store.
    complaint: Option<String>,
    /// Whether an order has reached the store since the last audit.
    has_served: bool,
}

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    holds.then_some(()).ok_or_else(otherwise)
}

impl Checker {
    pub fn issued(&mut self, ids: Range<u64>, last: &mut Option<u64>) -> Verdict {
        ids.into_iter().try_for_each(|id| {
            require(self.ids.insert(id), || format!("id {id} was repeated"))?;
            require(last.replace(id) < Some(id), || format!("id {id} does not rise"))
        })
    }

    pub fn counted_on_flash(&mut self, node: usize, value: i64) -> Verdict {
        require(self.on_flash.insert(node, value) < Some(value), || {
            format!("flash gave {value} again")
        })
    }

    /// For every delivery of an order, whether or not its reply gets back.
    pub fn served(&mut self, order: Order, reply: Option<Reply>) {
        let verdict = match (order.wish, reply.map(|reply| (reply.outcome, reply.changed))) {
            (Wish::Count, Some((Outcome::Counter(value), _))) => {
                self.counts.insert(order.number);
                let first = *self.values.entry(value).or_insert(order.number);
                require(first == order.number, || format!("value {value} went to two orders"))
            }
            (Wish::Restock, Some(_)) => Ok(_ = self.restocks.insert(order.number)),
            (Wish::Count | Wish::Restock, _) => Err(format!("{order:?} got {reply:?}")),
            (
                Wish::Hold { key, .. }
                | Wish::Extend { key }
                | Wish::Complete { key }
                | Wish::Release { key },
                Some((Outcome::Hold(hold), changed)),
            ) => match self.holds.insert(key, hold.state()) {
                None | Some(HoldState::Open) => Ok(()),
                Some(ended) => {
                    require(ended == hold.state() && !changed, || format!("hold {key} ended twice"))
                }
            },
            _ => Ok(()),
        };
        self.complaint = self.complaint.take().or(verdict.err());
        self.has_served = true;
    }

    pub fn audit_if_served(&mut self, shop: &mut Shop) -> Verdict {
        if std::mem::take(&mut self.has_served) { self.audit(shop) } else { Ok(()) }
    }

    pub fn audit(&mut self, shop: &mut Shop) -> Verdict {
        self.complaint.take().map_or(Ok(()), Err)?;
        let counted = shop.store.counter("n").unwrap().unwrap_or(0) as usize;
        require(counted == self.counts.len(), || "a count was applied twice, or lost".into())?;
        let sold = self.holds.iter().filter(|(_, state)| **state == HoldState::Completed);
        let sold: u64 = sold.map(|(&key, _)| units_of(key)).sum();
        [self.restocks.len() as u64, 0].into_iter().zip(STOCKS).try_for_each(|(added, name)| {
            let stock = shop.store.stock(name).unwrap().unwrap();
            let total = stock.available() + stock.reserved() + stock.completed();
            require(total == FIRST_UNITS + added, || {
                format!("a restock of {name} was applied twice, or lost")
            })?;
            require(stock.completed() == sold, || {
                format!("{name} has {stock:?}, and {sold} were sold")
            })
        })
    }
}
