//! The core's ledger as a server, and what its clients ask of it.

use std::time::Duration;

use tallymark_core::{
    CounterOp, CounterStore, HoldOp, HoldStore, MemoryStore, Op, Reply, Request, StockOp,
    StoreError, UnixMillis,
};

/// The store has room for a hold and a request key for each.
pub const MAX_ORDERS: u32 = 250;
pub const STOCKS: [&str; 2] = ["a", "b"];
pub const FIRST_UNITS: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// Its request key.
    pub number: u32,
    pub wish: Wish,
}

/// A hold has as many units of each stock as [`units_of`] says.
#[derive(Clone, Copy, Debug)]
pub enum Wish {
    Count,
    Restock,
    Hold { key: u32, ttl_ms: u64 },
    Extend { key: u32 },
    Complete { key: u32 },
    Release { key: u32 },
}

pub struct Shop {
    pub store: Box<MemoryStore<2, 8, 256, 2>>,
    pub keeps_keys: bool,
}

pub fn units_of(key: u32) -> u64 {
    1 + u64::from(key % 3)
}

impl Order {
    /// Neighbours in time race for the same holds.
    pub fn random(number: u32, random: &mut fastrand::Rng) -> Self {
        let key = number / 6 + random.u32(..3);
        let wish = match random.u8(..9) {
            0 | 1 => Wish::Count,
            2 => Wish::Restock,
            3..=5 => Wish::Hold { key, ttl_ms: random.u64(1..3000) },
            6 => Wish::Complete { key },
            7 => Wish::Release { key },
            _ => Wish::Extend { key },
        };
        Self { number, wish }
    }
}

impl Shop {
    pub fn new(keeps_keys: bool) -> Self {
        let mut store = Box::new(MemoryStore::new());
        for name in STOCKS {
            store.init(name, FIRST_UNITS, false).unwrap();
        }
        Self { store, keeps_keys }
    }

    /// `None` is a refusal.
    pub fn serve(&mut self, order: Order, now: UnixMillis) -> Option<Reply> {
        let items = |key| STOCKS.map(|name| (name, units_of(key)));
        let on_hold = |key: u32, op| (key.to_string(), Op::Hold(op));
        let held;
        let (name, op) = match order.wish {
            Wish::Count => ("n".into(), Op::Counter(CounterOp::Next { step: 1, last_used: None })),
            Wish::Restock => (STOCKS[0].into(), Op::Stock(StockOp::Restock(1))),
            Wish::Hold { key, ttl_ms } => {
                held = items(key);
                on_hold(
                    key,
                    HoldOp::Create { items: &held, ttl: Some(Duration::from_millis(ttl_ms)) },
                )
            }
            Wish::Extend { key } => on_hold(key, HoldOp::Extend(Duration::from_millis(500))),
            Wish::Complete { key } => on_hold(key, HoldOp::Complete),
            Wish::Release { key } => on_hold(key, HoldOp::Release),
        };
        let (mut request, key) = (Request::new(&name, op), order.number.to_string());
        request.key = self.keeps_keys.then_some(&*key);
        self.store.set_time(now);
        match self.store.apply_request(request) {
            Err(StoreError::Store(failure)) => panic!("{failure}"),
            answer => answer.ok(),
        }
    }
}
