/* Keeps a worker's dealings with the learner and the API off the path of its requests. */

#include "module.h"

static ngx_event_t timer;

static weir_sites_t sites_of(volatile ngx_cycle_t *cycle) {
    ngx_array_t *sites = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_weir_module);
    bool serves = ngx_process == NGX_PROCESS_WORKER || ngx_process == NGX_PROCESS_SINGLE;

    return sites && serves ? (weir_sites_t){sites->nelts, sites->elts} : (weir_sites_t){0, NULL};
}

static void tick(ngx_event_t *event) {
    weir_sites_t sites = sites_of(ngx_cycle);

    /* A worker that a reload has replaced can last for hours, and its successor needs the rings. */
    if (weir_is_replaced()) {
        weir_retire(sites);
    }
    if (sites.len > 0) {
        ngx_add_timer(event, weir_tick(sites));
    }
}

ngx_int_t weir_timer_start(ngx_cycle_t *cycle) {
    /* nginx's debug log takes a timer's data for a connection. */
    static ngx_connection_t none = {.fd = -1};

    timer = (ngx_event_t){.handler = tick, .data = &none, .log = cycle->log, .cancelable = 1};
    tick(&timer);
    return NGX_OK;
}

void weir_timer_stop(ngx_cycle_t *cycle) { weir_retire(sites_of(cycle)); }
