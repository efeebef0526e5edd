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
    if (status == TALLYMARK_FW_NOT_PROVISIONED) {
        // No other device may ever have this worker id. A real one comes from the factory or a server.
        status = tallymark_fw_ids_provision(ids, 77, 0);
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
