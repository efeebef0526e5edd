// Transactions, numbers, holds that change and refusals, on the store that the argument names.

#include "check.h"

static void numbers(const tallymark_store *store) {
    tallymark_number number, ahead;
    for (int repeat = 0; repeat < 2; repeat++) {
        OK(tallymark_number_next(store, "R-{YYYY}-{N:3}", "2026-11-30", NULL, "once", &number));
        SAME(number.text, "R-2026-001");
        SAME(number.date, "2026-11-30");
    }
    // These zones are 25 hours apart, so their dates always differ.
    OK(tallymark_number_next(store, "{N}", NULL, "Pacific/Pago_Pago", NULL, &number));
    OK(tallymark_number_next(store, "{N}", NULL, "Pacific/Kiritimati", NULL, &ahead));
    CHECK(strcmp(number.date, ahead.date) < 0 && ahead.value == 2);

    char longest[201] = "{N}";
    memset(longest + 3, 'x', 197);
    OK(tallymark_counter_set(store, longest, INT64_MIN, NULL));
    OK(tallymark_number_next(store, longest, NULL, NULL, NULL, &number));
    CHECK(strlen(number.text) == 20 + 197);

    FAILS(tallymark_number_next(store, "R", NULL, NULL, NULL, &number), INVALID_INPUT, "number_field_count");
    FAILS(tallymark_number_next(store, "{N}", NULL, "Mars/Gale", NULL, &number), INVALID_INPUT, "unknown_time_zone");
    FAILS(tallymark_number_next(store, "{N}", "2026-02-30", NULL, NULL, &number), INVALID_INPUT, "bad_date");
    INVALID(tallymark_number_next(store, "{N}", "2026-11-30", "UTC", NULL, &number));
    INVALID(tallymark_number_next(store, NULL, NULL, NULL, NULL, &number));
    INVALID(tallymark_number_next(store, "{N}", NULL, NULL, NULL, NULL));
    OK(tallymark_number_next(store, "{N}", NULL, NULL, NULL, &number));
    CHECK(number.value == 3);
}

static void baskets(const tallymark_store *store) {
    tallymark_item basket[] = {{"seats", 2}, {"parking", 2}};
    OK(tallymark_stock_init(store, "seats", 5, false, NULL));
    OK(tallymark_stock_init(store, "parking", 1, false, NULL));
    FAILS(tallymark_hold_create(store, "a", basket, 2, 60000, NULL, NULL), REFUSED, "too_few_available");
    SAME(tallymark_last_item_name(), "parking");
    CHECK(tallymark_last_item() == 1 && tallymark_last_units() == 1);
    CHECK(tallymark_last_operation() == -1 && tallymark_last_revision() == -1 && !tallymark_last_state());

    tallymark_store *noted;
    OK(tallymark_store_with_note(store, "web shop", &noted));
    OK(tallymark_hold_create(noted, "a", basket, 1, 60000, NULL, NULL));
    tallymark_store_free(noted);
    CHECK(tallymark_store_with_note(store, NULL, &noted) == TALLYMARK_INVALID_INPUT && !noted);

    tallymark_hold hold;
    uint32_t first = 0, revision;
    basket[1].units = 1;
    OK(tallymark_hold_change(store, "a", basket, 2, &first, NULL, &hold, &revision));
    CHECK(hold.changed && revision == 1);
    FAILS(tallymark_hold_change(store, "a", basket, 1, &first, NULL, NULL, NULL), REFUSED, "stale_revision");
    CHECK(tallymark_last_revision() == 1 && tallymark_last_item() == -1 && !tallymark_last_item_name());
    INVALID(tallymark_hold_change(store, "a", NULL, 1, NULL, NULL, NULL, NULL));
    OK(tallymark_hold_complete_so_far(store, "a", basket, 1, NULL, &hold));
    CHECK(hold.changed && hold.state == TALLYMARK_OPEN);
    INVALID(tallymark_hold_complete_so_far(store, "a", NULL, 0, NULL, NULL));
    OK(tallymark_hold_release(store, "a", NULL, NULL));
    FAILS(tallymark_hold_complete(store, "a", NULL, NULL), REFUSED, "hold_ended");
    SAME(tallymark_last_state(), "released");

    const tallymark_hold_record *record;
    OK(tallymark_hold_read(store, "a", &record));
    SAME(record->key, "a");
    SAME(record->note, "web shop");
    CHECK(record->hold.state == TALLYMARK_RELEASED && record->revision == 1 && record->item_count == 2);
    CHECK(record->created_ms > 0 && record->ended_ms >= record->created_ms);
    CHECK(record->items[0].completed + record->items[1].completed == 2);
    tallymark_hold_record_free(record);
    CHECK(tallymark_hold_read(store, "b", &record) == TALLYMARK_NOT_FOUND && !record);
    tallymark_hold_record_free(NULL);
    INVALID(tallymark_hold_read(store, "a", NULL));
}

