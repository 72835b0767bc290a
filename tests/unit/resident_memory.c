/* A burst's memory goes back to the system, with the default allocator. */
#include "process.h"
#include "venue.h"

enum { KEEP_EVERY = 1000, SMALL_KIB = 8 * 1024 };

static long at_start_kib;

static bool is_small(void) { return resident_kib() - at_start_kib < SMALL_KIB; }

/* A loop gives memory back whether it is polled or sleeps. */
static void await_small(venue v, bool is_polled)
{
    pledge never = new_pledge();
    while (!is_small()) {
        if (v.loop && !is_polled) {
            assert_status(crew_loop_await_until(v.loop, never.future, crew_in_ms(2)).status,
                          CREW_TIMEOUT);
            continue;
        }
        await_deadline(crew_in_ms(2));
        if (v.loop)
            assert_ok(crew_loop_poll(v.loop));
    }
    discard(never);
}

TEST_EACH(a_few_kept_futures_do_not_keep_the_memory_of_their_burst, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    crew_job_options options = {.start_by = _i / VENUES ? in_an_hour() : crew_never()};
    crew_future *kept[MILLION / KEEP_EVERY];
    at_start_kib = resident_kib();
    for (int i = 0; i < MILLION; i++)
        assert_ok(crew_submit_with(v.queue, return_arg, as_pointer(i), &options,
                                   i % KEEP_EVERY ? NULL : &kept[i / KEEP_EVERY]));
    ck_assert(!is_small());
    venue_drain(v);
    await_small(v, _i / VENUES);
    for (size_t i = 0; i < LENGTH(kept); i++)
        assert_outcome(finish(kept[i]), CREW_OK, 0, (intptr_t)i * KEEP_EVERY);
    venue_end(v);
}

static void keep_busy_until_small(void *queue)
{
    if (!is_small())
        assert_ok(crew_post(queue, keep_busy_until_small, queue));
}

TEST_EACH(the_memory_of_a_burst_returns_though_its_queue_is_never_idle, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    atomic_int runs = 0;
    at_start_kib = resident_kib();
    for (int i = 0; i < MILLION; i++)
        assert_ok(_i / VENUES ? crew_post(v.queue, count_task, &runs)
                              : crew_submit(v.queue, count_call, &runs, NULL));
    ck_assert(!is_small());
    assert_ok(crew_post(v.queue, keep_busy_until_small, v.queue));
    venue_drain(v);
    ck_assert_int_eq(runs, MILLION);
    venue_end(v);
}
