/* Running work. A run takes its permits and enters a frame under the lock, calls users' code
 * without it, and gives both back. Ending one run and starting the next share a critical section.
 */
#include "core/run.h"

#include <string.h>

enum { RUNS_PER_SWEEP = 64 };

/* ---- The clock readings that a rate, a share or a report needs ---- */

static void add_duration(durations *all, int64_t ns)
{
    uint64_t microseconds = ns > 0 ? (uint64_t)ns / 1000 : 0;
    int entry = microseconds > 0 ? 64 - __builtin_clzll(microseconds) : 0;
    all->histogram[entry < HISTOGRAM_SIZE ? entry : HISTOGRAM_SIZE - 1]++;
    all->total_ns += ns;
}

static __attribute__((noinline)) void measure_start(run *work)
{
    work->started_at = crew__clock();
    work->pending_at = work->ended_at = 0;
    crew__share_begin_run(work->frame.queue, &work->charge, work->started_at);
}

static __attribute__((noinline)) void measure_job(run *work, int64_t pending_at, bool uses_rate)
{
    crew_queue *queue = work->frame.queue;
    work->pending_at = pending_at;
    if (queue->timing)
        add_duration(&queue->timing->waits, work->started_at - pending_at);
    if (uses_rate && queue->rate.per_second > 0)
        crew__rate_note_start(queue, work->started_at);
}

/* Requires no lock. A queue whose engine has on_job_end stamps its jobs. */
static __attribute__((noinline)) void report_run(run *work, void *arg, crew_result result)
{
    work->ended_at = crew__clock();
    crew_job_report times = {
        .pending_at = work->pending_at, .started_at = work->started_at, .ended_at = work->ended_at};
    if (work->pending_at != 0)
        crew__report_end(work->frame.queue, work->frame.job, arg, result, &times);
}

static __attribute__((noinline)) void measure_end(run *work)
{
    crew_queue *queue = work->frame.queue;
    if (queue->timing && work->pending_at != 0)
        add_duration(&queue->timing->runs, work->ended_at - work->started_at);
    crew__share_end_run(queue, &work->charge, work->ended_at);
}

/* ---- The steps of any run ---- */

static ALWAYS_INLINE void count_start(crew_queue *queue, bool borrows)
{
    queue->lenders += borrows;
    uint32_t running = (uint32_t)queue->counts[JOB_RUNNING] - queue->lenders;
    if (running > queue->peak_running)
        queue->peak_running = running;
}

static ALWAYS_INLINE void open_scope(stop_scope *scope, crew_queue *queue, const future_set *set,
                                     uint32_t reasons)
{
    scope->queue = queue;
    scope->set = set;
    scope->caller = NULL;
    scope->requests_before = sync_peek(&queue->stop_requests);
    scope->attempt = 1;
    scope->deadline = 0;
    sync_init(&scope->reasons, reasons);
    scope->hooks.first = NULL;
}

/* A group that was tied to the scope is let go. */
static ALWAYS_INLINE void close_scope(engine *owner, stop_scope *scope)
{
    if (UNLIKELY(!list_is_empty(&scope->hooks)))
        crew__stop_scope_end(scope, &engine_add_cleanup(owner)->stop_hooks);
}

static ALWAYS_INLINE void enter_run(run *work, crew_queue *queue, thread_state *thread, int weight,
                                    int lent, stop_scope *scope)
{
    frame *entered = &work->frame;
    entered->engine = queue->engine;
    entered->queue = queue;
    entered->job = NULL;
    entered->stop = scope;
    entered->offers = NULL;
    entered->stall = NULL;
    entered->blocked_threads = NULL;
    entered->permits = weight > lent ? weight - lent : 0;
    entered->permits_to_lend = entered->permits + lent;
    entered->role = FRAME_WORK;
    frame_enter(thread, entered);
    semaphore_acquire(&queue->permits, (size_t)entered->permits);
    queue->old_work.runs++;
    work->epoch = queue->old_work.epoch;
    work->thread = thread;
    work->borrows = false;
    work->started_at = 0;
    work->worker = worker_of(thread, queue->engine);
    if (work->worker) {
        work->outer_activity = work->worker->current;
        work->worker->current = entered;
        work->worker->runs++;
    }
    if (UNLIKELY(queue->is_measured))
        measure_start(work);
#ifdef CREW_CHECKED
    list_append(&queue->runs, &work->in_queue);
#endif
}

