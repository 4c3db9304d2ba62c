/* Sets up the outside port, and the port to the kernel. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if.h>
#include <linux/if_tun.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "forwarder.h"

#define DESCRIPTORS 1024
/* For each queue: both rings of both ports, what AF_XDP holds back, and a worker's cache. */
#define FRAMES_PER_QUEUE 10240
#define CACHED_FRAMES 256
#define VHOST_NET "/dev/vhost-net"

static void check(int result, const char *deed) {
    if (result < 0) {
        weir_fail("cannot %s: %s", deed, rte_strerror(-result));
    }
}

static void start_port(uint16_t port, uint16_t queues, struct rte_mempool *pool) {
    struct rte_eth_dev_info info;
    struct rte_eth_conf conf = {0};
    uint16_t received = DESCRIPTORS, sent = DESCRIPTORS;

    check(rte_eth_dev_info_get(port, &info), "ask about a port");
    uint64_t hashed = info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP);
    if (queues > 1 && hashed && strcmp(info.driver_name, "net_tap") != 0) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashed;
    }
    check(rte_eth_dev_configure(port, queues, queues, &conf), "configure a port");
    check(rte_eth_dev_adjust_nb_rx_tx_desc(port, &received, &sent), "size a port's queues");
    for (uint16_t queue = 0; queue < queues; queue++) {
        int node = rte_eth_dev_socket_id(port);
        check(rte_eth_rx_queue_setup(port, queue, received, node, NULL, pool), "set up a queue");
        check(rte_eth_tx_queue_setup(port, queue, sent, node, NULL), "set up a queue");
    }
    check(rte_eth_dev_start(port), "start a port");
}

/* The interface then keeps its addresses and routes while no forwarder runs. */
static void make_lasting(const char *interface) {
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_MULTI_QUEUE};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    int tun = open("/dev/net/tun", O_RDWR);
    if (tun < 0 || ioctl(tun, TUNSETIFF, &request) < 0 || ioctl(tun, TUNSETPERSIST, 1) < 0) {
        weir_fail("cannot make the interface %s: %s", interface, strerror(errno));
    }
    close(tun);
}

/* It gets the outside port's address, so that frames pass both ways unchanged. */
static void add_kernel_port(struct weir_ports *ports, const char *interface) {
    struct rte_ether_addr address;
    char mac[RTE_ETHER_ADDR_FMT_SIZE], options[256];

    check(rte_eth_macaddr_get(ports->outside, &address), "read the outside port's address");
    rte_ether_format_addr(mac, sizeof mac, &address);
    make_lasting(interface);
    ports->link = access(VHOST_NET, R_OK | W_OK) == 0 ? WEIR_VIRTIO_USER : WEIR_TAP;
    const char *name = ports->link == WEIR_TAP ? "net_tap" : "virtio_user";
    int length = snprintf(options, sizeof options, "iface=%s,mac=%s", interface, mac);
    if (ports->link == WEIR_VIRTIO_USER) {
        snprintf(options + length, sizeof options - length,
                 ",path=" VHOST_NET ",queues=%u,queue_size=%u", ports->workers, DESCRIPTORS);
    }
    check(rte_eal_hotplug_add("vdev", name, options), "make a port to the kernel");
    check(rte_eth_dev_get_port_by_name(name, &ports->kernel), "find the port to the kernel");
}

struct weir_ports weir_open_ports(const char *interface) {
    struct weir_ports ports = {.outside = rte_eth_find_next(0)};
    struct rte_eth_dev_info info;

    if (rte_eth_dev_info_get(ports.outside, &info) < 0) {
        weir_fail("DPDK finds no such port: is it there, and a PCI device bound to vfio-pci?");
    }
    uint16_t most = RTE_MIN(info.max_rx_queues, info.max_tx_queues);
    ports.workers = RTE_MIN(RTE_MIN(rte_lcore_count(), most), (unsigned)WEIR_WORKERS);
    /* With AF_XDP the kernel spreads the traffic, over all queues that the interface has. */
    ports.outside_queues = strcmp(info.driver_name, "net_af_xdp") == 0 ? most : ports.workers;

    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("frames", FRAMES_PER_QUEUE * ports.outside_queues, CACHED_FRAMES, 0,
                                RTE_MBUF_DEFAULT_BUF_SIZE, rte_socket_id());
    check(pool ? 0 : -rte_errno, "get memory for frames");
    start_port(ports.outside, ports.outside_queues, pool);
    /* The kernel knows which multicast and VRRP addresses it wants. Not every port can do both. */
    rte_eth_promiscuous_enable(ports.outside);
    rte_eth_allmulticast_enable(ports.outside);

    add_kernel_port(&ports, interface);
    start_port(ports.kernel, ports.workers, pool);
    return ports;
}

/* The kernel's port is left as it is: to stop it would take the interface down, with its routes. */
void weir_close_ports(const struct weir_ports *ports) {
    rte_eth_dev_stop(ports->outside);
    rte_eth_dev_close(ports->outside);
}
