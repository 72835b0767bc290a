#include "stage.h"

#include <string.h>

static void count_unread_failure(crew_result result, void *context)
{
    stage *s = context;
    expect(model_locks_held() == 0 && (result.error == PROBE_ERROR || crew_timed_out(result)));
    sync_add(&s->unread_failures, 1);
}

void create_pool(stage *s, crew_pool_options options)
{
    options.never_spin = !s->spins;
    options.on_unread_failure = count_unread_failure;
    options.context = s;
    expect_ok(crew_pool_create(&options, &s->pool));
    s->queue = crew_pool_queue(s->pool);
}

void destroy_pool(stage *s)
{
    expect_ok(crew_pool_destroy(s->pool));
    s->pool = NULL;
}

void destroy_loop(stage *s)
{
    expect_ok(crew_loop_destroy(s->loop));
    s->loop = NULL;
}

void destroy_side(stage *s) { expect_ok(crew_queue_destroy(s->side)); }
void detach_side(stage *s) { expect_ok(crew_queue_detach(s->side)); }

void shut_pool_down(stage *s)
{
    expect_ok(crew_pool_shutdown(s->pool, crew_never(), crew_never()));
}

void create_side(stage *s, crew_queue_options options)
{
    expect_ok(crew_queue_create(s->pool, &options, &s->side));
}

void create_group(stage *s, crew_group_options options)
{
    expect_ok(crew_group_create(&options, &s->group));
}

static void *run_actor(void *arg)
{
    const actor *self = arg;
    self->act(self->stage);
    if (self->has_acted)
        open_gate(self->has_acted);
    return NULL;
}

static void start_actor(stage *s, void (*act)(stage *s), sync_word *has_acted)
{
    expect(s->actor_count < MOST_ACTORS);
    actor *next = &s->actors[s->actor_count++];
    *next = (actor){.stage = s, .act = act, .has_acted = has_acted};
    expect(crew__thread_start(&next->thread, run_actor, next, NULL));
}

void spawn(stage *s, void (*act)(stage *s)) { start_actor(s, act, NULL); }

void join_actors(stage *s)
{
    while (s->actor_count > 0)
        crew__thread_join(s->actors[--s->actor_count].thread);
}

static bool may_run_again(const probe *job)
{
    return job->options.repeat_ns > 0 || job->options.attempts > 1;
}

static crew_result run_job(void *arg)
{
    probe *self = arg;
    expect(model_locks_held() == 0);
    expect((++self->runs == 1 || may_run_again(self)) && self->args_freed == 0);
    int64_t due = self->options.start_at.ns;
    if (due != 0)
        expect(due <= crew__clock());
    if (self->is_held) {
        open_gate(&self->started);
        await_gate(&self->may_finish);
    }
    if (self->body)
        self->body(self);
    if (self->runs <= self->retries) {
        expect(crew_attempt() == self->runs);
        return crew_retry(PROBE_ERROR, self->retry_ms > 0 ? in_ms(self->retry_ms) : crew_never());
    }
    crew_result result = self->fails ? crew_fail(PROBE_ERROR) : crew_ok(NULL);
    if (self->gives_up)
        result.status = CREW_CANCELLED;
    self->gave_value = self->options.free_value != NULL;
    result.value = self->gave_value ? &self->values_freed : NULL;
    return result;
}

static void run_task(void *arg) { run_job(arg); }

static crew_result run_continuation(crew_result source, void *arg)
{
    probe *self = arg;
    self->source = source;
    if (source.value && !self->options.free_value) {
        expect(*(int *)source.value == 0);
        crew_result own = run_job(self);
        return self->runs <= self->retries ? own : source;
    }
    return run_job(self);
}

static crew_status note(probe *job, crew_status status)
{
    job->accepted = status == CREW_OK;
    return status;
}

crew_status post(crew_queue *queue, probe *job)
{
    return note(job, crew_post(queue, run_task, job));
}

crew_status post_microtask(crew_loop *loop, probe *job)
{
    return note(job, crew_loop_microtask(loop, run_task, job));
}

