#include "sync.h"

tallymark_fw_status sync_with_server(tallymark_fw_store *store) {
    // An answer has every stock that is allotted, even beyond TALLYMARK_LENT.
    uint8_t report[TALLYMARK_FW_MESSAGE_SIZE(4)], answer[TALLYMARK_FW_MESSAGE_SIZE(4)];
    size_t length;
    // NULL stands for the credential in the store.
    tallymark_fw_status status = tallymark_fw_lending_report(store, NULL, report, sizeof report, &length);
    if (status != TALLYMARK_FW_OK) {
        return status;
    }
    length = exchange(report, length, answer, sizeof answer);
    return length ? tallymark_fw_lending_accept(store, NULL, answer, length, NULL, NULL, NULL) : TALLYMARK_FW_OK;
}
