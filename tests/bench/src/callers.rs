//! Callers that race for a moment, on threads or as tasks.

use std::{
    sync::{Barrier, OnceLock},
    thread,
    time::{Duration, Instant},
};

use crate::report::median;

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(150);

/// The medians of several measurements, which take turns.
pub fn in_turns<const N: usize>(mut measure: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..ROUNDS).map(|_| measure.each_mut().map(|one| one())).collect();
    std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()))
}

/// Thousands of calls a second. Each thread has one of `callers`; the values must be consecutive.
pub fn on_threads<C: Send>(callers: &mut [C], next: impl Fn(&mut C) -> i64 + Sync) -> f64 {
    let (ready, started) = (Barrier::new(callers.len()), OnceLock::new());
    let count = |caller: &mut C| {
        ready.wait();
        let started = started.get_or_init(Instant::now);
        std::iter::from_fn(|| (started.elapsed() < ROUND).then(|| next(caller))).collect::<Vec<_>>()
    };
    let values = thread::scope(|scope| {
        let running: Vec<_> = callers.iter_mut().map(|one| scope.spawn(|| count(one))).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    rate(values, *started.get().unwrap())
}

/// As [`on_threads`], for tasks that count on `store`.
pub fn on_tasks(runtime: &tokio::runtime::Runtime, tasks: usize, store: &tallymark::Store) -> f64 {
    use tallymark::asynch::CounterStore;
    let started = Instant::now();
    let count = |mut store: tallymark::AsyncStore| async move {
        let mut values = Vec::new();
        while started.elapsed() < ROUND {
            values.push(store.next("bench").await.unwrap());
        }
        values
    };
    let running: Vec<_> = (0..tasks).map(|_| runtime.spawn(count(store.clone().into()))).collect();
    rate(running.into_iter().flat_map(|task| runtime.block_on(task).unwrap()).collect(), started)
}

fn rate(mut values: Vec<i64>, started: Instant) -> f64 {
    let seconds = started.elapsed().as_secs_f64();
    values.sort_unstable();
    assert!(values.is_sorted_by(|a, b| a + 1 == *b), "a value was repeated or skipped");
    values.len() as f64 / seconds / 1e3
}
