//! The roles that take a store's URL.

use std::{
    io::{self, Read},
    thread,
    time::Duration,
};

use tallymark::{
    CachedCounter, CounterStore, Day, Error, HoldOp, HoldStore, InMemory, Request, Transaction,
};

use crate::{await_success, fork, fork_while_threads_do, say, wait_for_the_test};

const THREADS: u64 = 4;

/// Logs each order's number times 4, plus the step that was acknowledged.
pub fn checkout(url: &str, first_order: u64) {
    let mut store = tallymark::open(url).unwrap();
    for name in ["a", "b"] {
        store.with_key(name).init(name, 1 << 40, false).unwrap();
    }
    thread::scope(|scope| {
        for lane in 0..THREADS {
            let mut store = store.clone();
            scope.spawn(move || {
                for order in (first_order + lane..).step_by(THREADS as usize) {
                    let key = order.to_string();
                    store.create_hold(&key, &[("a", 1), ("b", 2)], None).unwrap();
                    say(order * 4);
                    store.complete_hold(&key).unwrap();
                    say(order * 4 + 1);
                    store.with_key(&key).next("invoice").unwrap();
                    say(order * 4 + 2);
                }
            });
        }
    });
}

/// Holds, changes and sells baskets, and logs each order whose sale was acknowledged.
pub fn sales(url: &str, first_order: u64) {
    let mut store = tallymark::open(url).unwrap();
    for name in ["a", "b"] {
        store.with_key(name).init(name, 1 << 40, false).unwrap();
    }
    thread::scope(|scope| {
        for lane in 0..THREADS {
            let mut store = store.clone();
            scope.spawn(move || {
                for order in (first_order + lane..).step_by(THREADS as usize) {
                    let (hold, key) = (order.to_string(), format!("{order}/pay"));
                    store.create_hold(&hold, &[("a", 1)], Some(Duration::from_secs(3600))).unwrap();
                    let sale = [
                        Request::hold(
                            &hold,
                            HoldOp::Change { items: &[("a", 1), ("b", 2)], revision: None },
                        ),
                        Request::number("INV-{N}", Day::Today),
                        Request::hold(&hold, HoldOp::Complete),
                    ];
                    store.transaction(Transaction::new(&sale).with_key(&key)).unwrap();
                    say(order);
                }
            });
        }
    });
}

pub fn cached(url: &str) {
    let counter = CachedCounter::new(tallymark::open(url).unwrap(), "n", 50).unwrap();
    loop {
        say(counter.next().unwrap());
    }
}

/// Forks while other threads are inside the store and the cached counter.
pub fn fork_among_busy_threads(url: &str) {
    let store = tallymark::open(url).unwrap();
    let counter = &*Box::leak(CachedCounter::new(store.clone(), "n", 5).unwrap().into());
    fork_while_threads_do(move || {
        say(store.clone().next("n").unwrap());
        say(counter.next().unwrap());
    });
}

/// The parent counts, forks, and ends once the child has counted. The child counts again when told.
pub fn fork_an_orphan(url: &str) {
    let mut store = tallymark::open(url).unwrap();
    say(store.next("n").unwrap());
    let (mut child_counted, signal) = io::pipe().unwrap();
    if fork().is_some() {
        drop(signal);
        child_counted.read_to_end(&mut Vec::new()).unwrap();
        store.counter("n").unwrap();
        return;
    }
    say(store.next("n").unwrap());
    drop(signal);
    wait_for_the_test();
    say(store.next("n").unwrap());
}

/// Prints a value, the kind of the child's error, and the parent's next value.
pub fn fork_with_a_store_in_memory() {
    let mut store = InMemory::new().open().unwrap();
    say(store.next("n").unwrap());
    let Some(child) = fork() else {
        return say(format!("{:?}", Error::from(store.next("n").unwrap_err()).kind()));
    };
    await_success(child);
    say(store.next("n").unwrap());
}
