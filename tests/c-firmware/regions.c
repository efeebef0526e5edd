// A region over a device's life: unusual chips, updates, wear, damage and wiping.

#include "rig.h"

// The last release wrote this: worker 312 in two pages, then a store with "bill" at 7 in two more.
extern const uint8_t RELEASED[4 * PAGE];
__asm__(".section .rodata\nRELEASED: .incbin \"" SAMPLES "/flash-1.bin\"\n.text");

static tallymark_fw_region chip(uint32_t page, uint32_t pages) { return board_region(FLASH + page * PAGE, pages); }

static void flash_the_release(void) {
    erase_flash();
    chip(0, 0).write(NULL, FLASH, RELEASED, sizeof RELEASED);
}

static int64_t next(tallymark_fw_store *store, const char *name) {
    int64_t value;
    OK(tallymark_fw_counter_next(store, name, 1, NULL, &value));
    return value;
}

static void the_releases_ids_are_upgraded_and_moved(void) {
    flash_the_release();
    const volatile uint8_t *versions = (const volatile uint8_t *)FLASH + 2;
    tallymark_fw_ids *ids = open_ids(&set_clock, chip(0, 2));
    tallymark_fw_parts first = next_parts(ids);
    REQUIRE(first.worker == 312 && versions[0] == 1 && versions[PAGE] != 2);
    OK(tallymark_fw_ids_upgrade(ids));
    REQUIRE(versions[0] == 2 || versions[PAGE] == 2);

    ids = open_ids(&set_clock, chip(8, 4));
    OK(tallymark_fw_ids_move_from(ids, FLASH, 2));
    OK(tallymark_fw_ids_move_over(ids, FLASH, 2));
    tallymark_fw_parts moved = next_parts(ids);
    REQUIRE(moved.worker == 312 && moved.time_ms > first.time_ms);
    uint64_t id;
    EXPECT(tallymark_fw_next_id(open_ids(&set_clock, chip(0, 2)), &id, NULL), MOVED);
}

static void the_releases_store_grows_into_a_till(void) {
    flash_the_release();
    tallymark_fw_store *store = open_store(chip(2, 8));
    tallymark_fw_mismatch mismatch;
    int64_t value;
    EXPECT(tallymark_fw_counter_get(store, "bill", &value), MISMATCH);
    OK(tallymark_fw_store_mismatch(store, &mismatch));
    REQUIRE(mismatch.difference == TALLYMARK_FW_OTHER_PLACE && mismatch.size == 2 * PAGE);
    REQUIRE(mismatch.start == FLASH + 2 * PAGE);

    EXPECT(tallymark_fw_store_move_from(store, FLASH + 2 * PAGE, 2), OVERLAP);
    OK(tallymark_fw_store_move_over(store, FLASH + 2 * PAGE, 2));
    OK(tallymark_fw_store_upgrade(store));
    const tallymark_fw_operation bill = {.op = TALLYMARK_FW_COUNTER_NEXT, .name = "bill", .value = 1};
    OK(tallymark_fw_transaction_commit(store, &bill, 1, "key", NULL, NULL));
    REQUIRE(next(open_store(chip(2, 8)), "bill") == 9);

    OK(tallymark_fw_ids_mismatch(open_ids(&set_clock, chip(2, 8)), &mismatch));
    REQUIRE(mismatch.difference == TALLYMARK_FW_OTHER_PURPOSE);
    OK(tallymark_fw_ids_mismatch(open_ids(&set_clock, chip(0, 2)), &mismatch));
    REQUIRE(mismatch.difference == TALLYMARK_FW_NO_DIFFERENCE);
}

static bool erase_but_page_1(void *context, uint32_t address) {
    return address != FLASH + PAGE && chip(0, 0).erase(context, address);
}

