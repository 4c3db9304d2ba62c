/* The filter as an XDP program. It reads no structure of the kernel's but the stable xdp_md, so one
 * object runs on every kernel from 6.0 on.
 *
 * Each change of the settings or the lists loads it anew, with its own spans and stretches, and the
 * verifier removes what the settings leave unused. The other maps are pinned, and stay. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "filter.h"

const volatile struct weir_settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct weir_span);
} spans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct weir_stretch);
} stretches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_bans);
} bans SEC(".maps");

/* Mappable only so that it starts on a page, and each bucket on a cache line. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_rates);
} rates SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_counters);
} counters SEC(".maps");

struct reading {
    __u64 jiffies;
    __u64 time;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct reading);
} clock SEC(".maps");

/* The coarse clock moves only with the jiffies, and those can be read without a call. */
WEIR_INLINE __u64 weir_now(void) {
    __u64 jiffies = bpf_jiffies64();
    struct reading *last = bpf_map_lookup_elem(&clock, &(__u32){0});
    if (!last) {
        return bpf_ktime_get_coarse_ns();
    }
    if (last->jiffies != jiffies) {
        *last = (struct reading){jiffies, bpf_ktime_get_coarse_ns()};
    }
    return last->time;
}

WEIR_INLINE __u64 weir_unseen(void *frame, __u64 seen) {
    return bpf_xdp_get_buff_len(frame) - seen;
}

WEIR_INLINE const struct weir_span *weir_span(const struct weir_filter *filter, __u32 at) {
    return bpf_map_lookup_elem(&spans, &at);
}

WEIR_INLINE const struct weir_stretch *weir_stretch(const struct weir_filter *filter, __u32 at) {
    return bpf_map_lookup_elem(&stretches, &at);
}

/* "frags" lets it attach natively where jumbo frames take more than a page. */
SEC("xdp.frags")
int weir_filter(struct xdp_md *frame) {
    __u32 only = 0;
    struct weir_filter filter = {
        .settings = &settings,
        .bans = bpf_map_lookup_elem(&bans, &only),
        .rates = bpf_map_lookup_elem(&rates, &only),
        .counters = bpf_map_lookup_elem(&counters, &only),
    };
    if (!filter.bans || !filter.rates || !filter.counters) {
        return XDP_PASS;
    }

    const void *data = (void *)(long)frame->data, *end = (void *)(long)frame->data_end;
    return weir_drops(&filter, frame, data, end) ? XDP_DROP : XDP_PASS;
}

/* It calls no helper that the kernel keeps for programs under the GPL. */
char LICENSE[] SEC("license") = "Apache-2.0";
