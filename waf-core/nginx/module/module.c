/* The module's directives, and the state of a request from its first sight to its log line. */

#include "module.h"

static void report_load_error(void *cf, ngx_str_t error) {
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "%V", &error);
}

static void close_site(void *site) { weir_site_close(site); }

/* Rules load while the master reads its configuration, and are freed with that configuration. */
static char *rules_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data) {
    weir_conf_t *conf = data;
    ngx_str_t *args = cf->args->elts;

    if (conf->site != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(cf->pool, 0);
    bool off = ngx_strcmp(args[1].data, "off") == 0;
    if (cleanup == NULL || (!off && ngx_conf_full_name(cf->cycle, &args[1], 1) != NGX_OK)) {
        return NGX_CONF_ERROR;
    }
    weir_strings_t parameters = {cf->args->nelts - 2, args + 2};
    conf->site = weir_site_open(args[1], parameters, report_load_error, cf);
    if (conf->site == NULL) {
        return NGX_CONF_ERROR;
    }
    cleanup->handler = close_site;
    cleanup->data = conf->site;

    weir_site_t **slot =
        ngx_array_push(ngx_http_conf_get_module_main_conf(cf, ngx_http_weir_module));
    if (slot == NULL) {
        return NGX_CONF_ERROR;
    }
    *slot = conf->site;
    return NGX_CONF_OK;
}

/* The main configuration is the list of all sites. */
static void *create_sites(ngx_conf_t *cf) {
    return ngx_array_create(cf->pool, 1, sizeof(weir_site_t *));
}

static void *create_conf(ngx_conf_t *cf) {
    weir_conf_t *conf = ngx_pcalloc(cf->pool, sizeof(weir_conf_t));
    if (conf != NULL) {
        conf->site = NGX_CONF_UNSET_PTR;
        conf->http2 = NGX_CONF_UNSET;
    }
    return conf;
}

static char *merge_conf(ngx_conf_t *cf, void *parent, void *child) {
    weir_conf_t *outer = parent, *conf = child;

    ngx_conf_merge_ptr_value(conf->site, outer->site, NULL);
    ngx_conf_merge_str_value(conf->grpc, outer->grpc, "");
    ngx_conf_merge_value(conf->http2, outer->http2, 0);
    return NGX_CONF_OK;
}

static void release_inspection(void *data) {
    weir_ctx_t *ctx = data;

    if (ctx->inspection != NULL) {
        weir_release(ctx->site, ctx->inspection);
        ctx->inspection = NULL;
    }
    ctx->stage = WEIR_DONE;
}

weir_ctx_t *weir_ctx_create(ngx_http_request_t *r, weir_site_t *site, weir_request_t request) {
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, sizeof(weir_ctx_t));
    if (cleanup == NULL) {
        return NULL;
    }
    weir_ctx_t *ctx = cleanup->data;
    *ctx = (weir_ctx_t){.site = site, .inspection = weir_begin(site), .request = request};
    cleanup->handler = release_inspection;
    ngx_http_set_ctx(r, ctx, ngx_http_weir_module);
    return ctx;
}

/*
 * Returns NULL for a subrequest, and for a request that has not been seen. An internal redirect
 * wipes the modules' contexts, so ours is found again through the cleanup that owns it.
 */
weir_ctx_t *weir_ctx(ngx_http_request_t *r) {
    weir_ctx_t *ctx = ngx_http_get_module_ctx(r, ngx_http_weir_module);
    if (ctx != NULL || r != r->main) {
        return ctx;
    }
    for (ngx_pool_cleanup_t *cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == release_inspection) {
            ngx_http_set_ctx(r, cleanup->data, ngx_http_weir_module);
            return cleanup->data;
        }
    }
    return NULL;
}

static void count(ngx_http_request_t *r, weir_site_t *site, ngx_uint_t status) {
    weir_count_request(site, status);

    for (ngx_uint_t i = 0; r->upstream_states && i < r->upstream_states->nelts; i++) {
        ngx_http_upstream_state_t *attempt =
            (ngx_http_upstream_state_t *)r->upstream_states->elts + i;
        /* An attempt that the client broke off has neither a header nor a status. */
        bool failed = attempt->header_time == (ngx_msec_t)-1 && attempt->status != 0;
        if (attempt->peer != NULL) {
            weir_count_attempt(site, *attempt->peer, failed);
        }
    }
}

/* Ends the inspection: runs phase 5, counts the request, and reports it if there is cause. */
void weir_log(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_uint_t status) {
    ngx_str_t line = weir_finish(ctx->site, ctx->inspection, &ctx->request, status);

    count(r, ctx->site, status);
    if (line.len > 0) {
        /* Without its handler, the log does not append the request line unescaped. */
        ngx_log_t log = *r->connection->log;
        log.handler = NULL;
        ngx_log_error(NGX_LOG_ERR, (&log), 0, "weir: %V", &line);
    }
    release_inspection(ctx);
}

