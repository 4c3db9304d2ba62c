/*
 * Gets the answer to an HTTP/2 client whose upload is refused while it is still sending.
 *
 * nginx resets such a stream right behind the response. That is allowed, but some clients, curl
 * 7.88 among them, then drop the response. So a short body is read to its end before the answer
 * goes out. After a long one the stream stays open for a moment, for the client to end it.
 */

#include "module.h"

/* What a client may send before it hears from the server. */
#define SHORT_BODY NGX_HTTP_V2_DEFAULT_WINDOW
#define LINGER_MS 1000
/* nginx reports nothing about a stream whose data it skips, so the stream is polled. */
#define POLL_MS 10

typedef struct {
    ngx_event_t timer;
    ngx_http_request_t *request;
    ngx_uint_t polls_left;
} linger_t;

static void poll_stream(ngx_event_t *timer) {
    linger_t *linger = timer->data;
    ngx_http_request_t *r = linger->request;

    if (r->connection->error || linger->polls_left-- == 0) {
        ngx_http_finalize_request(r, NGX_DONE);
    } else {
        ngx_add_timer(timer, POLL_MS);
    }
}

static void stop_polling(void *data) {
    linger_t *linger = data;

    if (linger->timer.timer_set) {
        ngx_del_timer(&linger->timer);
    }
}

static bool is_sending(ngx_http_request_t *r) { return r->stream != NULL && !r->stream->in_closed; }

/* Whether the answer should wait for the end of the body. */
bool weir_should_drain(ngx_http_request_t *r) {
    off_t length = r->headers_in.content_length_n;

    return is_sending(r) && length > 0 && length <= SHORT_BODY && r->headers_in.expect == NULL;
}

/* Only for a long body: a lingering stream counts against the client's limit of open streams. */
void weir_linger(ngx_http_request_t *r) {
    off_t received = r->request_body ? r->request_body->received : 0;

    if (!is_sending(r) || ngx_max(r->headers_in.content_length_n, received) <= SHORT_BODY) {
        return;
    }
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, sizeof(linger_t));
    if (cleanup == NULL) {
        return;
    }
    linger_t *linger = cleanup->data;
    *linger = (linger_t){
        .timer = {.handler = poll_stream, .data = linger, .log = r->connection->log},
        .request = r,
        .polls_left = LINGER_MS / POLL_MS,
    };
    cleanup->handler = stop_polling;
    r->count++;
    ngx_add_timer(&linger->timer, POLL_MS);
}
