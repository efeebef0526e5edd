// Prints an id from the pool at a URL, and a counter's next value from the store there.

#include <inttypes.h>

#include "check.h"

int main(int count, char **arguments) {
    tallymark_generator *ids;
    tallymark_store *store;
    uint64_t id;
    int64_t value;
    CHECK(count == 2);
    tallymark_setting lease = {"lease", arguments[1]};
    OK(tallymark_generator_new(&lease, 1, &ids));
    OK(tallymark_store_open(arguments[1], NULL, 0, &store));
    OK(tallymark_next_id(ids, &id));
    OK(tallymark_counter_next(store, "invoice", 1, NULL, NULL, &value));
    printf("%" PRIu64 " %" PRId64 "\n", id, value);
    tallymark_store_free(store);
    tallymark_generator_free(ids);
    return 0;
}
