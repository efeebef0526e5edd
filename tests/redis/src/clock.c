/* Preloaded into a server to move its clock. libfaketime cannot, as it deadlocks with jemalloc.
 * The file that CLOCK_FILE names has two 64-bit numbers of microseconds: an offset, and a time to
 * stand still at, or 0. */

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

static const volatile int64_t *setting;

__attribute__((constructor)) static void map_the_file(void) {
    void *mapped = mmap(NULL, 16, PROT_READ, MAP_SHARED, open(getenv("CLOCK_FILE"), O_RDONLY), 0);
    if (mapped == MAP_FAILED) {
        abort();
    }
    setting = mapped;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    struct timespec real;
    clock_gettime(CLOCK_REALTIME, &real);
    int64_t micros = real.tv_sec * 1000000 + real.tv_nsec / 1000;
    if (setting != NULL) {
        micros = setting[1] != 0 ? setting[1] : micros + setting[0];
    }
    (void)zone;
    *time = (struct timeval){.tv_sec = micros / 1000000, .tv_usec = micros % 1000000};
    return 0;
}
