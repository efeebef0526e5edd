#include "rig.h"

// One byte more, to be given unaligned.
static _Alignas(8) uint8_t ids_memory[TALLYMARK_FW_IDS_SIZE + 1];
static _Alignas(8) uint8_t store_memory[TALLYMARK_FW_TILL_SIZE(4, 2, 4, 3) + 1];

uint64_t now_ms;

static bool now(void *context, uint64_t *unix_ms) {
    (void)context;
    *unix_ms = now_ms;
    return true;
}

const tallymark_fw_clock set_clock = {.now = now};

void require(bool holds, const char *text, int line) {
    if (!holds) {
        board_print(text);
        board_print_number(" fails in line ", (uint64_t)line);
        board_exit(false);
    }
}

void expect(tallymark_fw_status status, tallymark_fw_status expected, const char *text, int line) {
    if (status != expected) {
        board_print(tallymark_fw_message(status));
        board_print(": ");
    }
    require(status == expected, text, line);
}

void erase_flash(void) {
    for (uint32_t page = 0; page < FLASH_PAGES; page++) {
        board_region(0, 0).erase(NULL, FLASH + page * PAGE);
    }
}

bool same_text(const char *one, const char *other) {
    for (; *one == *other; one++, other++) {
        if (*one == 0) {
            return true;
        }
    }
    return false;
}

tallymark_fw_store *open_store(tallymark_fw_region region) {
    tallymark_fw_store *store;
    OK(tallymark_fw_store_init(store_memory + 1, sizeof store_memory - 1, &region, &store));
    return store;
}

tallymark_fw_ids *open_ids(const tallymark_fw_clock *clock, tallymark_fw_region region) {
    tallymark_fw_ids *ids;
    OK(tallymark_fw_ids_init(ids_memory + 1, sizeof ids_memory - 1, NULL, clock, &region, 0, &ids));
    return ids;
}

tallymark_fw_ids *open_shared_ids(tallymark_fw_store *store) {
    tallymark_fw_ids *ids;
    OK(tallymark_fw_ids_init_shared(ids_memory + 1, sizeof ids_memory - 1, NULL, &set_clock, store, 0, &ids));
    return ids;
}

tallymark_fw_store *new_store(uint64_t tickets) {
    erase_flash();
    tallymark_fw_store *store = open_store(board_region(FLASH, 8));
    tallymark_fw_units units;
    OK(tallymark_fw_store_provision(store));
    OK(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_INIT, tickets, &units));
    return store;
}

tallymark_fw_units tickets_of(tallymark_fw_store *store) {
    tallymark_fw_units units;
    OK(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_GET, 0, &units));
    return units;
}

tallymark_fw_parts next_parts(tallymark_fw_ids *ids) {
    uint64_t id;
    tallymark_fw_parts parts;
    OK(tallymark_fw_next_id(ids, &id, NULL));
    OK(tallymark_fw_decode(id, NULL, &parts));
    return parts;
}
