/* When and where a continuation runs, and when it is refused. */
#include "composition.h"

static crew_result record_source(crew_result source, void *a_result)
{
    *(crew_result *)a_result = source;
    return crew_ok(as_pointer(9));
}

TEST_EACH(a_continuation_runs_however_its_source_settles, CREW_EXPIRED + 1)
{
    crew_pool *pool = new_pool(1);
    crew_queue *held = new_queue(pool, (crew_queue_options){0});
    crew_queue_pause(held);
    crew_job_options options = {.start_by = _i == CREW_EXPIRED ? crew_in_ms(-1) : crew_never()};
    crew_future *source =
        submit_with(held, _i == CREW_FAILED ? fail_with_arg : return_arg, as_pointer(5), options);
    crew_result seen = {0};
    crew_future *next = then(source, crew_pool_queue(pool), record_source, &seen);
    if (_i == CREW_CANCELLED)
        ck_assert(crew_cancel(source));
    crew_queue_resume(held);
    assert_outcome(finish(next), CREW_OK, 0, 9);
    assert_outcome(seen, (crew_status)_i, _i == CREW_FAILED ? 5 : 0, _i == CREW_OK ? 5 : 0);
    assert_status(finish(source).status, (crew_status)_i);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result report_worker(crew_result source, void *pool)
{
    (void)source;
    return crew_ok(as_pointer(crew_worker_index(pool)));
}

TEST(a_continuation_runs_on_its_own_pool_and_never_inside_then_or_settle)
{
    crew_pool *pool = new_pool(1);
    crew_pool *other = new_pool(1);
    pledge later = new_pledge();
    crew_future *sources[] = {settled_as(crew_ok(NULL)), later.future,
                              then(later.future, crew_pool_queue(other), pass_on, NULL)};
    crew_future *next[LENGTH(sources)];
    for (size_t i = 0; i < LENGTH(sources); i++) {
        next[i] = then(sources[i], crew_pool_queue(pool), report_worker, pool);
        crew_release(sources[i]);
    }
    fulfil(later, 0);
    for (size_t i = 0; i < LENGTH(next); i++)
        assert_outcome(finish(next[i]), CREW_OK, 0, 0);
    assert_ok(crew_pool_destroy(other));
    assert_ok(crew_pool_destroy(pool));
}

/* A pool of one worker, and a source that has not settled. */
typedef struct scene {
    crew_pool *pool;
    crew_queue *queue;
    pledge source;
} scene;

static scene new_scene(crew_queue_options options)
{
    crew_pool *pool = new_pool(1);
    return (scene){pool, new_queue(pool, options), new_pledge()};
}

static void end_scene(scene self)
{
    assert_ok(crew_pool_destroy(self.pool));
    crew_release(self.source.future);
}

TEST(a_continuation_is_deferred_and_keeps_its_queue_from_being_idle)
{
    scene s = new_scene((crew_queue_options){0});
    atomic_int calls = 0;
    assert_ok(crew_then(s.source.future, s.queue, count_and_pass_on, &calls, NULL, NULL));
    ck_assert_uint_eq(stats_of(s.queue).accepted, 1);
    ck_assert_uint_eq(stats_of(s.queue).deferred, 1);
    ck_assert_uint_eq(crew_queue_pending(s.queue), 0);
    assert_status(crew_queue_wait_idle_until(s.queue, crew_now()), CREW_TIMEOUT);
    fulfil(s.source, 0);
    assert_ok(crew_queue_wait_idle(s.queue));
    ck_assert_int_eq(calls, 1);
    ck_assert_uint_eq(stats_of(s.queue).succeeded, 1);
    end_scene(s);
}

TEST(a_close_keeps_accepted_continuations_and_refuses_new_ones)
{
    scene s = new_scene((crew_queue_options){0});
    crew_future *accepted = then(s.source.future, s.queue, add_one, NULL);
    crew_queue_close(s.queue);
    atomic_int touched = 0;
    crew_future *refused = accepted;
    assert_status(crew_then(s.source.future, s.queue, count_and_pass_on, &touched,
                            &(crew_job_options){.free_arg = count_task}, &refused),
                  CREW_CLOSED);
    ck_assert_ptr_null(refused);
    ck_assert_uint_eq(stats_of(s.queue).refused, 1);
    fulfil(s.source, 1);
    assert_outcome(finish(accepted), CREW_OK, 0, 2);
    end_scene(s);
    ck_assert_int_eq(touched, 0);
}

TEST(a_continuation_neither_needs_takes_nor_returns_room)
{
    scene s = new_scene((crew_queue_options){.capacity = 1});
    crew_job_options at_once = {.admit_by = crew_now(), .start_at = crew_in_ms(AN_HOUR_IN_MS)};
    crew_future *before = then(s.source.future, s.queue, pass_on, NULL);
    assert_ok(crew_submit_with(s.queue, return_arg, NULL, &at_once, NULL));
    crew_future *after = then(s.source.future, s.queue, pass_on, NULL);
    fulfil(s.source, 0);
    assert_ok(finish(before).status);
    assert_ok(finish(after).status);
    assert_status(crew_submit_with(s.queue, return_arg, NULL, &at_once, NULL), CREW_FULL);
    end_scene(s);
}

static crew_result take_number(void *an_atomic_int)
{
    return crew_ok(as_pointer(atomic_fetch_add((atomic_int *)an_atomic_int, 1)));
}

static crew_result then_take_number(crew_result source, void *an_atomic_int)
{
    (void)source;
    return take_number(an_atomic_int);
}

TEST(continuations_join_the_line_when_their_source_settles)
{
    scene s = new_scene((crew_queue_options){0});
    crew_queue_pause(s.queue);
    atomic_int number = 0;
    crew_future *line[4];
    line[1] = then(s.source.future, s.queue, then_take_number, &number);
    line[2] = then(s.source.future, s.queue, then_take_number, &number);
    line[0] = submit(s.queue, take_number, &number);
    fulfil(s.source, 0);
    line[3] = submit(s.queue, take_number, &number);
    ck_assert_uint_eq(crew_queue_pending(s.queue), 4);
    crew_queue_resume(s.queue);
    for (int i = 0; i < 4; i++)
        assert_outcome(finish(line[i]), CREW_OK, 0, i);
    end_scene(s);
}

enum { BY_CANCEL, BY_CANCEL_ALL, BY_DESTROY, BY_DETACH, WAYS_TO_DROP };

TEST_EACH(a_dropped_continuation_never_runs_and_leaves_its_source_alone, WAYS_TO_DROP)
{
    scene s = new_scene((crew_queue_options){0});
    atomic_int runs_and_frees = 0;
    crew_future *dropped = then_with(s.source.future, s.queue, count_and_pass_on, &runs_and_frees,
                                     (crew_job_options){.free_arg = count_task});
    crew_future *follower = then(dropped, crew_pool_queue(s.pool), add_one, NULL);
    switch (_i) {
    case BY_CANCEL: ck_assert(crew_cancel(dropped)); break;
    case BY_CANCEL_ALL: ck_assert_uint_eq(crew_queue_cancel_all(s.queue), 1); break;
    case BY_DESTROY: assert_ok(crew_queue_destroy(s.queue)); break;
    default: assert_ok(crew_queue_detach(s.queue));
    }
    assert_status(finish(dropped).status, CREW_CANCELLED);
    ck_assert_int_eq(runs_and_frees, 1);
    assert_outcome(finish(follower), CREW_CANCELLED, 0, 1);
    fulfil(s.source, 0);
    end_scene(s);
    ck_assert_int_eq(runs_and_frees, 1);
}

TEST(destroy_cancels_a_whole_chain_in_one_step)
{
    scene s = new_scene((crew_queue_options){0});
    atomic_int calls = 0;
    crew_future *first = then(s.source.future, s.queue, count_and_pass_on, &calls);
    crew_future *second = then(first, crew_pool_queue(s.pool), count_and_pass_on, &calls);
    end_scene(s);
    fulfil(s.source, 0);
    assert_status(finish(first).status, CREW_CANCELLED);
    assert_status(finish(second).status, CREW_CANCELLED);
    ck_assert_int_eq(calls, 0);
}

TEST(destroy_runs_the_continuations_of_the_jobs_that_it_finishes)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    crew_queue_pause(queue);
    crew_future *source = submit(queue, return_arg, NULL);
    crew_future *first = then(source, queue, add_one, NULL);
    crew_future *second = then(first, queue, add_one, NULL);
    crew_release(source);
    crew_release(first);
    assert_ok(crew_pool_destroy(pool));
    assert_outcome(finish(second), CREW_OK, 0, 2);
}

