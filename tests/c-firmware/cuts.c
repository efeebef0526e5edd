// Resets the chip in the middle of flash writes and erases, while it sells from a shared region with ECC.

#include "rig.h"

enum { TICKETS = 10000, CUTS = 250, MAX_TORN = 16 };

// What someone who watches the till knows.
static uint32_t boots, bytes_left, happened_unseen;
static int64_t receipts;
static uint64_t last_id;
// Words whose write was cut. With ECC they cannot be read until their page is erased.
static uint32_t torn[MAX_TORN], unreadable_reads;

static tallymark_fw_read_result read_bytes(void *context, uint32_t address, uint8_t *bytes, size_t length) {
    for (size_t at = 0; at < MAX_TORN; at++) {
        if (torn[at] + 4 > address && torn[at] < address + length) {
            unreadable_reads++;
            return TALLYMARK_FW_READ_UNREADABLE;
        }
    }
    return board_region(0, 0).read(context, address, bytes, length);
}

static bool write_words(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    if (length <= bytes_left) {
        bytes_left -= length;
        return board_region(0, 0).write(context, address, bytes, length);
    }
    uint32_t whole = bytes_left & ~3u;
    uint8_t word[4];
    for (uint32_t at = 0; at < 4; at++) {
        word[at] = whole + at < bytes_left ? bytes[whole + at] : 0xFF;
    }
    board_region(0, 0).write(context, address, bytes, whole);
    board_region(0, 0).write(context, address + whole, word, 4);
    if (whole < bytes_left && torn[boots % MAX_TORN] == 0) {
        torn[boots % MAX_TORN] = address + whole;
    }
    board_reset();
}

static bool erase_page(void *context, uint32_t address) {
    for (size_t at = 0; at < MAX_TORN; at++) {
        torn[at] = torn[at] / PAGE == address / PAGE ? 0 : torn[at];
    }
    board_region(0, 0).erase(context, address);
    // A bank has several pages, so this leaves it half erased.
    if (bytes_left < 64) {
        board_reset();
    }
    bytes_left -= 64;
    return true;
}

static const tallymark_fw_driver DRIVER = {
    .read = read_bytes, .write = write_words, .erase = erase_page, .page_size = PAGE, .write_size = 4,
};

static tallymark_fw_text payment(int64_t number) {
    tallymark_fw_text key;
    OK(tallymark_fw_encode((uint64_t)number, "int", NULL, 0, &key));
    return key;
}

// The sale that was cut is all there or not at all, and its key says which.
static void check_books(tallymark_fw_store *store) {
    int64_t receipt = 0, counted;
    tallymark_fw_status status = find_sale(store, payment(receipts + 1).text, &receipt);
    if (status != TALLYMARK_FW_NOT_FOUND) {
        OK(status);
        REQUIRE(receipt == ++receipts);
        happened_unseen++;
    }
    OK(tallymark_fw_counter_get(store, "receipt", &counted));
    tallymark_fw_units tickets = tickets_of(store);
    REQUIRE(counted == receipts && tickets.completed == 2 * (uint64_t)receipts);
    REQUIRE(tickets.reserved == 0 && tickets.available + tickets.completed == TICKETS);
}

// The upper half of RAM is only ever stack, and started as zeros.
static uint32_t deepest_stack(void) {
    uintptr_t top = 0x20004000, at = top - 8192;
    while (*(volatile uint32_t *)at == 0) {
        at += 4;
    }
    return top - at;
}

int main(void) {
    if (boots == 0) {
        now_ms = NOON_MS;
        tallymark_fw_store *store = new_store(TICKETS);
        OK(tallymark_fw_counter_set(store, "receipt", 0));
        OK(tallymark_fw_ids_provision(open_shared_ids(store), 9, 0));
    }
    // The step is prime to the range, so no two boots are cut after the same number of bytes.
    bytes_left = ++boots <= CUTS ? boots * 397 % 1801 : UINT32_MAX;
    tallymark_fw_region region;
    OK(tallymark_fw_driver_region(&DRIVER, FLASH, 8, &region));
    tallymark_fw_store *store = open_store(region);
    tallymark_fw_ids *ids = open_shared_ids(store);
    check_books(store);

    uint64_t id;
    OK(tallymark_fw_next_id(ids, &id, NULL));
    REQUIRE(id > last_id);
    last_id = id;
    do {
        int64_t receipt;
        OK(sell(store, payment(receipts + 1).text, 2, &receipt));
        REQUIRE(receipt == ++receipts);
    } while (boots <= CUTS);

    check_books(open_store(region));
    REQUIRE(receipts > 50 && happened_unseen > 2 && unreadable_reads > 100);
    board_print_number("cuts=", boots - 1);
    board_print_number("sales=", (uint64_t)receipts);
    board_print_number("found_by_key=", happened_unseen);
    board_print_number("stack=", deepest_stack());
    return 0;
}
