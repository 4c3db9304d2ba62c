/* The memory that the filter shares with its loader. filter/src/layout.rs has the same in Rust.
 *
 * Pinned maps outlive the loader that made them: a change here needs a new LAYOUT there. */

#ifndef WEIR_TABLES_H
#define WEIR_TABLES_H

#include <linux/types.h>

/* Why a packet passes, or from WEIR_MALFORMED on, why it does not. */
enum weir_reason {
    WEIR_PASSED,
    WEIR_ALLOWED,
    WEIR_ESSENTIAL,
    WEIR_MALFORMED,
    WEIR_DENIED,
    WEIR_COUNTRY,
    WEIR_BANNED,
    WEIR_SYN_RATE,
    WEIR_PACKET_RATE,
    WEIR_REASONS,
};

/* An IPv6 address, or an IPv4 address as ::ffff:a.b.c.d, in the machine's byte order. */
struct weir_address {
    __u64 high;
    __u64 low;
};

/* In nanoseconds: what a packet adds to a count, and how far that may be ahead of the clock. */
struct weir_rate {
    __u64 cost; /* 0 for no limit. */
    __u64 credit;
};

#define WEIR_ENDPOINTS 8

struct weir_endpoint {
    struct weir_address address; /* All zero for any. */
    __u64 port;
};

struct weir_settings {
    __u64 detect; /* Whether nothing is dropped. */
    __u64 spans;
    __u64 stretch_shift; /* From an IPv4 address to its stretch. */
    struct weir_rate syns;
    struct weir_rate packets;
    __u64 endpoints;
    struct weir_endpoint management[WEIR_ENDPOINTS];
};

/* The lists, as spans that cover all addresses in order. Each ends where the next starts. */
struct weir_span {
    struct weir_address start;
    __u64 reason;
};

/* There are at most 2 to the power of this. */
#define WEIR_SPAN_BITS 23

/* The spans that an equal part of IPv4 touches. */
struct weir_stretch {
    __u32 first;
    __u32 last;
};

/* A source is an IPv4 address under these bits, or the first 64 bits of an IPv6 address. */
#define WEIR_IPV4_SOURCE 0xffffffff00000000ULL

/* A source, and a time on the coarse monotonic clock. A slot whose time has passed is free. */
struct weir_slot {
    __u64 source;
    __u64 until;
};

#define WEIR_SLOT_BITS 18
#define WEIR_SLOTS (1 << WEIR_SLOT_BITS)
#define WEIR_BAN_PROBES 64
#define WEIR_RATE_WAYS 4

/* Open addressing with linear probing. No packet writes to it, so no flood can push a ban out. */
struct weir_bans {
    __u64 seed;
    __u64 unused[7];
    /* A bit for each slot that has a source. It stays in the cache, and spares most packets the
     * slots. */
    __u64 taken[WEIR_SLOTS / 64];
    struct weir_slot slots[WEIR_SLOTS];
};

/* The time in a slot is when its source's whole allowance is back. */
struct weir_rates {
    struct weir_slot syns[WEIR_SLOTS];
    struct weir_slot packets[WEIR_SLOTS];
};

/* One processor's packets, by whether they were only detected, and by reason. */
struct weir_counters {
    __u64 packets[2][WEIR_REASONS];
};

#endif
