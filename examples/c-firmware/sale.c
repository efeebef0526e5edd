#include "sale.h"

tallymark_fw_status sell(tallymark_fw_store *store, const char *payment, uint64_t tickets, int64_t *receipt) {
    const tallymark_fw_operation sale[] = {
        {.op = TALLYMARK_FW_COUNTER_NEXT, .name = "receipt", .value = 1},
        {.op = TALLYMARK_FW_STOCK_RESERVE, .name = "tickets", .units = tickets},
        {.op = TALLYMARK_FW_STOCK_COMPLETE, .name = "tickets", .units = tickets},
    };
    tallymark_fw_result results[3];
    tallymark_fw_status status = tallymark_fw_transaction_commit(store, sale, 3, payment, results, NULL);
    if (status == TALLYMARK_FW_OK) {
        *receipt = results[0].value;
    }
    return status;
}

tallymark_fw_status find_sale(tallymark_fw_store *store, const char *payment, int64_t *receipt) {
    tallymark_fw_result first;
    tallymark_fw_status status = tallymark_fw_transaction_results(store, payment, &first, 1, NULL);
    if (status == TALLYMARK_FW_OK) {
        *receipt = first.value;
    }
    return status;
}