static void a_worn_page_is_passed_over_and_counted(void) {
    erase_flash();
    chip(0, 0).write(NULL, FLASH + PAGE + 100, RELEASED, 4);
    tallymark_fw_region region = chip(0, 3);
    region.erase = erase_but_page_1;
    tallymark_fw_ids *ids = open_ids(&set_clock, region);
    OK(tallymark_fw_ids_provision(ids, 5, 0));
    for (int boot = 0; boot < 100; boot++) {
        next_parts(ids = open_ids(&set_clock, region));
    }
    tallymark_fw_wear wear;
    OK(tallymark_fw_ids_wear(ids, &wear));
    REQUIRE(wear.worn_pages == 1 && wear.erases >= 2);
    OK(tallymark_fw_store_wear(new_store(1), &wear));
    REQUIRE(wear.worn_pages == 0 && wear.erases == 1);
}

// A chip whose cells are the board's, inverted.
static tallymark_fw_read_result read_inverted(void *fails, uint32_t address, uint8_t *bytes, size_t length) {
    for (size_t at = 0; at < length; at++) {
        bytes[at] = (uint8_t) ~*(volatile uint8_t *)(address + at);
    }
    return *(bool *)fails ? TALLYMARK_FW_READ_FAILED : TALLYMARK_FW_READ_DONE;
}

static bool write_inverted(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    for (size_t at = 0; at < length; at += 4) {
        const uint8_t word[] = {~bytes[at], ~bytes[at + 1], ~bytes[at + 2], ~bytes[at + 3]};
        chip(0, 0).write(context, address + at, word, 4);
    }
    return true;
}

static void flash_may_erase_to_zero_and_a_failed_read_stays_an_error(void) {
    erase_flash();
    bool fails = false;
    tallymark_fw_driver driver = {
        .context = &fails, .read = read_inverted, .write = write_inverted, .erase = chip(0, 0).erase,
        .page_size = PAGE, .write_size = 4, .erases_to_zero = true,
    };
    tallymark_fw_region region;
    OK(tallymark_fw_driver_region(&driver, FLASH, 8, &region));
    OK(tallymark_fw_store_provision(open_store(region)));
    for (int64_t value = 1; value <= 60; value++) {
        REQUIRE(next(open_store(region), "n") == value);
    }
    int64_t value;
    fails = true;
    EXPECT(tallymark_fw_counter_get(open_store(region), "n", &value), FLASH_FAILED);
    driver.read = NULL;
    EXPECT(tallymark_fw_driver_region(&driver, FLASH, 8, &region), INVALID_INPUT);
}

static uint32_t first_write, last_write_end;

static bool write_and_note(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    first_write = first_write ? first_write : address;
    last_write_end = address + length;
    return chip(0, 0).write(context, address, bytes, length);
}

static bool skip_what_was_lost(void *agrees, tallymark_fw_doubt *doubt) {
    REQUIRE(doubt->damaged > 0);
    if (!doubt->exists) {
        REQUIRE(same_text(doubt->name, "unseen"));
        doubt->exists = true;
        doubt->value = 50;
    } else if (doubt->is_stock) {
        REQUIRE(same_text(doubt->name, "tickets") && doubt->stock.available == 10);
        doubt->stock.available = 4;
    } else {
        REQUIRE(same_text(doubt->name, "old") && doubt->value == 1);
        doubt->value += doubt->damaged;
    }
    return agrees != NULL;
}

static void wipe_out(uint32_t from, uint32_t to) {
    for (const uint8_t zeros[4] = {0}; from < to; from += 4) {
        chip(0, 0).write(NULL, from, zeros, 4);
    }
}

