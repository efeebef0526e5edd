// Sells lent stock, with resets in the middle of an answer's writes.

#include "rig.h"
#include "sync.h"

// Made from the format's description with Python's hmac, for device 7 and this incarnation.
#define INCARNATION UINT64_C(0x0123456789ABCDEF)
static const uint8_t EMPTY_REPORT[] =
    "\x52\x01\x07\xef\xcd\xab\x89\x67\x45\x23\x01\x00\xf9\xdd\x0f\x39\x15\xc8\x90\xc8\xb7\xcf\x13\x84\xc7\x4a\x04"
    "\x03";
// Lends 10 tickets, and one unit each of "a-name-of-17-byte", "own" and "water".
static const uint8_t TEN[] =
    "\x41\x01\x07\xef\xcd\xab\x89\x67\x45\x23\x01\x01\x11\x61\x2d\x6e\x61\x6d\x65\x2d\x6f\x66\x2d\x31\x37\x2d\x62"
    "\x79\x74\x65\x01\x00\x00\x01\x03\x6f\x77\x6e\x01\x00\x00\x01\x07\x74\x69\x63\x6b\x65\x74\x73\x0a\x00\x00\x0a"
    "\x05\x77\x61\x74\x65\x72\x01\x00\x00\x01\x52\xe4\xf8\x8f\x64\xaa\x0f\x01\xd7\x01\xd8\xd0\x30\x80\x6c\x5f";
// Lowers the level of tickets to 3.
static const uint8_t THREE[] =
    "\x41\x01\x07\xef\xcd\xab\x89\x67\x45\x23\x01\x02\x07\x74\x69\x63\x6b\x65\x74\x73\x0a\x00\x00\x03\xc6\xa1\xaf"
    "\xe5\x68\xe9\xaf\x7d\x09\xe0\x9c\xc7\x2d\x42\xa2\x1e";
// Of 10 tickets, 2 are sold and 5 returned.
static const uint8_t LAST_REPORT[] =
    "\x52\x01\x07\xef\xcd\xab\x89\x67\x45\x23\x01\x02\x07\x74\x69\x63\x6b\x65\x74\x73\x0a\x02\x05\x68\xc9\xb6\xb3"
    "\x3a\x21\xb4\x49\xd2\x97\x53\x44\xe2\x2c\x12\x11";

// One byte more, to be given unaligned.
static _Alignas(8) uint8_t memory[TALLYMARK_FW_STORE_SIZE(3) + TALLYMARK_FW_LENT_SIZE(1) + 1];
static tallymark_fw_credential credential;
static uint32_t boots, writes, writes_left, taken_unseen, skips;

static bool write_or_reset(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    writes++;
    if (writes_left-- == 0) {
        board_region(0, 0).write(context, address, bytes, 4);
        board_reset();
    }
    return board_region(0, 0).write(context, address, bytes, length);
}

static tallymark_fw_store *reopen(void) {
    tallymark_fw_region region = board_region(FLASH, 4);
    tallymark_fw_store *store;
    region.write = write_or_reset;
    OK(tallymark_fw_store_init(memory + 1, sizeof memory - 1, &region, &store));
    return store;
}

// Each literal ends with a zero that is no part of its message.
#define ACCEPT(store, given, answer, result) \
    tallymark_fw_lending_accept(store, given, answer, sizeof answer - 1, NULL, NULL, result)

static bool reports(tallymark_fw_store *store, const uint8_t *expected, size_t size) {
    uint8_t report[TALLYMARK_FW_MESSAGE_SIZE(1)];
    size_t length, same = 0;
    EXPECT(tallymark_fw_lending_report(store, NULL, report, size - 2, &length), TOO_LITTLE_MEMORY);
    OK(tallymark_fw_lending_report(store, NULL, report, sizeof report, &length));
    while (same < length && same < size && report[same] == expected[same]) {
        same++;
    }
    return same == length && length == size - 1;
}

static void note_skip(void *context, const char *stock, tallymark_fw_skip why) {
    const char *const names[] = {"a-name-of-17-byte", "own", "water"};
    const tallymark_fw_skip causes[] = {
        TALLYMARK_FW_SKIP_NAME_TOO_LONG, TALLYMARK_FW_SKIP_OWN_STOCK, TALLYMARK_FW_SKIP_NO_ROOM,
    };
    REQUIRE(context == &skips && skips < 3 && same_text(stock, names[skips]) && why == causes[skips]);
    skips++;
}

// A device that has been lent 10 tickets, and has sold 2.
static tallymark_fw_store *set_up(void) {
    erase_flash();
    tallymark_fw_store *store = reopen();
    tallymark_fw_accepted accepted;
    tallymark_fw_units units;
    uint64_t incarnation;
    OK(tallymark_fw_store_provision(store));
    OK(tallymark_fw_stock(store, "own", TALLYMARK_FW_INIT, 5, &units));
    EXPECT(ACCEPT(store, NULL, TEN, NULL), NO_CREDENTIAL);
    EXPECT(ACCEPT(store, &credential, TEN, NULL), NO_INCARNATION);
    EXPECT(tallymark_fw_lending_set_up(store, 0, NULL), INVALID_INPUT);
    OK(tallymark_fw_lending_set_up(store, INCARNATION, NULL));
    OK(tallymark_fw_lending_set_up(store, 5, &incarnation));
    OK(tallymark_fw_lending_set_credential(store, &credential));
    REQUIRE(incarnation == INCARNATION && reports(store, EMPTY_REPORT, sizeof EMPTY_REPORT));

    skips = 0;
    OK(tallymark_fw_lending_accept(store, NULL, TEN, sizeof TEN - 1, note_skip, &skips, &accepted));
    REQUIRE(accepted.changed && !accepted.is_report_due && accepted.skipped == 3 && skips == 3);
    OK(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_RESERVE, 2, &units));
    OK(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_COMPLETE, 2, &units));
    return store;
}

