// What `cargo xtask size` measures: ids alone. With -DWITHOUT_IDS it has only the board's drivers.

#include "board.h"

int main(void) {
    tallymark_fw_clock clock = board_clock();
    tallymark_fw_region region = board_region(0x3E000, 2);
#ifdef WITHOUT_IDS
    return clock.now == NULL || region.read == NULL;
#else
    static uint8_t memory[TALLYMARK_FW_IDS_SIZE];
    tallymark_fw_ids *ids;
    uint64_t id;
    return tallymark_fw_ids_init(memory, sizeof memory, "idworker", &clock, &region, 0, &ids) ||
           tallymark_fw_ids_provision(ids, 55, 0) || tallymark_fw_next_id(ids, &id, NULL);
#endif
}
