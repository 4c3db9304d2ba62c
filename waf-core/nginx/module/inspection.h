/* What the Rust half of the module provides, in src/ffi.rs. No call unwinds or keeps a pointer. */

#ifndef WEIR_INSPECTION_H
#define WEIR_INSPECTION_H

#include <ngx_config.h>
#include <ngx_core.h>

#include <stdbool.h>

typedef struct weir_site_s weir_site_t;
typedef struct weir_inspection_s weir_inspection_t;

typedef enum {
    WEIR_PASS,  /* Go on. What is left of the next body is of no interest. */
    WEIR_READ,  /* Go on, and show the next body or more of it. */
    WEIR_BLOCK, /* Send weir_answer(). */
} weir_step_t;

typedef struct {
    size_t len;
    ngx_str_t *data;
} weir_strings_t;

typedef struct {
    size_t len;
    ngx_keyval_t *data;
} weir_headers_t;

typedef struct {
    size_t len;
    weir_site_t **data;
} weir_sites_t;

typedef struct {
    struct sockaddr *client;
    struct sockaddr *server;
    ngx_str_t method;
    ngx_str_t uri;
    ngx_str_t path; /* Decoded and normalised. */
    ngx_str_t version;
    weir_headers_t headers;
} weir_request_t;

/* The texts are valid until the next call. Those of headers are safe there, and may be empty. */
typedef struct {
    uint16_t status; /* From 200 to 599. */
    ngx_str_t location;
    ngx_str_t retry_after;
    ngx_str_t event;
    ngx_str_t page;
} weir_answer_t;

/* Loads a rule file, unless it is "off". On failure, calls report() with the cause and returns
 * NULL. */
weir_site_t *weir_site_open(ngx_str_t file, weir_strings_t parameters,
                            void (*report)(void *context, ngx_str_t error), void *context);
void weir_site_close(weir_site_t *site);

/* For a worker, with all its sites. Returns the milliseconds until it is due again. */
uint32_t weir_tick(weir_sites_t sites);
/* Sends what is left to report, and leaves the rings to other workers. This one can still serve. */
void weir_retire(weir_sites_t sites);

void weir_grpc_confirm(weir_site_t *site, ngx_str_t service);
bool weir_grpc_is_confirmed(weir_site_t *site, ngx_str_t service);

/* The steps of a request, in order. After WEIR_BLOCK, go straight to weir_finish(). */
weir_inspection_t *weir_begin(weir_site_t *site);
weir_step_t weir_request_headers(weir_site_t *site, weir_inspection_t *inspection,
                                 const weir_request_t *request);
weir_step_t weir_request_body(weir_inspection_t *inspection, ngx_str_t chunk);
weir_step_t weir_request_end(weir_inspection_t *inspection);
weir_step_t weir_response_headers(weir_inspection_t *inspection, uint16_t status, ngx_str_t version,
                                  weir_headers_t headers);
weir_step_t weir_response_body(weir_inspection_t *inspection, ngx_str_t chunk);
weir_step_t weir_response_end(weir_inspection_t *inspection);
weir_answer_t weir_answer(weir_site_t *site, weir_inspection_t *inspection);
/* Returns the line to log, if any, valid until the next call. Status 0 means that none was sent. */
ngx_str_t weir_finish(weir_site_t *site, weir_inspection_t *inspection,
                      const weir_request_t *request, uint16_t status);
void weir_release(weir_site_t *site, weir_inspection_t *inspection);

/* Counts a request toward its client's ban: once when it has begun, and again if it is blocked.
 * Returns whether that makes an offence to report. */
bool weir_tally(weir_site_t *site, weir_inspection_t *inspection, struct sockaddr *client,
                bool blocked);
void weir_report_offence(weir_site_t *site, struct sockaddr *client, bool blocked, bool proxied);

void weir_count_request(weir_site_t *site, uint16_t status);
void weir_count_attempt(weir_site_t *site, ngx_str_t origin, bool failed);

#endif
