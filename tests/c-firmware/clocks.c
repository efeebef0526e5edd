// The tick clock, implausible times, the repair of a window, and deep sleep.

#include "rig.h"

static uint8_t clock_memory[TALLYMARK_FW_CLOCK_SIZE];
static tallymark_fw_tick_clock *tick_clock;
static uint32_t uptime_ms, writes;

static uint32_t uptime(void *context) { return *(uint32_t *)context; }

static bool write_and_count(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    writes++;
    return board_region(0, 0).write(context, address, bytes, length);
}

static tallymark_fw_ids *reboot(const tallymark_fw_clock *clock) {
    tallymark_fw_region region = board_region(FLASH, 2);
    region.write = write_and_count;
    return open_ids(clock, region);
}

static tallymark_fw_ids *new_ids(const tallymark_fw_clock *clock) {
    erase_flash();
    tallymark_fw_ids *ids = reboot(clock);
    OK(tallymark_fw_ids_provision(ids, 3, now_ms = NOON_MS));
    return ids;
}

static tallymark_fw_ids *ids_by_ticks(tallymark_fw_tick_settings settings) {
    tallymark_fw_clock clock;
    settings.context = &uptime_ms;
    settings.ticks = uptime;
    // It wraps within a second.
    uptime_ms = UINT32_MAX - 500;
    EXPECT(tallymark_fw_tick_clock_init(clock_memory, 8, &settings, &tick_clock, &clock), TOO_LITTLE_MEMORY);
    OK(tallymark_fw_tick_clock_init(clock_memory, sizeof clock_memory, &settings, &tick_clock, &clock));
    return new_ids(&clock);
}

static tallymark_fw_status adjust(uint64_t unix_ms) { return tallymark_fw_tick_clock_adjust(tick_clock, &unix_ms); }

static tallymark_fw_status try_id(tallymark_fw_ids *ids) {
    uint64_t id;
    return tallymark_fw_next_id(ids, &id, NULL);
}

static void the_time_is_kept_through_the_holdover_and_no_longer(void) {
    tallymark_fw_ids *ids = ids_by_ticks((tallymark_fw_tick_settings){.holdover_ms = 60 * MINUTE_MS});
    REQUIRE(tallymark_fw_tick_clock_is_resync_due(tick_clock));
    EXPECT(try_id(ids), CLOCK);
    OK(adjust(NOON_MS));
    REQUIRE(!tallymark_fw_tick_clock_is_resync_due(tick_clock));
    for (uint64_t minutes = 10; minutes < 60; minutes += 10) {
        uptime_ms += 10 * MINUTE_MS;
        REQUIRE(tallymark_fw_tick_clock_is_resync_due(tick_clock));
        EXPECT(tallymark_fw_tick_clock_adjust(tick_clock, NULL), CLOCK);
        REQUIRE(next_parts(ids).time_ms == NOON_MS + minutes * MINUTE_MS);
    }
    uptime_ms += 11 * MINUTE_MS;
    EXPECT(try_id(ids), CLOCK);
}

static void ids_that_go_on_without_the_time_are_flagged(void) {
    tallymark_fw_ids *ids = ids_by_ticks((tallymark_fw_tick_settings){.go_on = true});
    uint64_t first, second;
    bool truly_timed;
    OK(tallymark_fw_next_stamped(ids, &first, &truly_timed, NULL));
    REQUIRE(!truly_timed);
    OK(adjust(NOON_MS + MINUTE_MS));
    OK(tallymark_fw_next_stamped(ids, &second, &truly_timed, NULL));
    REQUIRE(truly_timed && second > first);
    EXPECT(tallymark_fw_tick_clock_adjust(tick_clock, NULL), CLOCK);
    OK(tallymark_fw_next_stamped(ids, &second, &truly_timed, NULL));
    REQUIRE(!truly_timed);
}

static void a_tick_clock_believes_no_implausible_time_unless_it_is_trusted(void) {
    tallymark_fw_ids *ids = ids_by_ticks((tallymark_fw_tick_settings){.limits = {.max_gap_days = 365}});
    // At boot, only the stored window can tell.
    OK(adjust(NOON_MS + 2 * YEAR_MS));
    EXPECT(try_id(ids), CLOCK);
    OK(adjust(NOON_MS));
    REQUIRE(next_parts(ids).time_ms == NOON_MS);
    EXPECT(adjust(NOON_MS + 2 * YEAR_MS), CLOCK);

    OK(tallymark_fw_tick_clock_trust(tick_clock, NOON_MS + 2 * YEAR_MS));
    OK(adjust(NOON_MS + 2 * YEAR_MS));
    REQUIRE(next_parts(ids).time_ms == NOON_MS + 2 * YEAR_MS);
    OK(tallymark_fw_tick_clock_start_over(tick_clock));
    OK(adjust(NOON_MS + MINUTE_MS));
    OK(tallymark_fw_ids_repair_window(ids, NOON_MS + MINUTE_MS));
    REQUIRE(next_parts(ids).time_ms < NOON_MS + 60 * MINUTE_MS);
}

