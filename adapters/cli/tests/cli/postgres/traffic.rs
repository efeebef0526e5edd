//! Clients of several servers, who write down all that they are told.

use std::{
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use tallymark::{
    Builder, CounterStore, Day, Error, ErrorKind, HoldOp, HoldState, HoldStore, JournalEntry,
    JournalQuery, Request, Store, Transaction,
};
use tallymark_postgres_rig::{assert_many_distinct, wait_until};

use crate::server::rig::Serving;

const SEATS: u64 = 1_000_000;

pub struct Traffic<'a> {
    servers: &'a [Serving],
    pub books: Mutex<Books>,
    /// How many values, ranges of ids and sales each server has acknowledged.
    served: Vec<[AtomicU64; 3]>,
    sells: bool,
    stops: AtomicBool,
}

#[derive(Default)]
pub struct Books {
    pub values: Vec<i64>,
    ids: Vec<Range<u64>>,
    /// Each order with its invoice number.
    sales: Vec<(String, i64)>,
    /// The journal, as it was read meanwhile.
    followed: Vec<JournalEntry>,
}

/// Stops the clients even if the test fails, so that their threads can be joined.
struct Stopper<'a>(&'a AtomicBool);

impl<'a> Traffic<'a> {
    /// It takes values and ids from every server.
    pub fn without_sales(servers: &'a [Serving]) -> Self {
        let served = servers.iter().map(|_| Default::default()).collect();
        Self { servers, books: Mutex::default(), served, sells: false, stops: false.into() }
    }

    /// It also sells seats, and follows the journal.
    pub fn with_sales(servers: &'a [Serving]) -> Self {
        let traffic = Self { sells: true, ..Self::without_sales(servers) };
        traffic.store(0).init("seats", SEATS, false).unwrap();
        traffic
    }

    pub fn during(&self, scene: impl FnOnce()) {
        thread::scope(|scope| {
            let _stopper = Stopper(&self.stops);
            for at in 0..self.servers.len() {
                scope.spawn(move || self.count(at));
                scope.spawn(move || self.take_ids(at));
                self.sells.then(|| scope.spawn(move || self.sell(at)));
            }
            self.sells.then(|| scope.spawn(|| self.follow()));
            scene();
        });
    }

    /// Waits until each server has served more of everything.
    pub fn goes_on(&self) {
        let counts =
            self.served.iter().flat_map(|counts| &counts[..if self.sells { 3 } else { 2 }]);
        for (count, before) in Vec::from_iter(counts.map(|count| (count, count.load(SeqCst)))) {
            let what = format!("more than {before} of {:?} to be served", self.served);
            wait_until(&what, || count.load(SeqCst) >= before + 4);
        }
    }

    pub fn assert_nothing_repeated(&self) {
        let mut books = self.books.lock().unwrap();
        assert_many_distinct(books.values.clone(), 24);
        books.ids.sort_unstable_by_key(|range| range.start);
        assert!(books.ids.is_sorted_by(|a, b| a.end <= b.start), "an id was repeated");
    }

    pub fn assert_nothing_lost(&self, store: &mut Store) {
        let Books { values, sales, followed, .. } = &*self.books.lock().unwrap();
        let mut invoices = Vec::from_iter(sales.iter().map(|sale| sale.1));
        invoices.sort_unstable();
        assert_eq!(invoices, Vec::from_iter(1..=sales.len() as i64));
        for (order, _) in sales {
            assert_eq!(store.hold(order).unwrap().unwrap().state(), HoldState::Completed);
        }
        let (seats, sold) = (store.stock("seats").unwrap().unwrap(), sales.len() as u64);
        assert_eq!(
            [seats.available(), seats.reserved(), seats.completed()],
            [SEATS - sold, 0, sold]
        );

        let mut journal = Vec::new();
        while read_on(store, &mut journal).unwrap() {}
        assert!(!followed.is_empty() && journal.starts_with(followed), "the journal was rewritten");
        for op in ["hold_create", "hold_complete", "number_next"] {
            assert_eq!(journal.iter().filter(|entry| entry.op == op).count(), sales.len(), "{op}");
        }
        let last = store.counter("n").unwrap().unwrap();
        let steps =
            journal.iter().filter(|it| it.name == "n").map(|it| it.counter().unwrap().1.unwrap());
        assert!(steps.eq(1..=last) && values.iter().all(|&value| value <= last));
        assert!(!store.status().unwrap().is_suspended());
    }

