//! The steps that seeded histories are made of.

use std::{collections::BTreeSet, time::Duration};

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use tallymark_core::{CounterOp, Date, Day, HoldOp, Request, Stock, StockOp};

use super::{MINUTE, model};

pub(super) const STOCKS: [(&str, u64); 3] = [("a", 40), ("b", 10), ("c", 3)];

/// Time passes in multiples of 7 minutes, which no deadline is, so a real clock decides alike.
pub(super) const TICK_MINUTES: u32 = 7;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Pass(u32),
    Counter(CounterOp),
    Stock(&'static str, StockOp),
    Create(String, Vec<(&'static str, u64)>, Option<u32>),
    CompletePart(String, Vec<(&'static str, u64)>),
    CompleteSoFar(String, Vec<(&'static str, u64)>),
    Change(String, Vec<(&'static str, u64)>, Option<u32>),
    Number(u32),
    Hold(String, HoldOp<'static>),
}

impl Step {
    pub fn request(&self) -> Option<Request<'_>> {
        Some(match self {
            Self::Pass(_) => return None,
            Self::Counter(op) => Request::counter("n", *op),
            Self::Stock(name, op) => Request::stock(name, *op),
            Self::Create(key, items, ticks) => {
                Request::hold(key, HoldOp::Create { items, ttl: ticks.map(ttl) })
            }
            Self::CompletePart(key, items) => Request::hold(key, HoldOp::CompletePart(items)),
            Self::CompleteSoFar(key, items) => Request::hold(key, HoldOp::CompleteSoFar(items)),
            Self::Change(key, items, revision) => {
                Request::hold(key, HoldOp::Change { items, revision: *revision })
            }
            Self::Number(month) => {
                Request::number("{MM}{N:2}", Day::On(Date::new(2026, *month, 1)?))
            }
            Self::Hold(key, op) => Request::hold(key, *op),
        })
    }
}

fn ttl(ticks: u32) -> Duration {
    MINUTE * (ticks * TICK_MINUTES + 3)
}

/// Steps with their request keys. Many come twice.
pub(super) fn history(
    len: usize,
    stock_ops: impl Strategy<Value = StockOp>,
) -> Vec<(Step, Option<String>)> {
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
        4 => (key(), items(0)).prop_map(|(key, items)| Step::CompleteSoFar(key, items)),
        5 => (key(), items(0), proptest::option::of(0..2u32)).prop_map(|(key, items, revision)| Step::Change(key, items, revision)),
        1 => (1..3u32).prop_map(Step::Number),
        8 => (key(), on_hold).prop_map(|(key, op)| Step::Hold(key, op)),
    ];
    let steps = (step, proptest::option::weighted(0.3, "[0-9]"), 1..3usize);
    let steps = proptest::collection::vec(steps, len).new_tree(&mut TestRunner::deterministic());
    let repeated = |(step, key, times)| std::iter::repeat_n((step, key), times);
    without_ties(steps.unwrap().current().into_iter().flat_map(repeated).collect())
}

/// Leaves out each extension to a deadline that its hold may have already, since it changes the hold
/// only on a clock that runs by itself.
fn without_ties(mut steps: Vec<(Step, Option<String>)>) -> Vec<(Step, Option<String>)> {
    let (mut now, mut deadlines) = (Duration::ZERO, BTreeSet::new());
    steps.retain(|(step, _)| {
        match step {
            Step::Pass(ticks) => now += MINUTE * TICK_MINUTES * *ticks,
            Step::Create(key, _, Some(ticks)) => {
                _ = deadlines.insert((key.clone(), now + ttl(*ticks)))
            }
            Step::Hold(key, HoldOp::Extend(ttl)) => {
                return deadlines.insert((key.clone(), now + *ttl));
            }
            _ => {}
        }
        true
    });
    steps
}

pub(super) fn any_stock_op() -> impl Strategy<Value = StockOp> {
    let figures = (0..9u64, 0..3u64, 0..3u64).prop_map(|(a, r, c)| Stock::new(a, r, c).unwrap());
    prop_oneof![
        9 => model::stock_ops(),
        1 => figures.clone().prop_map(StockOp::Create),
        1 => figures.prop_map(StockOp::Set),
    ]
}
