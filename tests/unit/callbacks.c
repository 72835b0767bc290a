/* Callbacks run under no lock, so they may call back in. */
#include "scenes.h"

typedef struct visit {
    scene *scene;
    crew_queue *target;
    crew_job_fn call; /* made from the callback, with `arg` */
    void *arg;
    crew_status status;
    atomic_int count;
} visit;

static void make_call(void *arg)
{
    visit *self = arg;
    self->status = reported(self->call(self->arg));
    self->count++;
}

static void make_call_on_failure(crew_result result, void *context)
{
    (void)result;
    make_call(context);
}

/* Between them these take every lock that a pool has. */
static crew_result use_the_pool(void *a_pool)
{
    crew_queue *queue = NULL;
    crew_future *future = NULL;
    crew_stats stats;
    crew_queue_create(a_pool, NULL, &queue);
    crew_queue_pause(queue);
    crew_submit(queue, return_arg, NULL, &future);
    crew_queue_stats(crew_pool_queue(a_pool), &stats);
    crew_cancel(future);
    return finish(future).status == CREW_CANCELLED ? call_queue_destroy(queue) : crew_fail(0);
}

enum occasion {
    ARG_AFTER_RUNNING,
    ARG_ON_EXPIRY,
    VALUE_WITH_NO_HANDLE,
    FAILURE_WITH_NO_HANDLE,
    ON_A_WORKER, /* the ones above run there */
    ARG_ON_CANCEL = ON_A_WORKER,
    ARG_ON_CANCEL_ALL,
    VALUE_IN_RELEASE,
    FAILURE_IN_RELEASE,
    OCCASIONS,
};

static void begin_visit(visit *self, int workers)
{
    *self =
        (visit){.scene = IDLE_SCENE(.workers = workers, .on_unread_failure = make_call_on_failure,
                                    .context = self)};
    self->target = QUEUE(self->scene, .limit = 1);
}

/* Has the call made from a callback for a job of the target queue, and returns its status. */
static crew_status call_from(visit *self, int occasion, crew_job_fn call, void *arg)
{
    self->call = call;
    self->arg = arg;
    crew_job_options options = {.free_arg = make_call};
    crew_job_fn fn = give_up_if_asked;
    if (occasion == VALUE_WITH_NO_HANDLE || occasion == VALUE_IN_RELEASE) {
        options = (crew_job_options){.free_value = make_call};
        fn = return_arg;
    } else if (occasion == FAILURE_WITH_NO_HANDLE || occasion == FAILURE_IN_RELEASE) {
        options.free_arg = NULL;
        fn = fail_with_arg;
    } else if (occasion == ARG_ON_EXPIRY) {
        options.start_by = crew_in_ms(-1);
    } else if (occasion != ARG_AFTER_RUNNING) {
        options.start_at = in_an_hour();
    }

    int before = self->count;
    crew_future *future = NULL;
    assert_ok(crew_submit_with(self->target, fn, self, &options,
                               occasion < ON_A_WORKER ? NULL : &future));
    if (occasion == ARG_ON_CANCEL)
        crew_cancel(future);
    if (occasion == ARG_ON_CANCEL_ALL)
        crew_queue_cancel_all(self->target);
    assert_ok(crew_queue_wait_idle(self->target));
    crew_release(future);
    ck_assert_int_eq(self->count, before + 1);
    return self->status;
}

TEST_EACH(every_callback_may_use_the_pool, OCCASIONS)
{
    visit v;
    begin_visit(&v, 1);
    assert_ok(call_from(&v, _i, use_the_pool, v.scene->pool));
    assert_ok(call_from(&v, _i, call_submit, v.target));
    scene_end(v.scene);
}

TEST_EACH(a_callback_on_a_worker_counts_as_inside_a_job, ON_A_WORKER)
{
    visit v;
    begin_visit(&v, 1);
    crew_queue *full = QUEUE(v.scene, .capacity = 1);
    assert_ok(TRY_SUBMIT(full, return_arg, NULL, .start_at = in_an_hour()));
    assert_status(call_from(&v, _i, call_submit, full), CREW_FULL);
    assert_status(call_from(&v, _i, call_queue_wait, v.target), CREW_DEADLOCK);
    assert_status(call_from(&v, _i, call_queue_destroy, v.target), CREW_DEADLOCK);
    assert_status(call_from(&v, _i, call_pool_wait, v.scene->pool), CREW_DEADLOCK);
    assert_status(call_from(&v, _i, call_pool_destroy, v.scene->pool), CREW_DEADLOCK);
    scene_end(v.scene);
}

