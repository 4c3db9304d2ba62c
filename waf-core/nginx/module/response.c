/*
 * Phases 3 and 4. A response whose body the rules want is held back, header and all, until they
 * have passed it.
 *
 * A filter blocks by returning the answer's status, which the producer of the response hands to
 * ngx_http_finalize_request(). As nothing has been sent, nginx then answers as for any error:
 * with its error pages, and keeping the connection.
 */

#include "module.h"

#define HELD_BUFFER_SIZE 16384

static ngx_http_output_header_filter_pt next_header_filter;
static ngx_http_output_body_filter_pt next_body_filter;

static void add_header(weir_headers_t *headers, const char *name, ngx_str_t value) {
    headers->data[headers->len++] = (ngx_keyval_t){{ngx_strlen(name), (u_char *)name}, value};
}

/* Runs phase 3 on the listed headers, and on those that nginx writes only while it sends. */
static ngx_int_t inspect_headers(ngx_http_request_t *r, weir_ctx_t *ctx, weir_step_t *step) {
    ngx_http_headers_out_t *out = &r->headers_out;
    u_char length[NGX_OFF_T_LEN];
    weir_headers_t headers;

    if (weir_list_headers(r, &out->headers, 4, &headers) != NGX_OK) {
        return NGX_ERROR;
    }
    if (out->server == NULL) {
        add_header(&headers, "Server", (ngx_str_t)ngx_string("nginx"));
    }
    if (out->date == NULL) {
        add_header(&headers, "Date", ngx_cached_http_time);
    }
    if (out->content_type.len > 0) {
        add_header(&headers, "Content-Type", out->content_type);
    }
    if (out->content_length == NULL && out->content_length_n >= 0) {
        u_char *end = ngx_sprintf(length, "%O", out->content_length_n);
        add_header(&headers, "Content-Length", (ngx_str_t){end - length, length});
    }
    *step = weir_response_headers(ctx->inspection, out->status, weir_version(r), headers);
    return NGX_OK;
}

static bool has_body(ngx_http_request_t *r) {
    ngx_uint_t status = r->headers_out.status;

    return r->method != NGX_HTTP_HEAD && !r->header_only && status != NGX_HTTP_NO_CONTENT &&
           status != NGX_HTTP_NOT_MODIFIED;
}

/* Whether the response may never end. The origin alone decides this, never the client. */
static bool is_stream(ngx_http_request_t *r) {
    return r->headers_out.status == NGX_HTTP_SWITCHING_PROTOCOLS ||
           weir_is_media_type(r->headers_out.content_type, "text/event-stream") ||
           weir_is_media_type(r->headers_out.content_type, "application/grpc");
}

static ngx_int_t inspect_response(ngx_http_request_t *r, weir_ctx_t *ctx) {
    bool stream = is_stream(r);
    weir_step_t step;

    if (inspect_headers(r, ctx, &step) != NGX_OK) {
        return NGX_ERROR;
    }
    if (step == WEIR_READ && has_body(r) && !stream) {
        ctx->stage = WEIR_HOLDING;
        r->filter_need_in_memory = 1;
        /* The filter that cuts ranges has seen the body before it could see this header. */
        r->allow_ranges = 0;
        return NGX_OK;
    }
    if (step == WEIR_BLOCK || weir_response_end(ctx->inspection) == WEIR_BLOCK) {
        return weir_block(r, ctx);
    }
    ctx->stage = WEIR_DONE;
    if (stream) {
        /* Neither the log line nor the transaction's memory should wait for the end. */
        weir_log(r, ctx, r->headers_out.status);
        if (r->upstream != NULL) {
            r->upstream->buffering = 0;
        }
    }
    return next_header_filter(r);
}

static ngx_int_t header_filter(ngx_http_request_t *r) {
    weir_ctx_t *ctx = weir_ctx(r);

    if (ctx == NULL) {
        return next_header_filter(r);
    }
    if (ctx->stage == WEIR_FORWARDING) {
        return inspect_response(r, ctx);
    }
    /* Any other response is the answer to a blocked request, or to one that broke off. */
    if (ctx->stage == WEIR_BLOCKED) {
        weir_answer_header(r, ctx);
    } else {
        ctx->stage = WEIR_DONE;
    }
    return next_header_filter(r);
}

