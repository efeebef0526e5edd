//! Walks the core's table of operations, so that a new one fails here until the store has it.

use std::time::Duration;

use tallymark_core::{
    CounterOp, CounterStore, Day, Hold, HoldDetails, HoldItem, HoldOp, HoldState, HoldStore,
    KeyRecord, MemoryStore, Name, Op, Outcome, Reply, Request, Stock, StockOp, StoreError,
    UnixMillis,
    table::{Arguments, BadArguments, OpView, OutcomeView, Param, ReplyKind, Verb},
};

use super::{MINUTE, answered, timeless};
use crate::{Fixture, TimedFixture};

type Core = MemoryStore<4, 16, 8>;

/// The stock that the samples' holds are on.
const ITEM: &str = "item";
const FAR_FUTURE: UnixMillis = UnixMillis(1 << 50);
const PAST_THE_RETENTION: Duration = Duration::from_hours(25);

pub fn every_operation_on_counters_and_stock_is_the_cores(fixture: &impl Fixture) {
    let send = |store: &mut _, request: Request<'_>| {
        let name = Name::new(request.name).unwrap();
        match OpView::of(request.op) {
            _ if request.key.is_some() => None,
            OpView::Counter(op) => Some(
                CounterStore::apply_counter(store, name, op).map(|it| Reply::to_counter_op(op, it)),
            ),
            OpView::Stock(op) => Some(
                CounterStore::apply_stock(store, name, op).map(|it| Reply::to_stock_op(op, it)),
            ),
            OpView::Number(day @ (Day::Today | Day::On(_))) => {
                let text = CounterStore::next_number(store, request.name, day);
                Some(text.map(|it| Reply::new(Outcome::Number(it.number()), true)))
            }
            OpView::Hold(_) | OpView::Number(_) | OpView::Key => None,
        }
    };
    walk(fixture.open(), send, |_, _| {});
}

pub fn every_operation_is_the_cores(fixture: &impl TimedFixture) {
    walk(
        fixture.open(),
        |store, request| Some(store.apply_request(request)),
        |store, time| fixture.pass_time(store, time),
    );
}

/// `send` gives `None` for a request that this kind of store has no way to take.
fn walk<S: CounterStore<Error: std::fmt::Debug>>(
    mut store: S,
    send: impl Fn(&mut S, Request<'_>) -> Option<Result<Reply, StoreError<S::Error>>>,
    pass_time: impl Fn(&mut S, Duration),
) {
    for (number, &verb) in Verb::ALL.iter().enumerate() {
        let mut answers = Vec::new();
        for (case, (op, is_present, key)) in cases(verb).into_iter().enumerate() {
            // Any name is data, and this one is a pattern too.
            let (name, mut core) = (format!("{number}.{case}{{N}}"), Core::new());
            let mut request = Request::new(&name, op);
            request.key = key;
            let compare = |store: &mut S, core: &mut Core, step: Request<'_>| {
                let found = send(store, step)?;
                let context = format!("{}: {step:?}, in the case {request:?}", verb.spec().name);
                assert!(!matches!(found, Err(StoreError::Store(_))), "{context}: {found:?}");
                let (found, expected) = (answered(found), answered(core.apply_request(step)));
                assert_eq!(found.map(timeless), expected.map(timeless), "{context}");
                Some(found)
            };
            for step in set_up(&name, is_present) {
                compare(&mut store, &mut core, step);
            }
            answers.extend(compare(&mut store, &mut core, request));
            // Before the repeat, so that a clock that runs and one that stands still decide alike.
            pass_time(&mut store, MINUTE);
            core.set_time(UnixMillis(MINUTE.as_millis() as u64));
            answers.extend(compare(&mut store, &mut core, request));
            for step in read_and_clear(&name, key) {
                compare(&mut store, &mut core, step);
            }
            pass_time(&mut store, PAST_THE_RETENTION);
        }
        let has_applied = answers.is_empty() || answers.iter().any(Result::is_ok);
        assert!(has_applied, "every case of {verb:?} is refused, so the kit needs another");
        for reply in answers.into_iter().flatten() {
            assert!(is_of_kind(reply.outcome, verb.spec().reply), "{verb:?} gave {reply:?}");
        }
    }
}

