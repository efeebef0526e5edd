//! A seeded run against a model that shares no arithmetic with the core.

use std::collections::BTreeMap;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use tallymark_core::{CounterOp, CounterStore, Name, StockOp};

use super::{all_counters, all_stocks, answered, figures};
use crate::Fixture;

const MAX_UNITS: i128 = (1 << 53) - 1;

pub fn random_operations_match_the_model(fixture: &impl Fixture) {
    let steps = proptest::collection::vec(("[abc]", counter_ops(), stock_ops()), 1500);
    let steps = steps.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let (mut store, mut counters, mut stocks) = (fixture.open(), BTreeMap::new(), BTreeMap::new());
    for (text, counter_op, stock_op) in steps {
        let name = Name::new(&text).unwrap();
        let value = answered(store.apply_counter(name, counter_op)).ok();
        assert_eq!(value, count(&mut counters, &text, counter_op), "{counter_op:?}");
        let done = answered(store.apply_stock(name, stock_op)).ok();
        let done = done.map(|done| (done.moved, figures(done.stock)));
        assert_eq!(done, trade(&mut stocks, &text, stock_op), "{stock_op:?}");
    }
    assert_eq!(all_counters(&mut store), Vec::from_iter(counters));
    assert_eq!(all_stocks(&mut store), Vec::from_iter(stocks));
}

pub(crate) fn counter_ops() -> impl Strategy<Value = CounterOp> {
    let value =
        || prop_oneof![4 => -3..4i64, 1 => any::<i64>(), 1 => Just(i64::MAX), 1 => Just(i64::MIN)];
    let next = (value(), proptest::option::of(value()));
    prop_oneof![
        6 => next.prop_map(|(step, last_used)| CounterOp::Next { step, last_used }),
        1 => value().prop_map(CounterOp::Set),
        1 => value().prop_map(CounterOp::Create),
        1 => Just(CounterOp::Get),
        1 => Just(CounterOp::Delete),
    ]
}

pub(crate) fn stock_ops() -> impl Strategy<Value = StockOp> {
    use StockOp::*;
    let units = prop_oneof![9 => 0..8u64, 1 => (1u64 << 53) - 8..(1 << 53) + 2];
    (0..11usize, units).prop_map(|(kind, n)| {
        [
            Get,
            Init(n),
            Reset(n),
            Reserve(n),
            ReservePartial(n),
            Complete(n),
            Release(n),
            Restock(n),
            Withdraw(n),
            Count(n),
            Delete,
        ][kind]
    })
}

fn count(counters: &mut BTreeMap<String, i64>, name: &str, op: CounterOp) -> Option<i64> {
    let stored = counters.get(name).copied();
    let value = match op {
        CounterOp::Get => stored?,
        CounterOp::Set(value) => value,
        CounterOp::Create(value) if stored.is_none() => value,
        CounterOp::Delete => return counters.remove(name),
        CounterOp::Next { step, last_used } if step != 0 => {
            let starts = stored.into_iter().chain(last_used).map(i128::from);
            let furthest = starts.max_by_key(|start| start * i128::from(step.signum()));
            (furthest.unwrap_or(0) + i128::from(step)).try_into().ok()?
        }
        _ => return None,
    };
    counters.insert(name.to_owned(), value);
    Some(value)
}

fn trade(
    stocks: &mut BTreeMap<String, [u64; 3]>,
    name: &str,
    op: StockOp,
) -> Option<(u64, [u64; 3])> {
    let stored = stocks.get(name).copied();
    let before = match (op, stored) {
        (StockOp::Init(_), None) | (StockOp::Reset(_), None | Some([_, 0, 0])) => [0; 3],
        (StockOp::Init(_) | StockOp::Reset(_), _) => return None,
        _ => stored?,
    };
    let (asked, moved, direction) = match op {
        StockOp::Delete => return Some((0, stocks.remove(name)?)),
        StockOp::Init(n) | StockOp::Reset(n) | StockOp::Restock(n) => (n, n, [1, 0, 0]),
        StockOp::Reserve(n) => (n, if n <= before[0] { n } else { 0 }, [-1, 1, 0]),
        StockOp::ReservePartial(n) => (n, n.min(before[0]), [-1, 1, 0]),
        StockOp::Complete(n) => (n, n, [0, -1, 1]),
        StockOp::Release(n) => (n, n, [1, -1, 0]),
        StockOp::Withdraw(n) => (n, n.min(before[0]), [-1, 0, 0]),
        StockOp::Count(n) => {
            let unsold = before[0] + before[1];
            (n, n.abs_diff(unsold), [if n < unsold { -1 } else { 1 }, 0, 0])
        }
        _ => (0, 0, [0; 3]),
    };
    let after = [0, 1, 2].map(|at| i128::from(before[at]) + i128::from(moved) * direction[at]);
    let bounded = i128::from(asked).max(after.iter().sum()) <= MAX_UNITS;
    let after =
        (bounded && after.iter().all(|&units| units >= 0)).then(|| after.map(|n| n as u64))?;
    stocks.insert(name.to_owned(), after);
    Some((moved, after))
}
