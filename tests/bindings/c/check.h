// The assertions of the C tests.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tallymark.h"

#define CHECK(holds) ((holds) ? (void)0 : fail(__LINE__))
#define SAME(text, expected) CHECK(!strcmp(text, expected))
#define OK(call) CHECK((call) == TALLYMARK_OK)
#define FAILS(call, status, code) CHECK((call) == TALLYMARK_##status && !strcmp(tallymark_last_code(), code))
#define INVALID(call) CHECK((call) == TALLYMARK_INVALID_INPUT && *tallymark_last_error())

static void fail(int line) {
    fprintf(stderr, "line %d: %s\n", line, tallymark_last_error());
    exit(1);
}