/// Each choice of optional arguments, on a present and a missing name, with and without a request key.
fn cases(verb: Verb) -> Vec<(Op<'static>, bool, Option<&'static str>)> {
    let (params, mut cases) = (verb.spec().params, Vec::new());
    for chosen in 0..1u32 << params.len() {
        let mut arguments = Arguments::NONE;
        for (_, &param) in params.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1) {
            give_sample(&mut arguments, param);
        }
        match verb.with(&arguments) {
            Ok(op) => {
                for is_present in [false, true] {
                    cases.extend([None, Some("key")].map(|key| (op, is_present, key)));
                }
            }
            Err(BadArguments::Missing(_) | BadArguments::DateAndTimeZone) => {}
            Err(other) => panic!("the table is wrong about {verb:?}: {other}"),
        }
    }
    assert!(!cases.is_empty(), "the table leaves out an argument that {verb:?} needs");
    cases
}

/// Each sample gives another answer than leaving it out does, after [`set_up`].
fn give_sample(arguments: &mut Arguments<'static>, param: Param) {
    match param {
        Param::Step => arguments.step = Some(5),
        Param::LastUsed => arguments.last_used = Some(100),
        Param::Value => arguments.value = Some(-7),
        Param::Units => arguments.units = Some(4),
        Param::Partial => arguments.partial = Some(true),
        Param::Reset => arguments.reset = Some(true),
        Param::Items => arguments.items = Some(&[(ITEM, 1)]),
        Param::Ttl => arguments.ttl = Some(MINUTE * 20),
        Param::Stock => arguments.stock = Some(Stock::new(8, 7, 6).unwrap()),
        Param::Hold => {
            let items = &[HoldItem { name: ITEM, units: 2, completed: 0 }];
            arguments.hold =
                Some((Hold::new(HoldState::Open, Some(FAR_FUTURE)), items, HoldDetails::NONE));
        }
        Param::Record => {
            arguments.record = Some((KeyRecord::new(17, Outcome::Counter(9), FAR_FUTURE), &[]));
        }
        Param::Revision => arguments.revision = Some(1),
        Param::KeepOpen => arguments.keep_open = Some(true),
        Param::Date => arguments.date = "2026-11-30".parse().ok(),
        Param::TimeZone => arguments.time_zone = Some("No/Such_Zone"),
    }
}

/// A name that is present is a counter, a stock, an open hold and a request key all at once.
fn set_up(name: &str, is_present: bool) -> Vec<Request<'_>> {
    let stock = |name, available| {
        Request::stock(name, StockOp::Create(Stock::new(available, 4, 1).unwrap()))
    };
    let present = [
        Request::counter(name, CounterOp::Set(40)),
        Request::counter(name, CounterOp::Set(41)).with_key(name),
        stock(name, 2),
        Request::hold(name, HoldOp::Create { items: &[(ITEM, 2)], ttl: Some(MINUTE * 10) }),
    ];
    [stock(ITEM, 9)].into_iter().chain(present.into_iter().filter(|_| is_present)).collect()
}

/// The answers show all that a case has left behind.
fn read_and_clear<'a>(name: &'a str, key: Option<&'a str>) -> Vec<Request<'a>> {
    let mut steps = vec![
        Request::new(name, Op::GetKey),
        Request::stock(ITEM, StockOp::Get),
        Request::hold(name, HoldOp::Get),
        Request::hold(name, HoldOp::Release),
        Request::counter(name, CounterOp::Delete),
        Request::stock(name, StockOp::Delete),
        Request::stock(ITEM, StockOp::Delete),
    ];
    steps.extend(key.map(|key| Request::new(key, Op::GetKey)));
    steps
}

fn is_of_kind(outcome: Outcome, kind: ReplyKind) -> bool {
    let outcome = OutcomeView::of(outcome);
    match kind {
        ReplyKind::Counter => matches!(outcome, OutcomeView::Counter(_)),
        ReplyKind::Stock => matches!(outcome, OutcomeView::Stock(_)),
        ReplyKind::Hold => matches!(outcome, OutcomeView::Hold(_)),
        ReplyKind::Number => matches!(outcome, OutcomeView::Number(_)),
        ReplyKind::Done => matches!(outcome, OutcomeView::Done),
        ReplyKind::Recorded => !matches!(outcome, OutcomeView::Hold(_)),
    }
}
