// The calls for ids, counters, stock and holds, on the store that the argument names.

#include "check.h"

static void ids(void) {
    tallymark_setting settings[] = {{"layout", "twitter"}, {"worker", "7"}};
    tallymark_generator *generator, *other;
    uint64_t id, first, count;
    tallymark_text text;
    tallymark_parts parts;
    OK(tallymark_generator_new(settings, 2, &generator));
    OK(tallymark_next_id(generator, &id));
    OK(tallymark_next_batch(generator, 10, &first, &count));
    OK(tallymark_next_text(generator, "base32", &text));
    OK(tallymark_decode(text.text, NULL, "twitter", NULL, &parts));
    CHECK(id < first && count >= 1 && count <= 10 && first + count <= parts.id && parts.worker == 7);
    INVALID(tallymark_next_text(generator, "sid", &text));
    INVALID(tallymark_next_text(generator, NULL, &text));
    INVALID(tallymark_next_id(generator, NULL));
    CHECK(tallymark_generator_new(settings, 2, &other) == TALLYMARK_NO_WORKER_ID && !other);
    tallymark_generator_free(generator);
    tallymark_generator_free(NULL);

    const tallymark_generator *shared, *again;
    OK(tallymark_generator_shared(settings, 2, &shared));
    OK(tallymark_generator_shared(settings, 2, &again));
    CHECK(shared == again);
    INVALID(tallymark_generator_new(&(tallymark_setting){"wroker", "7"}, 1, &other));
    INVALID(tallymark_generator_new(&(tallymark_setting){"worker", "1024"}, 1, &other));
    INVALID(tallymark_generator_new(&(tallymark_setting){"clock_policy", "wait"}, 1, &other));
    OK(tallymark_generator_new(&(tallymark_setting){"clock_policy", "never-lead"}, 1, &other));
    tallymark_generator_free(other);
    INVALID(tallymark_generator_new(NULL, 1, &other));

    OK(tallymark_decode_id(1050118621198921728, "twitter", &parts));
    CHECK(parts.time_ms == 1539202764211 && parts.worker == 347 && parts.sequence == 0);
    OK(tallymark_encode(860469666362953729, "sid", NULL, "+08:00", &text));
    OK(tallymark_decode(text.text, "sid", NULL, "+08:00", &parts));
    CHECK(!strncmp(text.text, "261225", 6) && parts.id == 860469666362953729);
    INVALID(tallymark_decode("1.49347E+14", NULL, NULL, NULL, &parts));
    OK(tallymark_decode("<@175928847299117063>", NULL, NULL, NULL, &parts));
    CHECK(parts.time_ms == 1462015105796);

    tallymark_examined found;
    const char *split = "time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657";
    OK(tallymark_examine("1278735254782615552", NULL, split, NULL, &found));
    CHECK(found.field_count == 2 && found.warning_count == 0 && found.parts.worker == 354);
    CHECK(!strcmp(found.fields[0].name, "datacenter") && found.fields[0].value == 11);
    OK(tallymark_examine("1294030472427830000", NULL, "twitter", NULL, &found));
    CHECK(found.warning_count == 1 && !strcmp(found.warnings[0].code, "zeroed"));
}

static void counters(const tallymark_store *store) {
    int64_t value, last_used = INT64_MAX - 1;
    INVALID(tallymark_counter_next(store, "c", 1, NULL, NULL, NULL));
    INVALID(tallymark_counter_next(store, "\xFF", 1, NULL, NULL, &value));
    INVALID(tallymark_counter_next(NULL, "c", 1, NULL, NULL, &value));
    FAILS(tallymark_counter_next(store, "c", 0, NULL, NULL, &value), INVALID_INPUT, "zero_step");
    FAILS(tallymark_counter_get(store, "c", &value), NOT_FOUND, "no_counter");
    for (int repeat = 0; repeat < 2; repeat++) {
        OK(tallymark_counter_next(store, "c", 1, &last_used, "once", &value));
        CHECK(value == INT64_MAX);
    }
    FAILS(tallymark_counter_next(store, "c", 1, NULL, NULL, &value), REFUSED, "overflow");
    OK(tallymark_counter_set(store, "c", -5, NULL));
    OK(tallymark_counter_get(store, "c", &value));
    CHECK(value == -5);
    OK(tallymark_counter_delete(store, "c", NULL));
    FAILS(tallymark_counter_delete(store, "c", NULL), NOT_FOUND, "no_counter");
}

