// For the test across languages: each line has ids, a counter's value, and how many units it sold.

#include <inttypes.h>
#include <stdio.h>

#include "tallymark.h"

int main(void) {
    tallymark_store *store;
    int failed = tallymark_store_open(NULL, NULL, 0, &store) || getchar() == EOF;
    for (int round = 0; round < 150 && !failed; round++) {
        uint64_t id = 0, moved = 0;
        int64_t value = 0;
        for (int at = 0; at < 200; at++) {
            failed |= tallymark_next_id(NULL, &id);
            printf("%" PRIu64 " ", id);
        }
        failed |= tallymark_counter_next(store, "invoice", 1, NULL, NULL, &value) ||
                  tallymark_stock_reserve(store, "seats", 1, false, NULL, &moved) ||
                  tallymark_stock_complete(store, "seats", moved, NULL);
        printf("%" PRId64 " %" PRIu64 "\n", value, moved);
    }
    fputs(tallymark_last_error(), stderr);
    tallymark_store_free(store);
    return failed;
}