static void a_plain_clock_has_limits_too(void) {
    tallymark_fw_ids *ids = new_ids(&set_clock);
    now_ms = NOON_MS + 68 * YEAR_MS;
    EXPECT(try_id(ids), CLOCK);

    tallymark_fw_clock limited;
    tallymark_fw_time_limits limits = {.max_gap_days = 30};
    OK(tallymark_fw_limited_clock_init(clock_memory, sizeof clock_memory, &set_clock, &limits, &limited));
    EXPECT(tallymark_fw_limited_clock_init(clock_memory, sizeof clock_memory, &limited, &limits, &limited), INVALID_INPUT);
    ids = reboot(&limited);
    limits.known_time_ms = now_ms = NOON_MS + YEAR_MS;
    EXPECT(try_id(ids), CLOCK);
    OK(tallymark_fw_limited_clock_init(clock_memory, sizeof clock_memory, &set_clock, &limits, &limited));
    REQUIRE(next_parts(ids).time_ms == now_ms);
}

static void a_repaired_window_passes_over_the_ids_of_the_wrong_time(void) {
    tallymark_fw_ids *ids = new_ids(&set_clock);
    next_parts(ids);
    // With nothing to repair, ids do not come to lead the clock.
    OK(tallymark_fw_ids_repair_window(ids, now_ms));
    REQUIRE(next_parts(ids).time_ms == NOON_MS);

    now_ms = NOON_MS + 5 * YEAR_MS;
    REQUIRE(next_parts(ids = reboot(&set_clock)).time_ms == now_ms);
    OK(tallymark_fw_ids_repair_window(ids, now_ms = NOON_MS + 120 * MINUTE_MS));
    REQUIRE(next_parts(ids).time_ms == now_ms);
    now_ms = NOON_MS + 5 * YEAR_MS;
    REQUIRE(next_parts(ids = reboot(&set_clock)).time_ms > now_ms);
}

static void a_window_that_cannot_be_repaired_gets_another_worker_id(void) {
    erase_flash();
    tallymark_fw_ids *ids = reboot(&set_clock);
    OK(tallymark_fw_ids_provision(ids, 3, NOON_MS + 5 * YEAR_MS));
    now_ms = NOON_MS;
    next_parts(ids);
    EXPECT(tallymark_fw_ids_repair_window(ids, now_ms), CANNOT_REPAIR);
    EXPECT(tallymark_fw_ids_reassign(ids, 3, now_ms), INVALID_INPUT);
    EXPECT(tallymark_fw_ids_reassign(ids, 1024, now_ms), INVALID_INPUT);
    OK(tallymark_fw_ids_reassign(ids, 4, now_ms));
    tallymark_fw_identity identity;
    OK(tallymark_fw_ids_identity(ids, &identity));
    REQUIRE(identity.worker == 4 && identity.window_end_ms == now_ms);
    tallymark_fw_parts parts = next_parts(ids);
    REQUIRE(parts.worker == 4 && parts.time_ms == now_ms);
}

static tallymark_fw_parts wake(uint32_t *kept) {
    tallymark_fw_ids *ids = reboot(&set_clock);
    OK(tallymark_fw_ids_retain(ids, kept));
    return next_parts(ids);
}

static void a_wake_with_retained_ram_seldom_writes_and_has_the_true_time(void) {
    uint32_t kept[4] = {1, 2, 3, 4};
    EXPECT(tallymark_fw_ids_retain(new_ids(&set_clock), NULL), INVALID_INPUT);
    int wakes_that_wrote = 0;
    for (int wakes = 0; wakes < 200; wakes++) {
        now_ms += MINUTE_MS;
        writes = 0;
        REQUIRE(wake(kept).time_ms == now_ms);
        wakes_that_wrote += writes > 0;
    }
    // The window of two pages of 1 KiB is about half an hour.
    REQUIRE(wakes_that_wrote < 12);
    uint64_t in_the_same_moment = wake(kept).time_ms;
    REQUIRE(in_the_same_moment > now_ms);
    kept[0] ^= 1;
    REQUIRE(wake(kept).time_ms > in_the_same_moment);
}

int main(void) {
    the_time_is_kept_through_the_holdover_and_no_longer();
    ids_that_go_on_without_the_time_are_flagged();
    a_tick_clock_believes_no_implausible_time_unless_it_is_trusted();
    a_plain_clock_has_limits_too();
    a_repaired_window_passes_over_the_ids_of_the_wrong_time();
    a_window_that_cannot_be_repaired_gets_another_worker_id();
    a_wake_with_retained_ram_seldom_writes_and_has_the_true_time();
    return 0;
}
