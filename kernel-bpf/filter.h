/* The packet parser and the verdict, for both XDP and DPDK.
 *
 * It is written for the BPF verifier: each loop has a constant bound, and each read follows a check
 * against the end of the packet. Whoever includes it defines the four functions declared first. */

#ifndef WEIR_FILTER_H
#define WEIR_FILTER_H

#include <stdbool.h>

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>
#include <linux/udp.h>

#include "tables.h"

#define WEIR_INLINE static inline __attribute__((always_inline))

/* The kernel's own macros use x86 assembly, even when the target is BPF. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the machine is little-endian");
#define WEIR_FROM_BE16 __builtin_bswap16
#define WEIR_FROM_BE32 __builtin_bswap32
#define WEIR_FROM_BE64 __builtin_bswap64

struct weir_filter {
    const volatile struct weir_settings *settings;
    const volatile struct weir_bans *bans;
    struct weir_rates *rates;
    struct weir_counters *counters;
};

WEIR_INLINE __u64 weir_now(void);
/* How many bytes of a frame lie beyond its first buffer, which has `seen`. */
WEIR_INLINE __u64 weir_unseen(void *frame, __u64 seen);
/* Both may return NULL for a place that does not exist. */
WEIR_INLINE const struct weir_span *weir_span(const struct weir_filter *filter, __u32 at);
WEIR_INLINE const struct weir_stretch *weir_stretch(const struct weir_filter *filter, __u32 at);

/* ---- The parser. Its functions return WEIR_PASSED for a packet that is left to be judged. ---- */

#define WEIR_VLAN_TAGS 2
#define WEIR_EXTENSION_HEADERS 6
#define WEIR_IPV4_MAPPED 0xffff00000000ULL
#define WEIR_NAT64_PREFIX 0x0064ff9b00000000ULL
#define WEIR_VRRP 112
#define WEIR_VRRP_GROUP 0xe0000012

struct weir_packet {
    void *frame;
    __u64 seen;
    const void *at;  /* The next header. */
    const void *end; /* Of the first buffer, which holds all headers. */
    __u64 left;      /* The bytes from `at` on: of the first buffer, and later of the IP packet. */
    struct weir_address source;
    struct weir_address destination;
    __u8 protocol;
    bool is_ipv4;
    bool is_on_link;      /* No router has passed it on, or it is multicast, which they do not. */
    bool is_continuation; /* A later fragment, which has no transport header. */
    bool is_syn;
};

WEIR_INLINE bool weir_has(const struct weir_packet *packet, __u64 bytes) {
    return packet->at + bytes <= packet->end && bytes <= packet->left;
}

WEIR_INLINE bool weir_is_cut_short(const struct weir_packet *packet, __u64 length) {
    return length > packet->left &&
           length > packet->left + weir_unseen(packet->frame, packet->seen);
}

WEIR_INLINE void weir_skip(struct weir_packet *packet, __u64 bytes) {
    packet->at += bytes;
    packet->left -= bytes;
}

WEIR_INLINE struct weir_address weir_ipv4_address(__be32 address) {
    return (struct weir_address){0, WEIR_IPV4_MAPPED | WEIR_FROM_BE32(address)};
}

WEIR_INLINE struct weir_address weir_ipv6_address(const struct in6_addr *address) {
    const __be64 *halves = (const void *)address;
    return (struct weir_address){WEIR_FROM_BE64(halves[0]), WEIR_FROM_BE64(halves[1])};
}

WEIR_INLINE enum weir_reason weir_parse_ipv4(struct weir_packet *packet) {
    const struct iphdr *ip = packet->at;
    if (!weir_has(packet, sizeof *ip)) {
        return WEIR_MALFORMED;
    }
    __u64 header = ip->ihl * 4, length = WEIR_FROM_BE16(ip->tot_len);
    __u64 offset = (WEIR_FROM_BE16(ip->frag_off) & 0x1fff) * 8;
    __u32 source = WEIR_FROM_BE32(ip->saddr);
    bool is_no_sender = source >> 24 == 127 || source >> 28 == 14 || source == 0xffffffff;
    /* A fragment at offset 8 could rewrite the flags of the one before it (RFC 1858). */
    if (ip->version != 4 || header < sizeof *ip || length < header ||
        weir_is_cut_short(packet, length) || offset + length > 0xffff ||
        (offset == 8 && ip->protocol == IPPROTO_TCP) || is_no_sender) {
        return WEIR_MALFORMED;
    }
    packet->source = weir_ipv4_address(ip->saddr);
    packet->destination = weir_ipv4_address(ip->daddr);
    packet->protocol = ip->protocol;
    packet->is_ipv4 = true;
    packet->is_on_link = ip->ttl == 255 || WEIR_FROM_BE32(ip->daddr) >> 28 == 14;
    packet->is_continuation = offset > 0;
    packet->left = length;
    weir_skip(packet, header);
    return WEIR_PASSED;
}

