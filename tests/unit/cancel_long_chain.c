/* Callbacks that each end the next job need no more stack as the chain grows. */
#include "venue.h"

enum { LINKS = MILLION / 10 };

static crew_future *links[LINKS];
static int freed;

static void cancel_next(void *index)
{
    freed++;
    if (as_number(index) + 1 < LINKS)
        crew_cancel(links[as_number(index) + 1]);
}

enum { PENDING_JOBS, TIMERS, CONTINUATIONS, LINK_KINDS };

TEST_EACH(each_free_arg_may_cancel_the_next_job, VENUES *LINK_KINDS)
{
    venue v = venue_begin(_i % VENUES);
    int kind = _i / VENUES;
    pledge source = new_pledge();
    crew_job_options options = {.free_arg = cancel_next,
                                .start_at = kind == TIMERS ? in_an_hour() : crew_never()};
    for (int i = 0; i < LINKS; i++)
        links[i] = kind == CONTINUATIONS
                       ? then_with(source.future, v.queue, pass_on, as_pointer(i), options)
                       : submit_with(v.queue, return_arg, as_pointer(i), options);
    ck_assert(crew_cancel(links[0]));
    ck_assert_int_eq(freed, LINKS);
    for (int i = 0; i < LINKS; i++)
        assert_status(finish(links[i]).status, CREW_CANCELLED);
    discard(source);
    venue_end(v);
}

static void release_next(void *link)
{
    freed++;
    if ((crew_future **)link + 1 < links + LINKS)
        crew_release(((crew_future **)link)[1]);
}

TEST(each_free_value_may_release_the_next_future)
{
    scene *s = IDLE_SCENE(.workers = 1);
    for (int i = 0; i < LINKS; i++)
        links[i] = SUBMIT(s->queue, return_arg, &links[i], .free_value = release_next);
    scene_drain(s);
    crew_release(links[0]);
    ck_assert_int_eq(freed, LINKS);
    scene_end(s);
}
