/* Asking a running job to stop: sleeps, interrupts, batches that follow their caller, timeouts. */
#include "batches.h"

static void cancel_whole_pool(stage *s) { crew_pool_cancel_all(s->pool); }

/* Runs job 0 in a group, and asks it to stop in one of the four ways. */
static void run_and_stop(stage *s, void (*body)(probe *self))
{
    void (*const ways[])(stage * s) = {cancel_first_job, cancel_all_jobs, cancel_whole_pool,
                                       cancel_group};
    create_group(s, (crew_group_options){0});
    run_with(s, grouped(s, &s->jobs[0]), body);
    ways[model_choose(4)](s);
    crew_join(s->jobs[0].future);
}

SCENARIO(every_cancel_ends_a_sleep, .workers = 1, .jobs = 1)
{
    run_and_stop(s, sleep_until_stopped);
}

static void sleep_briefly(probe *self)
{
    (void)self;
    crew_deadline deadline = in_ms(1);
    if (crew_sleep_until(deadline) == CREW_OK)
        expect(crew_now().ns >= deadline.ns);
    else
        expect(crew_cancel_requested());
}

SCENARIO(a_cancel_races_the_end_of_a_sleep, .workers = 1, .jobs = 1)
{
    run_and_stop(s, sleep_briefly);
}

SCENARIO(cancel_all_ends_the_sleep_of_a_post, .workers = 1, .jobs = 1)
{
    s->jobs[0].body = sleep_until_stopped;
    expect_ok(post(s->queue, &s->jobs[0]));
    cancel_all_jobs(s);
}

/* It stands for a socket, on the stack of the job that reads it. */
typedef struct connection {
    bool blocks;
    bool nests;
    bool was_read;
    int shutdowns;
    sync_word is_shut;
} connection;

static void shut_down(void *arg)
{
    connection *self = arg;
    open_gate(&self->is_shut);
    expect(model_locks_held() == 0 && ++self->shutdowns == 1);
}

static void use_connection(connection self);

static crew_result read_connection(void *arg)
{
    connection *self = arg;
    self->was_read = true;
    if (self->nests)
        use_connection((connection){.blocks = true});
    if (self->blocks)
        await_gate(&self->is_shut);
    return crew_ok(NULL);
}

static void use_connection(connection self)
{
    crew_status status = crew_interruptible(read_connection, shut_down, &self).status;
    expect(status == (self.was_read ? CREW_OK : CREW_CANCELLED));
    expect(self.shutdowns <= self.was_read && (self.shutdowns == 0 || crew_cancel_requested()));
    self.shutdowns = -1;
}

static void read_until_interrupted(probe *self)
{
    use_connection((connection){.blocks = true});
    self->gives_up = true;
}

static void read_without_blocking(probe *self)
{
    (void)self;
    use_connection((connection){0});
}

static void read_within_a_read(probe *self)
{
    (void)self;
    use_connection((connection){.blocks = true, .nests = true});
}

SCENARIO(every_cancel_interrupts_a_read, .workers = 1, .jobs = 1)
{
    run_and_stop(s, read_until_interrupted);
}
SCENARIO(an_interrupt_races_the_end_of_its_call, .workers = 1, .jobs = 1)
{
    run_and_stop(s, read_without_blocking);
}
SCENARIO(a_cancel_interrupts_nested_reads, .workers = 1, .jobs = 1)
{
    run_and_stop(s, read_within_a_read);
}

SCENARIO(two_cancels_interrupt_once, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = read_until_interrupted;
    occupy(s->queue, grouped(s, &s->jobs[0]));
    spawn(s, cancel_group);
    finish_first_job(s);
    cancel_first_job(s);
    crew_join(s->jobs[0].future);
    destroy_pool(s);
}

static crew_result sleep_in_item(size_t index, void *context)
{
    (void)index;
    (void)context;
    return (crew_result){.status = crew_sleep_until(distant())};
}

static void map_with_caller(probe *self)
{
    crew_map_options options = {.flags = CREW_CANCEL_WITH_CALLER};
    expect(crew_map(self->stage->side, 2, sleep_in_item, NULL, &options, NULL).status ==
           CREW_CANCELLED);
}

SCENARIO(a_map_is_cancelled_with_its_caller, .workers = 2, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = map_with_caller;
    occupy(s->queue, &s->jobs[0]);
    finish_first_job(s);
    cancel_first_job(s);
}