static bool has_options(const crew_job_options *given)
{
    return given->admit_by.ns || given->start_at.ns || given->start_by.ns || given->stop_by.ns ||
           given->weight || given->free_arg || given->free_value || given->group ||
           given->repeat_ns || given->flags || given->key || given->run_for_ns || given->attempts;
}

/* crew_submit has paths of its own. */
crew_status submit(crew_queue *queue, probe *job)
{
    if (!has_options(&job->options))
        return note(job, crew_submit(queue, run_job, job, &job->future));
    return note(job, crew_submit_with(queue, run_job, job, &job->options, &job->future));
}

crew_status chain(crew_future *source, crew_queue *queue, probe *job)
{
    return note(job, crew_then(source, queue, run_continuation, job, &job->options, &job->future));
}

crew_status push(crew_stream *stream, probe *job)
{
    return note(job, crew_stream_push(stream, run_job, job, &job->options));
}

void run_with(stage *s, probe *job, void (*body)(probe *self))
{
    job->body = body;
    expect_ok(submit(s->queue, job));
}

crew_status outcome_of(probe *job)
{
    expect_ok(crew_join(job->future).status);
    return job->outcome;
}

static void pass_time_until(bool (*is_done)(const void *), const void *subject)
{
    enum { MOST_MS = 8 };
    sync_word never_opened = {0};
    for (int ms = 0; model_await_quiet(), !is_done(subject); ms++) {
        if (ms == MOST_MS)
            model_fail("lost wake-up", "a wait is unfinished after %d ms", ms);
        model_await(&never_opened, model_instant(1));
    }
}

static bool has_settled(const void *future) { return crew_is_settled(future); }
static bool is_open(const void *gate) { return sync_load((const sync_word *)gate); }

crew_result join_as_time_passes(probe *job)
{
    pass_time_until(has_settled, job->future);
    return crew_join(job->future);
}

void as_time_passes(stage *s, void (*act)(stage *s))
{
    sync_word has_acted;
    sync_init(&has_acted, 0);
    start_actor(s, act, &has_acted);
    pass_time_until(is_open, &has_acted);
}

probe *keyed(probe *job, const char *key)
{
    job->options.key = key;
    job->options.key_size = strlen(key);
    return job;
}

probe *retrying(probe *job, int retries, int delay_ms)
{
    job->options.attempts = retries + 1;
    job->retries = retries;
    job->retry_ms = delay_ms;
    return job;
}

static void free_probe_arg(void *arg)
{
    probe *self = arg;
    expect(model_locks_held() == 0 && ++self->args_freed == 1);
}

void free_probe_value(void *value) { expect(model_locks_held() == 0 && ++*(int *)value == 1); }

probe *owning(probe *job)
{
    job->options.free_arg = free_probe_arg;
    job->options.free_value = free_probe_value;
    return job;
}

probe *grouped(stage *s, probe *job)
{
    job->options.group = s->group;
    job->options.free_arg = free_probe_arg;
    job->may_not_run = true;
    return job;
}

void occupy(crew_queue *queue, probe *job)
{
    model_focus(false);
    job->is_held = true;
    expect_ok(submit(queue, job));
    await_gate(&job->started);
    model_await_quiet();
    model_focus(true);
}

bool cancel(probe *job)
{
    bool cancelled = crew_cancel(job->future);
    if (cancelled) {
        expect(!job->cancelled);
        job->cancelled = !may_run_again(job);
    }
    return cancelled;
}

void let_go(probe *job)
{
    crew_release(job->future);
    job->future = NULL;
}

void meet_the_other(probe *self)
{
    probe *jobs = self->stage->jobs;
    open_gate(&self->started);
    await_gate(&jobs[self == jobs].started);
}

void take_turn(probe *self) { expect(self->stage->count++ == self - self->stage->jobs); }

void sleep_until_stopped(probe *self)
{
    open_gate(&self->started);
    expect(crew_sleep_until(distant()) == CREW_CANCELLED && crew_cancel_requested());
    self->gives_up = true;
}

void run_alone(probe *self) { self->stage->count++; }
void await_signal(probe *self) { await_gate(&self->stage->signal); }
void join_next(probe *self) { self->outcome = crew_join(self[1].future).status; }

