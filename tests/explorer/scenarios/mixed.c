/* Random programs: two clients and their jobs use the whole interface on two queues and a loop. */
#include "batches.h"

enum { CLIENTS = 2, ACTIONS = 5, PROBES_PER_CLIENT = 2 * ACTIONS };

typedef struct client {
    stage *stage;
    probe *first; /* of its own probes. Each odd one is the child of the one before */
    int used;
} client;

static crew_queue *any_queue(stage *s) { return model_choose(2) ? s->side : s->queue; }

static void expect_admitted_or_refused(crew_status status)
{
    expect(status == CREW_OK || status == CREW_FULL || status == CREW_CLOSED);
}

static void do_nothing(void *unused) { (void)unused; }

static void run_member(int rank, int size, void *runs)
{
    expect(rank < size && ++((int *)runs)[rank] == 1);
}

static void run_team(stage *s)
{
    int runs[3] = {0};
    int size = 1 + model_choose(3);
    crew_deadline gather_by = model_choose(4) == 0 ? in_ms(1) : crew_never();
    crew_status status = crew_together_until(any_queue(s), size, run_member, runs, gather_by);
    for (int rank = 0; rank < size; rank++)
        expect(runs[rank] == (status == CREW_OK));
}

static void run_batch(stage *s)
{
    items work = {.count = (size_t)(1 + model_choose(3)),
                  .failing = (size_t)model_choose(5),
                  .is_stretched = model_choose(2)};
    crew_status status = (model_choose(2) ? checked_for : checked_map)(any_queue(s), work);
    expect(status == CREW_OK || status == CREW_FAILED || status == CREW_CANCELLED ||
           status == CREW_CLOSED || (status == CREW_DEADLOCK && crew_attempt() > 0));
}

static void run_parallel_work(stage *s)
{
    switch (model_choose(4)) {
    case 0: run_team(s); break;
    case 1: crew_both(any_queue(s), do_nothing, NULL, do_nothing, NULL); break;
    default: run_batch(s); break;
    }
}

static void await_child_in_a_group(probe *self)
{
    probe *child = self + 1;
    crew_group *group = NULL;
    expect_ok(crew_group_create(&(crew_group_options){.flags = CREW_CANCEL_WITH_CALLER}, &group));
    child->options.group = group;
    child->may_not_run = true;
    if (model_choose(2))
        keyed(child, "k");
    if (submit(any_queue(self->stage), owning(child)) == CREW_OK) {
        let_go(child);
        if (model_choose(2) || crew_group_wait(group).status == CREW_DEADLOCK)
            crew_group_finish(group);
        expect(child->args_freed == 1 && child->values_freed == child->runs);
    }
    crew_group_release(group);
}

static void await_child(probe *self)
{
    probe *child = self + 1;
    child->may_not_run = true;
    child->options.start_at = model_choose(4) == 0 ? in_ms(1) : crew_never();
    if (submit(any_queue(self->stage), child) != CREW_OK)
        return;
    crew_status status = (model_choose(2) ? crew_join : crew_join_helping)(child->future).status;
    expect(status == CREW_DEADLOCK || child->runs == (status == CREW_OK));
}

static void take_child_from_a_stream(probe *self)
{
    probe *child = self + 1;
    crew_stream *stream = NULL;
    child->may_not_run = true;
    expect_ok(crew_stream_create(any_queue(self->stage), 1, &stream));
    if (push(stream, child) == CREW_OK && model_choose(2)) {
        crew_status status = crew_stream_next(stream).status;
        expect(status == CREW_DEADLOCK || child->runs == (status == CREW_OK));
    }
    expect_ok(crew_stream_destroy(stream));
}

static void await_child_in_a_range(size_t begin, size_t end, int slot, void *self)
{
    (void)slot;
    if (begin <= 1 && end > 1)
        await_child(self);
}

static void await_child_in_a_batch(probe *self)
{
    crew_for(any_queue(self->stage), 2, (size_t)model_choose(2), await_child_in_a_range, self);
}

static void await_child_in_a_half(void *self) { await_child(self); }