static crew_result run_a_job(void *queue)
{
    crew_future *future = NULL;
    crew_submit(queue, return_arg, NULL, &future);
    return report(finish(future).status);
}

TEST_EACH(a_callback_may_join_a_job_even_on_the_only_worker, OCCASIONS * 2)
{
    visit v;
    begin_visit(&v, 1 + _i % 2);
    assert_ok(call_from(&v, _i / 2, run_a_job, v.scene->queue));
    scene_end(v.scene);
}

TEST_EACH(a_callback_that_the_queue_waits_for_cannot_wait_for_it_on_any_thread, 2)
{
    visit v;
    begin_visit(&v, 1);
    assert_status(call_from(&v, ARG_ON_CANCEL + _i, call_queue_wait, v.target), CREW_DEADLOCK);
    assert_status(call_from(&v, ARG_ON_CANCEL + _i, call_pool_destroy, v.scene->pool),
                  CREW_DEADLOCK);
    scene_end(v.scene);
}

TEST(a_report_in_a_release_may_wait_for_the_pool_but_not_destroy_it)
{
    visit v;
    begin_visit(&v, 1);
    assert_ok(call_from(&v, FAILURE_IN_RELEASE, call_pool_wait, v.scene->pool));
    assert_status(call_from(&v, FAILURE_IN_RELEASE, call_pool_destroy, v.scene->pool),
                  CREW_DEADLOCK);
    scene_end(v.scene);
}

TEST(free_value_in_a_release_may_destroy_the_pool)
{
    visit v;
    begin_visit(&v, 1);
    assert_ok(call_from(&v, VALUE_IN_RELEASE, call_pool_destroy, v.scene->pool));
    free(v.scene);
}

TEST_EACH(free_arg_cannot_join_its_own_job, 2)
{
    scene *s = BUSY_SCENE(.workers = 1);
    visit v = {.call = call_join};
    crew_future *future = SUBMIT(s->queue, give_up_if_asked, &v, .free_arg = make_call);
    v.arg = future;
    if (_i)
        crew_cancel(future);
    scene_end(s);
    assert_status(v.status, CREW_DEADLOCK);
    crew_release(future);
}

TEST(free_arg_cannot_join_a_later_job_that_was_cancelled_with_its_own)
{
    scene *s = BUSY_SCENE(.workers = 1);
    visit v = {.call = call_join};
    assert_ok(TRY_SUBMIT(s->queue, return_arg, &v, .free_arg = make_call));
    v.arg = submit(s->queue, return_arg, NULL);
    ck_assert_uint_eq(crew_queue_cancel_all(s->queue), 2);
    assert_status(v.status, CREW_DEADLOCK);
    crew_release(v.arg);
    scene_end(s);
}

TEST_EACH(free_arg_may_submit_while_a_destroy_cancels_its_job, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    visit v = {.call = call_submit, .arg = queue};
    assert_ok(TRY_SUBMIT(queue, return_arg, &v, .free_arg = make_call, .start_at = in_an_hour()));
    if (_i)
        assert_ok(crew_queue_destroy(queue));
    scene_end(s);
    ck_assert_int_eq(v.count, 1);
    assert_ok(v.status);
}

/* The worker is in two waits at once, and must count as one. */
TEST_EACH(free_arg_may_wait_while_a_job_destroys_its_queue_if_a_worker_is_left, 2)
{
    scene *s = IDLE_SCENE(.workers = 1 + _i, .limit = 1 + _i);
    puppet destroyer;
    puppet_start(&destroyer, s->queue);
    occupy(s->queue, &s->hold, _i);
    visit v = {.call = call_join, .arg = submit(s->queue, return_arg, NULL)};
    crew_queue *queue = QUEUE(s, .limit = 1);
    assert_ok(TRY_SUBMIT(queue, return_arg, &v, .free_arg = make_call, .start_at = in_an_hour()));
    (_i ? puppet_block : puppet_tell)(&destroyer, call_queue_destroy, queue);
    gate_open(&s->hold);
    assert_ok(puppet_status(&destroyer));
    ck_assert_int_eq(v.count, 1);
    assert_status(v.status, _i ? CREW_OK : CREW_DEADLOCK);
    assert_ok(finish(v.arg).status);
    scene_end(s);
}

