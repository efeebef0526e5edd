#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define NVMC_READY REGISTER(0x4001E400)
#define NVMC_CONFIG REGISTER(0x4001E504)
#define NVMC_ERASEPAGE REGISTER(0x4001E508)
#define TIMER_START REGISTER(0x40008000)
#define TIMER_CAPTURE REGISTER(0x40008040)
#define TIMER_BITMODE REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CC REGISTER(0x40008540)
#define AIRCR REGISTER(0xE000ED0C)

enum { READ_ONLY, WRITABLE, ERASABLE };

// 2031-01-01T12:00:00Z.
static const uint64_t START_MS = 1925035200000;

static bool now(void *context, uint64_t *unix_ms) {
    (void)context;
    TIMER_CAPTURE = 1;
    *unix_ms = START_MS + TIMER_CC / 1000;
    return true;
}

tallymark_fw_clock board_clock(void) {
    // 32 bits of microseconds.
    TIMER_BITMODE = 3;
    TIMER_PRESCALER = 4;
    TIMER_START = 1;
    return (tallymark_fw_clock){.now = now};
}

static bool read_bytes(void *context, uint32_t address, uint8_t *bytes, size_t length) {
    (void)context;
    for (size_t at = 0; at < length; at++) {
        bytes[at] = *(volatile uint8_t *)(address + at);
    }
    return true;
}

static void set_mode(uint32_t mode) {
    while (!NVMC_READY) {
    }
    NVMC_CONFIG = mode;
}

static bool write_words(void *context, uint32_t address, const uint8_t *bytes, size_t length) {
    (void)context;
    for (size_t at = 0; at < length; at += 4) {
        set_mode(WRITABLE);
        REGISTER(address + at) = bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | (uint32_t)bytes[at + 3] << 24;
    }
    set_mode(READ_ONLY);
    return true;
}

static bool erase_page(void *context, uint32_t address) {
    (void)context;
    set_mode(ERASABLE);
    NVMC_ERASEPAGE = address;
    set_mode(READ_ONLY);
    return true;
}

tallymark_fw_region board_region(uint32_t start, uint32_t pages) {
    return (tallymark_fw_region){
        .read = read_bytes, .write = write_words, .erase = erase_page,
        .start = start, .pages = pages, .page_size = 1024, .write_size = 4,
    };
}

static void semihost(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

// The two numbers are the program's arguments.
bool board_ask_factory(uint32_t *worker, uint64_t *not_before_ms) {
    char line[32];
    uintptr_t request[] = {(uintptr_t)line, sizeof line};
    line[0] = 0;
    semihost(0x15, (uintptr_t)request);
    const char *at = line;
    uint64_t numbers[2];
    for (size_t which = 0; which < 2; which++) {
        const char *first = at;
        for (numbers[which] = 0; *at >= '0' && *at <= '9'; at++) {
            numbers[which] = numbers[which] * 10 + (uint64_t)(*at - '0');
        }
        if (at == first || *at++ != (which == 0 ? ' ' : 0)) {
            return false;
        }
    }
    *worker = (uint32_t)numbers[0];
    *not_before_ms = numbers[1];
    return numbers[0] <= UINT32_MAX;
}

void board_print(const char *text) { semihost(0x04, (uintptr_t)text); }

void board_print_number(const char *label, uint64_t number) {
    tallymark_fw_text digits;
    board_print(label);
    board_print(tallymark_fw_encode(number, "int", NULL, 0, &digits) == TALLYMARK_FW_OK ? digits.text : "?");
    board_print("\n");
}

void board_exit(bool succeeded) {
    for (;;) {
        semihost(0x18, succeeded ? 0x20026 : 0x20023);
    }
}

void board_reset(void) {
    AIRCR = 0x05FA0004;
    for (;;) {
    }
}

void reset(void) { board_exit(main() == 0); }

static void fault(void) { board_exit(false); }

// After the stack pointer: reset, NMI and hard fault.
__attribute__((used, section(".vectors"))) static void (*const VECTORS[])(void) = {reset, fault, fault};