static void nothing_else_changes_lent_stock(tallymark_fw_store *store) {
    tallymark_fw_credential other = credential;
    tallymark_fw_accepted accepted;
    tallymark_fw_units units;
    writes = 0;
    OK(ACCEPT(store, &credential, TEN, &accepted));
    REQUIRE(!accepted.changed && accepted.is_report_due);
    EXPECT(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_RESTOCK, 1, &units), REFUSED);
    EXPECT(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_DELETE, 0, &units), REFUSED);
    EXPECT(ACCEPT(store, NULL, EMPTY_REPORT, NULL), BAD_MESSAGE);
    EXPECT(tallymark_fw_lending_accept(store, NULL, NULL, 0, NULL, NULL, NULL), BAD_MESSAGE);
    EXPECT(tallymark_fw_lending_accept(store, NULL, NULL, 9, NULL, NULL, NULL), INVALID_INPUT);
    EXPECT(tallymark_fw_lending_accept(store, NULL, TEN, sizeof TEN - 2, NULL, NULL, NULL), NOT_AUTHENTIC);
    other.device++;
    EXPECT(ACCEPT(store, &other, TEN, NULL), OTHER_DEVICE);
    EXPECT(tallymark_fw_lending_set_credential(store, &other), OTHER_DEVICE);
    EXPECT(tallymark_fw_lending_set_credential(store, NULL), INVALID_INPUT);
    REQUIRE(reports(store, LAST_REPORT, sizeof LAST_REPORT) && writes == 0);
}

// The first answer is lost.
size_t exchange(const uint8_t *report, size_t length, uint8_t *answer, size_t size) {
    static bool was_lost;
    REQUIRE(length == sizeof LAST_REPORT - 1 && report[0] == 'R' && size >= sizeof THREE);
    for (size_t at = 0; at < sizeof THREE; at++) {
        answer[at] = THREE[at];
    }
    length = was_lost ? sizeof THREE - 1 : 0;
    was_lost = true;
    return length;
}

static void the_example_syncs(void) {
    tallymark_fw_store *store = set_up();
    OK(sync_with_server(store));
    REQUIRE(tickets_of(store).available == 8);
    OK(sync_with_server(store));
    REQUIRE(reports(store, LAST_REPORT, sizeof LAST_REPORT));
}

static bool agree(void *context, tallymark_fw_doubt *doubt) {
    REQUIRE(doubt->is_lent == same_text(doubt->name, "tickets"));
    *(uint64_t *)context += doubt->is_lent ? doubt->stock.available : 0;
    return true;
}

static void a_rescue_ends_the_incarnation(void) {
    set_up();
    // Both copies of the last sale's record.
    uint32_t end = FLASH + 2 * PAGE;
    while (*(volatile uint32_t *)(end - 4) == UINT32_MAX) {
        end -= 4;
    }
    for (uint32_t at = end - 64, zero = 0; at < end; at += 4) {
        board_region(0, 0).write(NULL, at, (const uint8_t *)&zero, 4);
    }
    tallymark_fw_store *store = reopen();
    tallymark_fw_units units;
    uint64_t last_known = 0;
    EXPECT(ACCEPT(store, &credential, TEN, NULL), DAMAGED);
    OK(tallymark_fw_store_rescue(store, NULL, 0, NULL, 0, agree, &last_known));
    REQUIRE(last_known == 8);
    EXPECT(tallymark_fw_stock(store, "tickets", TALLYMARK_FW_GET, 0, &units), NOT_FOUND);
    OK(tallymark_fw_lending_set_up(store, 5, NULL));
    EXPECT(ACCEPT(store, NULL, TEN, NULL), OTHER_INCARNATION);
}

int main(void) {
    writes_left = UINT32_MAX;
    credential.device = 7;
    for (size_t at = 0; at < sizeof credential.secret; at++) {
        credential.secret[at] = 42;
    }
    // The answer that the last boot was cut in is all there or not at all.
    if (boots > 0) {
        tallymark_fw_store *store = reopen();
        tallymark_fw_accepted accepted;
        bool was_taken = tickets_of(store).available == 3;
        REQUIRE(was_taken || tickets_of(store).available == 8);
        OK(ACCEPT(store, NULL, THREE, &accepted));
        REQUIRE(accepted.changed != was_taken && reports(store, LAST_REPORT, sizeof LAST_REPORT));
        taken_unseen += was_taken;
    }
    tallymark_fw_store *store = set_up();
    writes_left = boots++;
    OK(ACCEPT(store, NULL, THREE, NULL));
    writes_left = UINT32_MAX;
    REQUIRE(boots > 4 && taken_unseen > 0);

    nothing_else_changes_lent_stock(reopen());
    the_example_syncs();
    a_rescue_ends_the_incarnation();
    board_print_number("cuts=", boots - 1);
    return 0;
}
