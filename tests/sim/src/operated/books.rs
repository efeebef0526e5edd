//! What the clients were told, and which repeats the operator has answered for.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use tallymark_core::{CounterOp, CounterStore, Request, Stock, StockOp};
use tallymark_std::Store;

use crate::checker::{Verdict, require};

const UNITS: u64 = 1 << 20;

#[derive(Default)]
pub struct Books {
    pub ids: HashSet<u64>,
    invoices: BTreeSet<i64>,
    /// A seat's number is how many have been sold with it.
    seats: BTreeSet<u64>,
}

/// The other counters come first in a listing, so that a copy can end before the invoices.
pub fn stock_up(store: &mut Store) {
    for name in ["a", "b", "c", "d"] {
        store.set_counter(name, 1).unwrap();
    }
    store.init("seats", UNITS, false).unwrap();
}

impl Books {
    pub fn issued(&mut self, mut ids: Range<u64>) -> Verdict {
        ids.try_for_each(|id| require(self.ids.insert(id), || format!("id {id} was repeated")))
    }

    /// Takes an invoice number and a seat, and returns whether it got both.
    pub fn sell(&mut self, store: &mut Store) -> Result<bool, String> {
        let Ok(invoice) = store.next("invoice") else { return Ok(false) };
        require(self.invoices.insert(invoice), || format!("invoice {invoice} was repeated"))?;
        let Ok(1) = store.reserve("seats", 1) else { return Ok(false) };
        let seat = store.stock("seats").unwrap().unwrap().reserved();
        require(self.seats.insert(seat), || format!("seat {seat} was sold twice")).map(|()| true)
    }

    /// What a careful operator does before a resume.
    pub fn repair(&self, store: &Store) {
        let (invoice, sold) = (self.invoices.last(), *self.seats.last().unwrap_or(&0));
        let repairs = [
            Request::counter("invoice", CounterOp::Set(*invoice.unwrap_or(&0))),
            Request::stock("seats", StockOp::Set(Stock::new(UNITS - sold, sold, 0).unwrap())),
        ];
        // A moved store refuses them, and so does the resume.
        store.batch(&repairs).unwrap();
    }

    /// Allows one more use of each value that the store has forgotten. Ids are never excused.
    pub fn excuse(&mut self, store: &mut Store) {
        let invoice = store.counter("invoice").unwrap().unwrap_or(0);
        let seat = store.stock("seats").unwrap().map_or(0, |stock| stock.reserved());
        self.invoices.retain(|&given| given <= invoice);
        self.seats.retain(|&given| given <= seat);
    }
}