TEST_EACH(a_callback_outside_any_job_is_not_asked_to_stop, 2)
{
    visit v;
    begin_visit(&v, 1);
    assert_ok(call_from(&v, _i ? ARG_ON_CANCEL_ALL : ARG_ON_CANCEL, give_up_if_asked, NULL));
    scene_end(v.scene);
}

static crew_result call_cancel(void *future) { return crew_ok(as_pointer(crew_cancel(future))); }

TEST_EACH(a_callback_inside_a_job_sees_whether_that_job_was_asked_to_stop, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet job;
    puppet_start(&job, s->queue);
    visit v = {.call = give_up_if_asked};
    crew_future *pending = SUBMIT(s->queue, return_arg, &v, .free_arg = make_call);
    if (_i)
        ck_assert(!crew_cancel(job.future));
    puppet_tell(&job, call_cancel, pending);
    ck_assert(finish(job.future).value);
    ck_assert_int_eq(v.count, 1);
    assert_status(v.status, _i ? CREW_CANCELLED : CREW_OK);
    crew_release(pending);
    scene_end(s);
}

static crew_result skip_item(size_t index, void *unused)
{
    (void)index;
    return crew_ok(unused);
}

static void make_call_on_progress(size_t done, size_t count, void *context)
{
    (void)done;
    (void)count;
    make_call(context);
}

TEST_EACH(on_progress_may_use_the_pool_and_counts_as_inside_a_job, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    visit v = {.call = _i ? call_pool_wait : use_the_pool, .arg = s->pool};
    crew_map_options options = {.on_progress = make_call_on_progress};
    assert_ok(crew_map(s->queue, 1, skip_item, &v, &options, NULL).status);
    ck_assert_int_eq(v.count, 1);
    assert_status(v.status, _i ? CREW_DEADLOCK : CREW_OK);
    scene_end(s);
}

static void make_call_on_stop(int index, void *context)
{
    (void)index;
    make_call(context);
}

TEST(a_job_submitted_from_the_stop_hook_is_refused_and_not_lost)
{
    visit v = {.call = call_submit};
    scene *s = IDLE_SCENE(.workers = 1, .on_worker_stop = make_call_on_stop, .context = &v);
    v.arg = s->queue;
    scene_end(s);
    assert_status(v.status, CREW_CLOSED);
}

TEST_EACH(the_stop_hook_cannot_wait_for_or_destroy_its_pool, 2)
{
    visit v = {.call = _i ? call_pool_destroy : call_pool_wait};
    scene *s = IDLE_SCENE(.workers = 1, .on_worker_stop = make_call_on_stop, .context = &v);
    v.arg = s->pool;
    scene_end(s);
    assert_status(v.status, CREW_DEADLOCK);
}

/* An allocator that reads the statistics of `watched`, which takes both of the pool's locks. */
typedef struct nosy_allocator {
    _Atomic(crew_queue *) watched;
    atomic_int allocations, deallocations; /* in which that worked */
} nosy_allocator;

static bool look(nosy_allocator *self)
{
    crew_stats stats;
    return crew_queue_stats(self->watched, &stats) == CREW_OK;
}

static void *nosy_alloc(size_t size, void *context)
{
    nosy_allocator *self = context;
    self->allocations += look(self);
    return malloc(size);
}

static void nosy_dealloc(void *block, void *context)
{
    nosy_allocator *self = context;
    self->deallocations += look(self);
    free(block);
}

TEST(the_allocator_may_call_back_in)
{
    nosy_allocator nosy = {.watched = NULL};
    scene *s =
        IDLE_SCENE(.workers = 1, .allocator = &(crew_allocator){nosy_alloc, nosy_dealloc, &nosy});
    nosy.watched = s->queue;
    crew_queue *queue = QUEUE(s, .limit = 1);
    crew_queue_pause(queue);
    for (int i = 0; i < 10000; i++)
        crew_submit(queue, return_arg, NULL, NULL);
    crew_queue_cancel_all(queue);
    assert_ok(crew_queue_destroy(queue));
    ck_assert_int_gt(nosy.allocations, 2);
    ck_assert_int_gt(nosy.deallocations, 2);
    nosy.watched = NULL;
    scene_end(s);
}
