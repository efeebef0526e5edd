//! What buyers were told and what a reader of the journal has added up, beside what the store has.

use std::{collections::BTreeMap, ops::ControlFlow::Continue};

use tallymark_core::{CounterStore, HoldState};
use tallymark_std::{Cursor, JournalChange, JournalEntry, JournalPage, Store};

use super::{COUNTER, STOCKS};
use crate::checker::{Verdict, require};

#[derive(Default)]
pub struct Books {
    /// The number that each order was told.
    pub invoices: BTreeMap<u32, i64>,
    pub cursor: Option<Cursor>,
    /// From the amounts in the journal: each stock's available units, and the numbers taken.
    available: BTreeMap<String, i64>,
    numbers: i64,
    /// From the figures in the journal.
    latest: BTreeMap<String, tallymark_core::Stock>,
    /// The transaction of the last entry, if that completed a hold.
    sale: Option<u64>,
}

impl Books {
    pub fn told(&mut self, order: u32, number: i64) -> Verdict {
        let first = *self.invoices.entry(order).or_insert(number);
        require(first == number, || format!("order {order} got the invoices {first} and {number}"))
    }

    pub fn read(&mut self, page: JournalPage) -> Verdict {
        let mut position = self.cursor.unwrap_or(page.start).position();
        for entry in &page.entries {
            position += 1;
            require(entry.cursor.position() == position, || {
                format!("the journal skips to {entry:?}")
            })?;
            self.replay(entry)?;
        }
        self.cursor = Some(page.next);
        Ok(())
    }

    fn replay(&mut self, entry: &JournalEntry) -> Verdict {
        let sale = std::mem::take(&mut self.sale);
        let mut add = |name: &str, units| *self.available.entry(name.into()).or_default() += units;
        match &entry.change {
            JournalChange::Stock { available_change, .. } => add(&entry.name, *available_change),
            JournalChange::Hold { hold, items } => {
                items.iter().for_each(|item| add(&item.name, item.available_change));
                self.sale = entry.transaction.filter(|_| hold.state() == HoldState::Completed);
            }
            _ => self.numbers += 1,
        }
        self.latest.extend(entry.stocks().filter_map(|(name, stock)| Some((name.into(), stock?))));
        let is_number = entry.op == "number_next";
        require(sale == entry.transaction.filter(|_| is_number), || {
            format!("a sale is half done at {entry:?}")
        })
    }

    /// Holds at any moment. Returns the number of sales.
    pub fn audit_sales(store: &mut Store) -> Result<i64, String> {
        let (mut sales, mut completed) = (0, BTreeMap::<_, u64>::new());
        let listed = store.list_hold_records("", |it| {
            sales += i64::from(it.hold.state() == HoldState::Completed);
            it.items
                .into_iter()
                .for_each(|item| *completed.entry(item.name).or_default() += item.completed);
            Continue(())
        });
        listed.map_err(|error| error.to_string())?;
        let numbers = store.counter(COUNTER).unwrap().unwrap_or(0);
        require(numbers == sales, || {
            format!("a sale is half done: {sales} have {numbers} numbers")
        })?;
        for name in STOCKS {
            let (stock, sold) = (store.stock(name).unwrap().unwrap(), completed.get(name).copied());
            require(stock.completed() == sold.unwrap_or(0), || {
                format!("{name} has {stock:?}, and sold {sold:?}")
            })?;
        }
        Ok(sales)
    }

    /// Holds once every buyer has an answer, and the reader has seen the journal's end.
    pub fn audit_all(&self, store: &mut Store) -> Verdict {
        let (sales, mut told) =
            (Self::audit_sales(store)?, Vec::from_iter(self.invoices.values().copied()));
        told.sort_unstable();
        require(told.iter().copied().eq(1..=sales), || {
            format!("the invoices of {sales} sales are {told:?}")
        })?;
        require(self.numbers == sales, || {
            format!("replaying gives {} numbers for {sales}", self.numbers)
        })?;
        STOCKS.into_iter().try_for_each(|name| {
            let (stock, replayed) =
                (store.stock(name).unwrap().unwrap(), (self.latest[name], self.available[name]));
            let is_same = replayed == (stock, stock.available().cast_signed());
            require(is_same, || format!("replaying gives {replayed:?} for {stock:?}"))
        })
    }
}