static ALWAYS_INLINE void unlock_for_run(run *work)
{
    queue_reschedule(work->frame.queue);
    engine_unlock_quickly(work->frame.engine);
}

/* Users' function has returned. A job's thread is inside a user_call that encloses the run. */
static ALWAYS_INLINE void relock_after_run(run *work, void *arg, crew_result result)
{
    exit_if_forked(work->frame.engine->store.fork_count);
    if (UNLIKELY(work->started_at != 0))
        report_run(work, arg, result);
    engine_lock(work->frame.engine);
}

static ALWAYS_INLINE void leave_run(run *work)
{
    crew_queue *queue = work->frame.queue;
    frame_leave(work->thread, &work->frame);
    semaphore_release(&queue->permits, (size_t)work->frame.permits);
    queue->lenders -= work->borrows;
    queue->old_work.runs--;
    if (UNLIKELY(work->epoch != queue->old_work.epoch))
        queue->old_work.runs_left--;
    if (work->worker)
        work->worker->current = work->outer_activity;
    if (UNLIKELY(work->started_at != 0))
        measure_end(work);
#ifdef CREW_CHECKED
    list_remove(&queue->runs, &work->in_queue);
#endif
}

/* ---- A ticket's work ---- */

void crew__start_jobs(crew_queue *queue, size_t jobs, bool one_borrows)
{
    queue_step(queue, JOB_PENDING, JOB_RUNNING, jobs);
    count_start(queue, one_borrows);
}

void crew__run_enter(run *work, crew_queue *queue, thread_state *thread, int lent,
                     stop_scope *scope)
{
    enter_run(work, queue, thread, 1, lent, scope);
}

void crew__run_as_job(run *work, int64_t pending_at, bool borrows)
{
    work->borrows = borrows;
    if (UNLIKELY(work->started_at != 0))
        measure_job(work, pending_at, false);
}

void crew__run_unlock(run *work, uint64_t float_modes)
{
    unlock_for_run(work);
    work->call = begin_user_call(work->thread);
    work->float_modes = crew__float_modes();
    work->has_set_modes = work->float_modes != float_modes;
    if (UNLIKELY(work->has_set_modes))
        crew__set_float_modes(float_modes);
}

void crew__run_leave(run *work, void *arg, crew_status status)
{
    if (UNLIKELY(work->has_set_modes))
        crew__set_float_modes(work->float_modes);
    end_user_call(work->thread, work->call);
    relock_after_run(work, arg, result_of(status));
    leave_run(work);
}

/* ---- Posts ---- */

typedef union post_copy {
    max_align_t alignment;
    char bytes[LONGEST_COPY_IN_BLOCK];
} post_copy;

/* Other workers go on emptying the block, and the last frees it. So a copy is copied out again. */
static ALWAYS_INLINE post take_from_block(post_block *block, post_copy *copy)
{
    const post *entry = &block->entries[block->taken];
    block->taken += block->stride;
    if (block->copy_size == 0)
        return *entry;
    memcpy(copy, (const char *)entry + offsetof(post, arg), block->copy_size);
    return (post){entry->fn, copy};
}

/* Takes the first post out of its record or block, and gives that up unless it is still needed. */
static ALWAYS_INLINE post take_post(engine *owner, job *holder, post_copy *copy, bool keeps_record)
{
    post_block *block = kind_of(holder) == KIND_POST_BLOCK ? (post_block *)holder : NULL;
    post next =
        block ? take_from_block(block, copy) : (post){holder->future.fn.task, holder->future.arg};
    if (block && block->taken < block->count) {
        queue_count_turn(holder->queue);
        return next;
    }
    bool is_page = block && block->capacity * sizeof(post) > RECORD_PAGE_BYTES / 2;
    job_unlink(holder);
    if (!keeps_record)
        spend_record(owner, future_record(&holder->future));
    if (is_page) /* a whole batch of these would be more than the reserve */
        crew__return_spent(owner);
    return next;
}

