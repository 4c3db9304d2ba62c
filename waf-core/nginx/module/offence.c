/* What leads to a ban. Only requests count, so each has come over a completed connection. */

#include "module.h"

/* Whether the realip module has put another address in the place of the connection's. */
static bool is_proxied(ngx_http_request_t *r) {
    static ngx_str_t name = ngx_string("realip_remote_addr");
    ngx_str_t client = r->connection->addr_text;

    ngx_http_variable_value_t *peer =
        ngx_http_get_variable(r, &name, ngx_hash_key(name.data, name.len));
    return peer == NULL ||
           (!peer->not_found && ngx_memn2cmp(peer->data, client.data, peer->len, client.len) != 0);
}

void weir_count_toward_ban(ngx_http_request_t *r, weir_ctx_t *ctx, bool blocked) {
    if (weir_tally(ctx->site, ctx->inspection, ctx->request.client, blocked)) {
        weir_report_offence(ctx->site, ctx->request.client, blocked, is_proxied(r));
    }
}
