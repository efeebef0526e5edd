//! What the clients of one store were told, and whether the store still says so.

use std::{collections::BTreeSet, ops::Range};

use tallymark::{CounterStore, HoldState, HoldStore, Store};

pub const UNITS: u64 = 1 << 40;

#[derive(Default)]
pub struct Books {
    pub ids: Vec<Range<u64>>,
    pub values: Vec<i64>,
    pub sold: Vec<i64>,
    pub errors: u64,
    pub full_disk_errors: u64,
    pub grave: BTreeSet<String>,
}

impl Books {
    pub fn note(&mut self, line: &str) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["ids", start, end] => self.ids.push(start.parse().unwrap()..end.parse().unwrap()),
            ["value", value] => self.values.push(value.parse().unwrap()),
            ["sold", value] => self.sold.push(value.parse().unwrap()),
            ["error", ..] => {
                self.errors += 1;
                self.full_disk_errors +=
                    u64::from(line.contains("No space") || line.contains("full"));
            }
            _ => drop(self.grave.insert(line.into())),
        }
    }

    pub fn audit(&mut self, store: &mut Store) -> Result<(), String> {
        let require = |holds: bool, what: &str| holds.then_some(()).ok_or(what.to_owned());
        self.grave.first().map_or(Ok(()), |line| Err(line.clone()))?;
        require(!self.ids.is_empty() && !self.sold.is_empty(), "its clients got nothing")?;
        self.values.sort_unstable();
        require(self.values.is_sorted_by(|a, b| a < b), "a counter's value was repeated")?;
        require(store.counter("n").unwrap() >= self.values.last().copied(), "a count was lost")?;
        let stock = store.stock("s").unwrap().unwrap();
        require(
            stock.available() + stock.reserved() + stock.completed() == UNITS,
            "units were made or lost",
        )?;
        require(stock.completed() >= self.sold.len() as u64, "a sale was lost")?;
        require(
            stock.reserved() + stock.completed() <= self.values.len() as u64,
            "a sale was applied twice",
        )?;
        let has_holds = store.require_holds().is_ok();
        let mut state =
            |order: &i64| store.hold(&order.to_string()).unwrap().map(|hold| hold.state());
        require(
            !has_holds || self.sold.iter().all(|it| state(it) == Some(HoldState::Completed)),
            "a hold was lost",
        )
    }
}

/// How many ids there are, unless two of the ranges overlap.
pub fn count_distinct(mut ranges: Vec<Range<u64>>) -> Result<u64, String> {
    ranges.sort_unstable_by_key(|range| range.start);
    match ranges.windows(2).find(|pair| pair[0].end > pair[1].start) {
        Some(pair) => Err(format!("ids were repeated: {pair:?}")),
        None => Ok(ranges.iter().map(|range| range.end - range.start).sum()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_shared_id_is_found() {
        assert_eq!(super::count_distinct(vec![5..9, 0..5]), Ok(9));
        assert!(super::count_distinct(vec![5..9, 20..30, 0..6]).is_err());
    }
}
