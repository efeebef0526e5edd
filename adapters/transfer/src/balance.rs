//! Checks that each stock's held units are those of its open holds.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    ops::ControlFlow::Continue,
};

use tallymark::{Entry, Error, Finding, Severity, Store};
use tallymark_std::EntryView;

/// Checks that each stock's held units equal those of its open holds. An export of a store that
/// fails this check can be imported only without its holds.
pub fn inspect_holds(store: &Store) -> Result<Finding, Error> {
    let (mut balance, [mut open, mut ended, mut keys]) = (Balance::default(), [0u64; 3]);
    store.snapshot(|entry| {
        balance.add(&entry);
        match EntryView::of(&entry) {
            EntryView::Hold(hold, ..) if hold.is_open() => open += 1,
            EntryView::Hold(..) => ended += 1,
            EntryView::Key(..) => keys += 1,
            EntryView::Counter(_) | EntryView::Stock(_) | EntryView::Device(_) => {}
        }
        Continue(())
    })?;
    let mut breakdown = Breakdown::default();
    if !balance.is_even() {
        store.snapshot(|entry| {
            breakdown.add(&entry);
            Continue(())
        })?;
    }
    let (severity, message) = match breakdown.mismatch() {
        Some(why) => {
            (Severity::Fail, format!("{why}; restore a backup, or correct and import a CSV export"))
        }
        None => {
            let counts = format!("{open} open, {ended} ended, {keys} request keys");
            (Severity::Ok, format!("{counts}; the stocks' totals agree"))
        }
    };
    Ok(Finding::new(severity, "holds", message))
}

/// A randomly weighted sum over all stocks, which needs no memory for each one.
#[derive(Default)]
pub struct Balance {
    weights: RandomState,
    sum: u128,
}

/// Finds which stocks do not add up, in a second pass.
#[derive(Default)]
pub struct Breakdown(BTreeMap<String, i128>);

impl Balance {
    pub fn add(&mut self, entry: &Entry) {
        for_each_share(entry, |name, units| {
            let weight = u128::from(self.weights.hash_one(name));
            self.sum = self.sum.wrapping_add(weight.wrapping_mul(units.cast_unsigned()));
        });
    }

    pub fn is_even(&self) -> bool {
        self.sum == 0
    }
}

impl Breakdown {
    pub fn add(&mut self, entry: &Entry) {
        for_each_share(entry, |name, units| *self.0.entry(name.to_owned()).or_default() += units);
    }

    pub fn mismatch(&self) -> Option<String> {
        let mut uneven = self.0.iter().filter(|&(_, &surplus)| surplus != 0);
        let (name, surplus) = uneven.next()?;
        let (units, relation) = (surplus.abs(), if *surplus > 0 { "more" } else { "fewer" });
        let others = match uneven.count() {
            0 => String::new(),
            others => format!(", and {others} other stocks do not add up either"),
        };
        Some(format!(
            "the stock {name:?} counts {units} {relation} as held than its open holds have{others}"
        ))
    }
}

fn for_each_share(entry: &Entry, mut add: impl FnMut(&str, i128)) {
    match EntryView::of(entry) {
        EntryView::Stock(stock) if stock.held() > 0 => add(entry.name(), stock.held().into()),
        EntryView::Hold(hold, items, _) if hold.is_open() => {
            items.iter().for_each(|item| add(&item.name, -i128::from(item.held())));
        }
        _ => {}
    }
}