/* The block whose next post this worker would start anyway, or NULL.
 *
 * Giving back a permit and a frame, only to take the same again, is half the cost of a small post.
 * So while nothing else has a claim, one run goes on from post to post. Each is still taken under
 * the lock, and in order. The benchmark's `cold` and `empty` rows are slower without it. */
static ALWAYS_INLINE post_block *block_to_go_on_with(const run *work)
{
    crew_queue *queue = work->frame.queue;
    engine *owner = work->frame.engine;
    if (!work->worker || work->started_at != 0 || !list_is_empty(&work->frame.stop->hooks))
        return NULL;
    if (!queue->is_plain || queue->is_measured || queue->is_bounded ||
        queue->permits.used > queue->permits.size)
        return NULL;
    post_block *block = (post_block *)queue_first_job(queue);
    if (!block || kind_of(&block->base) != KIND_POST_BLOCK ||
        block->taken + block->stride == block->count)
        return NULL;
    bool is_alone = owner->ready_line.first == (queue->is_ready ? &queue->in_line : NULL) &&
                    (!queue->is_ready || !queue->in_line.next) && !owner->ready_ranked.top &&
                    !owner->urgent;
    if ((sync_load_relaxed(&owner->signal) & SIGNAL_MAIL) || time_has_come(owner->told_timer) ||
        (owner->turns + 1) % RUNS_PER_SWEEP == 0 || (!is_alone && crew__has_rival(queue)))
        return NULL;
    return block;
}

/* Ends one post, and starts the next in the same run. */
static ALWAYS_INLINE post go_on_with(run *work, post_block *block, post_copy *copy)
{
    crew_queue *queue = work->frame.queue;
    queue_step(queue, JOB_RUNNING, JOB_SUCCEEDED, 1);
    queue_release(queue, 1);
    queue_step(queue, JOB_PENDING, JOB_RUNNING, 1);
    queue_count_turn(queue);
    work->frame.stop->requests_before = sync_peek(&queue->stop_requests);
    sync_init(&work->frame.stop->reasons, sync_peek(&block->base.future.state));
    work->frame.engine->turns++;
    work->worker->runs++;
    return take_from_block(block, copy);
}

static ALWAYS_INLINE void run_posts(crew_queue *queue, job *holder, thread_state *thread)
{
    engine *owner = queue->engine;
    bool holds_room = job_has(holder, JOB_HOLDS_ROOM);
    bool keeps_record = extension_of(holder) && extension_of(holder)->extension.copy_size > 0;
    int64_t pending_at = pending_time_of(holder);
    stop_scope scope;
    open_scope(&scope, queue, NULL, sync_peek(&holder->future.state)); /* see cancel_listed */
    post_copy copy;
    post next = take_post(owner, holder, &copy, keeps_record);
    run work;
    queue_step(queue, JOB_PENDING, JOB_RUNNING, 1);
    count_start(queue, false);
    enter_run(&work, queue, thread, 1, 0, &scope);
    if (UNLIKELY(work.started_at != 0))
        measure_job(&work, pending_at, true);
    unlock_for_run(&work);

    for (;;) {
        next.fn(next.arg);
        relock_after_run(&work, next.arg, result_of(CREW_OK));
        post_block *block = block_to_go_on_with(&work);
        if (!block)
            break;
        next = go_on_with(&work, block, &copy);
        engine_unlock_quickly(owner);
    }

    leave_run(&work);
    close_scope(owner, &scope);
    queue_step(queue, JOB_RUNNING, JOB_SUCCEEDED, 1);
    queue_reschedule(queue);
    if (holds_room)
        crew__room_return(queue);
    if (keeps_record) {
        holder->future.result = result_of(CREW_OK);
        crew__job_retire(owner, holder);
    }
    queue_end_job_unlocking(queue);
}

/* ---- Jobs that have futures ---- */

