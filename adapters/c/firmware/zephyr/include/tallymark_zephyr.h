// Tallymark's regions on Zephyr's flash partitions.

#ifndef TALLYMARK_ZEPHYR_H
#define TALLYMARK_ZEPHYR_H

#include "tallymark_firmware.h"

#ifdef __cplusplus
extern "C" {
#endif

// Makes a region of the whole partition with this id. It fills in `driver`, which must last as long as the
// region is used. Addresses are offsets into the flash device, so one partition can be moved to another.
//
// TALLYMARK_FW_NOT_FOUND: there is no such partition. TALLYMARK_FW_FLASH_FAILED: its device is not ready.
// TALLYMARK_FW_BAD_REGION: it does not suit CONFIG_TALLYMARK_PAGE_SIZE and CONFIG_TALLYMARK_WRITE_SIZE.
tallymark_fw_status tallymark_fw_zephyr_region(uint8_t partition_id,
                                               tallymark_fw_driver *driver,
                                               tallymark_fw_region *region);

#ifdef __cplusplus
}
#endif

#endif
