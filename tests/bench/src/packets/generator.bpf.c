/* Gives each run of a test frame the next of many sources, and hands it to a contender. */

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>

#include <bpf/bpf_helpers.h>

#define SOURCES (1 << 20)

const volatile __be32 sources[SOURCES];
__u32 turn;
/* Without a contender. */
int verdict = XDP_DROP;

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} contender SEC(".maps");

SEC("xdp")
int generate(struct xdp_md *frame) {
    struct iphdr *ip = (void *)(long)frame->data + ETH_HLEN;
    if ((void *)(ip + 1) > (void *)(long)frame->data_end) {
        return XDP_ABORTED;
    }
    ip->saddr = sources[turn++ % SOURCES];
    bpf_tail_call(frame, &contender, 0);
    return verdict;
}

char LICENSE[] SEC("license") = "Apache-2.0";
