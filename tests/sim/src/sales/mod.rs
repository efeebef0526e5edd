//! A shop that sells in transactions and follows its journal, through lost replies and crashes.

mod books;
mod host;

use std::{cell::RefCell, rc::Rc, time::Duration};

use tallymark_core::{
    CounterStore, Day, HoldOp, Request, StockOp, StoreError, Transaction, UnixMillis,
};
use tallymark_std::{JournalQuery, Store};

pub use self::host::StoreKind;
use self::{books::Books, host::Host};
use crate::{Sabotage, Tally, checker::Verdict, network::Network, world::START};

const STOCKS: [&str; 2] = ["seats", "meals"];
const PATTERN: &str = "INV-{N:4}";
const COUNTER: &str = "INV-{N}";
const BUYERS: usize = 5;
const STEPS: u32 = 300;

/// What a buyer does, in this order. One that crashes begins its order again.
#[derive(Clone, Copy, PartialEq)]
enum Act {
    Hold,
    Change,
    ShipSome,
    Pay,
    Return,
}

const ACTS: [Act; 5] = [Act::Hold, Act::Change, Act::ShipSome, Act::Pay, Act::Return];

#[derive(Clone, Copy)]
struct Buyer {
    order: u32,
    act: usize,
}

struct World {
    random: fastrand::Rng,
    network: Network,
    now: UnixMillis,
    host: Rc<RefCell<Box<dyn Host>>>,
    buyers: [Buyer; BUYERS],
    orders: u32,
    books: Books,
    sabotage: Option<Sabotage>,
    failed_commits: u64,
}

/// Runs one world of sales, first with faults and then without. The same seed gives the same run.
pub fn run_sales(kind: StoreKind, seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let host = kind.start();
    STOCKS
        .into_iter()
        .for_each(|name| _ = host.store().init(name, random.u64(10..60), false).unwrap());
    let mut world = World {
        network: Network::new(random.fork()),
        random,
        now: START,
        host: Rc::new(host.into()),
        buyers: std::array::from_fn(|order| Buyer { order: order as u32, act: 0 }),
        orders: BUYERS as u32,
        books: Books::default(),
        sabotage,
        failed_commits: 0,
    };
    for step in 0..STEPS {
        world.step().map_err(|why| format!("seed {seed}, step {step} on {kind:?}: {why}"))?;
    }
    world.heal().map_err(|why| format!("seed {seed}, after the sales on {kind:?}: {why}"))?;
    let (failed_commits, sales) = (world.failed_commits, world.books.invoices.len() as u64);
    let faults = world.network.faults.get() + failed_commits;
    Ok(Tally { faults, sales, failed_commits, ..Tally::default() })
}

impl World {
    fn step(&mut self) -> Verdict {
        let (ms, at) = (self.random.u64(..100), self.random.usize(..BUYERS));
        self.pass(ms);
        match self.random.u8(..100) {
            0..3 => self.buyers[at].act = 0,
            3..10 => {
                let (Buyer { order, act }, sabotage) = (self.buyers[at], self.sabotage);
                let call = |store: &Store| _ = serve(store, order, ACTS[act], sabotage);
                let has_failed = self.host.borrow_mut().fail_during(&mut self.random, &call);
                self.failed_commits += u64::from(has_failed);
                Books::audit_sales(&mut self.store())?;
            }
            10..18 => self.network.deliver_a_stray(),
            18..28 => self.follow().map(drop)?,
            _ => {
                self.act(at)?;
                if self.buyers[at].act == ACTS.len() {
                    self.buyers[at] = Buyer { order: self.orders, act: 0 };
                    self.orders += 1;
                }
            }
        }
        Ok(())
    }

    fn pass(&mut self, ms: u64) {
        self.now = self.now.plus(ms);
        self.host.borrow_mut().set_time(self.now);
    }

    fn act(&mut self, at: usize) -> Verdict {
        let (Buyer { order, act }, host, sabotage) =
            (self.buyers[at], self.host.clone(), self.sabotage);
        let reply =
            self.network.call(move || serve(&host.borrow().store(), order, ACTS[act], sabotage));
        self.buyers[at].act += usize::from(reply.is_some());
        reply.flatten().map_or(Ok(()), |number| self.books.told(order, number))
    }

    /// Returns whether the reader has seen the end.
    fn follow(&mut self) -> Result<bool, String> {
        let query = JournalQuery::new().after(self.books.cursor).limit(self.random.usize(1..20));
        let host = self.host.clone();
        let Some(page) = self.network.call(move || host.borrow().store().journal(&query)) else {
            return Ok(false);
        };
        let mut page = page.map_err(|error| format!("the reader cannot go on: {error}"))?;
        if self.sabotage == Some(Sabotage::HideTheExpiries) {
            page.entries.retain(|entry| entry.op != "hold_expire");
        }
        let is_last = page.is_last();
        self.books.read(page).map(|()| is_last)
    }

    fn heal(&mut self) -> Verdict {
        self.network.trouble.set(0);
        // A late copy may have paid for an order whose buyer was told otherwise, so each is asked about again.
        for order in 0..self.orders {
            let number = serve(&self.store(), order, Act::Pay, self.sabotage);
            number.map_or(Ok(()), |number| self.books.told(order, number))?;
        }
        self.pass(3_600_000);
        while !self.follow()? {}
        self.books.audit_all(&mut self.store())
    }

    fn store(&self) -> Store {
        self.host.borrow().store()
    }
}

/// Gives the invoice number, if the act is a payment that went through.
fn serve(store: &Store, order: u32, act: Act, sabotage: Option<Sabotage>) -> Option<i64> {
    let (hold, key) = (order.to_string(), format!("{order}/{}", act as u8));
    let items = |units| STOCKS.map(|name| (name, units));
    let (one, more) = (items(1), items(1 + u64::from(order % 3)));
    let ttl = Some(Duration::from_millis(500 + u64::from(order * 677 % 3000)));
    let on_hold = |op| Request::hold(&hold, op);
    let requests = match act {
        Act::Hold => vec![on_hold(HoldOp::Create { items: &one, ttl })],
        Act::Change => vec![on_hold(HoldOp::Change { items: &more, revision: Some(0) })],
        Act::ShipSome if order.is_multiple_of(4) => vec![on_hold(HoldOp::CompleteSoFar(&one[1..]))],
        Act::Pay => vec![on_hold(HoldOp::Complete), Request::number(PATTERN, Day::Today)],
        Act::Return if order.is_multiple_of(2) => {
            STOCKS.map(|it| Request::stock(it, StockOp::Restock(2))).into()
        }
        Act::ShipSome | Act::Return => return None,
    };
    let answer = match act {
        Act::Pay if sabotage == Some(Sabotage::SellInABatch) => {
            store.batch(&[requests[0], requests[1].with_key(&key)]).unwrap().pop()?
        }
        Act::Pay | Act::Return => {
            let replies = store.transaction(Transaction::new(&requests).with_key(&key));
            replies.map(|replies| replies[1]).map_err(|error| error.cause)
        }
        _ => store.batch(&requests).unwrap().pop()?,
    };
    match answer {
        Err(StoreError::Store(failure)) => panic!("{failure}"),
        answer => Some(answer.ok()?.number(PATTERN).ok()?.number().value),
    }
}
