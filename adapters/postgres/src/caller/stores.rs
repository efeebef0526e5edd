//! The traits of a store, on the caller's transaction.

use std::{fmt, ops::ControlFlow};

use tallymark_core::{
    CounterOp, Day, Hold, HoldItem, KeyRecord, Name, NumberText, Reply, Request, Stock, StockOp,
    StockOutcome, StoreError, Transaction, TransactionError,
};
use tallymark_std::{
    Answer, Entry, Error,
    backend::{Call, CallAnswer, Span, Table},
};

use super::{
    AsyncSql, Sql, SqlError,
    sql::{Blocking, finish},
    steps::Steps,
};
use crate::step::garbled;

type Flow = ControlFlow<()>;
type Failure<E> = StoreError<SqlError<E>>;

/// A store inside an open transaction, from [`Schema::within`](crate::Schema::within). Its calls are
/// those of [`CounterStore`](tallymark_core::CounterStore) and [`HoldStore`](tallymark_core::HoldStore).
///
/// A value that it gives is final only once the transaction has committed.
pub struct InTransaction<S>(pub(super) Steps<Blocking<S>>);

/// The same as [`InTransaction`], with the traits of [`asynch`](tallymark_core::asynch). If one of its
/// futures is dropped, the change may have been made, so roll back.
pub struct AsyncInTransaction<S>(pub(super) Steps<S>);

macro_rules! blocking {
    ($steps:expr) => {
        finish($steps)
    };
}

macro_rules! awaited {
    ($steps:expr) => {
        $steps.await
    };
}

macro_rules! store {
    ($store:ident, [$($sql:tt)*], [$($traits:tt)*], $run:ident $(, $async:tt)?) => {
        impl<S: $($sql)*> $store<S> {
            /// As [`Store::batch`](tallymark_std::Store::batch).
            pub $($async)? fn batch(
                &mut self,
                requests: &[Request<'_>],
            ) -> Result<Vec<Answer>, SqlError<S::Error>> {
                $run!(self.0.batch(requests))
            }

            /// As [`Store::transaction`](tallymark_std::Store::transaction). If it is refused, none of
            /// its operations happens, and the database's transaction goes on.
            pub $($async)? fn transaction(
                &mut self,
                transaction: Transaction<'_>,
            ) -> Result<Vec<Reply>, TransactionError<SqlError<S::Error>>> {
                replies($run!(self.0.call(Call::Transaction(transaction))))
            }
        }

        impl<S: $($sql)*> $($traits)*::CounterStore for $store<S> {
            type Error = SqlError<S::Error>;

            $($async)? fn apply_counter(
                &mut self,
                name: Name<'_>,
                op: CounterOp,
            ) -> Result<i64, Failure<S::Error>> {
                Ok(only($run!(self.0.batch(&[Request::counter(name.as_str(), op)])))?.counter()?)
            }

            $($async)? fn apply_stock(
                &mut self,
                name: Name<'_>,
                op: StockOp,
            ) -> Result<StockOutcome, Failure<S::Error>> {
                Ok(only($run!(self.0.batch(&[Request::stock(name.as_str(), op)])))?.stock()?)
            }

            $($async)? fn next_number<'p>(
                &mut self,
                pattern: &'p str,
                day: Day<'_>,
            ) -> Result<NumberText<'p>, Failure<S::Error>> {
                Ok(only($run!(self.0.batch(&[Request::number(pattern, day)])))?.number(pattern)?)
            }

            $($async)? fn list_counters(
                &mut self,
                after: &str,
                visit: &mut dyn FnMut(&str, i64) -> Flow,
            ) -> Result<(), Self::Error> {
                $run!(self.0.list(Table::Counters, Span::After(after), &mut |it| it.visit_counter(visit)))
            }

            $($async)? fn list_stocks(
                &mut self,
                after: &str,
                visit: &mut dyn FnMut(&str, Stock) -> Flow,
            ) -> Result<(), Self::Error> {
                $run!(self.0.list(Table::Stocks, Span::After(after), &mut |it| it.visit_stock(visit)))
            }
        }

        impl<S: $($sql)*> $($traits)*::HoldStore for $store<S> {
            $($async)? fn apply_request(&mut self, request: Request<'_>) -> Result<Reply, Failure<S::Error>> {
                only($run!(self.0.batch(&[request])))
            }

            $($async)? fn read_hold(
                &mut self,
                key: &str,
                visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]),
            ) -> Result<(), Failure<S::Error>> {
                Request::hold(key, tallymark_core::HoldOp::Get).check()?;
                let visit = &mut |entry: Entry| {
                    entry.visit_hold(&mut *visit);
                    Flow::Break(())
                };
                $run!(self.0.list(Table::Holds, Span::Only(key), visit)).map_err(StoreError::Store)
            }

            $($async)? fn list_holds(
                &mut self,
                after: &str,
                visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> Flow,
            ) -> Result<(), Self::Error> {
                let visit = &mut |it: Entry| it.visit_hold(&mut *visit).unwrap_or(Flow::Continue(()));
                $run!(self.0.list(Table::Holds, Span::After(after), visit))
            }

            $($async)? fn list_keys(
                &mut self,
                after: &str,
                visit: &mut dyn FnMut(&str, KeyRecord) -> Flow,
            ) -> Result<(), Self::Error> {
                $run!(self.0.list(Table::Keys, Span::After(after), &mut |it| it.visit_key(visit)))
            }
        }

        impl<S> fmt::Debug for $store<S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($store)).field(&self.0.schema.name()).finish()
            }
        }
    };
}

store!(InTransaction, [Sql<Error: Send>], [tallymark_core], blocking);
store!(AsyncInTransaction, [AsyncSql], [tallymark_core::asynch], awaited, async);

fn only<E>(batch: Result<Vec<Answer>, SqlError<E>>) -> Result<Reply, Failure<E>> {
    let answer = batch.map_err(StoreError::Store)?.pop();
    answer.unwrap_or_else(|| Err(StoreError::Store(garbled()))).map_err(widen)
}

fn replies<E>(
    answer: Result<CallAnswer, SqlError<E>>,
) -> Result<Vec<Reply>, TransactionError<SqlError<E>>> {
    let CallAnswer::Transaction(answer) = answer.map_err(StoreError::Store)? else {
        return Err(StoreError::Store(garbled().into()).into());
    };
    answer.map_err(|error| {
        let mut wide = TransactionError::from(widen(error.cause));
        wide.operation = error.operation;
        wide
    })
}

fn widen<E>(cause: StoreError<Error>) -> Failure<E> {
    match cause {
        StoreError::Refused(refusal) => refusal.into(),
        StoreError::Store(error) => StoreError::Store(error.into()),
    }
}