static void await_child_in_a_split(probe *self)
{
    crew_both(any_queue(self->stage), do_nothing, NULL, await_child_in_a_half, self);
}

static void run_nested_work(probe *self) { run_parallel_work(self->stage); }

static probe *new_job(client *self)
{
    probe *job = self->first + self->used;
    self->used += 2;
    void (*const bodies[])(probe *) = {await_child,
                                       await_child_in_a_group,
                                       await_child_in_a_batch,
                                       await_child_in_a_split,
                                       take_child_from_a_stream,
                                       run_nested_work,
                                       run_nested_work};
    job->body = model_choose(3) > 0 ? bodies[model_choose(7)] : NULL;
    job->may_not_run = true;
    return job;
}

static int limit_of(const crew_queue *queue)
{
    crew_queue_options options;
    expect_ok(crew_queue_get_options(queue, &options));
    return options.limit;
}

/* A continuation cannot have a key. A job that uses its child must run only once. */
static probe *new_job_with_options(client *self, bool may_be_heavy, bool may_have_key)
{
    probe *job = new_job(self);
    job->fails = model_choose(4) == 0;
    switch (model_choose(11)) {
    case 0: job->options.start_at = in_ms(1 + model_choose(2)); break;
    case 1: job->options.start_by = (crew_deadline){in_ms(1).ns - 1}; break;
    case 2: job->options.admit_by = in_ms(1); break;
    case 3: job->options.weight = may_be_heavy ? limit_of(self->stage->queue) : 1; break;
    case 4:
    case 5:
        if (may_have_key)
            keyed(job, "k");
        break;
    case 6:
        if (!job->body || job->body == run_nested_work)
            retrying(job, 1, model_choose(2));
        break;
    case 7: job->options.run_for_ns = NS_PER_MS; break;
    case 8: job->options.stop_by = in_ms(1); break;
    default: break;
    }
    return model_choose(2) ? owning(job) : job;
}

/* One of its earlier jobs whose future it still holds, or NULL. */
static probe *old_job(client *self)
{
    if (self->used == 0)
        return NULL;
    probe *job = self->first + (ptrdiff_t)2 * model_choose(self->used / 2);
    return job->future ? job : NULL;
}

static void add_work(client *self)
{
    stage *s = self->stage;
    crew_queue *queue = any_queue(s);
    probe *source = model_choose(2) ? old_job(self) : NULL;
    if (source) {
        probe *next = new_job_with_options(self, queue == s->queue, false);
        expect_admitted_or_refused(chain(source->future, queue, next));
    } else if (model_choose(3) == 0) {
        expect_admitted_or_refused(post(queue, new_job(self)));
    } else {
        expect_admitted_or_refused(
            submit(queue, new_job_with_options(self, queue == s->queue, true)));
    }
}

static void race_with_notice(stage *s, probe *job)
{
    crew_future *inputs[2] = {job->future};
    expect_ok(
        (model_choose(2) ? crew_queue_when_idle : crew_queue_when_room)(any_queue(s), &inputs[1]));
    crew_future *combined = NULL;
    expect_ok((model_choose(2) ? crew_race : crew_all)(inputs, 2, &combined));
    crew_release(inputs[1]);
    if (model_choose(2))
        crew_join(combined);
    crew_release(combined);
}

static void bring_to_loop(probe *job)
{
    crew_loop *loop = NULL;
    probe arrival = {.stage = job->stage};
    expect_ok(crew_loop_create(&loop));
    expect_ok(chain(job->future, crew_loop_queue(loop), &arrival));
    bool waits = model_choose(2);
    if (waits)
        crew_loop_await(loop, arrival.future);
    expect_ok(crew_loop_destroy(loop));
    expect(crew_is_settled(arrival.future) && arrival.runs >= waits);
    let_go(&arrival);
}

