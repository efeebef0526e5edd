// What the example needs of a micro:bit under a debugger or QEMU.

#include "tallymark_firmware.h"

int main(void);

// Starts at the same time after every reset, as a clock with a flat battery would.
tallymark_fw_clock board_clock(void);
tallymark_fw_region board_region(uint32_t start, uint32_t pages);
void board_print(const char *text);
_Noreturn void board_reset(void);
_Noreturn void board_exit(bool succeeded);