WEIR_INLINE bool weir_is_extension(__u8 protocol) {
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_AH || protocol == IPPROTO_DSTOPTS;
}

/* A first fragment must hold them all, and the transport header (RFC 7112). */
WEIR_INLINE enum weir_reason weir_parse_extensions(struct weir_packet *packet) {
    for (int count = 0; weir_is_extension(packet->protocol); count++) {
        const __u8 *header = packet->at;
        if (count == WEIR_EXTENSION_HEADERS || !weir_has(packet, 8)) {
            return WEIR_MALFORMED;
        }
        __u64 length = packet->protocol == IPPROTO_AH ? header[1] * 4 + 8 : header[1] * 8 + 8;
        if (packet->protocol == IPPROTO_FRAGMENT) {
            __u64 offset = (header[2] << 8 | header[3]) & 0xfff8;
            length = 8;
            packet->is_continuation = offset > 0;
            if (offset + packet->left - length > 0xffff) {
                return WEIR_MALFORMED;
            }
        }
        if (length > packet->left) {
            return WEIR_MALFORMED;
        }
        packet->protocol = header[0];
        weir_skip(packet, length);
        if (packet->is_continuation) {
            break;
        }
    }
    return WEIR_PASSED;
}

WEIR_INLINE enum weir_reason weir_parse_ipv6(struct weir_packet *packet) {
    const struct ipv6hdr *ip = packet->at;
    if (!weir_has(packet, sizeof *ip)) {
        return WEIR_MALFORMED;
    }
    __u64 length = sizeof *ip + WEIR_FROM_BE16(ip->payload_len);
    struct weir_address source = weir_ipv6_address(&ip->saddr);
    /* ::/64 holds loopback and the mapped IPv4 addresses. Only :: itself is seen on a wire. */
    bool is_no_sender = source.high >> 56 == 0xff || (source.high == 0 && source.low != 0);
    if (ip->version != 6 || weir_is_cut_short(packet, length) || is_no_sender) {
        return WEIR_MALFORMED;
    }
    packet->source = source;
    packet->destination = weir_ipv6_address(&ip->daddr);
    packet->protocol = ip->nexthdr;
    packet->is_on_link = ip->hop_limit == 255 || packet->destination.high >> 56 == 0xff;
    packet->left = length;
    weir_skip(packet, sizeof *ip);
    return weir_parse_extensions(packet);
}

WEIR_INLINE bool weir_is_management(const volatile struct weir_settings *settings,
                                    struct weir_address to, __u16 port) {
    for (__u64 i = 0; i < WEIR_ENDPOINTS && i < settings->endpoints; i++) {
        const volatile struct weir_endpoint *it = &settings->management[i];
        if (it->port == port && ((it->address.high | it->address.low) == 0 ||
                                 (it->address.high == to.high && it->address.low == to.low))) {
            return true;
        }
    }
    return false;
}

WEIR_INLINE enum weir_reason weir_parse_tcp(const volatile struct weir_settings *settings,
                                            struct weir_packet *packet) {
    const struct tcphdr *tcp = packet->at;
    if (!weir_has(packet, sizeof *tcp) || tcp->doff < 5 || tcp->doff * 4U > packet->left ||
        tcp->dest == 0 || (tcp->syn ? tcp->fin || tcp->rst : !tcp->ack && !tcp->rst)) {
        return WEIR_MALFORMED;
    }
    packet->is_syn = tcp->syn && !tcp->ack;
    __u16 port = WEIR_FROM_BE16(tcp->dest);
    return weir_is_management(settings, packet->destination, port) ? WEIR_ESSENTIAL : WEIR_PASSED;
}

