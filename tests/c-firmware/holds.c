// Holds, transactions and request keys.

#include "rig.h"

static const tallymark_fw_item ONE = {"tickets", 1}, THREE = {"tickets", 3}, FIVE = {"tickets", 5};

static tallymark_fw_store *reboot(void) { return open_store(board_region(FLASH, 8)); }

static void a_hold_is_changed_and_completed_once(void) {
    tallymark_fw_store *store = new_store(10);
    tallymark_fw_hold hold;
    OK(tallymark_fw_hold_create(store, "basket", &THREE, 1, TALLYMARK_FW_FOREVER, NULL, &hold));
    REQUIRE(hold.state == TALLYMARK_FW_OPEN && hold.changed && hold.expires_ms == 0);
    uint32_t revision = hold.revision;
    OK(tallymark_fw_hold_change(store, "basket", &FIVE, 1, &revision, NULL, &hold));
    EXPECT(tallymark_fw_hold_change(store, "basket", &THREE, 1, &revision, NULL, NULL), REFUSED);
    OK(tallymark_fw_hold_complete_so_far(store, "basket", &ONE, 1, "part-1", NULL));

    store = reboot();
    tallymark_fw_held_item item;
    size_t count;
    OK(tallymark_fw_hold_get(store, "basket", &hold, &item, 1, &count));
    REQUIRE(count == 1 && same_text(item.name, "tickets") && item.units == 5 && item.completed == 1);
    OK(tallymark_fw_hold_complete_part(store, "basket", &THREE, 1, NULL, &hold));
    REQUIRE(hold.state == TALLYMARK_FW_COMPLETED && tickets_of(store).available == 7);
    EXPECT(tallymark_fw_hold_release(store, "basket", NULL, NULL), HOLD_ENDED);
    EXPECT(tallymark_fw_hold_get(store, "other", NULL, NULL, 0, NULL), NOT_FOUND);
}

static void open_holds_are_found_after_a_reboot(void) {
    tallymark_fw_store *store = new_store(10);
    OK(tallymark_fw_hold_create(store, "b", &ONE, 1, TALLYMARK_FW_FOREVER, NULL, NULL));
    OK(tallymark_fw_hold_create(store, "a", &THREE, 1, TALLYMARK_FW_FOREVER, NULL, NULL));
    EXPECT(tallymark_fw_hold_create(store, "c", &ONE, 1, TALLYMARK_FW_FOREVER, NULL, NULL), FULL);

    store = reboot();
    tallymark_fw_text key;
    OK(tallymark_fw_hold_next_open(store, "", &key));
    REQUIRE(same_text(key.text, "a"));
    OK(tallymark_fw_hold_release(store, key.text, NULL, NULL));
    OK(tallymark_fw_hold_next_open(store, key.text, &key));
    REQUIRE(same_text(key.text, "b"));
    OK(tallymark_fw_hold_complete(store, key.text, NULL, NULL));
    EXPECT(tallymark_fw_hold_next_open(store, "", &key), NOT_FOUND);
    EXPECT(tallymark_fw_hold_create(store, "a", &THREE, 1, TALLYMARK_FW_FOREVER, NULL, NULL), HOLD_ENDED);
    REQUIRE(tickets_of(store).available == 9);
}

static void a_hold_expires_by_the_time_that_it_is_told(void) {
    tallymark_fw_store *store = new_store(10);
    tallymark_fw_hold hold;
    EXPECT(tallymark_fw_hold_create(store, "basket", &THREE, 1, MINUTE_MS, NULL, NULL), CLOCK);
    OK(tallymark_fw_store_set_time(store, NOON_MS));
    OK(tallymark_fw_hold_create(store, "basket", &THREE, 1, MINUTE_MS, NULL, NULL));
    OK(tallymark_fw_hold_extend(store, "basket", 2 * MINUTE_MS, NULL, &hold));
    REQUIRE(hold.expires_ms == NOON_MS + 2 * MINUTE_MS && tickets_of(store).available == 7);
    OK(tallymark_fw_store_set_time(store, hold.expires_ms + 1));
    OK(tallymark_fw_hold_get(store, "basket", &hold, NULL, 0, NULL));
    REQUIRE(hold.state == TALLYMARK_FW_EXPIRED && tickets_of(store).available == 10);
}

