//! The checks that every `CounterStore` must pass. A store's test file implements [`Fixture`] and
//! calls [`conformance!`], and [`durable_conformance!`] and [`shared_conformance!`] if they apply.
//! One with holds also implements [`HoldFixture`], for [`hold_conformance!`] and [`store_conformance!`].

#![expect(missing_docs, reason = "a check's name says what it shows")]

pub mod batches;
pub mod counters;
pub mod durable;
pub mod histories;
pub mod holds;
pub mod keys;
pub mod model;
pub mod names;
pub mod shared;
pub mod stock;

use std::{fmt::Debug, ops::ControlFlow, time::Duration};

use tallymark_core::{CounterStore, HoldItem, HoldState, HoldStore, Refusal, Stock, StoreError};

const MINUTE: Duration = Duration::from_secs(60);

/// An empty place to keep state, with room for 32 names.
pub trait Fixture: Default {
    /// The store under test.
    type Store: CounterStore<Error: Debug>;

    /// Opens the store. For a durable one, each call gives a new handle to the same state.
    fn open(&self) -> Self::Store;
}

/// The same with room for 32 holds, the default retention, and a clock that the test moves.
pub trait HoldFixture: Fixture<Store: HoldStore> {
    fn pass_time(&self, store: &mut Self::Store, time: Duration);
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

/// Declares the tests for any store with holds.
#[macro_export]
macro_rules! hold_conformance {
    ($fixture:ty) => {
        $crate::checks!($fixture:
            holds::a_basket_is_reserved_whole_or_not_at_all,
            holds::a_repeated_create_moves_nothing_and_other_items_are_refused,
            holds::a_hold_ends_once_and_leaves_its_neighbour_alone,
            holds::completing_a_part_releases_the_rest,
            holds::after_expiry_another_takes_the_last_unit_for_good,
            holds::every_kind_of_call_sees_an_expiry,
            holds::extending_only_postpones,
            holds::plain_calls_cannot_touch_held_units,
            holds::ended_holds_are_dropped_after_a_day_and_open_ones_never,
            holds::bad_holds_are_refused,
            holds::any_key_is_data_and_holds_are_listed_in_order,
            holds::a_restored_hold_takes_over_reserved_units,
            keys::a_keyed_change_is_applied_once_and_answered_alike,
            keys::a_key_serves_one_change_only,
            keys::a_call_that_changes_nothing_leaves_its_key_unused,
            keys::a_keyed_repeat_on_a_hold_reports_its_present_state,
            keys::keys_are_listed_restored_and_dropped_after_a_day,
            histories::units_are_conserved_and_completed_never_falls,
            histories::every_answer_is_the_cores,
        );
    };
}

/// Declares the further tests for a `tallymark::Store` with holds.
#[macro_export]
macro_rules! store_conformance {
    ($fixture:ty) => {
        $crate::checks!($fixture:
            shared::racing_repeats_are_applied_once,
            shared::of_a_racing_complete_and_release_one_wins,
            batches::a_batch_runs_in_order_and_a_refusal_stops_nothing,
            batches::a_batch_has_at_most_10000_operations,
            batches::a_batch_sees_its_own_holds_in_any_order_of_keys,
            batches::a_hold_can_have_1000_items,
            batches::one_call_sees_any_number_of_expiries,
            batches::tasks_and_threads_share_one_store,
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
