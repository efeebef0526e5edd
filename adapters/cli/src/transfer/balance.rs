//! Checks that each stock's held units are those of its open holds.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
};

use tallymark::Entry;

/// A weighted sum over all stocks, which stays small however many there are.
#[derive(Default)]
pub struct Balance {
    weights: RandomState,
    sum: u128,
}

/// Finds which stocks are out, on a second reading.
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

    pub fn complaint(&self) -> Option<String> {
        let mut uneven = self.0.iter().filter(|&(_, &surplus)| surplus != 0);
        let (name, surplus) = uneven.next()?;
        let (units, relation) = (surplus.abs(), if *surplus > 0 { "more" } else { "fewer" });
        let others = match uneven.count() {
            0 => String::new(),
            others => format!(", and {others} other stocks are out too"),
        };
        Some(format!(
            "the stock {name:?} counts {units} {relation} as held than its open holds have{others}"
        ))
    }
}

fn for_each_share(entry: &Entry, mut add: impl FnMut(&str, i128)) {
    match entry {
        Entry::Stock { name, stock } if stock.held() > 0 => add(name, stock.held().into()),
        Entry::Hold { hold, items, .. } if hold.is_open() => {
            items.iter().for_each(|item| add(&item.name, -i128::from(item.units)));
        }
        _ => {}
    }
}
