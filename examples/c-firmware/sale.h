#include "tallymark_firmware.h"

// Sells tickets under the payment's reference, and gives the receipt's number.
tallymark_fw_status sell(tallymark_fw_store *store, const char *payment, uint64_t tickets, int64_t *receipt);

// Gives the receipt of an earlier sale, or TALLYMARK_FW_NOT_FOUND.
tallymark_fw_status find_sale(tallymark_fw_store *store, const char *payment, int64_t *receipt);
