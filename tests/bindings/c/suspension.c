// The first argument names a store that was restored and has moved, and the second one of an older format.

#include "check.h"

static void resume(const tallymark_store *store) {
    const uint32_t both = TALLYMARK_REASON_MOVED | TALLYMARK_REASON_RESTORED;
    uint32_t reasons;
    int64_t value;
    INVALID(tallymark_store_status(store, NULL));
    INVALID(tallymark_store_resume(NULL, true, NULL));
    CHECK(!tallymark_store_status(store, &reasons) && reasons == both);
    FAILS(tallymark_counter_next(store, "c", 1, NULL, NULL, &value), SUSPENDED, "suspended");
    FAILS(tallymark_store_check_open(store), SUSPENDED, "suspended");
    CHECK(strstr(tallymark_last_error(), "sqlite:new.db"));
    CHECK(tallymark_store_resume(store, false, NULL) == TALLYMARK_REFUSED);
    reasons = 0;
    CHECK(!tallymark_store_resume(store, true, &reasons) && reasons == both);
    CHECK(!tallymark_store_status(store, &reasons) && reasons == 0);
    OK(tallymark_store_check_open(store));
    CHECK(!tallymark_counter_next(store, "c", 1, NULL, NULL, &value) && value == 1);
}

static void upgrade(const tallymark_store *store) {
    bool changed;
    CHECK(!tallymark_store_upgrade(store, &changed) && changed);
    CHECK(!tallymark_store_upgrade(store, &changed) && !changed);
    OK(tallymark_store_upgrade(store, NULL));
}

int main(int count, char **arguments) {
    const tallymark_store *suspended, *old;
    CHECK(count == 3);
    OK(tallymark_store_shared(arguments[1], NULL, 0, &suspended));
    OK(tallymark_store_shared(arguments[2], NULL, 0, &old));
    resume(suspended);
    upgrade(old);
    return 0;
}
