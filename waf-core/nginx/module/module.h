/* What the files of the module's C half share. */

#ifndef WEIR_MODULE_H
#define WEIR_MODULE_H

#include "inspection.h"

#include <nginx.h>
#include <ngx_http.h>

typedef struct {
    weir_site_t *site; /* NULL in a server without rules. */
    ngx_str_t grpc;    /* The named location for gRPC calls, or empty. */
    ngx_flag_t http2;
} weir_conf_t;

typedef enum {
    WEIR_PROBING,      /* The origin is being asked whether it serves gRPC. */
    WEIR_PROBED,       /* It has answered. */
    WEIR_READING_BODY, /* The request body goes to the rules as it arrives. */
    WEIR_BODY_READ,    /* Phase 2 is due. */
    WEIR_DRAINING,     /* Blocked, and the answer waits for the end of the body. */
    WEIR_FORWARDING,   /* Phase 2 has passed, and phase 3 is due. */
    WEIR_HOLDING,      /* The response is kept from the client until phase 4 has passed it. */
    WEIR_BLOCKED,      /* All output is dropped until the header of the answer comes. */
    WEIR_ANSWERING,    /* The block page takes the place of the body that nginx sends. */
    WEIR_DONE,         /* Output passes untouched. */
} weir_stage_t;

/* One per request from a client, whatever redirects and subrequests follow. */
typedef struct {
    weir_site_t *site;
    weir_inspection_t *inspection; /* NULL once the request is logged. */
    weir_stage_t stage;
    weir_request_t request; /* As sent: nginx changes its own copy. */
    ngx_uint_t status;      /* Of the answer to a blocked request. */
    ngx_str_t page;         /* Its body. */
    ngx_uint_t uri_changes; /* As at the block: an error_page uses one up. */
    bool wants_body;        /* Of the request, as phase 1 left it. */
    bool grpc;              /* The origin serves this path as gRPC. */
    bool large_body;        /* Its file is watched by spool.c. */
    ngx_chain_t *held;      /* Copies of the response body so far. */
    ngx_chain_t *held_last;
} weir_ctx_t;

extern ngx_module_t ngx_http_weir_module;

/* module.c */
weir_ctx_t *weir_ctx_create(ngx_http_request_t *r, weir_site_t *site, weir_request_t request);
weir_ctx_t *weir_ctx(ngx_http_request_t *r);
void weir_log(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_uint_t status);
ngx_int_t weir_list_headers(ngx_http_request_t *r, ngx_list_t *list, size_t spare,
                            weir_headers_t *headers);
ngx_str_t weir_version(ngx_http_request_t *r);
bool weir_is_media_type(ngx_str_t value, const char *type);

/* request.c */
void weir_request_filter_init(void);
ngx_int_t weir_request_handler(ngx_http_request_t *r);

/* answer.c */
ngx_int_t weir_block(ngx_http_request_t *r, weir_ctx_t *ctx);
ngx_int_t weir_block_code(weir_ctx_t *ctx);
void weir_answer_header(ngx_http_request_t *r, weir_ctx_t *ctx);
ngx_int_t weir_answer_body(ngx_http_request_t *r, weir_ctx_t *ctx, ngx_chain_t **in);

/* handover.c */
void weir_handover_filter_init(void);
void weir_handover_watch(ngx_cycle_t *cycle);
bool weir_is_replaced(void);

/* linger.c */
bool weir_should_drain(ngx_http_request_t *r);
void weir_linger(ngx_http_request_t *r);

/* offence.c */
void weir_count_toward_ban(ngx_http_request_t *r, weir_ctx_t *ctx, bool blocked);

/* spool.c */
void weir_spool_watch(ngx_http_request_t *r, weir_ctx_t *ctx);

/* timer.c */
ngx_int_t weir_timer_start(ngx_cycle_t *cycle);
void weir_timer_stop(ngx_cycle_t *cycle);

/* response.c */
void weir_response_filters_init(void);

/* grpc.c */
bool weir_grpc_claimed(ngx_http_request_t *r);
ngx_int_t weir_grpc_verify(ngx_http_request_t *r, weir_ctx_t *ctx);
bool weir_grpc_is_probe(ngx_http_request_t *r);
ngx_int_t weir_grpc_pass(ngx_http_request_t *r);

/* http2.c */
char *weir_http2_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
ngx_int_t weir_http2_init(ngx_cycle_t *cycle);

static ngx_inline ngx_str_t weir_buf_bytes(ngx_buf_t *b) {
    return (ngx_str_t){b->last - b->pos, b->pos};
}

#endif