static void a_checkout_takes_one_number_however_often_it_is_sent(void) {
    tallymark_fw_store *store = new_store(10);
    const tallymark_fw_date today = {2031, 1, 1};
    const tallymark_fw_operation checkout[] = {
        {.op = TALLYMARK_FW_NUMBER_NEXT, .name = "R{YY}-{N:4}", .date = &today},
        {.op = TALLYMARK_FW_HOLD_COMPLETE, .name = "basket"},
        {.op = TALLYMARK_FW_STOCK_GET, .name = "tickets"},
    };
    tallymark_fw_result results[3];
    tallymark_fw_number number;
    size_t failed, count;
    OK(tallymark_fw_hold_create(store, "basket", &THREE, 1, TALLYMARK_FW_FOREVER, NULL, NULL));
    for (int sent = 0; sent < 2; sent++) {
        OK(tallymark_fw_transaction_commit(store, checkout, 3, "pay-1", results, &failed));
        OK(tallymark_fw_result_number(&results[0], "R{YY}-{N:4}", &number));
        REQUIRE(same_text(number.text, "R31-0001") && results[0].changed == (sent == 0) && failed == 3);
        REQUIRE(results[1].hold.state == TALLYMARK_FW_COMPLETED && results[2].stock.completed == 3);
        store = reboot();
    }
    OK(tallymark_fw_transaction_results(store, "pay-1", NULL, 0, &count));
    REQUIRE(count == 3);
    EXPECT(tallymark_fw_transaction_commit(store, checkout, 2, "pay-1", NULL, NULL), KEY_REUSED);
    EXPECT(tallymark_fw_transaction_commit(store, checkout, 3, "pay-2", NULL, &failed), ALREADY_APPLIED);
    REQUIRE(failed == 1);
    EXPECT(tallymark_fw_transaction_results(store, "pay-2", NULL, 0, NULL), NOT_FOUND);
}

static void a_sale_that_is_refused_takes_no_receipt(void) {
    tallymark_fw_store *store = new_store(3);
    int64_t receipt;
    EXPECT(sell(store, "pay-1", 4, &receipt), TOO_FEW_AVAILABLE);
    EXPECT(sell(store, "a-key-of-17-bytes", 1, &receipt), INVALID_INPUT);
    OK(sell(store, "pay-1", 3, &receipt));
    REQUIRE(receipt == 1);
}

static tallymark_fw_result commit(tallymark_fw_store *store, tallymark_fw_operation operation) {
    tallymark_fw_result result;
    OK(tallymark_fw_transaction_commit(store, &operation, 1, NULL, &result, NULL));
    return result;
}

#define DO(what, ...) commit(store, (tallymark_fw_operation){.op = TALLYMARK_FW_##what, .name = "x", __VA_ARGS__})

static void each_operation_does_what_its_name_says(void) {
    tallymark_fw_store *store = new_store(1);
    REQUIRE(DO(COUNTER_SET, .value = 7).value == 7 && DO(COUNTER_NEXT, .value = -2).value == 5);
    REQUIRE(!DO(COUNTER_GET, ).changed && DO(COUNTER_DELETE, ).value == 5 && DO(COUNTER_NEXT, .value = 1).value == 1);
    REQUIRE(DO(STOCK_INIT, .units = 3).stock.available == 3 && DO(STOCK_RESET, .units = 9).stock.available == 9);
    REQUIRE(DO(STOCK_WITHDRAW, .units = 2).stock.available == 7 && DO(STOCK_RESTOCK, .units = 1).stock.available == 8);
    REQUIRE(DO(STOCK_RESERVE_PARTIAL, .units = 99).stock.moved == 8 && DO(STOCK_RELEASE, .units = 6).stock.reserved == 2);
    REQUIRE(DO(STOCK_COUNT, .units = 5).stock.available == 3 && DO(STOCK_DELETE, ).changed);
    REQUIRE(DO(HOLD_CREATE, .items = &ONE, .item_count = 1, .ttl_ms = TALLYMARK_FW_FOREVER).hold.changed);
    REQUIRE(DO(HOLD_GET, ).hold.state == TALLYMARK_FW_OPEN && DO(HOLD_RELEASE, ).hold.state == TALLYMARK_FW_RELEASED);
}

