#include "routes.h"

#include "gzip.h"
#include "metrics.h"

#include <stdlib.h>
#include <string.h>

enum { LEVEL_COUNT = 9 };

typedef struct route {
    const char *path;
    llhttp_method_t method; /* GET allows HEAD too */
    const char *content_type;
    crew_status (*begin)(exchange *self);
} route;

static crew_result compress_body(void *arg)
{
    exchange *self = arg;
    return gzip_compress(self->request.body, self->owner->options.level, &self->reply.body);
}

typedef struct comparison {
    const bytes *body;
    size_t sizes[LEVEL_COUNT];
} comparison;

static crew_result measure_level(size_t index, void *context)
{
    comparison *self = context;
    bytes *packed = NULL;
    crew_result result = gzip_compress(self->body, (int)index + 1, &packed);
    self->sizes[index] = bytes_size(packed);
    free(packed);
    return result;
}

/* It fans out as a batch, which takes none of the queue's room. So a request that was accepted is
 * not refused halfway. */
static crew_result compare_levels(void *arg)
{
    exchange *self = arg;
    comparison levels = {.body = self->request.body};
    crew_map_options how = {.flags = CREW_CANCEL_WITH_CALLER};
    crew_result result =
        crew_map(self->owner->gzip_queue, LEVEL_COUNT, measure_level, &levels, &how, NULL);
    for (int i = 0; i < LEVEL_COUNT && result.status == CREW_OK; i++)
        if (!bytes_printf(&self->reply.body, "%d %zu\n", i + 1, levels.sizes[i]))
            result = crew_fail(CREW_NO_MEMORY);
    return result;
}

static crew_status begin_costly(exchange *self, crew_job_fn work, const char *label)
{
    crew_job_options how = {
        .group = self->group,
        .label = label,
        .admit_by = crew_now(), /* the I/O thread never waits for room */
        .start_by = crew_in_ms(self->owner->options.queue_wait_ms),
    };
    crew_status status = crew_submit_with(self->owner->gzip_queue, work, self, &how, NULL);
    self->is_costly = status == CREW_OK;
    return status;
}

static crew_status begin_gzip(exchange *self)
{
    return begin_costly(self, compress_body, "POST /gzip");
}

static crew_status begin_levels(exchange *self)
{
    return begin_costly(self, compare_levels, "POST /levels");
}

/* It goes through the pool, so that an answer shows that a worker can still be had. */
static crew_result report_health(void *arg)
{
    exchange *self = arg;
    return bytes_printf(&self->reply.body, "ok\n") ? crew_ok(NULL) : crew_fail(CREW_NO_MEMORY);
}

static crew_status begin_health(exchange *self)
{
    crew_job_options how = {.group = self->group, .label = "GET /health"};
    return crew_submit_with(self->owner->health_queue, report_health, self, &how, NULL);
}

/* These two need no worker, so they answer even when all are stuck. */
static crew_status begin_stats(exchange *self)
{
    return metrics_as_json(self->owner, &self->reply.body) ? CREW_OK : CREW_NO_MEMORY;
}

static crew_status begin_metrics(exchange *self)
{
    return metrics_for_prometheus(self->owner, &self->reply.body) ? CREW_OK : CREW_NO_MEMORY;
}

static const route *find_route(const char *path)
{
    static const route routes[] = {
        {"/gzip", HTTP_POST, "application/gzip", begin_gzip},
        {"/levels", HTTP_POST, "text/plain", begin_levels},
        {"/health", HTTP_GET, "text/plain", begin_health},
        {"/stats", HTTP_GET, "application/json", begin_stats},
        {"/metrics", HTTP_GET, "text/plain; version=0.0.4; charset=utf-8", begin_metrics},
    };
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

void routes_begin(exchange *self)
{
    reply *answer = &self->reply;
    llhttp_method_t method = self->request.method == HTTP_HEAD ? HTTP_GET : self->request.method;
    const route *found = find_route(self->request.path);
    self->is_costly = false;
    if (!found) {
        reply_with_text(answer, HTTP_STATUS_NOT_FOUND,
                        "the paths are /gzip, /levels, /health, /stats and /metrics");
    } else if (found->method != method) {
        reply_with_text(answer, HTTP_STATUS_METHOD_NOT_ALLOWED,
                        "wrong method: see the Allow header");
        answer->allow = found->method == HTTP_GET ? "GET, HEAD" : llhttp_method_name(found->method);
    } else {
        answer->status = HTTP_STATUS_OK;
        answer->content_type = found->content_type;
        crew_status status = found->begin(self);
        if (status != CREW_OK)
            routes_fail(self, (crew_result){.status = status});
    }
}

void routes_fail(exchange *self, crew_result failure)
{
    reply *answer = &self->reply;
    if (failure.status == CREW_FULL)
        reply_with_text(answer, HTTP_STATUS_SERVICE_UNAVAILABLE, "the queue is full");
    else if (failure.status == CREW_CANCELLED || failure.status == CREW_CLOSED ||
             failure.error == CREW_CLOSED)
        reply_with_text(answer, HTTP_STATUS_SERVICE_UNAVAILABLE, "the server is shutting down");
    else if (failure.status == CREW_EXPIRED)
        reply_with_text(answer, HTTP_STATUS_SERVICE_UNAVAILABLE, "waited too long in the queue");
    else if (crew_timed_out(failure))
        reply_with_text(answer, HTTP_STATUS_SERVICE_UNAVAILABLE, "the deadline passed");
    else if (failure.status == CREW_FAILED)
        reply_with_text(answer, HTTP_STATUS_INTERNAL_SERVER_ERROR, "the job failed");
    else
        reply_with_text(answer, HTTP_STATUS_SERVICE_UNAVAILABLE, crew_status_text(failure.status));
}