TEST(a_source_serves_after_its_pool_is_destroyed)
{
    crew_pool *gone = new_pool(1);
    crew_future *source = submit(crew_pool_queue(gone), return_arg, as_pointer(1));
    assert_ok(crew_pool_destroy(gone));
    crew_pool *pool = new_pool(1);
    crew_future *next = then(source, crew_pool_queue(pool), add_one, NULL);
    crew_release(source);
    assert_outcome(finish(next), CREW_OK, 0, 2);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result check_not_early(crew_result source, void *a_deadline)
{
    return crew_now().ns >= ((crew_deadline *)a_deadline)->ns ? source : crew_fail(1);
}

TEST(start_at_and_the_source_are_both_awaited)
{
    scene s = new_scene((crew_queue_options){0});
    crew_future *due = then_with(s.source.future, s.queue, pass_on, NULL,
                                 (crew_job_options){.start_at = crew_now()});
    assert_ok(finish(submit(s.queue, return_arg, NULL)).status);
    ck_assert(!crew_is_settled(due));
    crew_deadline soon = crew_in_ms(10);
    crew_future *timed = then_with(s.source.future, s.queue, check_not_early, &soon,
                                   (crew_job_options){.start_at = soon});
    fulfil(s.source, 0);
    assert_ok(finish(due).status);
    assert_ok(finish(timed).status);
    end_scene(s);
}

TEST(a_continuation_expires_if_its_source_settles_after_start_by)
{
    scene s = new_scene((crew_queue_options){0});
    crew_future *late = then_with(s.source.future, s.queue, add_one, NULL,
                                  (crew_job_options){.start_by = crew_in_ms(-1)});
    fulfil(s.source, 1);
    assert_outcome(finish(late), CREW_EXPIRED, 0, 0);
    end_scene(s);
}

TEST(a_heavy_continuation_waits_for_its_permits)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    gate hold = CLOSED_GATE;
    occupy(queue, &hold, 1);
    crew_future *source = settled_as(crew_ok(NULL));
    crew_future *heavy = then_with(source, queue, pass_on, NULL, (crew_job_options){.weight = 2});
    assert_ok(finish(submit(new_queue(pool, (crew_queue_options){0}), return_arg, NULL)).status);
    ck_assert_uint_eq(crew_queue_pending(queue), 1);
    gate_open(&hold);
    assert_ok(finish(heavy).status);
    crew_release(source);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result return_status(crew_result source, void *status)
{
    (void)source;
    return status_only((crew_status)as_number(status));
}

TEST(a_continuation_that_returns_a_status_of_a_call_fails)
{
    scene s = new_scene((crew_queue_options){0});
    crew_future *next = then(s.source.future, s.queue, return_status, as_pointer(CREW_FULL));
    fulfil(s.source, 0);
    assert_outcome(finish(next), CREW_FAILED, CREW_FULL, 0);
    end_scene(s);
}

static crew_result join_continuation_of(void *a_scene)
{
    const scene *s = a_scene;
    crew_future *next = NULL;
    crew_status status = crew_then(s->source.future, s->queue, pass_on, NULL, NULL, &next);
    return status == CREW_OK ? finish(next) : status_only(status);
}

TEST(the_only_worker_runs_a_continuation_that_becomes_pending_during_its_join)
{
    scene s = new_scene((crew_queue_options){0});
    crew_future *waiter = submit(crew_pool_queue(s.pool), join_continuation_of, &s);
    await_that(stats_of(s.queue).deferred == 1);
    fulfil(s.source, 0);
    assert_ok(finish(waiter).status);
    end_scene(s);
}

static crew_result settle_promise(void *promise)
{
    return crew_ok(as_pointer(crew_promise_settle(promise, crew_ok(NULL))));
}

TEST(a_continuation_racing_its_source_and_a_cancel_runs_once_or_never)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    atomic_int calls = 0;
    int kept = 0;
    int wrong = 0;
    for (int i = 0; i < 3000; i++) {
        pledge source = new_pledge();
        assert_ok(crew_submit(queue, settle_promise, source.promise, NULL));
        crew_future *next = then(source.future, queue, count_and_pass_on, &calls);
        crew_release(source.future);
        bool cancelled = i % 4 != 0 && crew_cancel(next);
        kept += !cancelled;
        wrong += finish(next).status != (cancelled ? CREW_CANCELLED : CREW_OK);
    }
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(calls, kept);
}

