//! The checks that every `CounterStore` must pass. A store's test file implements [`Fixture`] and
//! calls [`conformance!`], and [`durable_conformance!`] and [`shared_conformance!`] if they apply.

#![expect(missing_docs, reason = "a check's name says what it shows")]

pub mod counters;
pub mod durable;
pub mod model;
pub mod names;
pub mod shared;
pub mod stock;

use std::{fmt::Debug, ops::ControlFlow};

use tallymark_core::{CounterStore, Refusal, Stock, StoreError};

/// An empty place to keep state, with room for 32 names.
pub trait Fixture: Default {
    /// The store under test.
    type Store: CounterStore<Error: Debug>;

    /// Opens the store. For a durable one, each call gives a new handle to the same state.
    fn open(&self) -> Self::Store;
}

/// Declares the tests for any store.
#[macro_export]
macro_rules! conformance {
    ($fixture:ty) => {
        $crate::checks!($fixture:
            counters::counts_from_zero_by_any_step,
            counters::last_used_only_moves_a_counter_onward,
            counters::every_i64_is_exact_and_overflow_is_refused,
            counters::a_deleted_counter_is_missing,
            stock::init_never_discards_units_in_use,
            stock::units_move_as_the_table_says,
            stock::a_missing_stock_is_refused,
            stock::the_total_is_bounded,
            names::any_name_is_data,
            names::bad_names_are_refused,
            names::counters_and_stocks_have_separate_names,
            names::listings_are_sorted_and_can_be_paged,
            model::random_operations_match_the_model,
        );
    };
}

/// Declares the tests for a store that outlives its handle.
#[macro_export]
macro_rules! durable_conformance {
    ($fixture:ty) => {
        $crate::checks!($fixture: durable::every_change_outlives_its_handle,);
    };
}

/// Declares the tests for a store with several handles open at once.
#[macro_export]
macro_rules! shared_conformance {
    ($fixture:ty) => {
        $crate::checks!($fixture:
            shared::racing_callers_get_every_value_once,
            shared::of_two_reserves_that_do_not_both_fit_one_succeeds,
            shared::a_refusal_does_not_fail_other_callers,
            shared::racing_deletes_lose_no_count,
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! checks {
    ($fixture:ty: $($module:ident::$check:ident,)*) => {$(
        #[test]
        fn $check() {
            $crate::$module::$check(&<$fixture>::default());
        }
    )*};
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

fn collect<T>(all: &mut Vec<(String, T)>, name: &str, state: T) -> ControlFlow<()> {
    all.push((name.to_owned(), state));
    ControlFlow::Continue(())
}
