/*
 * Lets a worker that a reload has replaced hand its clients over.
 *
 * Told to quit, nginx closes its idle connections at once, and a request that is on its way through
 * one is lost. So the order is kept from nginx for a moment. The worker accepts no more, and ends
 * each connection that brings a request with its response: the client then knows to open another.
 */

#include "module.h"

#define HANDOVER_MS 1000

static enum { SERVING, HANDING_OVER, HANDED_OVER } state;
static ngx_int_t (*process_events)(ngx_cycle_t *cycle, ngx_msec_t timer, ngx_uint_t flags);
static ngx_http_output_header_filter_pt next_header_filter;

bool weir_is_replaced(void) { return state != SERVING || ngx_exiting; }

static void end_handover(ngx_event_t *timer) {
    state = HANDED_OVER;
    ngx_quit = 1;
}

static void begin_handover(ngx_cycle_t *cycle) {
    /* nginx's debug log takes a timer's data for a connection. */
    static ngx_connection_t none = {.fd = -1};
    static ngx_event_t timer;

    state = HANDING_OVER;
    ngx_close_listening_sockets(cycle);
    weir_timer_stop(cycle);
    ngx_setproctitle("worker process is shutting down");
    timer = (ngx_event_t){.handler = end_handover, .data = &none, .log = cycle->log};
    ngx_add_timer(&timer, HANDOVER_MS);
}

/* The master's order comes as an event, and nginx looks at it after this returns. */
static ngx_int_t catch_quit(ngx_cycle_t *cycle, ngx_msec_t timer, ngx_uint_t flags) {
    ngx_int_t rc = process_events(cycle, timer, flags);

    if (ngx_quit && state != HANDED_OVER && !ngx_exiting) {
        ngx_quit = 0;
        if (state == SERVING) {
            begin_handover(cycle);
        }
    }
    return rc;
}

void weir_handover_watch(ngx_cycle_t *cycle) {
    if (ngx_process == NGX_PROCESS_WORKER) {
        process_events = ngx_event_actions.process_events;
        ngx_event_actions.process_events = catch_quit;
    }
}

/*
 * A GOAWAY that refuses no stream, as in RFC 9113, section 6.8. nginx's own names the last stream
 * that it has seen, and so drops those that are on their way.
 */
static u_char notice_bytes[] = {
    0,    0,    8,    NGX_HTTP_V2_GOAWAY_FRAME,
    0,    0,    0,    0,
    0,                      /* Length, type, flags, stream. */
    0x7f, 0xff, 0xff, 0xff, /* The last stream that may be served. */
    0,    0,    0,    0,    /* No error. */
};

typedef struct {
    ngx_http_v2_out_frame_t frame;
    ngx_chain_t link;
    ngx_buf_t buf;
} notice_t;

static ngx_int_t notice_sent(ngx_http_v2_connection_t *h2c, ngx_http_v2_out_frame_t *frame) {
    return frame->first->buf->pos == frame->first->buf->last ? NGX_OK : NGX_AGAIN;
}

/* Its place among a connection's cleanups shows that the connection has had its notice. */
static void forget_notice(void *notice) {}

/* It goes out with the next frame. For want of memory it does not, and nginx's own comes later. */
static void queue_notice(ngx_http_v2_connection_t *h2c) {
    ngx_pool_t *pool = h2c->connection->pool;
    ngx_pool_cleanup_t *cleanup = pool->cleanup;

    while (cleanup != NULL && cleanup->handler != forget_notice) {
        cleanup = cleanup->next;
    }
    if (cleanup != NULL || (cleanup = ngx_pool_cleanup_add(pool, sizeof(notice_t))) == NULL) {
        return;
    }
    cleanup->handler = forget_notice;
    notice_t *it = cleanup->data;
    *it = (notice_t){
        .frame = {.first = &it->link,
                  .last = &it->link,
                  .handler = notice_sent,
                  .length = sizeof(notice_bytes) - NGX_HTTP_V2_FRAME_HEADER_SIZE},
        .link = {.buf = &it->buf},
        .buf = {.pos = notice_bytes,
                .last = notice_bytes + sizeof(notice_bytes),
                .memory = 1,
                .flush = 1},
    };
    ngx_http_v2_queue_blocked_frame(h2c, &it->frame);
}

static ngx_int_t header_filter(ngx_http_request_t *r) {
    if (state == SERVING || r != r->main) {
        return next_header_filter(r);
    }
    if (r->stream == NULL) {
        r->keepalive = 0;
    } else if (!r->stream->connection->goaway && !r->connection->error) {
        queue_notice(r->stream->connection);
    }
    return next_header_filter(r);
}

void weir_handover_filter_init(void) {
    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = header_filter;
}