static void use_future(client *self)
{
    probe *job = old_job(self);
    if (!job) {
        add_work(self);
        return;
    }
    switch (model_choose(6)) {
    case 0: cancel(job); break;
    case 1: let_go(job); break;
    case 2: expect(crew_join(job->future).status <= CREW_EXPIRED); break;
    case 3: crew_join_until(job->future, in_ms(1)); break;
    case 4: race_with_notice(self->stage, job); break;
    default: bring_to_loop(job); break;
    }
}

static void use_short_lived_queue(client *self)
{
    crew_queue *queue = NULL;
    if (crew_queue_create(self->stage->pool, &(crew_queue_options){.limit = 1}, &queue) != CREW_OK)
        return;
    probe *source = old_job(self);
    probe *job = new_job_with_options(self, false, !source);
    expect_admitted_or_refused(source ? chain(source->future, queue, job) : submit(queue, job));
    expect_ok((model_choose(2) ? crew_queue_destroy : crew_queue_detach)(queue));
}

static void use_stream(client *self)
{
    crew_stream *stream = NULL;
    expect_ok(crew_stream_create(any_queue(self->stage), 1, &stream));
    crew_status status = push(stream, new_job_with_options(self, false, true));
    expect_admitted_or_refused(status);
    void *value = status == CREW_OK && model_choose(2) ? crew_stream_next(stream).value : NULL;
    if (value)
        free_probe_value(value);
    expect_ok(crew_stream_destroy(stream));
}

static void use_queue(client *self)
{
    crew_queue *queue = any_queue(self->stage);
    switch (model_choose(12)) {
    case 0:
    case 1: (model_choose(2) ? crew_queue_cancel_all : crew_queue_cancel_pending)(queue); break;
    case 2:
    case 3:
        crew_queue_pause(queue);
        crew_queue_resume(queue);
        break;
    case 4: expect_ok(crew_queue_wait_idle(queue)); break;
    case 5: crew_pool_wait_idle_until(self->stage->pool, in_ms(1)); break;
    case 6: crew_queue_close(queue); break;
    case 7: use_stream(self); break;
    case 8:
    case 9: run_parallel_work(self->stage); break;
    default: use_short_lived_queue(self); break;
    }
}

static void act(stage *s, int number)
{
    client self = {.stage = s, .first = s->jobs + (ptrdiff_t)number * PROBES_PER_CLIENT};
    void (*const actions[])(client *) = {add_work, use_future, use_queue};
    for (int i = 0; i < ACTIONS; i++)
        actions[model_choose(3)](&self);
}

static void act_as_second(stage *s) { act(s, 1); }

static void expect_accounts_to_balance(crew_queue *queue, int limit)
{
    crew_stats stats;
    expect_ok(crew_queue_stats(queue, &stats));
    expect(stats.deferred + stats.pending + stats.running == 0 &&
           stats.peak_running <= (uint64_t)limit);
}

static void run_clients(stage *s, int workers)
{
    crew_pool_options pool = {.workers = workers, .limit = 2 * model_choose(2)};
    pool.callers_help = model_choose(3) == 0;
    create_pool(s, pool);
    crew_queue_options options = {.limit = 1, .priority = model_choose(3) - 1};
    options.capacity = (size_t)model_choose(3);
    options.timing = model_choose(2);
    create_side(s, options);
    spawn(s, act_as_second);
    act(s, 0);
    join_actors(s);
    if (model_choose(2)) {
        destroy_pool(s);
        return;
    }
    if (model_choose(2))
        expect_ok(crew_pool_wait_idle(s->pool));
    else
        expect(crew_pool_shutdown(s->pool, in_ms(1), crew_never()) != CREW_TIMEOUT);
    expect_accounts_to_balance(s->queue, pool.limit > 0 ? pool.limit : workers);
    expect_accounts_to_balance(s->side, 1);
}

#define MIXED .needs_ticks = true, .jobs = CLIENTS * PROBES_PER_CLIENT, .random_runs = 5000

SCENARIO(random_clients_on_one_worker, MIXED) { run_clients(s, 1); }
SCENARIO(random_clients_on_two_workers, MIXED) { run_clients(s, 2); }
SCENARIO(random_clients_on_three_workers, MIXED) { run_clients(s, 3); }