static void submit_with_timeout(stage *s, probe *job, crew_deadline stop_by)
{
    job->options.stop_by = stop_by;
    job->may_not_run = true;
    expect_ok(submit(s->queue, owning(job)));
}

static void expect_timeout(probe *job)
{
    crew_result result = crew_join(job->future);
    expect(job->runs ? result.status == CREW_FAILED && result.error == CREW_TIMEOUT
                     : result.status == CREW_EXPIRED);
}

SCENARIO(a_timeout_races_the_start_of_a_job_that_blocks, .workers = 1, .jobs = 1)
{
    s->jobs[0].body = model_choose(2) ? sleep_until_stopped : read_until_interrupted;
    submit_with_timeout(s, &s->jobs[0], in_ms(1));
    expect_timeout(&s->jobs[0]);
}

SCENARIO(a_timeout_races_the_end_of_its_job_and_destroy, .workers = 1, .jobs = 1)
{
    submit_with_timeout(s, &s->jobs[0], in_ms(1));
    let_go(&s->jobs[0]);
    destroy_pool(s);
}

SCENARIO(a_timeout_races_a_cancel, .workers = 1, .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    submit_with_timeout(s, &s->jobs[1], in_ms(1));
    bool cancelled = cancel(&s->jobs[1]);
    expect(crew_join(s->jobs[1].future).status == (cancelled ? CREW_CANCELLED : CREW_EXPIRED));
    finish_first_job(s);
}

static void submit_distant_timeout(stage *s) { submit_with_timeout(s, &s->jobs[1], distant()); }

SCENARIO(two_first_timeouts_share_one_thread_and_the_earlier_acts, .workers = 1, .jobs = 3)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, submit_distant_timeout);
    submit_with_timeout(s, &s->jobs[2], in_ms(1));
    expect_timeout(&s->jobs[2]);
    finish_first_job(s);
}

SCENARIO(a_timeout_gives_its_room_to_a_blocked_submitter, .workers = 1, .capacity = 2, .jobs = 3)
{
    occupy(s->queue, &s->jobs[0]);
    submit_with_timeout(s, &s->jobs[1], in_ms(1));
    expect_ok(post(s->queue, &s->jobs[2]));
    finish_first_job(s);
}

SCENARIO(a_timeout_ends_a_job_that_destroy_waits_for, .workers = 1, .jobs = 1)
{
    s->jobs[0].body = sleep_until_stopped;
    submit_with_timeout(s, &s->jobs[0], in_ms(1));
    destroy_pool(s);
    expect_timeout(&s->jobs[0]);
}

SCENARIO(a_groups_timeout_races_the_source_of_a_continuation, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){.stop_by = in_ms(1)});
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[0].body = sleep_until_stopped;
    expect_ok(chain(s->future, s->queue, grouped(s, &s->jobs[0])));
    settle_promise(s);
    crew_status status = crew_group_wait(s->group).status;
    expect(status == (s->jobs[0].runs ? CREW_FAILED : CREW_EXPIRED));
}

static void send_timeout_to_loop(stage *s)
{
    s->jobs[0].options = (crew_job_options){.start_at = distant(), .stop_by = in_ms(1)};
    s->jobs[0].may_not_run = true;
    expect_ok(submit(crew_loop_queue(s->loop), &s->jobs[0]));
    expect_timeout(&s->jobs[0]);
    settle_promise(s);
}

SCENARIO(a_loop_wakes_for_a_timeout, .loop = true, .jobs = 1)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    spawn(s, send_timeout_to_loop);
    expect_ok(crew_loop_await(s->loop, s->future).status);
}

SCENARIO(a_job_that_sleeps_on_a_loop_runs_its_own_timeout, .loop = true, .jobs = 1)
{
    s->jobs[0].body = sleep_until_stopped;
    s->jobs[0].options.stop_by = in_ms(1);
    s->jobs[0].may_not_run = true;
    expect_ok(submit(crew_loop_queue(s->loop), &s->jobs[0]));
    expect_ok(crew_loop_run(s->loop));
    expect_timeout(&s->jobs[0]);
}

static void read_the_reason_if_asked_to_stop(stage *s)
{
    if (crew_cancel_requested())
        expect(s->count == 1);
}

static void read_the_reason_in_item(stage *s, size_t index)
{
    (void)index;
    read_the_reason_if_asked_to_stop(s);
}

