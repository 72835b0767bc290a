#include "outer_loop.h"

#include <uv.h>

static uv_loop_t outer;
static uv_timer_t own_timer;
static libuv_driver *driver;

int run_outer(crew_loop *loop)
{
    ck_assert_int_eq(uv_loop_init(&outer), 0);
    ck_assert_int_eq(uv_timer_init(&outer, &own_timer), 0);
    ck_assert_int_eq(start_libuv_driver(&outer, loop, &driver), 0);
    int turns = 1;
    while (uv_run(&outer, UV_RUN_ONCE))
        turns++;
    ck_assert_int_eq(uv_loop_close(&outer), 0); /* fails if a handle is still open */
    return turns;
}

void quit_outer(void)
{
    stop_libuv_driver(driver);
    uv_close((uv_handle_t *)&own_timer, NULL);
}

static void on_own_timer(uv_timer_t *timer)
{
    (void)timer;
    quit_outer();
}

void quit_outer_in_ms(unsigned ms)
{
    ck_assert_int_eq(uv_timer_start(&own_timer, on_own_timer, ms, 0), 0);
}