static void a_damaged_store_is_rescued(void) {
    new_store(10);
    tallymark_fw_region region = chip(0, 8);
    region.write = write_and_note;
    tallymark_fw_store *store = open_store(region);
    next(store, "old");
    first_write = 0;
    next(store, "old");
    uint32_t from = first_write, to = last_write_end;
    next(store, "current");
    wipe_out(from, to);

    int64_t value;
    const char *const counters[] = {"old", "unseen"};
    store = open_store(region);
    EXPECT(tallymark_fw_counter_get(store, "current", &value), DAMAGED);
    EXPECT(tallymark_fw_store_rescue(store, NULL, 0, NULL, 0, NULL, NULL), INVALID_INPUT);
    EXPECT(tallymark_fw_store_rescue(store, counters, 2, NULL, 0, skip_what_was_lost, NULL), DAMAGED);
    OK(tallymark_fw_store_rescue(store, counters, 2, NULL, 0, skip_what_was_lost, store));
    store = open_store(region);
    REQUIRE(next(store, "old") > 2 && next(store, "current") == 2 && tickets_of(store).available == 4);
    REQUIRE(next(store, "unseen") == 51);
}

static void a_worker_id_that_damage_destroyed_is_replaced(void) {
    new_store(10);
    tallymark_fw_region region = chip(0, 8);
    region.write = write_and_note;
    tallymark_fw_store *store = open_store(region);
    next(store, "old");
    first_write = 0;
    OK(tallymark_fw_ids_provision(open_shared_ids(store), 6, 0));
    uint32_t from = first_write, to = last_write_end;
    next(store, "current");
    wipe_out(from, to);

    store = open_store(region);
    OK(tallymark_fw_store_rescue(store, NULL, 0, NULL, 0, skip_what_was_lost, store));
    tallymark_fw_ids *ids = open_shared_ids(store);
    EXPECT(tallymark_fw_ids_provision(ids, 6, 0), DAMAGED);
    OK(tallymark_fw_ids_reassign(ids, 7, 0));
    REQUIRE(next_parts(ids).worker == 7);
}

static void wiping_ends_the_ids_that_were_granted(void) {
    tallymark_fw_store *store = new_store(1);
    tallymark_fw_ids *ids = open_ids(&set_clock, chip(8, 2));
    uint64_t id;
    int64_t value;
    EXPECT(tallymark_fw_ids_provision(ids, 5000, 0), INVALID_INPUT);
    EXPECT(tallymark_fw_ids_provision(ids, 5, NOON_MS + 200 * YEAR_MS), INVALID_INPUT);
    OK(tallymark_fw_ids_provision(ids, 5, 0));
    REQUIRE(next_parts(ids).worker == 5);
    OK(tallymark_fw_ids_wipe(ids));
    EXPECT(tallymark_fw_next_id(ids, &id, NULL), NOT_PROVISIONED);

    ids = open_shared_ids(store);
    OK(tallymark_fw_ids_provision(ids, 6, 0));
    REQUIRE(next_parts(ids).worker == 6 && tickets_of(store).available == 1);
    OK(tallymark_fw_store_wipe(store));
    EXPECT(tallymark_fw_counter_get(store, "n", &value), NOT_PROVISIONED);
    OK(tallymark_fw_ids_provision(ids, 7, 0));
    REQUIRE(next_parts(ids).worker == 7 && next(store, "n") == 1);
}

static void a_fixed_layout_refuses_any_other(void) {
    tallymark_fw_parts parts;
    OK(tallymark_fw_decode(1, "idworker", &parts));
    EXPECT(tallymark_fw_decode(1, "twitter", &parts), INVALID_INPUT);
    EXPECT(tallymark_fw_decode(1, "idworker,tick=2ms", &parts), INVALID_INPUT);
    EXPECT(tallymark_fw_decode(1, "id", &parts), INVALID_INPUT);
}

int main(void) {
    now_ms = NOON_MS;
    the_releases_ids_are_upgraded_and_moved();
    the_releases_store_grows_into_a_till();
    a_worn_page_is_passed_over_and_counted();
    flash_may_erase_to_zero_and_a_failed_read_stays_an_error();
    a_damaged_store_is_rescued();
    a_worker_id_that_damage_destroyed_is_replaced();
    wiping_ends_the_ids_that_were_granted();
    a_fixed_layout_refuses_any_other();
    return 0;
}
