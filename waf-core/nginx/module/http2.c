/*
 * HTTP/1 and HTTP/2 on one port without TLS. From 1.25.1 nginx does this itself. Before that, a
 * port speaks one or the other, so the module looks at the first bytes of each connection.
 */

#include "module.h"

#if nginx_version >= 1025001

char *weir_http2_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf) {
    ngx_http_v2_srv_conf_t *v2 = ngx_http_conf_get_module_srv_conf(cf, ngx_http_v2_module);
    char *result = ngx_conf_set_flag_slot(cf, cmd, conf);

    v2->enable = ((weir_conf_t *)conf)->http2;
    return result;
}

ngx_int_t weir_http2_init(ngx_cycle_t *cycle) { return NGX_OK; }

#else

/* nginx's own handler for the first bytes, which it does not export. */
static ngx_event_handler_pt start_http1;

char *weir_http2_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf) {
    return ngx_conf_set_flag_slot(cf, cmd, conf);
}

static void choose_protocol(ngx_event_t *rev) {
    static const char preface[] = "PRI * HTTP/2.0";
    ngx_connection_t *c = rev->data;
    char start[sizeof(preface) - 1];

    /* Timeouts, errors and closed connections are all left to HTTP/1. */
    rev->handler = start_http1;
    if (!rev->timedout && !c->close) {
        ssize_t n = recv(c->fd, start, sizeof(start), MSG_PEEK);
        bool possible =
            n > 0 ? ngx_memcmp(start, preface, n) == 0 : n < 0 && ngx_socket_errno == NGX_EAGAIN;

        if (possible && n == sizeof(start)) {
            rev->handler = ngx_http_v2_init;
        } else if (possible && !rev->pending_eof) {
            /* Events are edge-triggered, so the next one comes with the next bytes. */
            rev->handler = choose_protocol;
            return;
        }
    }
    rev->handler(rev);
}

static void init_connection(ngx_connection_t *c) {
    /* After a deferred accept, nginx would read at once. Now it waits for the event. */
    c->read->ready = 0;
    ngx_http_init_connection(c);
    if (c->destroyed) {
        return;
    }
    ngx_http_connection_t *hc = c->data;
    weir_conf_t *conf = ngx_http_get_module_srv_conf(hc->conf_ctx, ngx_http_weir_module);

    if (conf->http2 && !hc->ssl && !hc->proxy_protocol && !hc->addr_conf->http2) {
        start_http1 = c->read->handler;
        c->read->handler = choose_protocol;
    }
}

ngx_int_t weir_http2_init(ngx_cycle_t *cycle) {
    ngx_listening_t *listening = cycle->listening.elts;

    for (ngx_uint_t i = 0; i < cycle->listening.nelts; i++) {
        if (listening[i].handler == ngx_http_init_connection) {
            listening[i].handler = init_connection;
        }
    }
    return NGX_OK;
}

#endif