TEST(a_source_may_settle_while_the_pool_of_its_continuation_is_destroyed)
{
    crew_pool *settler = new_pool(1);
    int wrong = 0;
    for (int i = 0; i < 200; i++) {
        scene s = new_scene((crew_queue_options){0});
        atomic_int calls = 0;
        crew_future *next = then(s.source.future, s.queue, count_and_pass_on, &calls);
        assert_ok(crew_submit(crew_pool_queue(settler), settle_promise, s.source.promise, NULL));
        end_scene(s);
        wrong += !crew_is_settled(next);
        wrong += finish(next).status != (calls == 1 ? CREW_OK : CREW_CANCELLED);
    }
    assert_ok(crew_pool_destroy(settler));
    ck_assert_int_eq(wrong, 0);
}

TEST(then_refuses_bad_arguments)
{
    scene s = new_scene((crew_queue_options){.limit = 2});
    struct {
        crew_future *source;
        crew_queue *queue;
        crew_then_fn fn;
        int weight;
    } bad[] = {{NULL, s.queue, pass_on, 0},
               {s.source.future, NULL, pass_on, 0},
               {s.source.future, s.queue, NULL, 0},
               {s.source.future, s.queue, pass_on, -1},
               {s.source.future, s.queue, pass_on, 3}};
    atomic_int freed = 0;
    for (size_t i = 0; i < LENGTH(bad); i++) {
        crew_future *next = s.source.future;
        crew_job_options options = {.weight = bad[i].weight, .free_arg = count_task};
        assert_status(crew_then(bad[i].source, bad[i].queue, bad[i].fn, &freed, &options, &next),
                      CREW_INVALID);
        ck_assert_ptr_null(next);
    }
    ck_assert_uint_eq(stats_of(s.queue).accepted, 0);
    fulfil(s.source, 0);
    end_scene(s);
    ck_assert_int_eq(freed, 0);
}

