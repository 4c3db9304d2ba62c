/*
 * Tells gRPC calls from requests that only claim to be.
 *
 * A call's body may never end, so it is streamed without inspection. If a content type were enough
 * for that, any client could carry a body past the rules to an ordinary application. So the origin
 * is asked first, with a call to a method that the service does not have: a gRPC server refuses it
 * in gRPC. Otherwise the request is an ordinary one, and its body is inspected.
 */

#include "module.h"

#define GRPC_TYPE "application/grpc"

static ngx_str_t probe_method = ngx_string("WeirProbe");

/* The path up to its last slash: "/package.Service/". */
static ngx_str_t service_path(ngx_http_request_t *r) {
    ngx_str_t path = r->uri;

    while (path.len > 0 && path.data[path.len - 1] != '/') {
        path.len--;
    }
    return path;
}

/* Whether nginx read the path as it was sent, so that no origin can take it for another. */
static bool has_plain_path(ngx_http_request_t *r) {
    ngx_str_t sent = r->unparsed_uri;

    for (size_t i = 0; i < r->uri.len; i++) {
        u_char c = r->uri.data[i], letter = ngx_tolower(c);
        bool plain = (letter >= 'a' && letter <= 'z') || (c >= '0' && c <= '9') || c == '/' ||
                     c == '.' || c == '_' || c == '-';
        if (!plain || i >= sent.len || c != sent.data[i]) {
            return false;
        }
    }
    return sent.len == r->uri.len || sent.data[r->uri.len] == '?';
}

bool weir_grpc_claimed(ngx_http_request_t *r) {
    return r->stream != NULL && r->method == NGX_HTTP_POST && r->headers_in.host != NULL &&
           r->headers_in.content_type != NULL &&
           weir_is_media_type(r->headers_in.content_type->value, GRPC_TYPE) &&
           service_path(r).len > 1 && has_plain_path(r);
}

static ngx_str_t join(ngx_pool_t *pool, ngx_str_t front, ngx_str_t back) {
    ngx_str_t both = {front.len + back.len, ngx_pnalloc(pool, front.len + back.len)};

    if (both.data != NULL) {
        ngx_memcpy(ngx_cpymem(both.data, front.data, front.len), back.data, back.len);
    }
    return both;
}

static ngx_int_t probe_done(ngx_http_request_t *probe, void *service, ngx_int_t rc) {
    weir_ctx_t *ctx = weir_ctx(probe->main);

    if (ctx->stage == WEIR_PROBING) {
        ctx->stage = WEIR_PROBED;
        ctx->grpc = probe->headers_out.status == NGX_HTTP_OK &&
                    weir_is_media_type(probe->headers_out.content_type, GRPC_TYPE);
        if (ctx->grpc) {
            weir_grpc_confirm(ctx->site, *(ngx_str_t *)service);
        }
    }
    /* A probe that fails must neither fail the request nor fetch an error page. */
    return NGX_OK;
}

/* Of the client's headers, which phase 2 has yet to see, the probe takes only the host name. */
static ngx_int_t set_probe_headers(ngx_http_request_t *probe, ngx_table_elt_t *host) {
    static u_char content_type[] = "content-type";
    ngx_http_headers_in_t *in = &probe->headers_in;

    *in = (ngx_http_headers_in_t){.host = host, .content_length_n = -1, .server = in->server};
    if (ngx_list_init(&in->headers, probe->pool, 1, sizeof(ngx_table_elt_t)) != NGX_OK) {
        return NGX_ERROR;
    }
    in->content_type = ngx_list_push(&in->headers);
    *in->content_type = (ngx_table_elt_t){
        .hash = ngx_hash_key(content_type, sizeof(content_type) - 1),
        .key = ngx_string(content_type),
        .value = ngx_string(GRPC_TYPE),
        .lowcase_key = content_type,
    };
    return NGX_OK;
}

static ngx_int_t send_probe(ngx_http_request_t *r, ngx_str_t *service) {
    ngx_http_core_main_conf_t *core = ngx_http_get_module_main_conf(r, ngx_http_core_module);
    ngx_str_t uri = join(r->pool, service_path(r), probe_method);
    ngx_http_post_subrequest_t *done = ngx_palloc(r->pool, sizeof(ngx_http_post_subrequest_t));
    ngx_http_request_t *probe;

    if (uri.data == NULL || done == NULL) {
        return NGX_ERROR;
    }
    *done = (ngx_http_post_subrequest_t){.handler = probe_done, .data = service};
    if (ngx_http_subrequest(r, &uri, NULL, &probe, done, NGX_HTTP_SUBREQUEST_WAITED) != NGX_OK) {
        return NGX_ERROR;
    }
    probe->method = r->method;
    probe->method_name = r->method_name;
    probe->header_only = 1;
    /* By default a subrequest reads the client's body, and caches its variables in the parent. */
    probe->request_body = ngx_pcalloc(r->pool, sizeof(ngx_http_request_body_t));
    probe->variables =
        ngx_pcalloc(r->pool, core->variables.nelts * sizeof(ngx_http_variable_value_t));
    if (probe->request_body == NULL || probe->variables == NULL) {
        return NGX_ERROR;
    }
    return set_probe_headers(probe, r->headers_in.host);
}

/* Settles ctx->grpc: at once, returning NGX_OK, or by a probe, returning NGX_DONE. */
ngx_int_t weir_grpc_verify(ngx_http_request_t *r, weir_ctx_t *ctx) {
    ngx_str_t *service = ngx_palloc(r->pool, sizeof(ngx_str_t));
    if (service == NULL) {
        return NGX_ERROR;
    }
    *service = join(r->pool, r->headers_in.host->value, service_path(r));
    if (service->data == NULL) {
        return NGX_ERROR;
    }
    ctx->grpc = weir_grpc_is_confirmed(ctx->site, *service);
    if (ctx->grpc) {
        return NGX_OK;
    }
    ctx->stage = WEIR_PROBING;
    return send_probe(r, service) == NGX_OK ? NGX_DONE : NGX_ERROR;
}

bool weir_grpc_is_probe(ngx_http_request_t *r) {
    return r->post_subrequest != NULL && r->post_subrequest->handler == probe_done;
}

/* Moves a call or a probe to the location that speaks gRPC to the origin. */
ngx_int_t weir_grpc_pass(ngx_http_request_t *r) {
    weir_conf_t *conf = ngx_http_get_module_srv_conf(r, ngx_http_weir_module);

    ngx_http_finalize_request(r, ngx_http_named_location(r, &conf->grpc));
    return NGX_DONE;
}