/* Requires no lock. True if the job will run again. */
static ALWAYS_INLINE bool call_extended(extended_job *called, const controls *control,
                                        crew_future *source, stop_scope *scope, crew_result *result)
{
    crew_future *future = &called->base.future;
    crew_result input = source ? crew__future_read(source, false) : result_of(CREW_OK);
    *result =
        as_outcome(source ? future->fn.then(input, future->arg) : future->fn.job(future->arg));
    if (result->status == CREW_OK && !result->value && !control && !source && !called->free_arg)
        return false;
    exit_if_forked(future->store->fork_count);
    if (result->value && called->extension.copy_size > 0 && called->extension.free_value &&
        crew__future_copy_holds(future, result->value))
        sync_or(&future->state, FUTURE_RETURNED_COPY);
    /* A job that watches its own deadline may give up before the timeout thread wakes. */
    if (control && result->status != CREW_OK && has_passed((crew_deadline){scope->deadline}))
        sync_or(&scope->reasons,
                scope->deadline == control->stop_by ? STOP_TIMED_OUT : STOP_RUN_TIMED_OUT);
    if (result->status == CREW_CANCELLED &&
        (sync_load(&scope->reasons) & (STOP_TIMED_OUT | STOP_RUN_TIMED_OUT)))
        *result = (crew_result){CREW_FAILED, CREW_TIMEOUT, result->value};
    if (!control || !crew__will_run_again(control, *result, scope)) {
        if (result->status != CREW_OK || called->free_arg || source)
            crew__job_wind_up(called, *result, input.value);
        return false;
    }
    if (!result->value || result->value != input.value) /* that one is still the source's */
        crew__discard_result(called, *result);
    return true;
}

/* What a job has, for run_call. That is compiled for each form, so that no job pays for another's.
 */
typedef enum call_form {
    CALL_BARE,
    CALL_EXTENDED, /* but with no controls, no source and no weight */
    CALL_ANY,
} call_form;

static ALWAYS_INLINE void run_call(job *started, thread_state *thread, int lent, call_form form,
                                   membership *place)
{
    crew_queue *queue = started->queue;
    engine *owner = queue->engine;
    bool is_extended = form != CALL_BARE;
    controls *control = form == CALL_ANY ? controls_of(started) : NULL;
    crew_future *source = form == CALL_ANY ? ((extended_job *)started)->extension.source : NULL;
    stop_scope scope;
    open_scope(&scope, queue, place ? place->member.set : NULL, 0);
    if (control) {
        int64_t deadline = crew__controls_begin_run(control);
        scope.deadline = deadline == NEVER ? 0 : deadline;
        scope.attempt = control->period > 0 ? 1 : control->attempt;
    }
    run work;
    job_step(started, JOB_PENDING, JOB_RUNNING);
    count_start(queue, lent > 0);
    enter_run(&work, queue, thread, form == CALL_ANY ? weight_of(started) : 1, lent, &scope);
    work.borrows = lent > 0;
    if (UNLIKELY(work.started_at != 0))
        measure_job(&work, pending_time_of(started), true);
    work.frame.job = started;
    started->frame = &work.frame;
    unlock_for_run(&work);

    crew_result result;
    bool runs_again = false;
    if (is_extended)
        runs_again = call_extended((extended_job *)started, control, source, &scope, &result);
    else
        result = as_outcome(started->future.fn.job(started->future.arg));

    relock_after_run(&work, started->future.arg, result);
    leave_run(&work);
    close_scope(owner, &scope);
    queue_reschedule(queue);
    if (runs_again)
        crew__defer_next_run(control, &scope);
    else
        job_settle(started, JOB_RUNNING, result, place, form == CALL_ANY);
    queue_end_job_unlocking(queue);
}

static __attribute__((noinline)) void run_or_drop(extended_job *unlisted, thread_state *thread,
                                                  int lent)
{
    job *base = &unlisted->base;
    const future_set *set = set_of(base);
    bool is_cancelled = set && set_is_cancelled(set);
    if (!is_cancelled && (unlisted->start_by == NEVER || unlisted->start_by >= crew__clock())) {
        run_call(base, thread, lent, CALL_ANY, membership_of(base));
        return;
    }
    crew__job_drop(base, is_cancelled ? STOP_CANCELLED : STOP_TIMED_OUT);
    queue_reschedule(base->queue);
}

