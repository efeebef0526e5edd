#include "tallymark_zephyr.h"

#include <errno.h>
#include <zephyr/device.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/storage/flash_map.h>

static tallymark_fw_read_result read_bytes(void *device, uint32_t address, uint8_t *bytes, size_t length) {
    int error = flash_read(device, address, bytes, length);
    // This driver reports an ECC error so. From any other, -EIO may be a fault of the bus.
    if (error == -EIO && device == DEVICE_DT_GET_ANY(st_stm32h7_flash_controller)) {
        return TALLYMARK_FW_READ_UNREADABLE;
    }
    return error == 0 ? TALLYMARK_FW_READ_DONE : TALLYMARK_FW_READ_FAILED;
}

static bool write_words(void *device, uint32_t address, const uint8_t *bytes, size_t length) {
    return flash_write(device, address, bytes, length) == 0;
}

static bool erase_page(void *device, uint32_t address) {
    // Unlike flash_erase, this also serves memory that has no erase, such as RRAM.
    return flash_flatten(device, address, CONFIG_TALLYMARK_PAGE_SIZE) == 0;
}

// Whether erasing each of our pages erases nothing outside it. Sectors may be smaller, or uneven.
static bool is_whole_sectors(const struct flash_area *area) {
    for (size_t at = 0; at < area->fa_size; at += CONFIG_TALLYMARK_PAGE_SIZE) {
        off_t start = area->fa_off + at, end = start + CONFIG_TALLYMARK_PAGE_SIZE;
        struct flash_pages_info first, last;
        if (flash_get_page_info_by_offs(area->fa_dev, start, &first) != 0 ||
            flash_get_page_info_by_offs(area->fa_dev, end - 1, &last) != 0 || first.start_offset != start ||
            last.start_offset + (off_t)last.size != end) {
            return false;
        }
    }
    return area->fa_size % CONFIG_TALLYMARK_PAGE_SIZE == 0;
}

tallymark_fw_status tallymark_fw_zephyr_region(uint8_t partition_id,
                                               tallymark_fw_driver *driver,
                                               tallymark_fw_region *region) {
    if (driver == NULL) {
        return TALLYMARK_FW_INVALID_INPUT;
    }
    const struct flash_area *area;
    int error = flash_area_open(partition_id, &area);
    if (error != 0) {
        return error == -ENOENT ? TALLYMARK_FW_NOT_FOUND : TALLYMARK_FW_FLASH_FAILED;
    }
    uint8_t erased = flash_area_erased_val(area);
    tallymark_fw_status status = TALLYMARK_FW_BAD_REGION;
    if (is_whole_sectors(area) && CONFIG_TALLYMARK_WRITE_SIZE % flash_area_align(area) == 0 &&
        (erased == 0xFF || erased == 0x00)) {
        *driver = (tallymark_fw_driver){
            .context = (void *)area->fa_dev,
            .read = read_bytes,
            .write = write_words,
            .erase = erase_page,
            .page_size = CONFIG_TALLYMARK_PAGE_SIZE,
            .write_size = CONFIG_TALLYMARK_WRITE_SIZE,
            .erases_to_zero = erased == 0x00,
        };
        status = tallymark_fw_driver_region(driver, area->fa_off, area->fa_size / CONFIG_TALLYMARK_PAGE_SIZE, region);
    }
    flash_area_close(area);
    return status;
}
