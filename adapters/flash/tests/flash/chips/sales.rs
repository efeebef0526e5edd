//! A till's changes, and books that are kept beside it without the core's rules.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::ControlFlow::Continue,
};

use fastrand::Rng;
use tallymark_core::{CounterOp, HoldOp, Outcome, Request, StockOp, StoreError, Transaction};

use super::{Tally, count, firmware::Store};
use crate::device::Failure;

const STOCKS: [&str; 2] = ["coffee", "sixteen-letters!"];
const RECEIPT: &str = "receipt";
const UNITS: u64 = 1 << 40;
const OPEN_HOLDS: usize = 2;
/// What a region of format 1 starts with.
pub const FIRST_ENTRIES: [(&str, &[u64]); 2] = [(RECEIPT, &[41]), (STOCKS[0], &[UNITS, 2, 1])];

#[derive(Clone, Debug, Default, PartialEq)]
struct Books {
    counters: BTreeMap<String, i64>,
    /// Available, reserved and completed.
    stocks: BTreeMap<String, [u64; 3]>,
    /// The open ones, each with its units of every stock.
    holds: BTreeMap<String, u64>,
}

#[derive(Clone, Debug)]
enum Change {
    Init(&'static str),
    Next(&'static str),
    Delete(&'static str),
    Reserve(&'static str, u64),
    Hold(String, u64),
    Cancel(String),
    // The rest have request keys.
    Sale(&'static str, u64),
    Pay(String),
    Delivery(&'static str, u64),
}

#[derive(Default)]
pub struct Till {
    books: Books,
    /// The newest keyed changes that happened, with their keys and answers.
    keyed: VecDeque<(String, Change, i64)>,
    /// How many of those the present release keeps. With 0, it uses only what format 1 has.
    keys: usize,
    /// Was under way when a call failed, and may or may not have happened.
    in_doubt: Option<Change>,
    /// Counts the changes that happened, and names the next one's keys.
    turn: u64,
    pub sells_in_parts: bool,
}

impl Till {
    pub fn take_first_entries(&mut self) {
        let [(counter, value), (stock, units)] = FIRST_ENTRIES;
        self.books.counters.insert(counter.into(), value[0] as i64);
        self.books.stocks.insert(stock.into(), units.try_into().unwrap());
    }

    /// Compares the store with the books, and finds out what became of the change in doubt.
    pub fn check(
        &mut self,
        store: &mut dyn Store,
        keys: usize,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let found = Books::read(store)?;
        if let Some(change) = self.in_doubt.take() {
            let has_happened = found != self.books;
            count(
                tally,
                if has_happened { "cut left a change done" } else { "cut left a change undone" },
            );
            if has_happened {
                self.enter(change);
            }
        }
        assert_eq!(found, self.books, "a change was lost or half done");
        assert_eq!(
            store.last_outcome(&self.key())?,
            None,
            "a key tells of a change that is not there"
        );
        self.keys = keys;
        self.keyed.truncate(keys);
        for (key, _, answer) in &self.keyed {
            assert_eq!(
                store.last_outcome(key)?.map(number),
                Some(*answer),
                "the key {key} is wrong"
            );
        }
        Ok(())
    }

    /// Makes one change, or repeats a keyed one.
    pub fn trade(
        &mut self,
        store: &mut dyn Store,
        random: &mut Rng,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        if let Some((key, change, answer)) = self.keyed.get(random.usize(..64)) {
            assert_eq!(change.make(store, key)?, *answer, "a repeat got another answer");
            return Ok(());
        }
        let change = self.pick(self.keys > 0, random);
        self.in_doubt = Some(change.clone());
        let answer = match change {
            Change::Sale(stock, units) if self.sells_in_parts => {
                Change::Reserve(stock, units).make(store, "")?;
                store.complete(stock, units).map_err(failure)?;
                Change::Next(RECEIPT).make(store, "")?
            }
            _ => change.make(store, &self.key())?,
        };
        count(tally, if change.is_keyed() { "keyed change" } else { "change with no key" });
        self.in_doubt = None;
        assert_eq!(answer, self.enter(change), "a change was lost or half done");
        Ok(())
    }

    fn key(&self) -> String {
        format!("sale-{}", self.turn)
    }

    fn enter(&mut self, change: Change) -> i64 {
        let answer = self.books.apply(&change);
        if change.is_keyed() && !self.sells_in_parts {
            self.keyed.push_front((self.key(), change, answer));
            self.keyed.truncate(self.keys);
        }
        self.turn += 1;
        answer
    }

    /// Each of these alters the books.
    fn pick(&self, has_keys: bool, random: &mut Rng) -> Change {
        let Books { counters, stocks, holds } = &self.books;
        if let Some(missing) = STOCKS.into_iter().find(|&stock| !stocks.contains_key(stock)) {
            return Change::Init(missing);
        }
        let (stock, units) = (STOCKS[random.usize(..2)], random.u64(1..1000));
        match (random.u8(..if has_keys { 12 } else { 3 }), random.choice(holds.keys()).cloned()) {
            (0, _) => Change::Next(RECEIPT),
            (1, _) if counters.contains_key("visits") && random.bool() => Change::Delete("visits"),
            (1, _) => Change::Next("visits"),
            (2, _) => Change::Reserve(stock, units),
            (3, _) => Change::Delivery(stock, units),
            (4..=6, _) if holds.len() < OPEN_HOLDS => {
                Change::Hold(format!("basket-{}", self.turn), units)
            }
            (7, Some(hold)) => Change::Cancel(hold),
            (8, Some(hold)) => Change::Pay(hold),
            _ => Change::Sale(stock, units),
        }
    }
}

impl Change {
    fn is_keyed(&self) -> bool {
        matches!(self, Self::Sale(..) | Self::Pay(_) | Self::Delivery(..))
    }

    /// Gives the counter's value, or the stock's available units, or 0.
    fn make(&self, store: &mut dyn Store, key: &str) -> Result<i64, Failure> {
        let receipt = Request::counter(RECEIPT, CounterOp::NEXT);
        let mut whole = |requests: &[Request<'_>]| {
            store.transact(Transaction::new(requests).with_key(key)).map(number)
        };
        match *self {
            Self::Sale(stock, units) => whole(&[
                Request::stock(stock, StockOp::Reserve(units)),
                Request::stock(stock, StockOp::Complete(units)),
                receipt,
            ]),
            Self::Pay(ref hold) => whole(&[Request::hold(hold, HoldOp::Complete), receipt]),
            Self::Delivery(stock, units) => store
                .apply_request(Request::stock(stock, StockOp::Restock(units)).with_key(key))
                .map(|reply| number(reply.outcome)),
            Self::Init(stock) => store.init(stock, UNITS, false).map(|_| 0),
            Self::Next(counter) => store.next(counter),
            Self::Delete(counter) => store.delete_counter(counter).map(|_| 0),
            Self::Reserve(stock, units) => store.reserve(stock, units).map(|_| 0),
            Self::Hold(ref hold, units) => {
                store.create_hold(hold, &STOCKS.map(|stock| (stock, units)), None).map(|_| 0)
            }
            Self::Cancel(ref hold) => store.release_hold(hold).map(|_| 0),
        }
        .map_err(failure)
    }
}

const AVAILABLE: usize = 0;
const RESERVED: usize = 1;
const COMPLETED: usize = 2;

impl Books {
    fn read(store: &mut dyn Store) -> Result<Self, Failure> {
        let mut books = Self::default();
        store.list_counters("", &mut |name, value| {
            books.counters.insert(name.into(), value);
            Continue(())
        })?;
        store.list_stocks("", &mut |name, it| {
            books.stocks.insert(name.into(), [it.available(), it.reserved(), it.completed()]);
            Continue(())
        })?;
        store.list_holds("", &mut |key, hold, items| {
            assert!(items.len() == 2 && items[0].units == items[1].units, "half a hold");
            books.holds.extend(hold.is_open().then(|| (key.into(), items[0].units)));
            Continue(())
        })?;
        Ok(books)
    }

    /// Gives what [`Change::make`] must.
    fn apply(&mut self, change: &Change) -> i64 {
        match *change {
            Change::Init(stock) => drop(self.stocks.insert(stock.into(), [UNITS, 0, 0])),
            Change::Next(counter) => return self.next(counter),
            Change::Delete(counter) => drop(self.counters.remove(counter)),
            Change::Reserve(stock, units) => self.shift(&[stock], units, AVAILABLE, RESERVED),
            Change::Hold(ref hold, units) => {
                self.holds.insert(hold.clone(), units);
                self.shift(&STOCKS, units, AVAILABLE, RESERVED);
            }
            Change::Cancel(ref hold) => self.end(hold, AVAILABLE),
            Change::Sale(stock, units) => {
                self.shift(&[stock], units, AVAILABLE, COMPLETED);
                return self.next(RECEIPT);
            }
            Change::Pay(ref hold) => {
                self.end(hold, COMPLETED);
                return self.next(RECEIPT);
            }
            Change::Delivery(stock, units) => {
                let available = &mut self.stocks.get_mut(stock).unwrap()[AVAILABLE];
                *available += units;
                return *available as i64;
            }
        }
        0
    }

    fn next(&mut self, counter: &str) -> i64 {
        *self.counters.entry(counter.into()).and_modify(|value| *value += 1).or_insert(1)
    }

    fn end(&mut self, hold: &str, to: usize) {
        let units = self.holds.remove(hold).unwrap();
        self.shift(&STOCKS, units, RESERVED, to);
    }

    fn shift(&mut self, stocks: &[&str], units: u64, from: usize, to: usize) {
        for &stock in stocks {
            let stock = self.stocks.get_mut(stock).unwrap();
            stock[from] -= units;
            stock[to] += units;
        }
    }
}

fn number(outcome: Outcome) -> i64 {
    match outcome {
        Outcome::Counter(value) => value,
        Outcome::Stock(outcome) => outcome.stock.available() as i64,
        other => panic!("no change ends with {other:?}"),
    }
}

fn failure(error: StoreError<Failure>) -> Failure {
    match error {
        StoreError::Store(failure) => failure,
        refusal => panic!("a change was lost or half done: {refusal:?}"),
    }
}
