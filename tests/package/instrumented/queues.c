/* What a job wrote is visible to whoever sees its queue idle, and to the next job of a limit-1
 * queue or of its key. */
#include "handover.h"

static void use_own_queue(handover *self, crew_queue_options options)
{
    require_ok(crew_queue_create(self->pool, &options, &self->queue));
}

static void use_own_pool(handover *self, crew_pool_options options)
{
    require_ok(crew_pool_create(&options, &self->pool));
    self->queue = crew_pool_queue(self->pool);
}

SCENE(queue_wait_idle)
{
    ask_by_post(self);
    require_ok(crew_queue_wait_idle(self->queue));
    require_answers(self, 1);
}

SCENE(queue_wait_idle_until)
{
    crew_release(ask(self));
    require_ok(crew_queue_wait_idle_until(self->queue, far_off()));
    require_answers(self, 1);
}

SCENE(pool_wait_idle)
{
    ask_by_post(self);
    require_ok(crew_pool_wait_idle(self->pool));
    require_answers(self, 1);
}

SCENE(pool_wait_idle_until)
{
    ask_by_post(self);
    require_ok(crew_pool_wait_idle_until(self->pool, far_off()));
    require_answers(self, 1);
}

SCENE(when_idle)
{
    ask_by_post(self);
    crew_future *idle = NULL;
    require_ok(crew_queue_when_idle(self->queue, &idle));
    join_and_read(self, idle, 1);
}

SCENE(poll_the_statistics)
{
    ask_by_post(self);
    crew_stats stats;
    await_that(crew_queue_stats(self->queue, &stats) == CREW_OK &&
               stats.succeeded == stats.accepted);
    require_answers(self, 1);
}

SCENE(queue_destroy)
{
    use_own_queue(self, (crew_queue_options){0});
    ask_by_post(self);
    require_ok(crew_queue_destroy(self->queue));
    require_answers(self, 1);
}

static void take_turns(handover *self, crew_queue_options options)
{
    enum { TURNS = 4 };
    use_own_queue(self, options);
    for (int i = 0; i < TURNS; i++) {
        ask_by_post(self);
        crew_release(ask(self));
    }
    require_ok(crew_queue_destroy(self->queue));
    require_answers(self, 2 * TURNS);
}

SCENE(limit_of_one) { take_turns(self, (crew_queue_options){.limit = 1}); }
SCENE(waiting_for_room) { take_turns(self, (crew_queue_options){.limit = 1, .capacity = 1}); }

SCENE(jobs_of_one_key)
{
    enum { TURNS = 6 };
    for (int i = 0; i < TURNS; i++)
        crew_release(ask_with(self, (crew_job_options){.key = "k", .key_size = 1}));
    require_ok(crew_queue_wait_idle(self->queue));
    require_answers(self, TURNS);
}

/* The jobs take turns on the caller and on the workers. */
SCENE(callers_help)
{
    enum { TURNS = 4 };
    use_own_pool(self, (crew_pool_options){.workers = 2, .limit = 1, .callers_help = true});
    for (int i = 1; i <= TURNS; i++) {
        ask_by_post(self);
        join_and_read(self, ask(self), 3 * i - 1);
        join_and_read(self, ask(self), 3 * i);
    }
    require_ok(crew_pool_destroy(self->pool));
}

SCENE(pool_shutdown)
{
    use_own_pool(self, (crew_pool_options){.workers = 1});
    ask_by_post(self);
    require_ok(crew_pool_shutdown(self->pool, far_off(), crew_never()));
    require_answers(self, 1);
    require_ok(crew_pool_destroy(self->pool));
}

static void post_answer(void *self) { ask_by_post(self); }

SCENE(post_from_a_job)
{
    require_ok(crew_post(self->queue, post_answer, self));
    require_ok(crew_queue_wait_idle(self->queue));
    require_answers(self, 1);
}

static void read_and_free(void *number)
{
    require(*(long *)number > 0);
    free(number);
}

/* Each argument is written just before its post, while the workers take the earlier ones. */
SCENE(a_run_of_posts)
{
    for (int i = 0; i < 300; i++) {
        long *number = malloc(sizeof *number);
        require(number);
        *number = self->question;
        require_ok(crew_post(self->queue, read_and_free, number));
    }
}

static void read_and_clear(void *copy)
{
    require(*(long *)copy > 0);
    *(long *)copy = 0;
}

static void build_number(void *copy, void *self) { *(long *)copy = ((handover *)self)->question; }

/* Later copies lie where earlier jobs wrote. */
SCENE(a_run_of_copied_posts)
{
    long numbers[20] = {self->question};
    crew_arg_type type = {.size = sizeof(long), .move = build_number};
    for (int i = 0; i < 100; i++) {
        require_ok(crew_post_copy(self->queue, read_and_clear, numbers,
                                  i % 4 ? sizeof(long) : sizeof numbers));
        require_ok(crew_post_typed(self->queue, read_and_clear, self, &type));
    }
}

static int answer_on_start(int index, void *self)
{
    answer_task(self);
    return index;
}

static void answer_on_stop(int index, void *self) { answer_on_start(index, self); }

SCENE(pool_create_and_destroy)
{
    use_own_pool(self, (crew_pool_options){.workers = 1,
                                           .on_worker_start = answer_on_start,
                                           .on_worker_stop = answer_on_stop,
                                           .context = self});
    require_answers(self, 1);
    ask_by_post(self);
    require_ok(crew_pool_destroy(self->pool));
    require_answers(self, 3);
}

static crew_result answer_and_fail(void *self)
{
    answer_task(self);
    return crew_fail(1);
}

static void answer_unread(crew_result result, void *self)
{
    require(result.error == 1);
    answer_task(self);
}

SCENE(unread_failure)
{
    use_own_pool(self, (crew_pool_options){
                           .workers = 1, .on_unread_failure = answer_unread, .context = self});
    crew_future *future = NULL;
    require_ok(crew_submit(self->queue, answer_and_fail, self, &future));
    before_waiting(self);
    crew_release(future);
    require_ok(crew_pool_destroy(self->pool));
    require_answers(self, 2);
}