static ngx_int_t log_handler(ngx_http_request_t *r) {
    weir_conf_t *conf = ngx_http_get_module_srv_conf(r, ngx_http_weir_module);
    weir_ctx_t *ctx = weir_ctx(r);
    ngx_uint_t status = r->header_sent ? r->headers_out.status : 0;

    if (ctx != NULL && ctx->inspection != NULL) {
        weir_log(r, ctx, status);
    } else if (ctx == NULL && r == r->main && conf->site != NULL) {
        /* nginx has refused it before the rules could see it. */
        count(r, conf->site, status);
    }
    return NGX_OK;
}

/* Flattens one of the request's two lists of headers, and leaves room for `spare` more. */
ngx_int_t weir_list_headers(ngx_http_request_t *r, ngx_list_t *list, size_t spare,
                            weir_headers_t *headers) {
    /* A hash of zero deletes a response's header. A request's is forwarded all the same. */
    bool outgoing = list == &r->headers_out.headers;

    size_t room = spare;
    for (ngx_list_part_t *part = &list->part; part; part = part->next) {
        room += part->nelts;
    }
    headers->len = 0;
    headers->data = ngx_palloc(r->pool, room * sizeof(ngx_keyval_t));
    if (headers->data == NULL) {
        return NGX_ERROR;
    }
    for (ngx_list_part_t *part = &list->part; part; part = part->next) {
        ngx_table_elt_t *header = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (!outgoing || header[i].hash != 0) {
                headers->data[headers->len++] = (ngx_keyval_t){header[i].key, header[i].value};
            }
        }
    }
    return NGX_OK;
}

ngx_str_t weir_version(ngx_http_request_t *r) {
    size_t prefix = sizeof("HTTP/") - 1;

    if (r->http_protocol.len <= prefix) {
        return (ngx_str_t)ngx_string("0.9");
    }
    return (ngx_str_t){r->http_protocol.len - prefix, r->http_protocol.data + prefix};
}

/* Whether a Content-Type is `type`, with or without a suffix or parameters. */
bool weir_is_media_type(ngx_str_t value, const char *type) {
    size_t len = ngx_strlen(type);

    if (value.len < len || ngx_strncasecmp(value.data, (u_char *)type, len) != 0) {
        return false;
    }
    u_char next = value.len > len ? value.data[len] : ';';
    return next == ';' || next == '+' || next == ' ';
}

static ngx_int_t install_handlers(ngx_conf_t *cf) {
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);

    /* This phase comes after realip has named the client, and before anything can rewrite. */
    ngx_http_handler_pt *inspect =
        ngx_array_push(&core->phases[NGX_HTTP_SERVER_REWRITE_PHASE].handlers);
    ngx_http_handler_pt *log = ngx_array_push(&core->phases[NGX_HTTP_LOG_PHASE].handlers);
    if (inspect == NULL || log == NULL) {
        return NGX_ERROR;
    }
    *inspect = weir_request_handler;
    *log = log_handler;
    weir_request_filter_init();
    /* The filter that is installed first runs last. */
    weir_handover_filter_init();
    weir_response_filters_init();
    return NGX_OK;
}

static ngx_int_t start_worker(ngx_cycle_t *cycle) {
    weir_handover_watch(cycle);
    return weir_timer_start(cycle);
}

#define WEIR_SERVER_CONF (NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF)

static ngx_command_t directives[] = {
    {.name = ngx_string("weir_rules"),
     .type = WEIR_SERVER_CONF | NGX_CONF_1MORE,
     .set = rules_directive,
     .conf = NGX_HTTP_SRV_CONF_OFFSET},
    {.name = ngx_string("weir_grpc"),
     .type = WEIR_SERVER_CONF | NGX_CONF_TAKE1,
     .set = ngx_conf_set_str_slot,
     .conf = NGX_HTTP_SRV_CONF_OFFSET,
     .offset = offsetof(weir_conf_t, grpc)},
    {.name = ngx_string("weir_http2"),
     .type = WEIR_SERVER_CONF | NGX_CONF_FLAG,
     .set = weir_http2_directive,
     .conf = NGX_HTTP_SRV_CONF_OFFSET,
     .offset = offsetof(weir_conf_t, http2)},
    ngx_null_command,
};

static ngx_http_module_t hooks = {
    .postconfiguration = install_handlers,
    .create_main_conf = create_sites,
    .create_srv_conf = create_conf,
    .merge_srv_conf = merge_conf,
};

ngx_module_t ngx_http_weir_module = {
    NGX_MODULE_V1,
    .ctx = &hooks,
    .commands = directives,
    .type = NGX_HTTP_MODULE,
    .init_module = weir_http2_init,
    .init_process = start_worker,
    .exit_process = weir_timer_stop,
};
