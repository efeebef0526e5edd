//! Seeded histories of holds, keys, plain calls and passing time.

use std::collections::BTreeMap;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use tallymark_core::{
    CounterOp, CounterStore, HoldOp, HoldState, HoldStore, MemoryStore, Refusal, Reply, Request,
    Stock, StockOp, UnixMillis,
};

use super::{MINUTE, all_holds, all_stocks, answered, model, stocked, timeless};
use crate::TimedFixture;

const STOCKS: [(&str, u64); 3] = [("a", 40), ("b", 10), ("c", 3)];

/// Time passes in multiples of 7 minutes, which no deadline is, so a real clock decides alike.
const TICK_MINUTES: u32 = 7;

#[derive(Clone, Debug)]
enum Step {
    Pass(u32),
    Counter(CounterOp),
    Stock(&'static str, StockOp),
    Create(String, Vec<(&'static str, u64)>, Option<u32>),
    CompletePart(String, Vec<(&'static str, u64)>),
    Hold(String, HoldOp<'static>),
}

impl Step {
    fn request(&self) -> Option<Request<'_>> {
        Some(match self {
            Self::Pass(_) => return None,
            Self::Counter(op) => Request::counter("n", *op),
            Self::Stock(name, op) => Request::stock(name, *op),
            Self::Create(key, items, ticks) => {
                Request::hold(key, HoldOp::Create { items, ttl: ticks.map(ttl) })
            }
            Self::CompletePart(key, items) => Request::hold(key, HoldOp::CompletePart(items)),
            Self::Hold(key, op) => Request::hold(key, *op),
        })
    }
}

fn ttl(ticks: u32) -> std::time::Duration {
    MINUTE * (ticks * TICK_MINUTES + 3)
}

/// Steps with their request keys. Many come twice.
fn history(stock_ops: impl Strategy<Value = StockOp>) -> Vec<(Step, Option<String>)> {
    let name = || proptest::sample::select(STOCKS.map(|(name, _)| name).to_vec());
    let items = |least| proptest::collection::vec((name(), least..4u64), 1..3);
    let key = || "[a-l]";
    let on_hold = prop_oneof![
        Just(HoldOp::Get),
        Just(HoldOp::Complete),
        Just(HoldOp::Release),
        (0..4u32).prop_map(|ticks| HoldOp::Extend(ttl(ticks))),
    ];
    let step = prop_oneof![
        3 => prop_oneof![3 => 1..3u32, 1 => Just(210)].prop_map(Step::Pass),
        2 => model::counter_ops().prop_map(Step::Counter),
        6 => (name(), stock_ops).prop_map(|(name, op)| Step::Stock(name, op)),
        8 => (key(), items(1), proptest::option::of(0..4u32)).prop_map(|(key, items, ttl)| Step::Create(key, items, ttl)),
        3 => (key(), items(0)).prop_map(|(key, items)| Step::CompletePart(key, items)),
        8 => (key(), on_hold).prop_map(|(key, op)| Step::Hold(key, op)),
    ];
    let steps = (step, proptest::option::weighted(0.3, "[0-9]"), 1..3usize);
    let steps = proptest::collection::vec(steps, 2500).new_tree(&mut TestRunner::deterministic());
    let repeated = |(step, key, times)| std::iter::repeat_n((step, key), times);
    steps.unwrap().current().into_iter().flat_map(repeated).collect()
}

fn send<S: HoldStore<Error: std::fmt::Debug>>(
    store: &mut S,
    request: Request<'_>,
    key: &Option<String>,
) -> Result<Reply, Refusal> {
    let request = key.as_deref().map_or(request, |key| request.with_key(key));
    answered(store.apply_request(request))
}

/// The books are kept from the replies alone, with none of the core's arithmetic.
pub fn units_are_conserved_and_completed_never_falls(fixture: &impl TimedFixture) {
    use StockOp::*;
    let moves = (0..6usize, 0..5u64).prop_map(|(kind, n)| {
        [Reserve(n), ReservePartial(n), Complete(n), Release(n), Restock(n), Withdraw(n / 4)][kind]
    });
    let mut store = stocked(fixture, &STOCKS);
    // For each stock: all of its units, those reserved outside holds, and those completed.
    let mut books = BTreeMap::from(STOCKS.map(|(name, units)| (name.to_owned(), [units, 0, 0])));
    let (mut states, mut endings) = (BTreeMap::new(), BTreeMap::new());
    for (step, key) in history(moves) {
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
            let was = before.get(&key).copied().unwrap_or(HoldState::Open);
            assert!(was == state || was == HoldState::Open, "{key} went from {was} to {state}");
            *endings.entry(state.name()).or_insert(0) += u32::from(was != state);
            for (name, units, completed) in items {
                books.get_mut(&name).unwrap()[2] += if was == state { 0 } else { completed };
                *held.entry(name).or_default() += if state == HoldState::Open { units } else { 0 };
            }
            states.insert(key, state);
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

pub fn every_answer_is_the_cores(fixture: &impl TimedFixture) {
    let figures = (0..9u64, 0..3u64, 0..3u64).prop_map(|(a, r, c)| Stock::new(a, r, c).unwrap());
    let any_op = prop_oneof![
        9 => model::stock_ops(),
        1 => figures.clone().prop_map(StockOp::Create),
        1 => figures.prop_map(StockOp::Set),
    ];
    let (mut store, mut core, mut now) =
        (fixture.open(), MemoryStore::<8, 8, 16>::new(), UnixMillis(0));
    for (step, key) in history(any_op) {
        if let Step::Pass(ticks) = step {
            let time = MINUTE * TICK_MINUTES * ticks;
            fixture.pass_time(&mut store, time);
            now = now.plus(time.as_millis() as u64);
            core.set_time(now);
            // An expired hold is kept from when the store notices, which the core does at once.
            store.stock("a").unwrap();
        } else if let Some(request) = step.request() {
            let (found, expected) =
                (send(&mut store, request, &key), send(&mut core, request, &key));
            assert_eq!(found.map(timeless), expected.map(timeless), "{step:?} {key:?}");
        }
    }
    assert_eq!(all_holds(&mut store), all_holds(&mut core));
    assert_eq!(all_stocks(&mut store), all_stocks(&mut core));
}
