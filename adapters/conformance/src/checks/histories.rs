//! Seeded histories of holds, keys, plain calls and passing time.

use std::collections::BTreeMap;

use proptest::prelude::*;
use tallymark_core::{
    CounterStore, HoldState, HoldStore, MemoryStore, Refusal, Reply, Request, StockOp, UnixMillis,
};

use super::{
    MINUTE, all_holds, all_stocks, answered,
    steps::{STOCKS, Step, TICK_MINUTES, any_stock_op, history},
    stocked, timeless,
};
use crate::TimedFixture;

fn send<S: HoldStore<Error: std::fmt::Debug>>(
    store: &mut S,
    request: Request<'_>,
    key: &Option<String>,
) -> Result<Reply, Refusal> {
    let request = key.as_deref().map_or(request, |key| request.with_key(key));
    answered(store.apply_request(request))
}

/// The books are kept from the replies alone, with none of the core's arithmetic.
pub fn units_are_conserved_and_completed_never_falls<F: TimedFixture>(fixture: &F) {
    use StockOp::*;
    let moves = (0..6usize, 0..5u64).prop_map(|(kind, n)| {
        [Reserve(n), ReservePartial(n), Complete(n), Release(n), Restock(n), Withdraw(n / 4)][kind]
    });
    let mut store = stocked(fixture, &STOCKS);
    // For each stock: all of its units, those reserved outside holds, and those completed.
    let mut books = BTreeMap::from(STOCKS.map(|(name, units)| (name.to_owned(), [units, 0, 0])));
    let (mut states, mut endings) =
        (BTreeMap::<_, (_, Vec<(String, u64, u64)>)>::new(), BTreeMap::new());
    for (step, key) in history(F::HISTORY_LEN, moves) {
        let reply = step.request().map(|request| send(&mut store, request, &key));
        match (&step, reply) {
            (Step::Pass(ticks), _) => fixture.pass_time(&mut store, MINUTE * TICK_MINUTES * *ticks),
            (Step::Stock(name, op), Some(Ok(reply))) if reply.changed => {
                let (moved, [all, outside, completed]) =
                    (reply.stock().unwrap().moved, books.get_mut(*name).unwrap());
                match op {
                    Restock(_) => *all += moved,
                    Withdraw(_) => *all -= moved,
                    Release(_) => *outside -= moved,
                    Complete(_) => (*outside, *completed) = (*outside - moved, *completed + moved),
                    _ => *outside += moved,
                }
            }
            _ => {}
        }
        let (mut held, before) = (BTreeMap::<_, u64>::new(), std::mem::take(&mut states));
        for (key, state, items) in all_holds(&mut store) {
            let (was, had) = before.get(&key).cloned().unwrap_or((HoldState::Open, Vec::new()));
            assert!(was == state || was == HoldState::Open, "{key} went from {was} to {state}");
            *endings.entry(state.name()).or_insert(0) += u32::from(was != state);
            for (name, _, completed) in had {
                assert!(
                    completed == 0 || items.iter().any(|it| it.0 == name && it.2 >= completed),
                    "{key}"
                );
                books.get_mut(&name).unwrap()[2] -= completed;
            }
            for (name, units, completed) in items.clone() {
                books.get_mut(&name).unwrap()[2] += completed;
                *held.entry(name).or_default() +=
                    if state == HoldState::Open { units - completed } else { 0 };
            }
            states.insert(key, (state, items));
        }
        for (name, [available, reserved, completed]) in all_stocks(&mut store) {
            let outside = reserved - held.get(&name).unwrap_or(&0);
            assert_eq!(
                [available + reserved + completed, outside, completed],
                books[&name],
                "{step:?}"
            );
        }
    }
    assert!(
        ["completed", "released", "expired"].iter().all(|state| endings[state] > 10),
        "{endings:?}"
    );
}

pub fn every_answer_is_the_cores<F: TimedFixture>(fixture: &F) {
    let (mut store, mut core, mut now) =
        (fixture.open(), MemoryStore::<8, 16, 16>::new(), UnixMillis(0));
    for (step, key) in history(F::HISTORY_LEN, any_stock_op()) {
        if let Step::Pass(ticks) = step {
            let time = MINUTE * TICK_MINUTES * ticks;
            fixture.pass_time(&mut store, time);
            now = now.plus(time.as_millis() as u64);
            core.set_time(now);
            // An expired hold is kept from when the store notices, which the core does at once.
            store.stock("a").unwrap();
            all_holds(&mut store);
        } else if let Some(request) = step.request() {
            let (found, expected) =
                (send(&mut store, request, &key), send(&mut core, request, &key));
            assert_eq!(found.map(timeless), expected.map(timeless), "{step:?} {key:?}");
        }
    }
    assert_eq!(all_holds(&mut store), all_holds(&mut core));
    assert_eq!(all_stocks(&mut store), all_stocks(&mut core));
}