    fn store(&self, at: usize) -> Store {
        tallymark::open(&self.servers[at % self.servers.len()].url).unwrap()
    }

    fn repeat(&self, mut work: impl FnMut()) {
        while !self.stops.load(SeqCst) {
            work();
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn count(&self, at: usize) {
        self.repeat(|| {
            let reply = self.servers[at].ask("POST /v1/counters/n/next", "");
            if reply.status < 500 {
                let value = reply.ok().json()["value"].as_str().unwrap().parse().unwrap();
                self.books.lock().unwrap().values.push(value);
                self.served[at][0].fetch_add(1, SeqCst);
            }
        });
    }

    /// The server's own, and those of a new lease each time.
    fn take_ids(&self, at: usize) {
        let builder = Builder::new().lease(&self.servers[at].url).on_warning(|_| {});
        self.repeat(|| {
            let reply = self.servers[at].ask("POST /v1/id", "");
            let own = reply.json()["id"].as_str().map(|id| id.parse::<u64>().unwrap());
            let leased = builder.build().and_then(|mut ids| ids.next_batch(u64::MAX)).ok();
            self.served[at][1].fetch_add((own.is_some() && leased.is_some()).into(), SeqCst);
            let ids = own.map(|id| id..id + 1).into_iter().chain(leased.map(|ids| ids.as_range()));
            self.books.lock().unwrap().ids.extend(ids);
            thread::sleep(Duration::from_millis(100));
        });
    }

    fn sell(&self, at: usize) {
        let mut stores =
            Vec::from_iter((0..self.servers.len()).map(|other| self.store(at + other)));
        self.repeat(|| {
            let order = format!("order-{at}-{}", self.served[at][2].load(SeqCst));
            let sale =
                [Request::hold(&order, HoldOp::Complete), Request::number("{N}", Day::Today)];
            insist(&mut stores, |store| Ok(store.create_hold(&order, &[("seats", 1)], None)?));
            let replies = insist(&mut stores, |store| {
                Ok(store.transaction(Transaction::new(&sale).with_key(&order))?)
            });
            let invoice = replies[1].number("{N}").unwrap().to_string().parse().unwrap();
            self.books.lock().unwrap().sales.push((order, invoice));
            self.served[at][2].fetch_add(1, SeqCst);
        });
    }

    fn follow(&self) {
        let mut stores = Vec::from_iter((0..self.servers.len()).map(|at| self.store(at)));
        let mut entries = Vec::new();
        self.repeat(|| {
            stores.rotate_left(1);
            insist(&mut stores, |store| read_on(store, &mut entries));
        });
        self.books.lock().unwrap().followed = entries;
    }
}

/// Makes a call that is safe to repeat, through each server in turn, until one answers.
fn insist<T>(stores: &mut [Store], mut call: impl FnMut(&mut Store) -> Result<T, Error>) -> T {
    let (mut answer, mut turns) = (None, (0..stores.len()).cycle());
    wait_until("an answer", || {
        match call(&mut stores[turns.next().unwrap()]) {
            Err(why)
                if matches!(why.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown) => {}
            other => answer = Some(other.unwrap()),
        }
        answer.is_some()
    });
    answer.unwrap()
}

/// Adds the next page of the journal, and says whether it had entries.
fn read_on(store: &Store, entries: &mut Vec<JournalEntry>) -> Result<bool, Error> {
    let page = store.journal(&JournalQuery::new().after(entries.last().map(|it| it.cursor)))?;
    entries.extend_from_slice(&page.entries);
    Ok(!page.entries.is_empty())
}

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
