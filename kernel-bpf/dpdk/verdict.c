/* filter.h over the files that the loader writes. It is a file of its own because the kernel's
 * headers and DPDK's define the same names. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../filter.h"
#include "forwarder.h"

/* The file "rules" is the settings, the spans and the stretches, one after the other. Each worker
 * maps it for itself, and so can let the old one go without asking the others. */
struct weir_judge {
    struct weir_filter filter; /* First, so that a filter leads to its judge. */
    const struct weir_span *spans;
    const struct weir_stretch *stretches;
    size_t bytes;
    __u64 generation;
};

static int folder;
static struct weir_board *board;
static const struct weir_bans *bans;
static _Alignas(64) struct weir_rates rates;
static _Thread_local __u64 now;

WEIR_INLINE __u64 weir_now(void) { return now; }

/* The ports are set up so that each frame is in one buffer. */
WEIR_INLINE __u64 weir_unseen(void *frame, __u64 seen) { return 0; }

WEIR_INLINE const struct weir_span *weir_span(const struct weir_filter *filter, __u32 at) {
    return &((const struct weir_judge *)filter)->spans[at];
}

WEIR_INLINE const struct weir_stretch *weir_stretch(const struct weir_filter *filter, __u32 at) {
    return &((const struct weir_judge *)filter)->stretches[at];
}

/* Takes the least size in `bytes`, and leaves the true one there. */
static void *map_file(const char *name, int protection, size_t *bytes) {
    struct stat found;
    int file = openat(folder, name, protection & PROT_WRITE ? O_RDWR : O_RDONLY);
    if (file < 0 || fstat(file, &found) < 0) {
        weir_fail("cannot open the file %s: %s", name, strerror(errno));
    }
    void *memory = mmap(NULL, found.st_size, protection, MAP_SHARED | MAP_POPULATE, file, 0);
    if (memory == MAP_FAILED || (size_t)found.st_size < *bytes) {
        weir_fail("cannot map the file %s", name);
    }
    close(file);
    *bytes = found.st_size;
    return memory;
}

struct weir_board *weir_open_files(const char *path) {
    folder = open(path, O_RDONLY | O_DIRECTORY);
    bans = map_file("bans", PROT_READ, &(size_t){sizeof *bans});
    board = map_file("board", PROT_READ | PROT_WRITE, &(size_t){sizeof *board});
    return board;
}

struct weir_judge *weir_judge_create(unsigned worker) {
    struct weir_judge *judge = calloc(1, sizeof *judge);
    if (!judge) {
        weir_fail("there is no memory");
    }
    judge->filter = (struct weir_filter){NULL, bans, &rates, &board->workers[worker].counters};
    return judge;
}

static void map_rules(struct weir_judge *judge) {
    if (judge->filter.settings) {
        munmap((void *)judge->filter.settings, judge->bytes);
    }
    judge->bytes = sizeof(struct weir_settings);
    const struct weir_settings *settings = map_file("rules", PROT_READ, &judge->bytes);
    judge->filter.settings = settings;
    judge->spans = (const void *)(settings + 1);
    judge->stretches = (const void *)(judge->spans + settings->spans);
}

void weir_judge_refresh(struct weir_judge *judge) {
    __u64 generation = __atomic_load_n(&board->generation, __ATOMIC_ACQUIRE);
    if (generation != judge->generation || !judge->filter.settings) {
        judge->generation = generation;
        map_rules(judge);
    }
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    now = time.tv_sec * 1000000000ULL + time.tv_nsec;
}

bool weir_judge_drops(struct weir_judge *judge, const void *frame, size_t length) {
    return weir_drops(&judge->filter, NULL, frame, frame + length);
}