static void read_the_reason_in_member(int rank, int size, void *a_stage)
{
    expect(rank < size);
    read_the_reason_if_asked_to_stop(a_stage);
}

static void read_the_reason_in_a_tied_group(stage *s)
{
    crew_group *inner = NULL;
    expect_ok(crew_group_create(&(crew_group_options){.flags = CREW_CANCEL_WITH_CALLER}, &inner));
    if (crew_group_is_cancelled(inner))
        expect(s->count == 1);
    crew_group_release(inner);
}

static void read_the_reason_in_any_way(probe *self)
{
    stage *s = self->stage;
    switch (model_choose(4)) {
    case 0: read_the_reason_if_asked_to_stop(s); break;
    case 1: read_the_reason_in_a_tied_group(s); break;
    case 2: crew_together(s->side, 1, read_the_reason_in_member, s); break;
    default: checked_for(s->side, (items){.stage = s, .count = 1, .each = read_the_reason_in_item});
    }
}

SCENARIO(work_that_sees_a_cancel_sees_what_came_before, .workers = 1, .jobs = 1,
         .random_runs = 3000)
{
    void (*const ways[])(stage * s) = {cancel_first_job, cancel_all_jobs, cancel_whole_pool,
                                       cancel_group};
    create_side(s, (crew_queue_options){0});
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = read_the_reason_in_any_way;
    occupy(s->queue, grouped(s, &s->jobs[0]));
    finish_first_job(s);
    s->count = 1;
    ways[model_choose(4)](s);
}

/* ---- A stop reaches nested work ---- */

static void block_until_stopped(stage *s)
{
    if (s->count)
        expect(crew_sleep_until(distant()) == CREW_CANCELLED);
    else
        use_connection((connection){.blocks = true});
    expect(crew_cancel_requested());
}

static void block_in_item(stage *s, size_t index)
{
    (void)index;
    block_until_stopped(s);
}

static void block_in_member(int rank, int size, void *a_stage)
{
    (void)rank;
    (void)size;
    block_until_stopped(a_stage);
}

static void block_in_a_for(probe *self)
{
    items work = {.stage = self->stage, .count = 2, .each = block_in_item};
    expect(checked_for(self->stage->side, work) == CREW_CANCELLED);
    self->gives_up = true;
}

static void block_in_a_map(probe *self)
{
    items work = {.stage = self->stage, .count = 2, .failing = NO_ITEM, .each = block_in_item};
    expect_ok(checked_map(self->stage->side, work));
    self->gives_up = true;
}

static void block_in_a_team(probe *self)
{
    expect_ok(crew_together(self->stage->side, 2, block_in_member, self->stage));
    self->gives_up = true;
}

static void start_nested_work(stage *s)
{
    void (*const bodies[])(probe * self) = {block_in_a_for, block_in_a_map, block_in_a_team};
    create_side(s, (crew_queue_options){0});
    create_group(s, (crew_group_options){0});
    s->count = model_choose(2);
    run_with(s, grouped(s, &s->jobs[0]), bodies[model_choose(3)]);
}

SCENARIO(every_cancel_reaches_a_batch_and_a_team, .workers = 2, .jobs = 1, .random_runs = 4000)
{
    void (*const ways[])(stage * s) = {cancel_first_job, cancel_all_jobs, cancel_group};
    start_nested_work(s);
    if (model_choose(2))
        model_await_quiet();
    ways[model_choose(3)](s);
    expect(crew_join(s->jobs[0].future).status == CREW_CANCELLED);
}

SCENARIO(a_timeout_reaches_a_batch_and_a_team, .workers = 2, .jobs = 1, .random_runs = 2000)
{
    s->jobs[0].options.stop_by = in_ms(1);
    start_nested_work(s);
    expect_timeout(&s->jobs[0]);
}

static void do_nothing_in_member(int rank, int size, void *unused)
{
    (void)rank;
    (void)size;
    (void)unused;
}

/* No range looks at the request, so none may be skipped or reported. */
static void run_nested_work_that_never_polls(probe *self)
{
    stage *s = self->stage;
    expect_ok(model_choose(2) ? checked_for(s->side, (items){.count = 1})
                              : crew_together(s->side, 1, do_nothing_in_member, NULL));
}

SCENARIO(a_cancel_races_the_end_of_a_batch_and_a_team, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = run_nested_work_that_never_polls;
    occupy(s->queue, &s->jobs[0]);
    finish_first_job(s);
    cancel_first_job(s);
}
