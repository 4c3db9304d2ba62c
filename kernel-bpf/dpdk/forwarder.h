/* weir-dpdk owns the outside port. It passes what the filter accepts to the kernel, and all that
 * the kernel sends to the port. The loader starts it: see loader/src/dpdk. */

#ifndef WEIR_FORWARDER_H
#define WEIR_FORWARDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../tables.h"

#define WEIR_WORKERS 64

enum weir_link { WEIR_STARTING, WEIR_VIRTIO_USER, WEIR_TAP };

/* The file "board". */
struct weir_board {
    __u64 generation; /* The loader adds one after it has replaced the file "rules". */
    __u64 link;
    struct {
        _Alignas(64) struct weir_counters counters;
        volatile __u64 turns; /* Of its loop: the loader watches them grow. */
    } workers[WEIR_WORKERS];
};

/* Prints the cause as the last line of the log, which the loader reports. */
__attribute__((noreturn, format(printf, 1, 2))) void weir_fail(const char *format, ...);

/* ---- verdict.c ---- */

struct weir_judge;

/* Maps the files in the folder. */
struct weir_board *weir_open_files(const char *folder);
/* One for each worker. */
struct weir_judge *weir_judge_create(unsigned worker);
/* Before each burst: takes up any new rules, and reads the clock. */
void weir_judge_refresh(struct weir_judge *judge);
bool weir_judge_drops(struct weir_judge *judge, const void *frame, size_t length);

/* ---- ports.c ---- */

struct weir_ports {
    uint16_t outside;
    uint16_t kernel;
    uint16_t outside_queues;
    uint16_t workers; /* Each has one of the kernel's queues, and one or more of the outside's. */
    enum weir_link link;
};

/* Starts the one port that DPDK was given, and one to the kernel's interface of this name. */
struct weir_ports weir_open_ports(const char *interface);
void weir_close_ports(const struct weir_ports *ports);

#endif