/* Copies `bytes` to the end of the held body, so that their buffer can be filled again. */
static ngx_int_t hold(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_str_t bytes) {
    while (bytes.len > 0) {
        ngx_buf_t *b = ctx->held_last ? ctx->held_last->buf : NULL;
        if (b == NULL || b->last == b->end) {
            ngx_chain_t *cl = ngx_alloc_chain_link(r->pool);
            b = ngx_create_temp_buf(r->pool, HELD_BUFFER_SIZE);
            if (cl == NULL || b == NULL) {
                return NGX_ERROR;
            }
            *cl = (ngx_chain_t){.buf = b};
            *(ctx->held_last ? &ctx->held_last->next : &ctx->held) = cl;
            ctx->held_last = cl;
        }
        size_t n = ngx_min(bytes.len, (size_t)(b->end - b->last));
        b->last = ngx_cpymem(b->last, bytes.data, n);
        bytes.data += n;
        bytes.len -= n;
    }
    return NGX_OK;
}

/* Sends the header, the held body and then `rest`. */
static ngx_int_t release(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_chain_t *rest) {
    ctx->stage = WEIR_DONE;
    ngx_int_t rc = next_header_filter(r);
    if (rc == NGX_ERROR || rc > NGX_OK) {
        return NGX_ERROR;
    }
    if (ctx->held == NULL) {
        return next_body_filter(r, rest);
    }
    ctx->held_last->next = rest;
    return next_body_filter(r, ctx->held);
}

/*
 * Drops the body of a blocked response. The upstream module heeds a status only in return for the
 * last buffer, so it is told that the origin has no more to say.
 */
static ngx_int_t discard(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_chain_t *in) {
    ngx_http_upstream_t *u = r->upstream;

    for (ngx_chain_t *cl = in; cl; cl = cl->next) {
        cl->buf->pos = cl->buf->last;
        cl->buf->file_pos = cl->buf->file_last;
    }
    if (u != NULL && u->peer.connection != NULL) {
        u->keepalive = 0;
        u->cacheable = 0;
        u->store = 0;
        u->length = 0;
        if (u->buffering) {
            u->pipe->upstream_done = 1;
        }
    }
    return weir_block_code(ctx);
}

static ngx_int_t inspect_body(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_chain_t *in) {
    for (ngx_chain_t *cl = in; cl; cl = cl->next) {
        ngx_buf_t *b = cl->buf;
        weir_step_t step = weir_response_body(ctx->inspection, weir_buf_bytes(b));

        if (step == WEIR_READ && !b->last_buf) {
            if (hold(r, ctx, weir_buf_bytes(b)) != NGX_OK) {
                return NGX_ERROR;
            }
            b->pos = b->last;
            b->file_pos = b->file_last;
        } else if (step == WEIR_BLOCK || weir_response_end(ctx->inspection) == WEIR_BLOCK) {
            weir_block(r, ctx);
            return discard(r, ctx, cl);
        } else {
            return release(r, ctx, cl);
        }
    }

    /* An upstream that ends without a last buffer has broken off, and phase 4 cannot run. */
    ngx_http_upstream_t *u = r->upstream;
    if (u != NULL && u->header_sent && u->cleanup == NULL) {
        ngx_http_clean_header(r);
        return NGX_HTTP_BAD_GATEWAY;
    }
    return NGX_OK;
}

static ngx_int_t body_filter(ngx_http_request_t *r, ngx_chain_t *in) {
    weir_ctx_t *ctx = weir_ctx(r);

    if (ctx != NULL && ctx->stage == WEIR_HOLDING) {
        return inspect_body(r, ctx, in);
    }
    if (ctx != NULL && ctx->stage == WEIR_BLOCKED) {
        return discard(r, ctx, in);
    }
    if (ctx != NULL && ctx->stage == WEIR_ANSWERING && weir_answer_body(r, ctx, &in) != NGX_OK) {
        return NGX_ERROR;
    }
    return next_body_filter(r, in);
}

void weir_response_filters_init(void) {
    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = header_filter;
    next_body_filter = ngx_http_top_body_filter;
    ngx_http_top_body_filter = body_filter;
}
