//! The provided methods of both traits, written once.

use tallymark_core::{Refusal, Reply, StoreError};

use crate::{Answer, Error};

pub(super) type Done<T> = Result<T, StoreError<Error>>;

/// `$call` makes a method from a signature, the request to send, and what reads its answer.
macro_rules! provided_methods {
    ($call:ident) => {
        /// Has one change applied at most once: `store.with_key("order-17").next("invoice")`.
        fn with_key<'a>(&'a self, key: &'a str) -> SharedKeyed<'a, Self> where Self: Sized {
            SharedKeyed { store: self, key: Some(key), note: None }
        }

        /// Gives one change a note of up to 200 bytes, which the journal keeps.
        fn with_note<'a>(&'a self, note: &'a str) -> SharedKeyed<'a, Self> where Self: Sized {
            SharedKeyed { store: self, key: None, note: Some(note) }
        }

        $call!(CounterStore::next(name: &str) -> i64,
            Request::counter(name, CounterOp::NEXT), must, Reply::counter);
        $call!(CounterStore::next_by(name: &str, step: i64, last_used: Option<i64>) -> i64,
            Request::counter(name, CounterOp::Next { step, last_used }), must, Reply::counter);
        $call!(CounterStore::next_number<'p>(pattern: &'p str, day: Day<'_>) -> NumberText<'p>,
            Request::number(pattern, day), must, |it| it.number(pattern));
        $call!(CounterStore::counter(name: &str) -> Option<i64>,
            Request::counter(name, CounterOp::Get), if_present, Reply::counter);
        $call!(CounterStore::set_counter(name: &str, value: i64) -> (),
            Request::counter(name, CounterOp::Set(value)), must, |it| it.counter().map(drop));
        $call!(CounterStore::delete_counter(name: &str) -> Option<i64>,
            Request::counter(name, CounterOp::Delete), if_present, Reply::counter);

        $call!(CounterStore::init(name: &str, units: u64, reset: bool) -> Stock,
            Request::stock(name, if reset { StockOp::Reset(units) } else { StockOp::Init(units) }),
            must, figures);
        $call!(CounterStore::stock(name: &str) -> Option<Stock>,
            Request::stock(name, StockOp::Get), if_present, figures);
        $call!(CounterStore::reserve(name: &str, units: u64) -> u64,
            Request::stock(name, StockOp::Reserve(units)), must, moved);
        $call!(CounterStore::reserve_partial(name: &str, units: u64) -> u64,
            Request::stock(name, StockOp::ReservePartial(units)), must, moved);
        $call!(CounterStore::complete(name: &str, units: u64) -> Stock,
            Request::stock(name, StockOp::Complete(units)), must, figures);
        $call!(CounterStore::release(name: &str, units: u64) -> Stock,
            Request::stock(name, StockOp::Release(units)), must, figures);
        $call!(CounterStore::restock(name: &str, units: u64) -> Stock,
            Request::stock(name, StockOp::Restock(units)), must, figures);
        $call!(CounterStore::withdraw(name: &str, units: u64) -> u64,
            Request::stock(name, StockOp::Withdraw(units)), must, moved);
        $call!(CounterStore::count_stock(name: &str, units: u64) -> Stock,
            Request::stock(name, StockOp::Count(units)), must, figures);
        $call!(CounterStore::delete_stock(name: &str) -> Option<Stock>,
            Request::stock(name, StockOp::Delete), if_present, figures);

        $call!(HoldStore::create_hold(key: &str, items: &[(&str, u64)], ttl: Option<Duration>) -> HoldOutcome,
            Request::hold(key, HoldOp::Create { items, ttl }), must, Reply::hold);
        $call!(HoldStore::complete_hold(key: &str) -> HoldOutcome,
            Request::hold(key, HoldOp::Complete), must, Reply::hold);
        $call!(HoldStore::complete_hold_in_part(key: &str, items: &[(&str, u64)]) -> HoldOutcome,
            Request::hold(key, HoldOp::CompletePart(items)), must, Reply::hold);
        $call!(HoldStore::complete_hold_so_far(key: &str, items: &[(&str, u64)]) -> HoldOutcome,
            Request::hold(key, HoldOp::CompleteSoFar(items)), must, Reply::hold);
        $call!(HoldStore::change_hold(key: &str, items: &[(&str, u64)], revision: Option<u32>) -> HoldOutcome,
            Request::hold(key, HoldOp::Change { items, revision }), must, Reply::hold);
        $call!(HoldStore::release_hold(key: &str) -> HoldOutcome,
            Request::hold(key, HoldOp::Release), must, Reply::hold);
        $call!(HoldStore::extend_hold(key: &str, ttl: Duration) -> HoldOutcome,
            Request::hold(key, HoldOp::Extend(ttl)), must, Reply::hold);
        $call!(HoldStore::hold(key: &str) -> Option<Hold>,
            Request::hold(key, HoldOp::Get), if_present, |it| Ok(it.hold()?.hold));
    };
}
pub(super) use provided_methods;

/// What the methods name, for the modules in which they are expanded.
pub(super) mod names {
    pub use std::time::Duration;

    pub use tallymark_core::{
        CounterOp, Day, Hold, HoldOp, HoldOutcome, NumberText, Reply, Request, Stock, StockOp,
    };
}

pub(super) fn must<T>(answer: Answer, read: impl FnOnce(Reply) -> Result<T, Refusal>) -> Done<T> {
    Ok(read(answer?)?)
}

pub(super) fn if_present<T>(
    answer: Answer,
    read: impl FnOnce(Reply) -> Result<T, Refusal>,
) -> Done<Option<T>> {
    match answer {
        Err(StoreError::Refused(Refusal::NoCounter | Refusal::NoStock | Refusal::NoHold)) => {
            Ok(None)
        }
        answer => must(answer, read).map(Some),
    }
}

pub(super) fn figures(reply: Reply) -> Result<names::Stock, Refusal> {
    Ok(reply.stock()?.stock)
}

pub(super) fn moved(reply: Reply) -> Result<u64, Refusal> {
    Ok(reply.stock()?.moved)
}
