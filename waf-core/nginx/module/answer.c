/*
 * What a blocked client gets. The request ends as for any error, so that nginx sees to the unread
 * body and the connection. On its way out, nginx's page is exchanged for the block page.
 */

#include "module.h"

#define RESET_CONTENT 205

/*
 * The code that makes nginx send the answer to a blocked request. To nginx, some statuses mean
 * "done" or "the client is gone" and would send nothing. Those travel as 300, which has an empty
 * page, and the header filter puts them back.
 */
ngx_int_t weir_block_code(weir_ctx_t *ctx) {
    bool misread = ctx->status < NGX_HTTP_SPECIAL_RESPONSE ||
                   ctx->status == NGX_HTTP_REQUEST_TIME_OUT ||
                   (ctx->status >= NGX_HTTP_NGINX_CODES && ctx->status < 500);
    return misread ? NGX_HTTP_SPECIAL_RESPONSE : (ngx_int_t)ctx->status;
}

/* Adds a copy of `value`, unless it is empty. Returns false for want of memory. */
static bool add_header(ngx_http_request_t *r, const char *name, ngx_str_t value) {
    if (value.len == 0) {
        return true;
    }
    u_char *copy = ngx_pstrdup(r->pool, &value);
    ngx_table_elt_t *header = copy ? ngx_list_push(&r->headers_out.headers) : NULL;
    if (header != NULL) {
        *header = (ngx_table_elt_t){
            .hash = 1, .key = {ngx_strlen(name), (u_char *)name}, .value = {value.len, copy}};
    }
    return header != NULL;
}

/* Heeds a WEIR_BLOCK. Returns the code to finalize the request with. */
ngx_int_t weir_block(ngx_http_request_t *r, weir_ctx_t *ctx) {
    weir_answer_t answer = weir_answer(ctx->site, ctx->inspection);

    ctx->stage = WEIR_BLOCKED;
    ctx->status = answer.status;
    ctx->uri_changes = r->uri_changes;
    ctx->page = (ngx_str_t){answer.page.len, ngx_pstrdup(r->pool, &answer.page)};
    ngx_http_clean_header(r);

    bool whole = ctx->page.data != NULL && add_header(r, "Location", answer.location) &&
                 add_header(r, "Retry-After", answer.retry_after) &&
                 add_header(r, "Weir-Event-Id", answer.event) &&
                 add_header(r, "Cache-Control", (ngx_str_t)ngx_string("no-store"));
    return whole ? weir_block_code(ctx) : NGX_HTTP_INTERNAL_SERVER_ERROR;
}

/* Takes the header of the response to a blocked request. An error_page keeps its own body. */
void weir_answer_header(ngx_http_request_t *r, weir_ctx_t *ctx) {
    ngx_http_headers_out_t *out = &r->headers_out;

    ctx->stage = WEIR_DONE;
    if ((ngx_int_t)out->status != weir_block_code(ctx)) {
        return;
    }
    out->status = r->err_status = ctx->status;
    bool bodiless = out->status == NGX_HTTP_NO_CONTENT || out->status == RESET_CONTENT ||
                    out->status == NGX_HTTP_NOT_MODIFIED;
    if (bodiless || r->uri_changes != ctx->uri_changes || ctx->page.data == NULL) {
        return;
    }
    ctx->stage = WEIR_ANSWERING;
    out->content_length_n = ctx->page.len;
    ngx_str_set(&out->content_type, "text/html");
    ngx_str_set(&out->charset, "utf-8");
    out->content_type_len = out->content_type.len;
    out->content_type_lowcase = NULL;
}

/* Puts the block page in place of `in`, which is the whole of nginx's own. */
ngx_int_t weir_answer_body(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_chain_t **in) {
    ngx_chain_t *page = ngx_alloc_chain_link(r->pool);
    ngx_buf_t *b = ngx_calloc_buf(r->pool);

    if (page == NULL || b == NULL) {
        return NGX_ERROR;
    }
    for (ngx_chain_t *cl = *in; cl; cl = cl->next) {
        cl->buf->pos = cl->buf->last;
    }
    *b = (ngx_buf_t){.pos = ctx->page.data,
                     .last = ctx->page.data + ctx->page.len,
                     .memory = ctx->page.len > 0,
                     .last_buf = 1};
    *page = (ngx_chain_t){.buf = b};
    *in = page;
    ctx->stage = WEIR_DONE;
    return NGX_OK;
}
