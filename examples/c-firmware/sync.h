// Selling stock that a server lends. It needs TALLYMARK_LENT above 0.

#include "tallymark_firmware.h"

// Yours: carries a report to the server, and gives the length of the answer, or 0 if none came.
size_t exchange(const uint8_t *report, size_t length, uint8_t *answer, size_t size);

// It gives TALLYMARK_FW_OK if no answer came, too: the next sync makes up for that.
tallymark_fw_status sync_with_server(tallymark_fw_store *store);