TEST(then_reads_older_and_newer_options)
{
    scene s = new_scene((crew_queue_options){0});
    struct {
        crew_job_options known;
        int64_t unknown;
    } options = {.unknown = 1};
    crew_future *source = s.source.future;
    assert_status(
        crew_then_sized(source, s.queue, pass_on, NULL, &options.known, sizeof options, NULL),
        CREW_INVALID);
    options.unknown = 0;
    assert_ok(
        crew_then_sized(source, s.queue, pass_on, NULL, &options.known, sizeof options, NULL));
    options.known.weight = -1;
    assert_ok(crew_then_sized(source, s.queue, pass_on, NULL, &options.known,
                              offsetof(crew_job_options, weight), NULL));
    fulfil(s.source, 0);
    end_scene(s);
}

TEST(without_memory_then_refuses_and_keeps_what_it_accepted)
{
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .allocator = counting_allocator_init(&memory)});
    pledge source = new_pledge();
    atomic_int calls = 0;
    crew_future *next = then(source.future, crew_pool_queue(pool), count_and_pass_on, &calls);
    memory.failing = true;
    crew_status status = CREW_OK;
    int accepted = 0;
    for (; status == CREW_OK; accepted++) {
        crew_release(next);
        status =
            crew_then(source.future, crew_pool_queue(pool), count_and_pass_on, &calls, NULL, &next);
    }
    assert_status(status, CREW_NO_MEMORY);
    ck_assert_ptr_null(next);
    ck_assert_uint_eq(stats_of(crew_pool_queue(pool)).refused, 1);
    discard(source);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(calls, accepted);
    ck_assert_int_eq(memory.live_blocks, 0);
}

typedef struct closing_allocator {
    counting_allocator counted;
    crew_queue *victim;
} closing_allocator;

static void *close_and_alloc(size_t size, void *context)
{
    closing_allocator *self = context;
    crew_queue_close(self->victim);
    return self->counted.hooks.alloc(size, &self->counted);
}

TEST(a_close_in_the_middle_of_then_refuses_it_wholly)
{
    closing_allocator memory = {.victim = NULL};
    crew_allocator hooks = *counting_allocator_init(&memory.counted);
    hooks.alloc = close_and_alloc;
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 1, .allocator = &hooks});
    memory.victim = crew_pool_queue(pool);
    pledge source = new_pledge();
    atomic_int calls = 0;
    int accepted = 0;
    while (crew_then(source.future, memory.victim, count_and_pass_on, &calls, NULL, NULL) ==
           CREW_OK)
        accepted++;
    discard(source);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(calls, accepted);
    ck_assert_int_eq(memory.counted.live_blocks, 0);
}

static crew_result add_continuations_until_closed(void *a_scene)
{
    const scene *s = a_scene;
    intptr_t accepted = 0;
    while (crew_then(s->source.future, s->queue, pass_on, NULL, NULL, NULL) == CREW_OK)
        accepted++;
    return crew_ok(as_pointer(accepted));
}

TEST(a_then_racing_close_is_wholly_accepted_or_wholly_refused)
{
    for (int i = 0; i < 30; i++) {
        scene s = new_scene((crew_queue_options){0});
        caller adder;
        caller_start(&adder, add_continuations_until_closed, &s);
        await_that(stats_of(s.queue).accepted > 0);
        crew_queue_close(s.queue);
        uint64_t at_close = stats_of(s.queue).accepted;
        ck_assert_uint_eq((uint64_t)as_number(caller_join(&adder).value), at_close);
        fulfil(s.source, 0);
        assert_ok(crew_queue_wait_idle(s.queue));
        ck_assert_uint_eq(stats_of(s.queue).succeeded, at_close);
        ck_assert_uint_eq(stats_of(s.queue).refused, 1);
        end_scene(s);
    }
}
