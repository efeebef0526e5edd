// What the examples need of a micro:bit under a debugger or QEMU.

#include "tallymark_firmware.h"

int main(void);

// Starts at the same time after every reset, as a clock with a flat battery would.
tallymark_fw_clock board_clock(void);
tallymark_fw_region board_region(uint32_t start, uint32_t pages);
// Asks the host of the debugger for this one device's worker id. False if it has none to give.
bool board_ask_factory(uint32_t *worker, uint64_t *not_before_ms);
void board_print(const char *text);
// A line of the label and the number.
void board_print_number(const char *label, uint64_t number);
_Noreturn void board_reset(void);
_Noreturn void board_exit(bool succeeded);
