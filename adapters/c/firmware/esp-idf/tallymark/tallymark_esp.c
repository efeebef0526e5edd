#include "tallymark_esp.h"

#include "esp_partition.h"
#include "sdkconfig.h"

static bool read_bytes(void *partition, uint32_t address, uint8_t *bytes, size_t length) {
    return esp_partition_read(partition, address, bytes, length) == ESP_OK;
}

static bool write_words(void *partition, uint32_t address, const uint8_t *bytes, size_t length) {
    return esp_partition_write(partition, address, bytes, length) == ESP_OK;
}

static bool erase_page(void *partition, uint32_t address) {
    return esp_partition_erase_range(partition, address, CONFIG_TALLYMARK_PAGE_SIZE) == ESP_OK;
}

tallymark_fw_status tallymark_fw_esp_region(const char *label, tallymark_fw_region *region) {
    // With no label, the search would give the first partition, whoever owns it.
    if (label == NULL || region == NULL) {
        return TALLYMARK_FW_INVALID_INPUT;
    }
    const esp_partition_t *partition =
        esp_partition_find_first(ESP_PARTITION_TYPE_ANY, ESP_PARTITION_SUBTYPE_ANY, label);
    if (partition == NULL) {
        return TALLYMARK_FW_NOT_FOUND;
    }
    // Decrypting erased flash gives noise, so no word would read as blank.
    if (partition->encrypted || CONFIG_TALLYMARK_PAGE_SIZE % partition->erase_size != 0 ||
        partition->size % CONFIG_TALLYMARK_PAGE_SIZE != 0) {
        return TALLYMARK_FW_BAD_REGION;
    }
    *region = (tallymark_fw_region){
        .context = (void *)partition,
        .read = read_bytes,
        .write = write_words,
        .erase = erase_page,
        .pages = partition->size / CONFIG_TALLYMARK_PAGE_SIZE,
        .page_size = CONFIG_TALLYMARK_PAGE_SIZE,
        .write_size = CONFIG_TALLYMARK_WRITE_SIZE,
    };
    return TALLYMARK_FW_OK;
}
