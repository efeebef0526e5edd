// A host that is interrupted 100 times a second, and that SIGPIPE would kill. For each line of its
// input it takes an id and a counter's next value, and prints the value or the error.

#define _XOPEN_SOURCE 700

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "tallymark.h"

static void on_alarm(int number) { (void)number; }

int main(int count, char **arguments) {
    struct sigaction action = {.sa_handler = on_alarm};
    struct itimerval often = {{0, 10000}, {0, 10000}};
    tallymark_store *store;
    if (count != 2 || sigaction(SIGALRM, &action, NULL) || setitimer(ITIMER_REAL, &often, NULL) ||
        tallymark_store_open(arguments[1], NULL, 0, &store)) {
        return 1;
    }
    for (int read; (read = getchar()) != EOF || (ferror(stdin) && errno == EINTR);) {
        uint64_t id;
        int64_t value;
        if (read == EOF) {
            clearerr(stdin);
        } else if (tallymark_next_id(NULL, &id) ||
                   tallymark_counter_next(store, "n", 1, NULL, NULL, &value)) {
            puts(tallymark_last_error());
        } else {
            printf("%" PRId64 "\n", value);
        }
        fflush(stdout);
    }
    tallymark_store_free(store);
    return 0;
}