static void stock(const tallymark_store *store) {
    uint64_t moved;
    tallymark_stock figures;
    OK(tallymark_stock_init(store, "s", 1, false, NULL));
    FAILS(tallymark_stock_init(store, "s", 9, false, NULL), REFUSED, "stock_exists");
    OK(tallymark_stock_init(store, "s", 9, true, NULL));
    INVALID(tallymark_stock_reserve(store, "s", 1, false, NULL, NULL));
    INVALID(tallymark_stock_reserve(store, "s", (uint64_t)-1, true, NULL, &moved));
    CHECK(!tallymark_stock_reserve(store, "s", 10, false, NULL, &moved) && moved == 0);
    CHECK(!tallymark_stock_reserve(store, "s", 10, true, NULL, &moved) && moved == 9);
    OK(tallymark_stock_complete(store, "s", 2, NULL));
    OK(tallymark_stock_release(store, "s", 4, NULL));
    OK(tallymark_stock_count(store, "s", 11, NULL));
    OK(tallymark_stock_restock(store, "s", 1, NULL));
    CHECK(!tallymark_stock_withdraw(store, "s", 1, NULL, &moved) && moved == 1);
    OK(tallymark_stock_get(store, "s", &figures));
    CHECK(figures.available == 8 && figures.reserved == 3 && figures.completed == 2 && !figures.exhausted);
}

static void holds(const tallymark_store *store) {
    tallymark_hold hold;
    tallymark_held_item items[2];
    size_t count;
    tallymark_item five = {"s", 5}, two = {"s", 2};
    INVALID(tallymark_hold_create(store, "a", NULL, 1, TALLYMARK_FOREVER, NULL, &hold));
    INVALID(tallymark_hold_create(store, "a", &five, (size_t)-1, TALLYMARK_FOREVER, NULL, &hold));
    INVALID(tallymark_hold_create(store, "a", &five, 1, 0, NULL, &hold));
    OK(tallymark_hold_create(store, "a", &five, 1, 60000, NULL, &hold));
    CHECK(hold.state == TALLYMARK_OPEN && hold.changed && hold.expires_ms > 0);
    FAILS(tallymark_hold_create(store, "b", &five, 1, TALLYMARK_FOREVER, NULL, NULL), REFUSED, "too_few_available");
    FAILS(tallymark_stock_delete(store, "s", NULL), REFUSED, "stock_held");
    uint64_t expires_ms = hold.expires_ms;
    CHECK(!tallymark_hold_extend(store, "a", 600000, NULL, &hold) && hold.expires_ms > expires_ms);
    INVALID(tallymark_hold_complete_part(store, "a", NULL, 0, NULL, &hold));
    CHECK(!tallymark_hold_complete_part(store, "a", &two, 1, NULL, &hold) && hold.changed);
    OK(tallymark_hold_get(store, "a", &hold, items, 2, &count));
    CHECK(hold.state == TALLYMARK_COMPLETED && count == 1 && items[0].units == 5 && items[0].completed == 2);
    CHECK(!strcmp(items[0].name, "s"));
    OK(tallymark_hold_create(store, "b", &five, 1, TALLYMARK_FOREVER, NULL, NULL));
    CHECK(!tallymark_hold_release(store, "b", NULL, &hold) && hold.state == TALLYMARK_RELEASED);
    FAILS(tallymark_hold_create(store, "b", &five, 1, TALLYMARK_FOREVER, NULL, NULL), REFUSED, "hold_ended");
    FAILS(tallymark_hold_get(store, "c", NULL, NULL, 0, NULL), NOT_FOUND, "no_hold");
    OK(tallymark_stock_delete(store, "s", NULL));
}

int main(int count, char **arguments) {
    tallymark_store *store;
    CHECK(count == 2 && *tallymark_version() && !*tallymark_last_error());
    ids();
    INVALID(tallymark_store_open("ftp://x", NULL, 0, &store));
    OK(tallymark_store_open("file:files", NULL, 0, &store));
    FAILS(tallymark_hold_release(store, "a", NULL, NULL), UNSUPPORTED, "unsupported");
    tallymark_store_free(store);
    OK(tallymark_store_open(arguments[1], &(tallymark_setting){"retention", "1h"}, 1, &store));
    counters(store);
    stock(store);
    holds(store);
    tallymark_store_free(store);
    return 0;
}
