//! Which checks each group has.

/// Declares the tests of one group.
#[doc(hidden)]
#[macro_export]
macro_rules! __group {
    (basics: $fixture:ty) => {
        $crate::__tests!($fixture:
            counters::counts_from_zero_by_any_step,
            counters::last_used_only_moves_a_counter_onward,
            counters::every_i64_is_exact_and_overflow_is_refused,
            counters::a_deleted_counter_is_missing,
            stock::init_never_discards_units_in_use,
            stock::units_move_as_the_table_says,
            stock::a_missing_stock_is_refused,
            stock::the_total_is_bounded,
            stock::a_stocktake_counts_the_reserved_units_too,
            numbers::a_number_starts_again_when_the_text_around_it_changes,
            numbers::bad_patterns_are_refused,
            names::any_name_is_data,
            names::bad_names_are_refused,
            names::counters_and_stocks_have_separate_names,
            names::listings_are_sorted_and_can_be_paged,
            model::random_operations_match_the_model,
            names::a_name_that_is_too_long_fails_and_is_not_cut_short,
            operations::every_operation_on_counters_and_stock_is_the_cores,
        );
    };
    (durable: $fixture:ty) => {
        $crate::__tests!($fixture:
            durable::every_change_outlives_its_handle,
        );
    };
    (shared: $fixture:ty) => {
        $crate::__tests!($fixture:
            shared::racing_callers_get_every_value_once,
            shared::of_two_reserves_that_do_not_both_fit_one_succeeds,
            shared::a_refusal_does_not_fail_other_callers,
            shared::racing_deletes_lose_no_count,
        );
    };
    (holds: $fixture:ty) => {
        $crate::__tests!($fixture:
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
            baskets::a_change_is_whole_or_keeps_what_the_hold_had,
            baskets::a_late_repeat_of_the_create_is_still_a_repeat,
            baskets::of_two_changes_of_one_revision_only_one_is_applied,
            baskets::units_completed_so_far_stay_completed_however_it_ends,
            baskets::a_hold_cannot_go_below_what_is_completed,
            baskets::a_stocktake_leaves_open_holds_alone,
            keys::a_keyed_change_is_applied_once_and_answered_alike,
            keys::a_key_serves_one_change_only,
            keys::a_call_that_changes_nothing_leaves_its_key_unused,
            keys::a_keyed_repeat_on_a_hold_reports_its_present_state,
            keys::keys_are_listed_restored_and_dropped_after_a_day,
            histories::units_are_conserved_and_completed_never_falls,
            histories::every_answer_is_the_cores,
            operations::every_operation_is_the_cores,
        );
    };
    (batches: $fixture:ty) => {
        $crate::__tests!($fixture:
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
    (sales: $fixture:ty) => {
        $crate::__tests!($fixture:
            transactions::later_operations_see_earlier_ones,
            transactions::any_refusal_undoes_all_and_names_its_operation,
            transactions::a_repeat_on_a_hold_takes_no_second_number,
            transactions::a_repeat_under_its_key_gets_the_first_answers,
            transactions::an_expiry_that_it_reports_is_written,
            transactions::bad_transactions_are_refused,
            transactions::racing_sales_take_numbers_with_no_gaps,
            transactions::tasks_sell_and_a_postponed_one_is_not_forgotten,
            transactions::a_basket_that_needs_no_change_can_still_be_sold,
            transactions::a_stocktake_may_end_holds_while_suspended,
            transactions::a_suspended_store_takes_only_repairs,
            numbers::a_repeat_gives_the_first_text_after_midnight,
            numbers::time_zones_have_dates_of_their_own,
            details::a_hold_records_its_times_and_its_note,
            details::a_copy_of_a_hold_or_a_key_loses_nothing,
            backlog::every_call_is_right_while_many_holds_are_due,
            sales_histories::every_transaction_is_the_cores,
        );
    };
    (journal: $fixture:ty) => {
        $crate::__tests!($fixture:
            journal::each_change_has_an_entry_and_nothing_else_does,
            journal::a_stocks_entries_include_its_holds_and_their_expiry,
            journal::pages_go_either_way_and_give_each_entry_once,
            journal::trimmed_and_foreign_cursors_are_refused,
            journal::a_follower_sees_a_change_and_an_expiry,
            journal::a_snapshot_has_the_cursor_of_its_moment,
            journal::restored_entries_keep_their_cursors,
            settings::a_stores_own_retention_is_followed_by_every_handle,
            settings::the_journal_keeps_what_it_is_told_to,
            backlog::other_stocks_do_not_pay_for_an_expiry,
            sales_histories::the_journal_is_the_cores_and_replays_to_the_figures,
        );
    };
    (damage: $fixture:ty) => {
        $crate::__tests!($fixture:
            damage::a_damaged_entry_is_an_error_and_never_zero,
            damage::damage_fails_only_its_own_requests_in_a_batch,
            damage::listings_visit_the_sound_entries_and_then_report,
        );
    };
    (hold_damage: $fixture:ty) => {
        $crate::__tests!($fixture:
            damage::only_the_holds_on_a_damaged_stock_fail,
            damage::any_number_of_due_holds_on_a_damaged_stock_delay_no_other,
        );
    };
    (suspension: $fixture:ty) => {
        $crate::__tests!($fixture:
            suspension::only_reads_and_repairs_pass_until_it_is_resumed,
            suspension::a_moved_store_refuses_repairs_and_needs_force,
            suspension::racing_changes_of_the_status_are_all_kept,
            suspension::no_change_is_applied_once_it_has_moved,
        );
    };
    (hold_suspension: $fixture:ty) => {
        $crate::__tests!($fixture:
            suspension::no_hold_expires_until_it_is_resumed,
        );
    };
    (devices: $fixture:ty) => {
        $crate::__tests!($fixture:
            devices::units_are_lent_sold_and_taken_back,
            devices::only_reports_and_write_offs_change_a_lent_hold,
            devices::a_message_that_is_refused_changes_nothing,
            devices::an_operators_bad_input_is_refused,
            devices::a_wiped_device_gets_units_once_it_is_written_off,
            devices::a_device_takes_no_more_than_its_level,
            devices::a_suspended_store_books_reports_and_lends_nothing,
            devices::devices_and_buyers_race_for_the_last_units,
        );
    };
    (pool: $fixture:ty) => {
        $crate::__tests!($fixture:
            pools::any_text_is_stored_and_outlives_its_handle,
            pools::the_error_of_a_step_is_returned,
            pools::a_step_gets_the_stores_time,
            pools::the_pool_is_apart_from_the_tables,
            pools::racing_steps_are_atomic,
            pools::a_field_that_a_step_relies_on_cannot_change_under_it,
            pools::racing_hosts_and_leases_never_share_a_worker_id,
            pools::a_worker_id_that_gains_an_owner_is_never_leased_again,
        );
        $crate::__group!(leases: $crate::checks::pools::OnPool<$fixture>);
    };
    (leases: $fixture:ty) => {
        $crate::__tests!($fixture:
            leases::racing_clients_get_each_worker_id_once,
            leases::a_repeated_request_gets_the_same_lease,
            leases::a_renewed_lease_stays_with_its_holder,
            leases::the_next_lease_starts_after_a_released_one,
            leases::a_holder_that_was_replaced_cannot_renew_or_release,
            leases::another_layout_or_sid_offset_is_refused,
        );
        $crate::__group!(source: $crate::checks::leases::OnLeases<$fixture>);
        $crate::__group!(shared_source: $crate::checks::leases::OnLeases<$fixture>);
    };
    (source: $fixture:ty) => {
        $crate::__tests!($fixture:
            sources::the_next_window_starts_after_a_released_one,
            sources::a_window_outlives_its_source_and_a_clock_set_back,
            sources::a_stale_grant_cannot_extend_or_release,
            sources::extending_an_old_copy_of_a_grant_never_lowers_the_end,
            sources::no_history_makes_windows_overlap,
        );
    };
    (shared_source: $fixture:ty) => {
        $crate::__tests!($fixture:
            sources::racing_sources_never_share_a_window,
        );
    };
    (clock: $fixture:ty) => {
        $crate::__tests!($fixture:
            clocks::it_tells_the_true_time_or_says_that_it_does_not,
            clocks::it_counts_milliseconds,
            clocks::frequent_readings_lose_no_time,
        );
    };
    ($unknown:ident: $fixture:ty) => {
        compile_error!(concat!("there is no group of checks named ", stringify!($unknown)));
    };
}

/// Declares a test for each check, on a fixture of its own.
#[doc(hidden)]
#[macro_export]
macro_rules! __tests {
    ($fixture:ty: $($module:ident::$check:ident,)*) => {$(
        #[test]
        fn $check() {
            $crate::checks::$module::$check(&<$fixture as ::core::default::Default>::default());
        }
    )*};
}
