// Tallymark's regions on ESP-IDF's partitions.

#ifndef TALLYMARK_ESP_H
#define TALLYMARK_ESP_H

#include "tallymark_firmware.h"

#ifdef __cplusplus
extern "C" {
#endif

// Makes a region of the whole partition with this label. Addresses are offsets into the partition, so to
// put two regions in one, change their `start` and `pages`.
//
// TALLYMARK_FW_NOT_FOUND: there is no such partition.
// TALLYMARK_FW_BAD_REGION: it is encrypted, or does not suit CONFIG_TALLYMARK_PAGE_SIZE.
tallymark_fw_status tallymark_fw_esp_region(const char *label, tallymark_fw_region *region);

#ifdef __cplusplus
}
#endif

#endif
