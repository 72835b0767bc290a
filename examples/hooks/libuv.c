/* A crew loop inside a libuv loop. The descriptor tells of new work, but not of a timer that comes
 * due. So a libuv timer follows the crew loop's timeout. */
#include "hooks.h"

#include <stdlib.h>
#include <uv.h>

struct libuv_driver {
    crew_loop *loop;
    uv_poll_t descriptor;
    uv_timer_t timer;
    int open_handles;
};

static void on_timeout(uv_timer_t *timer)
{
    libuv_driver *self = timer->data;
    crew_loop_poll(self->loop);
    if (uv_is_closing((uv_handle_t *)timer)) /* a callback has stopped the driver */
        return;
    int ms = crew_loop_timeout_ms(self->loop);
    if (ms < 0)
        uv_timer_stop(timer);
    else /* libuv 1.44 would run a timer of 0 again at once, and never get to its sockets */
        uv_timer_start(timer, on_timeout, ms > 0 ? (uint64_t)ms : 1, 0);
}

static void on_readable(uv_poll_t *descriptor, int status, int events)
{
    (void)status;
    (void)events;
    libuv_driver *self = descriptor->data;
    on_timeout(&self->timer);
}

static void on_closed(uv_handle_t *handle)
{
    libuv_driver *self = handle->data;
    if (--self->open_handles == 0)
        free(self);
}

int start_libuv_driver(uv_loop_t *outer, crew_loop *loop, libuv_driver **driver)
{
    *driver = NULL;
    libuv_driver *self = malloc(sizeof *self);
    if (!self)
        return UV_ENOMEM;
    *self = (libuv_driver){.loop = loop, .open_handles = 2};
    int error = uv_poll_init(outer, &self->descriptor, crew_loop_fd(loop));
    if (error) {
        free(self);
        return error;
    }
    uv_timer_init(outer, &self->timer);
    self->descriptor.data = self->timer.data = self;
    uv_timer_start(&self->timer, on_timeout, 0, 0); /* the crew loop may have timers already */
    error = uv_poll_start(&self->descriptor, UV_READABLE, on_readable);
    if (error)
        stop_libuv_driver(self);
    else
        *driver = self;
    return error;
}

void stop_libuv_driver(libuv_driver *driver)
{
    uv_close((uv_handle_t *)&driver->descriptor, on_closed);
    uv_close((uv_handle_t *)&driver->timer, on_closed);
}
