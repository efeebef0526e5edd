// A ticket machine that is reset after each sale, until it has sold out.

#include "board.h"

static uint8_t ids_memory[TALLYMARK_FW_IDS_SIZE];
static uint8_t store_memory[TALLYMARK_FW_STORE_SIZE(8)];

static void print_line(const char *label, const char *text) {
    board_print(label);
    board_print(text);
    board_print("\n");
}

static void expect(tallymark_fw_status status, tallymark_fw_status expected) {
    if (status != expected) {
        print_line("unexpected: ", tallymark_fw_message(status));
        board_exit(false);
    }
}

static void check(tallymark_fw_status status) { expect(status, TALLYMARK_FW_OK); }

static void check_unless(tallymark_fw_status status, tallymark_fw_status harmless) {
    check(status == harmless ? TALLYMARK_FW_OK : status);
}

// The attendant finds 3 tickets in the tray, and the day's report gets its number.
static void close_the_day(tallymark_fw_store *store) {
    tallymark_fw_units tickets;
    check(tallymark_fw_stock_count(store, "tickets", 3, &tickets));
    board_print_number("counted=", tickets.available);

    tallymark_fw_date today = {2031, 1, 1}, no_day = {2031, 2, 29};
    tallymark_fw_number report;
    expect(tallymark_fw_number_next(store, "Z{YY}{MM}-{N:3}", NULL, &report), TALLYMARK_FW_INVALID_INPUT);
    expect(tallymark_fw_number_next(store, "Z{YY}{MM}-{N:3}", &no_day, &report), TALLYMARK_FW_INVALID_INPUT);
    expect(tallymark_fw_number_next(store, "END-OF-DAY-{YYYY}-{N}", &today, &report), TALLYMARK_FW_INVALID_INPUT);
    check(tallymark_fw_number_next(store, "Z{YY}{MM}-{N:3}", &today, &report));
    print_line("report=", report.text);
}

int main(void) {
    tallymark_fw_clock clock = board_clock();
    tallymark_fw_region worker_region = board_region(0x3E000, 2), store_region = board_region(0x3E800, 6);
    tallymark_fw_ids *ids;
    tallymark_fw_store *store;
    expect(tallymark_fw_store_init(store_memory, 100, &store_region, &store), TALLYMARK_FW_TOO_LITTLE_MEMORY);
    check(tallymark_fw_ids_init(ids_memory, sizeof ids_memory, "idworker", &clock, &worker_region, 0, &ids));
    check(tallymark_fw_store_init(store_memory, sizeof store_memory, &store_region, &store));

    uint64_t id;
    tallymark_fw_units tickets;
    tallymark_fw_status status = tallymark_fw_next_id(ids, &id, NULL);
    if (status == TALLYMARK_FW_NOT_PROVISIONED) {
        // A reset may have cut an earlier try short.
        check_unless(tallymark_fw_store_provision(store), TALLYMARK_FW_ALREADY_PROVISIONED);
        check_unless(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_INIT, 100, &tickets), TALLYMARK_FW_REFUSED);
        // As a server would reply to this device.
        check(tallymark_fw_ids_enrol(ids, "{\"worker\":55,\"layout\":\"idworker\",\"not_before_ms\":1925035200000}"));
        status = tallymark_fw_next_id(ids, &id, NULL);
    }
    while (status == TALLYMARK_FW_RETRY) {
        status = tallymark_fw_next_id(ids, &id, NULL);
    }
    check(status);
    expect(tallymark_fw_ids_provision(ids, 56, 0), TALLYMARK_FW_ALREADY_PROVISIONED);

    // A reset may have come between a reserve and its complete.
    check(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_GET, 0, &tickets));
    check(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_RELEASE, tickets.reserved, &tickets));
    check(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_RESERVE, 2, &tickets));
    if (tickets.moved == 0) {
        expect(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_COMPLETE, 1, &tickets), TALLYMARK_FW_REFUSED);
        expect(tallymark_fw_stock(store, NULL, TALLYMARK_FW_GET, 0, &tickets), TALLYMARK_FW_INVALID_INPUT);
        close_the_day(store);
        tallymark_fw_parts parts;
        check(tallymark_fw_decode(id, NULL, &parts));
        board_print_number("worker=", parts.worker);
        check(tallymark_fw_ids_release(ids));
        return 0;
    }
    int64_t receipt;
    check(tallymark_fw_counter_next(store, "receipt", 1, NULL, &receipt));
    check(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_COMPLETE, 2, &tickets));
    board_print_number("id=", id);
    board_print_number("receipt=", (uint64_t)receipt);
    board_print_number("sold=", tickets.completed);
    board_reset();
}