static ALWAYS_INLINE void run_extended(extended_job *pending, thread_state *thread, int lent)
{
    __builtin_prefetch(pending->base.link.next, 1);
    job_unlink(&pending->base);
    membership *place = job_part(&pending->base, pending->membership_at);
    if (pending->is_unusual || (place && set_is_cancelled(place->member.set)))
        run_or_drop(pending, thread, lent);
    else
        run_call(&pending->base, thread, lent, CALL_EXTENDED, place);
}

static ALWAYS_INLINE bool is_bare_call(const job *any)
{
    return (any->future.traits & (JOB_KIND_MASK | JOB_EXTENDED)) == KIND_CALL;
}

static ALWAYS_INLINE void run_bare(job *pending, thread_state *thread, int lent)
{
    __builtin_prefetch(pending->link.next, 1);
    job_unlink(pending);
    run_call(pending, thread, lent, CALL_BARE, NULL);
}

/* Waits nest deeply, so each of these two has a stack frame of its own. */
static __attribute__((noinline)) void run_bare_here(job *pending, thread_state *thread, int lent)
{
    engine *owner = pending->queue->engine;
    run_bare(pending, thread, lent);
    engine_clean_up_unlocking(owner);
}

static __attribute__((noinline)) void run_other_here(job *pending, thread_state *thread, int lent)
{
    engine *owner = pending->queue->engine;
    if (kind_of(pending) == KIND_TICKET)
        ((ticket *)pending)->start((ticket *)pending, thread);
    else
        run_extended((extended_job *)pending, thread, lent);
    engine_clean_up_unlocking(owner);
}

void crew__run_here_unlocking(job *pending, thread_state *thread, int lent)
{
    if (is_bare_call(pending))
        run_bare_here(pending, thread, lent);
    else
        run_other_here(pending, thread, lent);
}

/* ---- Serving an engine ---- */

static ALWAYS_INLINE bool find_work_unlocking(engine *owner)
{
    engine_check_mail(owner);
    if (UNLIKELY(owner->told_timer != NEVER)) {
        crew__engine_run_timers(owner);
        engine_clean_up_unlocking(owner);
    }
    return engine_has_work(owner);
}

bool crew__find_work_unlocking(engine *owner) { return find_work_unlocking(owner); }

static ALWAYS_INLINE void serve_queue(crew_queue *queue, thread_state *thread)
{
    job *next = queue_front(queue);
    CHECK(next && next == queue_next_job(queue), "a ready queue has a job that may start");
    /* It rejoins behind its equals. On a share level, its charge moves it instead. */
    if (UNLIKELY(queue->is_ranked) ? !queue->share.level : queue->in_line.next != NULL)
        queue_set_ready(queue, false);
    if (is_bare_call(next))
        run_bare(next, thread, 0);
    else if (kind_of(next) < KIND_POST)
        run_extended((extended_job *)next, thread, 0);
    else if (kind_of(next) < KIND_TICKET)
        run_posts(queue, next, thread);
    else
        ((ticket *)next)->start((ticket *)next, thread);
}

/* A busy thread sweeps too, so that a burst's memory returns even if the work never stops. */
void crew__run_work_unlocking(engine *owner, thread_state *thread, bool runs_all)
{
    CHECK(thread->is_in_user_call, "an executor runs jobs inside a user_call");
    do {
        if (UNLIKELY(owner->urgent))
            owner->urgent->start(owner->urgent, thread);
        else
            serve_queue(first_ready_queue(owner), thread);
        engine_clean_up_unlocking(owner);
        if (++owner->turns % RUNS_PER_SWEEP == 0 &&
            sync_load_relaxed(&owner->store.records.needs_sweep))
            crew__sweep_unlocking(owner);
    } while (runs_all && find_work_unlocking(owner));
}
