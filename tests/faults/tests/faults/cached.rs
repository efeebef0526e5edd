//! Cached blocks, on a store that the test can watch, stop and fail.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    thread,
};

use tallymark::{
    CachedCounter, CounterOp, CounterStore, Error, ErrorKind, MemoryStore, Name, Stock, StockOp,
    StockOutcome, StoreError,
};

/// `None` is a store that is down.
#[derive(Clone)]
struct Watched(Arc<Mutex<Option<MemoryStore<1>>>>);

impl Watched {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(MemoryStore::new()))))
    }

    fn wait_until_at(&mut self, value: i64) {
        while self.counter("n").unwrap() != Some(value) {
            thread::yield_now();
        }
    }
}

impl CounterStore for Watched {
    type Error = Error;

    fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Result<i64, StoreError<Error>> {
        match &mut *self.0.lock().unwrap() {
            Some(store) => Ok(store.apply_counter(name, op).unwrap()),
            None => Err(StoreError::Store(Error::new(ErrorKind::Unavailable, "down"))),
        }
    }

    fn apply_stock(&mut self, _: Name<'_>, _: StockOp) -> Result<StockOutcome, StoreError<Error>> {
        unreachable!("a cached counter only counts")
    }

    fn list_counters(
        &mut self,
        _: &str,
        _: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        unreachable!("a cached counter only counts")
    }

    fn list_stocks(
        &mut self,
        _: &str,
        _: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        unreachable!("a cached counter only counts")
    }
}

fn take(counter: &CachedCounter, count: usize) -> Vec<i64> {
    (0..count).map(|_| counter.next().unwrap()).collect()
}

#[test]
fn the_next_block_is_taken_ahead_so_an_outage_shows_only_after_it() {
    let mut store = Watched::new();
    let counter = CachedCounter::new(store.clone(), "n", 10).unwrap();
    assert_eq!(take(&counter, 1), [1]);
    store.wait_until_at(20);

    let stopped = store.0.lock().unwrap().take();
    assert_eq!(take(&counter, 19), Vec::from_iter(2..=20));
    for _ in 0..3 {
        assert_eq!(counter.next().unwrap_err().kind(), ErrorKind::Unavailable);
    }
    *store.0.lock().unwrap() = stopped;
    assert_eq!(take(&counter, 25), Vec::from_iter(21..=45));
}

#[test]
fn racing_threads_on_two_counters_never_share_a_value() {
    for block_len in [1, 3, 100] {
        let store = Watched::new();
        let counters = [(); 2].map(|()| CachedCounter::new(store.clone(), "n", block_len).unwrap());
        let each: Vec<_> = thread::scope(|scope| {
            let threads = [0, 0, 0, 1, 1, 1]
                .map(|at| &counters[at])
                .map(|one| scope.spawn(|| take(one, 20_000)));
            threads.map(|thread| thread.join().unwrap()).into()
        });
        assert!(each.iter().all(|values| values.is_sorted()));
        let mut all = each.concat();
        all.sort_unstable();
        assert!(all.is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn a_counter_that_is_set_back_does_not_make_it_repeat() {
    let mut store = Watched::new();
    let counter = CachedCounter::new(store.clone(), "n", 10).unwrap();
    take(&counter, 1);
    store.wait_until_at(20);
    store.set_counter("n", 0).unwrap();
    assert_eq!(take(&counter, 40), Vec::from_iter(2..=41));
}

#[test]
fn bad_settings_and_the_top_of_the_range_are_refused() {
    for (name, block_len) in [("", 1), ("n", 0)] {
        let made = CachedCounter::new(Watched::new(), name, block_len);
        assert_eq!(made.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let mut store = MemoryStore::<1>::new();
    store.set_counter("n", i64::MAX - 15).unwrap();
    let counter = CachedCounter::new(store, "n", 10).unwrap();
    assert!((0..30).all(|_| counter.next().unwrap_err().kind() == ErrorKind::Refused));
}