WEIR_INLINE enum weir_reason weir_parse_udp(struct weir_packet *packet) {
    const struct udphdr *udp = packet->at;
    if (!weir_has(packet, sizeof *udp)) {
        return WEIR_MALFORMED;
    }
    __u16 from = WEIR_FROM_BE16(udp->source), to = WEIR_FROM_BE16(udp->dest);
    bool is_dhcp = packet->is_ipv4 ? from == 67 && to == 68 : from == 547 && to == 546;
    return is_dhcp ? WEIR_ESSENTIAL : WEIR_PASSED;
}

/* Path MTU discovery, and in IPv6 the discovery of listeners, routers and neighbours. */
WEIR_INLINE enum weir_reason weir_parse_icmp(struct weir_packet *packet) {
    const __u8 *icmp = packet->at;
    if (!weir_has(packet, 4)) {
        return WEIR_MALFORMED;
    }
    __u8 type = icmp[0], code = icmp[1];
    bool is_discovery = packet->is_on_link && ((type >= 130 && type <= 137) || type == 143);
    bool is_essential = packet->is_ipv4 ? type == 3 && code == 4 : type == 2 || is_discovery;
    return is_essential ? WEIR_ESSENTIAL : WEIR_PASSED;
}

WEIR_INLINE enum weir_reason weir_parse_transport(const volatile struct weir_settings *settings,
                                                  struct weir_packet *packet) {
    if (packet->is_continuation) {
        return WEIR_PASSED;
    }
    switch (packet->protocol) {
        case IPPROTO_TCP:
            return weir_parse_tcp(settings, packet);
        case IPPROTO_UDP:
            return weir_parse_udp(packet);
        case IPPROTO_ICMP:
            return packet->is_ipv4 ? weir_parse_icmp(packet) : WEIR_PASSED;
        case IPPROTO_ICMPV6:
            return packet->is_ipv4 ? WEIR_PASSED : weir_parse_icmp(packet);
        case IPPROTO_AH:
            return (__u32)packet->destination.low == WEIR_VRRP_GROUP && packet->is_on_link
                       ? WEIR_ESSENTIAL
                       : WEIR_PASSED;
        case IPPROTO_IGMP:
        case WEIR_VRRP:
            return packet->is_on_link ? WEIR_ESSENTIAL : WEIR_PASSED;
        default:
            return WEIR_PASSED;
    }
}

WEIR_INLINE enum weir_reason weir_parse(const volatile struct weir_settings *settings,
                                        struct weir_packet *packet) {
    const struct ethhdr *ethernet = packet->at;
    if (!weir_has(packet, sizeof *ethernet)) {
        return WEIR_MALFORMED;
    }
    __u16 type = WEIR_FROM_BE16(ethernet->h_proto);
    weir_skip(packet, sizeof *ethernet);

    /* The kernel strips any number of priority tags, so more of them must not hide a packet. */
    for (int tags = 0; type == ETH_P_8021Q || type == ETH_P_8021AD; tags++) {
        const __be16 *tag = packet->at;
        if (tags == WEIR_VLAN_TAGS || !weir_has(packet, 4)) {
            return WEIR_MALFORMED;
        }
        type = WEIR_FROM_BE16(tag[1]);
        weir_skip(packet, 4);
    }
    if (type != ETH_P_IP && type != ETH_P_IPV6) {
        return WEIR_ESSENTIAL;
    }
    enum weir_reason reason = type == ETH_P_IP ? weir_parse_ipv4(packet) : weir_parse_ipv6(packet);
    return reason == WEIR_PASSED ? weir_parse_transport(settings, packet) : reason;
}

/* ---- The verdict. ---- */

/* A source's first slot. The secret seed keeps a sender from choosing its neighbours. */
WEIR_INLINE __u32 weir_home(const struct weir_filter *filter, __u64 source) {
    __u64 mixed = (source ^ filter->bans->seed) * 0x9e3779b97f4a7c15ULL;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL >> (64 - WEIR_SLOT_BITS);
}

WEIR_INLINE bool weir_is_banned(const struct weir_filter *filter, __u64 source, __u32 home) {
    if (!(filter->bans->taken[home / 64] >> home % 64 & 1)) {
        return false;
    }
    for (__u32 probe = 0; probe < WEIR_BAN_PROBES; probe++) {
        const volatile struct weir_slot *slot = &filter->bans->slots[(home + probe) % WEIR_SLOTS];
        __u64 found = slot->source;
        if (found == 0) {
            break;
        }
        if (found == source) {
            return slot->until > weir_now();
        }
    }
    return false;
}

