// A till that is reset after each sale, and asks by the payments' references how far it got.

#include "board.h"
#include "sale.h"

// As in CMakeLists.txt: names, holds, keys and items.
static uint8_t memory[TALLYMARK_FW_TILL_SIZE(4, 2, 4, 3)];

static const char *const PAYMENTS[] = {"pay-8841", "pay-8842", "pay-8843"};

static void check(tallymark_fw_status status, tallymark_fw_status harmless) {
    if (status != TALLYMARK_FW_OK && status != harmless) {
        board_print(tallymark_fw_message(status));
        board_exit(false);
    }
}

int main(void) {
    tallymark_fw_region region = board_region(0x3E000, 8);
    tallymark_fw_store *store;
    tallymark_fw_units tickets;
    check(tallymark_fw_store_init(memory, sizeof memory, &region, &store), TALLYMARK_FW_OK);
    check(tallymark_fw_store_provision(store), TALLYMARK_FW_ALREADY_PROVISIONED);
    check(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_INIT, 5, &tickets), TALLYMARK_FW_REFUSED);

    for (size_t at = 0; at < sizeof PAYMENTS / sizeof *PAYMENTS; at++) {
        int64_t receipt;
        tallymark_fw_status status = find_sale(store, PAYMENTS[at], &receipt);
        check(status, TALLYMARK_FW_NOT_FOUND);
        if (status == TALLYMARK_FW_OK) {
            continue;
        }
        status = sell(store, PAYMENTS[at], 2, &receipt);
        check(status, TALLYMARK_FW_TOO_FEW_AVAILABLE);
        if (status == TALLYMARK_FW_OK) {
            board_print_number("receipt=", (uint64_t)receipt);
            board_reset();
        }
        board_print_number("sold_out_at=", at + 1);
    }
    return 0;
}
