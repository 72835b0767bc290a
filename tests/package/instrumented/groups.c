/* Groups, timeouts, repeats, retries, copied arguments, interrupts and on_job_end. */
#include "handover.h"

static void wait_for_two(handover *self, crew_result (*wait)(crew_group *))
{
    crew_group *group = NULL;
    require_ok(crew_group_create(NULL, &group));
    handover other = *self;
    crew_release(ask_with(self, (crew_job_options){.group = group}));
    crew_release(ask_with(&other, (crew_job_options){.group = group}));
    require_ok(wait(group).status);
    require_answers(self, 1);
    require_answers(&other, 1);
    crew_group_release(group);
}

static crew_result wait_until(crew_group *group) { return crew_group_wait_until(group, far_off()); }

static crew_result wait_by_future(crew_group *group)
{
    crew_future *idle = NULL;
    require_ok(crew_group_when_idle(group, &idle));
    crew_result result = crew_join(idle);
    crew_release(idle);
    return result;
}

static crew_result finish_unread(crew_group *group)
{
    crew_group_finish(group);
    return crew_ok(NULL);
}

static crew_result wait_helping(void *self)
{
    wait_for_two(self, crew_group_wait_helping);
    return crew_ok(NULL);
}

SCENE(group_wait) { wait_for_two(self, crew_group_wait); }
SCENE(group_wait_until) { wait_for_two(self, wait_until); }
SCENE(group_finish) { wait_for_two(self, finish_unread); }
SCENE(group_when_idle) { wait_for_two(self, wait_by_future); }
SCENE(group_wait_helping)
{
    crew_future *future = NULL;
    require_ok(crew_submit(self->queue, wait_helping, self, &future));
    join_and_read(self, future, 1);
}

static crew_result return_self(void *self) { return crew_ok(self); }

SCENE(a_value_that_is_freed_before_its_group_is_idle)
{
    crew_job_options options = {.free_value = answer_task};
    require_ok(crew_group_create(NULL, &options.group));
    require_ok(crew_submit_with(self->queue, return_self, self, &options, NULL));
    before_waiting(self);
    require_ok(crew_group_wait(options.group).status);
    require_answers(self, 1);
    crew_group_release(options.group);
}

static crew_result fail_with_a_value(void *self)
{
    answer_task(self);
    return (crew_result){CREW_FAILED, 1, self};
}

SCENE(the_value_of_a_groups_failure)
{
    crew_group *group = NULL;
    require_ok(crew_group_create(NULL, &group));
    require_ok(crew_submit_with(self->queue, fail_with_a_value, self,
                                &(crew_job_options){.group = group}, NULL));
    before_waiting(self);
    require_answers(crew_group_wait(group).value, 1);
    crew_group_release(group);
}

static crew_result answer_thrice(void *arg)
{
    handover *self = arg;
    answer_task(self);
    return self->answer < 3 * self->question ? crew_ok(NULL) : crew_fail(1);
}

static void run_to_its_end(handover *self, crew_job_fn fn, crew_job_options options, int answers)
{
    crew_future *future = NULL;
    require_ok(crew_submit_with(self->queue, fn, self, &options, &future));
    before_waiting(self);
    require(crew_join(future).status != CREW_OK);
    require_answers(self, answers);
    crew_release(future);
}

SCENE(repeating_job)
{
    run_to_its_end(self, answer_thrice, (crew_job_options){.repeat_ns = 50000}, 3);
}

static crew_result answer_and_retry(void *self)
{
    answer_task(self);
    return crew_retry(1, crew_attempt() % 2 ? crew_never() : crew_in_ns(50000));
}

SCENE(retries) { run_to_its_end(self, answer_and_retry, (crew_job_options){.attempts = 4}, 4); }

static crew_result answer_in_the_copy(void *copy)
{
    answer_task(copy);
    return crew_ok(copy);
}

SCENE(a_copied_argument_as_the_value)
{
    crew_future *future = NULL;
    crew_job_options options = {.arg_size = sizeof *self, .free_arg = answer_task};
    require_ok(crew_submit_with(self->queue, answer_in_the_copy, self, &options, &future));
    if (self->pace == SLOW_WAITER)
        dawdle();
    require_answers(crew_join(future).value, 2);
    crew_release(future);
}

SCENE(wait_settled)
{
    crew_future *future = ask(self);
    require_ok(crew_wait_settled(future, crew_never()));
    require_answers(self, 1);
    crew_release(future);
}

SCENE(free_arg_on_the_timeout_thread)
{
    crew_job_options options = {
        .start_at = far_off(), .stop_by = crew_in_ns(100000), .free_arg = answer_task};
    run_to_its_end(self, answer_job, options, 1);
}

typedef struct blocker {
    handover *handover;
    atomic_int entered;
} blocker;

static crew_result sleep_until_cancelled(void *arg)
{
    count_unordered(&((blocker *)arg)->entered);
    return (crew_result){.status = crew_sleep_until(far_off())};
}

static void answer_on_interrupt(void *arg) { answer_task(((blocker *)arg)->handover); }

static crew_result await_interrupt(void *arg)
{
    crew_result result = sleep_until_cancelled(arg);
    await_unordered(&((blocker *)arg)->handover->answers, 1);
    return result;
}

/* The interrupt sees what the job wrote before the call, and the job then sees what it wrote. */
static crew_result block_between_writes(void *arg)
{
    handover *self = ((blocker *)arg)->handover;
    self->question++;
    crew_result result = crew_interruptible(await_interrupt, answer_on_interrupt, arg);
    answer_task(self);
    return result;
}

SCENE(interrupt)
{
    blocker job = {.handover = self};
    crew_future *future = NULL;
    require_ok(crew_submit(self->queue, block_between_writes, &job, &future));
    await_unordered(&job.entered, 1);
    crew_cancel(future);
    require(crew_join(future).status == CREW_CANCELLED);
    require_answers(self, 2);
    crew_release(future);
}

static void settle_with_an_owned_value(void *promise)
{
    long *value = malloc(sizeof *value);
    require(value);
    *value = 1;
    require(crew_promise_settle_owned(promise, crew_ok(value), free));
}

SCENE(promise_settle_owned)
{
    crew_promise *promise = NULL;
    crew_future *future = NULL;
    require_ok(crew_promise_create(&promise, &future));
    require_ok(crew_post(self->queue, settle_with_an_owned_value, promise));
    if (self->pace == SLOW_WAITER)
        dawdle();
    require(*(long *)crew_join(future).value == 1);
    crew_release(future);
}

static void answer_on_end(const crew_job_report *report, void *self)
{
    require(report->status == CREW_OK && report->arg == self && report->queue[0] == 'c');
    answer_task(self);
}

SCENE(on_job_end_comes_between_the_job_and_the_join)
{
    crew_pool_options options = {.workers = 1, .on_job_end = answer_on_end, .context = self};
    require_ok(crew_pool_create(&options, &self->pool));
    self->queue = crew_pool_queue(self->pool);
    join_and_read(self, ask(self), 2);
    require_ok(crew_pool_destroy(self->pool));
}