void submit_and_join_next(probe *self)
{
    expect_ok(submit(self->stage->queue, &self[1]));
    join_next(self);
}

void submit_and_help_next(probe *self)
{
    expect_ok(submit(self->stage->queue, &self[1]));
    self->outcome = crew_join_helping(self[1].future).status;
}

void pause_and_resume(stage *s)
{
    crew_queue_pause(s->queue);
    crew_queue_resume(s->queue);
}

void release_group(stage *s)
{
    crew_group_release(s->group);
    s->group = NULL;
}

void cancel_pending_jobs(stage *s) { crew_queue_cancel_pending(s->queue); }
void post_second_job(stage *s) { expect_ok(post(s->queue, &s->jobs[1])); }
void cancel_first_job(stage *s) { cancel(&s->jobs[0]); }
void finish_first_job(stage *s) { open_gate(&s->jobs[0].may_finish); }
void cancel_all_jobs(stage *s) { crew_queue_cancel_all(s->queue); }
void close_queue(stage *s) { crew_queue_close(s->queue); }
void cancel_group(stage *s) { crew_group_cancel(s->group); }
void settle_promise(stage *s) { crew_promise_settle(s->promise, crew_ok(NULL)); }

/* Destroy wakes every worker, so a lost wake-up has to be looked for before it. */
static void expect_no_work_is_left(const probe *job)
{
    if (!job->accepted || job->may_not_run)
        return;
    if ((!job->cancelled && job->runs == 0) || (job->future && !crew_is_settled(job->future)))
        model_fail("lost wake-up", "job %d is unfinished, and no thread can move",
                   (int)(job - job->stage->jobs));
}

static void release_future(probe *job)
{
    if (!job->future)
        return;
    expect(job->accepted && crew_is_settled(job->future));
    crew_result result = crew_join(job->future);
    crew_status status = result.status;
    if (job->runs == 0)
        expect(status == CREW_CANCELLED || (status == CREW_EXPIRED && !job->cancelled));
    else if (job->runs <= job->retries)
        expect(status != CREW_OK);
    else if (job->gives_up)
        expect(status == CREW_CANCELLED || result.error == CREW_TIMEOUT);
    else if (!job->source.value && !job->options.repeat_ns)
        expect(status == (job->fails ? CREW_FAILED : CREW_OK));
    let_go(job);
}

static void expect_freed_once(const probe *job)
{
    expect(job->runs == 0 || (job->accepted && !job->cancelled));
    expect(job->args_freed == (job->accepted && job->options.free_arg));
    expect(job->values_freed == job->gave_value);
}

static void strike(stage *s)
{
    for (int i = 0; i < s->jobs_used; i++)
        expect_no_work_is_left(&s->jobs[i]);
    expect_ok(crew_stream_destroy(s->stream));
    destroy_loop(s);
    destroy_pool(s);
    crew_group_release(s->group);
    crew_release(s->future);
    for (int i = 0; i < s->jobs_used; i++)
        release_future(&s->jobs[i]);
    for (int i = 0; i < s->jobs_used; i++)
        expect_freed_once(&s->jobs[i]);
}

void *perform(void *arg)
{
    const performance *show = arg;
    const scenario *script = show->script;
    probe *jobs = crew__heap_alloc((size_t)script->jobs * sizeof *jobs);
    stage s = {.spins = show->spins, .jobs = jobs, .jobs_used = script->jobs};
    for (int i = 0; i < script->jobs; i++)
        jobs[i] = (probe){.stage = &s};
    model_set_cpus(s.spins ? 2 : 1);
    if (script->needs_ticks)
        model_rely_on_ticks();
    if (script->workers > 0)
        create_pool(&s, (crew_pool_options){.workers = script->workers,
                                            .limit = script->limit,
                                            .capacity = script->capacity,
                                            .callers_help = script->callers_help});
    if (script->loop)
        expect_ok(crew_loop_create(&s.loop));
    model_await_quiet();

    model_focus(true);
    script->run(&s);
    join_actors(&s);
    model_await_quiet();
    model_focus(false);

    strike(&s);
    crew__heap_free(jobs);
    return NULL;
}
