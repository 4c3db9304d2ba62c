/*
 * Frees the file of a large request body a piece at a time. The kernel frees a deleted file in its
 * last close(), which for a gigabyte would keep the worker from its other clients for a tenth of a
 * second or more.
 */

#include "module.h"

/*
 * Cuts fall on multiples of this, and so between the kernel's pages. A cut inside a page would
 * zero the rest of it, even while a socket still has it to send.
 */
#define PIECE ((off_t)8 << 20)

typedef struct {
    ngx_event_t timer;
    ngx_fd_t fd;
} spool_t;

static void shrink(ngx_event_t *timer) {
    spool_t *spool = timer->data;
    struct stat file;

    if (fstat(spool->fd, &file) == 0 && file.st_nlink == 0 && file.st_size > PIECE &&
        ftruncate(spool->fd, (file.st_size - 1) / PIECE * PIECE) == 0) {
        ngx_add_timer(timer, 1);
        return;
    }
    ngx_close_file(spool->fd);
    ngx_free(spool);
}

static void start_shrinking(void *spool) { ngx_add_timer(&((spool_t *)spool)->timer, 1); }

/*
 * Once the body's file is large, keeps it open beyond the end of the request. If that fails, nginx
 * frees it as usual.
 */
void weir_spool_watch(ngx_http_request_t *r, weir_ctx_t *ctx) {
    ngx_temp_file_t *body = r->request_body->temp_file;

    if (body == NULL || body->offset <= PIECE || ctx->large_body) {
        return;
    }
    ctx->large_body = true;

    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, 0);
    spool_t *spool = cleanup ? ngx_alloc(sizeof(spool_t), r->connection->log) : NULL;
    if (spool == NULL) {
        return;
    }
    *spool = (spool_t){
        .timer = {.handler = shrink, .data = spool, .log = ngx_cycle->log, .cancelable = 1},
        .fd = dup(body->file.fd),
    };
    if (spool->fd == NGX_INVALID_FILE) {
        ngx_free(spool);
        return;
    }
    cleanup->handler = start_shrinking;
    cleanup->data = spool;
}