/* The reason of the last span that starts at or before the address. */
WEIR_INLINE enum weir_reason weir_listed(const struct weir_filter *filter,
                                         const struct weir_packet *packet) {
    struct weir_address address = packet->source;
    __u32 first = 0, last = filter->settings->spans - 1;
    if (packet->is_ipv4) {
        __u32 at = (address.low & 0xffffffff) >> filter->settings->stretch_shift;
        const struct weir_stretch *stretch = weir_stretch(filter, at);
        if (!stretch) {
            return WEIR_PASSED;
        }
        first = stretch->first;
        last = stretch->last;
    }
    for (int step = 0; step < WEIR_SPAN_BITS && first < last; step++) {
        __u32 middle = (first + last + 1) / 2;
        const struct weir_span *span = weir_span(filter, middle);
        if (!span) {
            return WEIR_PASSED;
        }
        if (span->start.high < address.high ||
            (span->start.high == address.high && span->start.low <= address.low)) {
            first = middle;
        } else {
            last = middle - 1;
        }
    }
    const struct weir_span *span = weir_span(filter, first);
    return span ? span->reason : WEIR_PASSED;
}

/* The generic cell rate algorithm. A new source takes the slot whose count would end soonest, so
 * forged sources push out each other before one that is over its limit. Processors that race may
 * lose a count, which only lets a packet more through. */
WEIR_INLINE bool weir_is_over(struct weir_slot *slots, const volatile struct weir_rate *rate,
                              __u64 source, __u32 home) {
    if (rate->cost == 0) {
        return false;
    }
    struct weir_slot *bucket = &slots[home & (WEIR_SLOTS - WEIR_RATE_WAYS)], *slot = bucket;
    for (int way = 1; way < WEIR_RATE_WAYS && slot->source != source; way++) {
        if (bucket[way].source == source || bucket[way].until < slot->until) {
            slot = &bucket[way];
        }
    }
    /* A count from under a longer limit must not outlast a change to a shorter. */
    __u64 now = weir_now(), until = slot->until;
    if (slot->source != source || until < now || until > now + 2 * rate->credit) {
        until = now;
    }
    if (until + rate->cost > now + rate->credit) {
        return true;
    }
    *slot = (struct weir_slot){source, until + rate->cost};
    return false;
}

/* Bans come first, as the cheapest to find. None is made for an allowed address. */
WEIR_INLINE enum weir_reason weir_judge(const struct weir_filter *filter,
                                        const struct weir_packet *packet) {
    struct weir_address from = packet->source;
    bool is_ipv4 = packet->is_ipv4 || (from.high == WEIR_NAT64_PREFIX && from.low >> 32 == 0);
    __u64 source = is_ipv4 ? WEIR_IPV4_SOURCE | from.low : from.high;
    __u32 home = weir_home(filter, source);
    if (weir_is_banned(filter, source, home)) {
        return WEIR_BANNED;
    }
    enum weir_reason listed = weir_listed(filter, packet);
    if (listed != WEIR_PASSED) {
        return listed;
    }
    if (packet->is_syn &&
        weir_is_over(filter->rates->syns, &filter->settings->syns, source, home)) {
        return WEIR_SYN_RATE;
    }
    if (weir_is_over(filter->rates->packets, &filter->settings->packets, source, home)) {
        return WEIR_PACKET_RATE;
    }
    return WEIR_PASSED;
}

/* Counts a frame whose first buffer lies from `data` to `end`. Returns whether to drop it. */
WEIR_INLINE bool weir_drops(const struct weir_filter *filter, void *frame, const void *data,
                            const void *end) {
    __u64 seen = end - data;
    /* Keeps the compiler from other sums with `end`, which the verifier forbids. */
    __asm__("" : "+r"(seen));
    struct weir_packet packet = {
        .frame = frame, .seen = seen, .at = data, .end = end, .left = seen};
    __u64 reason = weir_parse(filter->settings, &packet);
    if (reason == WEIR_PASSED) {
        reason = weir_judge(filter, &packet);
    }
    if (reason >= WEIR_REASONS) {
        reason = WEIR_PASSED;
    }
    bool is_bad = reason >= WEIR_MALFORMED, is_spared = is_bad && filter->settings->detect;
    filter->counters->packets[is_spared][reason]++;
    return is_bad && !is_spared;
}

#endif