static void every_operation(const tallymark_store *store) {
    tallymark_transaction *it;
    tallymark_result results[22];
    char name[] = "c";
    OK(tallymark_transaction_new(&it));
    OK(tallymark_transaction_counter_set(it, name, 5));
    name[0] = 'x';
    OK(tallymark_transaction_counter_next(it, "c", 2, NULL));
    OK(tallymark_transaction_counter_get(it, "c"));
    OK(tallymark_transaction_counter_delete(it, "c"));
    OK(tallymark_transaction_stock_init(it, "s", 20, false));
    OK(tallymark_transaction_stock_reserve(it, "s", 30, true));
    OK(tallymark_transaction_stock_complete(it, "s", 2));
    OK(tallymark_transaction_stock_release(it, "s", 18));
    OK(tallymark_transaction_stock_restock(it, "s", 3));
    OK(tallymark_transaction_stock_withdraw(it, "s", 1));
    OK(tallymark_transaction_stock_count(it, "s", 10));
    OK(tallymark_transaction_hold_create(it, "h", &(tallymark_item){"s", 2}, 1, 60000));
    OK(tallymark_transaction_hold_change(it, "h", &(tallymark_item){"s", 4}, 1, &(uint32_t){0}));
    OK(tallymark_transaction_hold_extend(it, "h", 600000));
    OK(tallymark_transaction_hold_complete_so_far(it, "h", &(tallymark_item){"s", 1}, 1));
    OK(tallymark_transaction_hold_complete_part(it, "h", &(tallymark_item){"s", 3}, 1));
    OK(tallymark_transaction_hold_create(it, "g", &(tallymark_item){"s", 1}, 1, TALLYMARK_FOREVER));
    OK(tallymark_transaction_hold_release(it, "g"));
    OK(tallymark_transaction_hold_get(it, "h"));
    OK(tallymark_transaction_stock_get(it, "s"));
    OK(tallymark_transaction_stock_delete(it, "s"));
    OK(tallymark_transaction_number_next(it, "T{DD}-{N}", "2026-11-30", NULL));
    INVALID(tallymark_transaction_commit(store, it, NULL, results, 21));
    INVALID(tallymark_transaction_commit(store, it, NULL, NULL, 22));
    for (int repeat = 0; repeat < 2; repeat++) {
        OK(tallymark_transaction_commit(store, it, "all", results, 22));
        CHECK(results[0].changed == !repeat && results[1].value == 7 && results[3].value == 7);
        CHECK(results[5].moved == 20 && results[8].stock.available == 21 && results[9].moved == 1);
        CHECK(results[12].revision == 1 && results[13].hold.expires_ms > results[11].hold.expires_ms);
        CHECK(results[14].hold.state == TALLYMARK_OPEN && results[17].hold.state == TALLYMARK_RELEASED);
        CHECK(results[18].hold.state == TALLYMARK_COMPLETED && results[16].hold.expires_ms == 0);
        CHECK(results[19].stock.available == 7 && results[19].stock.completed == 5);
        SAME(results[21].number.text, "T30-1");
    }
    tallymark_transaction_free(it);
}

static void all_or_nothing(const tallymark_store *store) {
    tallymark_transaction *it;
    int64_t value;
    OK(tallymark_transaction_new(&it));
    FAILS(tallymark_transaction_commit(store, it, NULL, NULL, 0), INVALID_INPUT, "operation_count");
    OK(tallymark_transaction_counter_next(it, "sold", 1, NULL));
    OK(tallymark_transaction_hold_complete(it, "late"));
    FAILS(tallymark_transaction_commit(store, it, NULL, NULL, 0), NOT_FOUND, "no_hold");
    CHECK(tallymark_last_operation() == 1);
    OK(tallymark_hold_create(store, "late", &(tallymark_item){"seats", 1}, 1, 60000, NULL, NULL));
    OK(tallymark_transaction_commit(store, it, NULL, NULL, 0));
    FAILS(tallymark_transaction_commit(store, it, NULL, NULL, 0), REFUSED, "already_applied");
    INVALID(tallymark_transaction_commit(NULL, it, NULL, NULL, 0));
    tallymark_transaction_free(it);

    OK(tallymark_transaction_new(&it));
    OK(tallymark_transaction_counter_next(it, "sold", 1, NULL));
    INVALID(tallymark_transaction_hold_complete(it, NULL));
    INVALID(tallymark_transaction_commit(store, it, NULL, NULL, 0));
    CHECK(tallymark_last_operation() == 1);
    tallymark_transaction_free(it);
    OK(tallymark_counter_get(store, "sold", &value));
    CHECK(value == 1);

    INVALID(tallymark_transaction_new(NULL));
    INVALID(tallymark_transaction_stock_get(NULL, "s"));
    INVALID(tallymark_transaction_commit(store, NULL, NULL, NULL, 0));
    tallymark_transaction_free(NULL);
}

int main(int count, char **arguments) {
    tallymark_store *store;
    CHECK(count == 2 && tallymark_last_operation() == -1);
    OK(tallymark_store_open(arguments[1], NULL, 0, &store));
    numbers(store);
    baskets(store);
    every_operation(store);
    all_or_nothing(store);
    tallymark_store_free(store);
    return 0;
}
