//! The checks, and what they share. They are public only so that the macro can call them.

pub mod backlog;
pub mod baskets;
pub mod batches;
pub mod clocks;
pub mod counters;
pub mod damage;
pub mod details;
pub mod devices;
pub mod durable;
pub mod histories;
pub mod holds;
pub mod journal;
pub mod keys;
pub mod leases;
pub mod model;
pub mod names;
pub mod numbers;
pub mod operations;
pub mod pools;
pub mod sales_histories;
pub mod settings;
pub mod shared;
pub mod sources;
mod steps;
pub mod stock;
pub mod suspension;
pub mod transactions;

use std::{
    fmt::Debug, ops::ControlFlow, panic::resume_unwind, sync::Barrier, thread, time::Duration,
};

use tallymark_core::{
    CounterStore, HoldItem, HoldState, HoldStore, Outcome, Refusal, Reply, Stock, StoreError,
};

use crate::Fixture;

const MINUTE: Duration = Duration::from_secs(60);

/// Starts `callers` threads at once, each with a handle from `open` and its index.
fn race_with<H, T: Send>(
    open: impl Fn() -> H + Sync,
    callers: usize,
    work: impl Fn(&mut H, usize) -> T + Sync,
) -> Vec<T> {
    let (start, open, work) = (&Barrier::new(callers), &open, &work);
    thread::scope(|scope| {
        let caller = |index| {
            scope.spawn(move || {
                // A handle that fails to open must not leave the others waiting for ever.
                let handle = std::panic::catch_unwind(std::panic::AssertUnwindSafe(open));
                start.wait();
                work(&mut handle.unwrap_or_else(|panic| resume_unwind(panic)), index)
            })
        };
        let running: Vec<_> = (0..callers).map(caller).collect();
        let joined = running.into_iter().map(|thread| thread.join());
        joined.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// A refusal is an answer, and any other error fails the check.
#[track_caller]
fn answered<T, E: Debug>(outcome: Result<T, StoreError<E>>) -> Result<T, Refusal> {
    match outcome {
        Ok(value) => Ok(value),
        Err(StoreError::Refused(refusal)) => Err(refusal),
        Err(StoreError::Store(error)) => panic!("the store failed: {error:?}"),
    }
}

/// A reply without a hold's time or a number's date, so that stores with different clocks can be compared.
fn timeless(reply: Reply) -> String {
    match reply.outcome {
        Outcome::Hold(hold) => {
            format!("{:?}", (hold.state(), hold.due().is_some(), hold.revision(), reply.changed))
        }
        Outcome::Number(number) => format!("number {:?}", (number.value, reply.changed)),
        _ => format!("{reply:?}"),
    }
}

#[track_caller]
fn refusal<T: Debug, E: Debug>(outcome: Result<T, StoreError<E>>) -> Refusal {
    match outcome {
        Err(StoreError::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

fn figures(stock: Stock) -> [u64; 3] {
    [stock.available(), stock.reserved(), stock.completed()]
}

fn all_counters(store: &mut impl CounterStore<Error: Debug>) -> Vec<(String, i64)> {
    let mut all = Vec::new();
    store.list_counters("", &mut |name, value| collect(&mut all, name, value)).unwrap();
    all
}

fn all_stocks(store: &mut impl CounterStore<Error: Debug>) -> Vec<(String, [u64; 3])> {
    let mut all = Vec::new();
    store.list_stocks("", &mut |name, stock| collect(&mut all, name, figures(stock))).unwrap();
    all
}

/// Each item is a name, its units, and those completed.
type Listed = (String, HoldState, Vec<(String, u64, u64)>);

fn all_holds(store: &mut impl HoldStore<Error: Debug>) -> Vec<Listed> {
    let mut all = Vec::new();
    let plain = |item: &HoldItem<&str>| (item.name.to_owned(), item.units, item.completed);
    let listed = store.list_holds("", &mut |key, hold, items| {
        all.push((key.to_owned(), hold.state(), items.iter().map(plain).collect()));
        ControlFlow::Continue(())
    });
    listed.map(|()| all).unwrap()
}

fn stocked<F: Fixture>(fixture: &F, stocks: &[(&str, u64)]) -> F::Store {
    let mut store = fixture.open();
    for (name, units) in stocks {
        store.init(name, *units, false).unwrap();
    }
    store
}

fn collect<T>(all: &mut Vec<(String, T)>, name: &str, state: T) -> ControlFlow<()> {
    all.push((name.to_owned(), state));
    ControlFlow::Continue(())
}
