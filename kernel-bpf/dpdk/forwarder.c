/* The workers' loop. */

#include "forwarder.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_launch.h>
#include <rte_mbuf.h>

#define BURST 32
/* An idle worker naps, which adds at most this much to the first packet that follows. */
#define POLLS_BEFORE_NAP 256
#define NAP_MICROSECONDS 100

static struct weir_board *board;
static struct weir_ports ports;
static volatile sig_atomic_t is_stopping;

void weir_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

static void send_burst(uint16_t port, uint16_t queue, struct rte_mbuf **frames, uint16_t count) {
    uint16_t sent = rte_eth_tx_burst(port, queue, frames, count);
    rte_pktmbuf_free_bulk(frames + sent, count - sent);
}

/* Both return how many frames there were. */
static unsigned pass_inward(struct weir_judge *judge, uint16_t queue, uint16_t worker) {
    struct rte_mbuf *frames[BURST];
    uint16_t count = rte_eth_rx_burst(ports.outside, queue, frames, BURST), kept = 0;
    if (count == 0) {
        return 0;
    }
    for (uint16_t i = 0; i < count; i++) {
        rte_prefetch0(rte_pktmbuf_mtod(frames[i], void *));
    }
    weir_judge_refresh(judge);
    for (uint16_t i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        if (weir_judge_drops(judge, rte_pktmbuf_mtod(frame, void *), frame->data_len)) {
            rte_pktmbuf_free(frame);
        } else {
            frames[kept++] = frame;
        }
    }
    send_burst(ports.kernel, worker, frames, kept);
    return count;
}

static unsigned pass_outward(uint16_t worker) {
    struct rte_mbuf *frames[BURST];
    uint16_t count = rte_eth_rx_burst(ports.kernel, worker, frames, BURST);
    if (count > 0) {
        send_burst(ports.outside, worker, frames, count);
    }
    return count;
}

static int work(void *unused) {
    uint16_t worker = rte_lcore_index(-1);
    if (worker >= ports.workers) {
        return 0;
    }
    struct weir_judge *judge = weir_judge_create(worker);
    for (unsigned idle = 0; !is_stopping; board->workers[worker].turns++) {
        unsigned frames = pass_outward(worker);
        for (uint16_t queue = worker; queue < ports.outside_queues; queue += ports.workers) {
            frames += pass_inward(judge, queue, worker);
        }
        if (frames > 0) {
            idle = 0;
        } else if (idle < POLLS_BEFORE_NAP) {
            idle++;
        } else {
            usleep(NAP_MICROSECONDS);
        }
    }
    return 0;
}

static void stop(int signal) { is_stopping = true; }

int main(int count, char **arguments) {
    int taken = rte_eal_init(count, arguments);
    if (taken < 0) {
        weir_fail("DPDK does not start: %s", rte_strerror(rte_errno));
    }
    if (count - taken != 3) {
        weir_fail("usage: weir-dpdk EAL_OPTIONS -- FOLDER INTERFACE; weir filter runs it");
    }
    signal(SIGTERM, stop);
    signal(SIGINT, stop);
    board = weir_open_files(arguments[taken + 1]);
    ports = weir_open_ports(arguments[taken + 2]);
    board->link = ports.link;

    rte_eal_mp_remote_launch(work, NULL, CALL_MAIN);
    rte_eal_mp_wait_lcore();
    weir_close_ports(&ports);
    return EXIT_SUCCESS;
}
