/* Phases 1 and 2. Nothing goes to the origin before both have passed. */

#include "module.h"

static ngx_http_request_body_filter_pt next_body_filter;

static bool has_body(ngx_http_request_t *r) {
    return r->headers_in.content_length_n > 0 || r->headers_in.chunked;
}

static void ask_for_plain_response(ngx_http_request_t *r) {
    static ngx_str_t name = ngx_string("accept-encoding");

    for (ngx_list_part_t *part = &r->headers_in.headers.part; part; part = part->next) {
        ngx_table_elt_t *header = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (header[i].key.len == name.len &&
                ngx_strncasecmp(header[i].key.data, name.data, name.len) == 0) {
                ngx_str_set(&header[i].value, "identity");
            }
        }
    }
}

static void resume_after_body(ngx_http_request_t *r) {
    weir_ctx_t *ctx = weir_ctx(r);

    if (ctx->stage == WEIR_READING_BODY) {
        ctx->stage = WEIR_BODY_READ;
    }
    r->write_event_handler = ngx_http_core_run_phases;
    ngx_http_core_run_phases(r);
}

static ngx_int_t read_body(ngx_http_request_t *r) {
    ngx_int_t rc = ngx_http_read_client_request_body(r, resume_after_body);
    if (rc >= NGX_HTTP_SPECIAL_RESPONSE) {
        return rc;
    }
    ngx_http_finalize_request(r, NGX_DONE);
    return NGX_DONE;
}

/* Returns the code to finalize the request with, or NGX_DONE if the answer comes later. */
static ngx_int_t block_request(ngx_http_request_t *r, weir_ctx_t *ctx) {
    weir_count_toward_ban(r, ctx, true);
    if (weir_should_drain(r)) {
        bool reading = ctx->stage == WEIR_READING_BODY;
        ctx->stage = WEIR_DRAINING;
        return reading ? NGX_DONE : read_body(r);
    }
    weir_linger(r);
    return weir_block(r, ctx);
}

/* Runs phase 2. Returns NGX_DECLINED if the request may go on. */
static ngx_int_t end_request(ngx_http_request_t *r, weir_ctx_t *ctx) {
    weir_step_t step = weir_request_end(ctx->inspection);

    if (step == WEIR_BLOCK) {
        return block_request(r, ctx);
    }
    if (step == WEIR_READ) {
        ask_for_plain_response(r);
    }
    ctx->stage = WEIR_FORWARDING;
    return NGX_DECLINED;
}

/* Shows the rules each piece of the body before nginx stores it, so that a limit acts at once. */
static ngx_int_t body_filter(ngx_http_request_t *r, ngx_chain_t *in) {
    weir_ctx_t *ctx = weir_ctx(r);

    if (ctx == NULL) {
        return next_body_filter(r, in);
    }
    weir_spool_watch(r, ctx);
    for (ngx_chain_t *cl = in; cl && ctx->stage == WEIR_READING_BODY; cl = cl->next) {
        ngx_str_t chunk = weir_buf_bytes(cl->buf);
        weir_step_t step = chunk.len > 0 ? weir_request_body(ctx->inspection, chunk) : WEIR_READ;
        if (step == WEIR_READ) {
            continue;
        }
        ngx_int_t rc = step == WEIR_BLOCK ? block_request(r, ctx) : end_request(r, ctx);
        if (rc != NGX_DECLINED && rc != NGX_DONE) {
            /* The rest of the body stays unread, and must not be taken for the next request. */
            r->keepalive = 0;
            r->lingering_close = 1;
            r->read_event_handler = ngx_http_block_reading;
            return rc;
        }
    }
    return next_body_filter(r, in);
}

/* Takes a request on from phase 1, once it is known whether it is a gRPC call. */
static ngx_int_t continue_request(ngx_http_request_t *r, weir_ctx_t *ctx) {
    if (ctx->wants_body && !ctx->grpc && has_body(r)) {
        ctx->stage = WEIR_READING_BODY;
        return read_body(r);
    }
    ngx_int_t rc = end_request(r, ctx);
    return rc == NGX_DECLINED && ctx->grpc ? weir_grpc_pass(r) : rc;
}

static ngx_int_t begin_request(ngx_http_request_t *r, weir_conf_t *conf) {
    /* The real connection remembers its local address, where a stream's would ask again. */
    ngx_connection_t *c = r->stream ? r->stream->connection->connection : r->connection;
    weir_request_t request = {
        .client = r->connection->sockaddr,
        .method = r->method_name,
        .uri = r->unparsed_uri,
        .path = r->uri,
        .version = weir_version(r),
    };
    if (ngx_connection_local_sockaddr(c, NULL, 0) != NGX_OK ||
        weir_list_headers(r, &r->headers_in.headers, 0, &request.headers) != NGX_OK) {
        return NGX_ERROR;
    }
    request.server = c->local_sockaddr;

    weir_ctx_t *ctx = weir_ctx_create(r, conf->site, request);
    if (ctx == NULL) {
        return NGX_ERROR;
    }
    weir_step_t step = weir_request_headers(ctx->site, ctx->inspection, &ctx->request);
    weir_count_toward_ban(r, ctx, false);
    if (step == WEIR_BLOCK) {
        return block_request(r, ctx);
    }
    ctx->wants_body = step == WEIR_READ;

    if (conf->grpc.len > 0 && weir_grpc_claimed(r)) {
        ngx_int_t rc = weir_grpc_verify(r, ctx);
        if (rc != NGX_OK) {
            return rc;
        }
    }
    return continue_request(r, ctx);
}

/* Runs for a new request, again after each wait, and for every redirect and subrequest. */
ngx_int_t weir_request_handler(ngx_http_request_t *r) {
    if (r != r->main) {
        return weir_grpc_is_probe(r) ? weir_grpc_pass(r) : NGX_DECLINED;
    }
    weir_ctx_t *ctx = weir_ctx(r);
    if (ctx == NULL) {
        weir_conf_t *conf = ngx_http_get_module_srv_conf(r, ngx_http_weir_module);
        return conf->site ? begin_request(r, conf) : NGX_DECLINED;
    }
    switch (ctx->stage) {
        case WEIR_PROBING:
            return NGX_DONE;
        case WEIR_PROBED:
            return continue_request(r, ctx);
        case WEIR_BODY_READ:
            return end_request(r, ctx);
        case WEIR_DRAINING:
            return weir_block(r, ctx);
        default:
            return NGX_DECLINED;
    }
}

void weir_request_filter_init(void) {
    next_body_filter = ngx_http_top_request_body_filter;
    ngx_http_top_request_body_filter = body_filter;
}
