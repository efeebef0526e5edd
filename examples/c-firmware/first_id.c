#include "board.h"

static uint8_t memory[TALLYMARK_FW_IDS_SIZE];

int main(void) {
    tallymark_fw_clock clock = board_clock();
    tallymark_fw_region region = board_region(0x3E000, 2);
    tallymark_fw_ids *ids;
    uint64_t id;
    tallymark_fw_status status = tallymark_fw_ids_init(memory, sizeof memory, "idworker", &clock, &region, 0, &ids);
    if (status == TALLYMARK_FW_OK) {
        status = tallymark_fw_next_id(ids, &id, NULL);
    }
    // A worker id must never be a constant in the firmware: all devices would make the same ids.
    uint64_t not_before_ms;
    uint32_t worker;
    if (status == TALLYMARK_FW_NOT_PROVISIONED && board_ask_factory(&worker, &not_before_ms)) {
        status = tallymark_fw_ids_provision(ids, worker, not_before_ms);
        if (status == TALLYMARK_FW_OK) {
            board_reset();
        }
    }
    if (status != TALLYMARK_FW_OK) {
        board_print(tallymark_fw_message(status));
        return 1;
    }
    board_print_number("id=", id);
    return 0;
}
