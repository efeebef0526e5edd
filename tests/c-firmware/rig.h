// What the tests share. RAM starts as zeros in QEMU, and keeps its contents through a reset.

#include "board.h"
#include "sale.h"

// The tests are small, so they can take flash from below the examples' regions.
enum { PAGE = 1024, FLASH = 0x38000, FLASH_PAGES = 32 };

// 2031-01-01T12:00:00Z.
#define NOON_MS UINT64_C(1925035200000)
#define MINUTE_MS UINT64_C(60000)
#define YEAR_MS (365 * 24 * 60 * MINUTE_MS)

#define REQUIRE(holds) require(holds, #holds, __LINE__)
#define EXPECT(call, status) expect(call, TALLYMARK_FW_##status, #call, __LINE__)
#define OK(call) EXPECT(call, OK)

void require(bool holds, const char *text, int line);
void expect(tallymark_fw_status status, tallymark_fw_status expected, const char *text, int line);

// The time of `set_clock`, which stands still.
extern uint64_t now_ms;
extern const tallymark_fw_clock set_clock;

void erase_flash(void);
bool same_text(const char *one, const char *other);

// Each call is a reboot of the one handle of its kind.
tallymark_fw_store *open_store(tallymark_fw_region region);
tallymark_fw_ids *open_ids(const tallymark_fw_clock *clock, tallymark_fw_region region);
tallymark_fw_ids *open_shared_ids(tallymark_fw_store *store);

// A provisioned store in 8 pages, with this many tickets.
tallymark_fw_store *new_store(uint64_t tickets);
tallymark_fw_units tickets_of(tallymark_fw_store *store);
tallymark_fw_parts next_parts(tallymark_fw_ids *ids);