static void a_till_has_room_for_the_longest_names_and_figures(void) {
    const uint64_t many = UINT64_C(1) << 49;
    const tallymark_fw_item items[] = {
        {"a-stock-named-01", many}, {"a-stock-named-02", many}, {"a-stock-named-03", many}, {"a-stock-named-04", many},
    };
    tallymark_fw_store *store = new_store(1);
    tallymark_fw_units units;
    OK(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_DELETE, 0, &units));
    for (size_t at = 0; at < 4; at++) {
        OK(tallymark_fw_stock(store, items[at].name, TALLYMARK_FW_INIT, 15 * many, &units));
    }
    OK(tallymark_fw_store_set_time(store, NOON_MS));
    OK(tallymark_fw_hold_create(store, "a-basket-named-1", &items[0], 3, MINUTE_MS, NULL, NULL));
    OK(tallymark_fw_hold_create(store, "a-basket-named-2", &items[1], 3, MINUTE_MS, NULL, NULL));
    const char *const keys[] = {"a-payment-key-01", "a-payment-key-02", "a-payment-key-03", "a-payment-key-04"};
    for (size_t at = 0; at < 4; at++) {
        const tallymark_fw_operation sale[] = {
            {.op = TALLYMARK_FW_STOCK_RESERVE, .name = items[at].name, .units = 2 * many},
            {.op = TALLYMARK_FW_STOCK_COMPLETE, .name = items[at].name, .units = many},
            {.op = TALLYMARK_FW_STOCK_RESTOCK, .name = items[at].name, .units = 1},
        };
        OK(tallymark_fw_transaction_commit(store, sale, 3, keys[at], NULL, NULL));
    }
    store = reboot();
    OK(tallymark_fw_transaction_results(store, keys[0], NULL, 0, NULL));
    OK(tallymark_fw_hold_complete(store, "a-basket-named-2", NULL, NULL));
    OK(tallymark_fw_stock(reboot(), items[3].name, TALLYMARK_FW_GET, 0, &units));
    REQUIRE(units.completed == 2 * many && units.reserved == many);
}

static void bad_arguments_are_refused(void) {
    tallymark_fw_store *store = new_store(10);
    const tallymark_fw_operation good = {.op = TALLYMARK_FW_COUNTER_NEXT, .name = "n", .value = 1};
    const tallymark_fw_operation bad[] = {
        {.name = "n"},
        {.op = TALLYMARK_FW_HOLD_GET + 1, .name = "n"},
        {.op = TALLYMARK_FW_RESTOCK, .name = "tickets", .units = 1},
        {.op = TALLYMARK_FW_COUNTER_GET},
        {.op = TALLYMARK_FW_HOLD_CREATE, .name = "h", .item_count = 1, .ttl_ms = TALLYMARK_FW_FOREVER},
        {.op = TALLYMARK_FW_NUMBER_NEXT, .name = "{YY}{N}"},
    };
    for (size_t at = 0, failed; at < sizeof bad / sizeof *bad; at++) {
        const tallymark_fw_operation both[] = {good, bad[at]};
        EXPECT(tallymark_fw_transaction_commit(store, both, 2, NULL, NULL, &failed), INVALID_INPUT);
        REQUIRE(failed == 1);
    }
    EXPECT(tallymark_fw_transaction_commit(store, bad, 4, NULL, NULL, NULL), TOO_MANY_ITEMS);
    EXPECT(tallymark_fw_transaction_commit(store, NULL, 0, NULL, NULL, NULL), INVALID_INPUT);
    EXPECT(tallymark_fw_transaction_commit(NULL, &good, 1, NULL, NULL, NULL), INVALID_INPUT);
    EXPECT(tallymark_fw_hold_create(store, "h", &ONE, 4, TALLYMARK_FW_FOREVER, NULL, NULL), TOO_MANY_ITEMS);
    EXPECT(tallymark_fw_hold_get(store, "h", NULL, NULL, 1, NULL), INVALID_INPUT);
    REQUIRE(commit(store, good).value == 1);
}

int main(void) {
    a_hold_is_changed_and_completed_once();
    open_holds_are_found_after_a_reboot();
    a_hold_expires_by_the_time_that_it_is_told();
    a_checkout_takes_one_number_however_often_it_is_sent();
    a_sale_that_is_refused_takes_no_receipt();
    each_operation_does_what_its_name_says();
    a_till_has_room_for_the_longest_names_and_figures();
    bad_arguments_are_refused();
    return 0;
}
