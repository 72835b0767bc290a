/* Work that must grow no faster than its input. Each size takes a fraction of a second if it does,
 * and far longer than the limit for a hang if it grows with the square. Nor may it overflow a
 * stack. */
#include "batches.h"
#include "stopping.h"

#ifdef _WIN32
enum { CROWD = 500 }; /* Wine takes milliseconds to start a thread */
#else
enum { CROWD = MILLION / 250 };
#endif
enum { MANY = MILLION / 5 };
enum { SMALL_STACK = 64 * 1024, STACK = 512 * 1024 };

static crew_future *joiners[CROWD];
static atomic_int thread_ids[CROWD];

static crew_result join_previous(void *index)
{
    thread_ids[as_number(index)] = gettid();
    return crew_join(joiners[as_number(index) - 1]);
}

/* Job 0 is held, and every later job is asleep in a join on the one before it. */
static scene *chain_of_joins(int length)
{
    scene *s = IDLE_SCENE(.workers = length + 1, .stack_size = SMALL_STACK);
    joiners[0] = submit(s->queue, pass_gate, &s->hold);
    for (int i = 1; i < length; i++)
        joiners[i] = submit(s->queue, join_previous, as_pointer(i));
    for (int i = 1; i < length; i++) {
        await_that(thread_ids[i] != 0);
        await_thread_blocked(thread_ids[i]);
    }
    return s;
}

static void end_chain(scene *s, int length)
{
    scene_end(s);
    for (int i = 0; i < length; i++)
        assert_ok(finish(joiners[i]).status);
}

TEST(thousands_of_workers_may_each_join_the_one_before) { end_chain(chain_of_joins(CROWD), CROWD); }

TEST(blocked_workers_do_not_slow_other_calls)
{
    enum { BLOCKED = CROWD / 8, ROUNDS = MILLION / 5 };
    scene *s = chain_of_joins(BLOCKED);
    crew_queue *other = QUEUE(s, 0);
    crew_future *source = settled_as(crew_ok(NULL));
    atomic_int calls = 0;
    for (int i = 0; i < ROUNDS; i++) {
        assert_ok(crew_then(source, other, count_and_pass_on, &calls, NULL, NULL));
        crew_queue_pause(other);
        crew_queue_resume(other);
    }
    assert_ok(crew_queue_wait_idle(other));
    ck_assert_int_eq(calls, ROUNDS);
    crew_release(source);
    end_chain(s, BLOCKED);
}

enum { QUEUES = MILLION / 5 };

static crew_queue *queues[QUEUES];
static atomic_int done;

static void post_to_own_queue(size_t index, void *unused)
{
    (void)unused;
    crew_post(queues[index], count_task, &done);
}

/* One worker is busy elsewhere, so the batch has a carrier waiting all along. */
TEST_EACH(a_batch_may_post_to_very_many_queues_of_a_lower_priority, BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    occupy(s->queue, &s->hold, 1);
    for (int i = 0; i < QUEUES; i++)
        queues[i] = QUEUE(s, .priority = -1);
    batch_call call = {_i, QUEUE(s, .priority = 1), QUEUES, post_to_own_queue, NULL};
    caller batcher;
    start_paused_batch(&batcher, &call);
    crew_queue_resume(call.queue);
    assert_ok(caller_join(&batcher).status);
    scene_end(s);
    ck_assert_int_eq(done, QUEUES);
}

static void make_and_destroy_a_queue(void *pool)
{
    crew_queue *queue = NULL;
    done +=
        crew_queue_create(pool, NULL, &queue) == CREW_OK && crew_queue_destroy(queue) == CREW_OK;
}

TEST_EACH(each_of_very_many_dropped_jobs_may_destroy_a_queue, 2)
{
    enum { JOBS = MILLION / 3 };
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    for (int i = 0; i < JOBS; i++)
        assert_ok(TRY_SUBMIT(queue, return_arg, s->pool, .start_at = in_an_hour(),
                             .free_arg = make_and_destroy_a_queue));
    if (_i)
        assert_ok(crew_queue_destroy(queue));
    else
        ck_assert_uint_eq(crew_queue_cancel_all(queue), JOBS);
    ck_assert_int_eq(done, JOBS);
    scene_end(s);
}

static crew_result wait_briefly(void *idle_queue)
{
    return report(crew_queue_wait_idle(idle_queue));
}

TEST(waits_during_a_destroy_do_not_look_at_every_timer)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *idle = QUEUE(s, 0);
    atomic_int dropped = 0;
    crew_queue_pause(s->queue);
    for (int i = 0; i < MANY; i++) {
        assert_ok(TRY_SUBMIT(s->queue, count_call, &dropped, .start_at = in_an_hour(),
                             .free_arg = count_task));
        assert_ok(crew_submit(s->queue, wait_briefly, idle, NULL));
    }
    scene_end(s);
    ck_assert_int_eq(dropped, MANY);
}

TEST(making_a_queue_with_a_share_does_not_look_at_idle_queues)
{
    scene *s = IDLE_SCENE(.workers = 1);
    for (int i = 0; i < MANY / 2; i++)
        QUEUE(s, 0);
    for (int i = 0; i < MANY / 2; i++)
        assert_ok(crew_queue_destroy(QUEUE(s, .share = 2)));
    scene_end(s);
}

static crew_result retry_once(void *runs)
{
    count_task(runs);
    return crew_attempt() == 1 ? crew_retry(1, crew_in_ms(1)) : crew_ok(NULL);
}

enum { TIMERS, ONE_KEY, MANY_KEYS, RETRIES, BACKLOGS };

TEST_EACH(the_only_worker_may_wait_for_a_group_of_very_many_deferred_jobs, BACKLOGS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    atomic_int runs = 0;
    puppet parent;
    puppet_start(&parent, s->queue);
    for (int i = 0; i < MANY; i++) {
        int key = _i == MANY_KEYS ? i / 2 : 0;
        crew_job_options options = {.group = group, .attempts = 2};
        options.start_at = _i == TIMERS ? crew_in_ms(100) : crew_never();
        options.key = _i == ONE_KEY || _i == MANY_KEYS ? &key : NULL;
        options.key_size = options.key ? sizeof key : 0;
        assert_ok(crew_submit_with(s->queue, _i == RETRIES ? retry_once : count_call, &runs,
                                   &options, NULL));
    }
    assert_ok(puppet_call(&parent, call_group_wait_helping, group));
    ck_assert_int_eq(runs, _i == RETRIES ? 2 * MANY : MANY);
    crew_group_release(group);
    scene_end(s);
}

TEST_EACH(a_job_may_wait_for_a_large_group_on_a_limited_queue, 2)
{
    enum { AFTER_A_HEAVY_JOB, OF_ONE_KEY };
    bool is_keyed = _i == OF_ONE_KEY;
    scene *s = IDLE_SCENE(.workers = is_keyed ? 1 : 2, .limit = 2);
    assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .weight = is_keyed ? 1 : 2)).status);
    crew_job_options options = {
        .group = GROUP(0), .key = is_keyed ? "k" : NULL, .key_size = is_keyed};
    atomic_int runs = 0;
    puppet parent;
    puppet_start(&parent, s->queue);
    occupy(s->queue, &s->hold, !is_keyed);
    for (int i = 0; i < MANY; i++)
        assert_ok(crew_submit_with(s->queue, count_call, &runs, &options, NULL));
    (is_keyed ? puppet_tell : puppet_block)(&parent, call_group_wait, options.group);
    gate_open(&s->hold);
    assert_ok(puppet_status(&parent));
    ck_assert_int_eq(runs, MANY);
    crew_group_release(options.group);
    scene_end(s);
}

TEST_EACH(a_very_long_line_of_one_key_may_be_cancelled_or_joined_from_its_end, 3)
{
    enum { CANCEL_ALL, CANCEL_GROUP, JOIN_THE_LAST };
    scene *s = IDLE_SCENE(.workers = 1, .stack_size = STACK);
    crew_job_options options = {.group = GROUP(0), .key = "k", .key_size = 1};
    atomic_int runs = 0;
    puppet parent;
    puppet_start(&parent, s->queue);
    for (int i = 1; i < MANY; i++)
        assert_ok(crew_submit_with(s->queue, count_call, &runs, &options, NULL));
    crew_future *last = submit_with(s->queue, count_call, &runs, options);
    if (_i == CANCEL_ALL)
        ck_assert_uint_eq(crew_queue_cancel_all(s->queue), MANY);
    else if (_i == CANCEL_GROUP)
        crew_group_cancel(options.group);
    assert_status(puppet_call(&parent, call_join, last),
                  _i == JOIN_THE_LAST ? CREW_OK : CREW_CANCELLED);
    ck_assert_int_eq(runs, _i == JOIN_THE_LAST ? MANY : 0);
    crew_release(last);
    crew_group_release(options.group);
    scene_end(s);
}

/* Each split has a leaf and the rest of the chain as its halves. */
typedef struct chain {
    int links_left;
    bool lingers; /* so that the other worker takes the rest, and this one then takes some back */
    uintptr_t top, bottom;
} chain;

static void run_leaf(void *lingers)
{
    if (lingers)
        await_deadline(crew_in_ns(20000));
}

static void run_rest(void *a_chain)
{
    chain *self = a_chain;
    self->bottom = (uintptr_t)__builtin_frame_address(0);
    self->top = self->top ? self->top : self->bottom;
    if (self->links_left-- > 0)
        crew_both(NULL, run_leaf, as_pointer(self->lingers), run_rest, self);
}

static chain run_chain(int workers, int links)
{
    scene *s = IDLE_SCENE(.workers = workers, .stack_size = STACK);
    chain self = {.links_left = links, .lingers = workers > 1};
    assert_ok(crew_post(s->queue, run_rest, &self));
    scene_end(s);
    return self;
}

TEST(a_chain_of_splits_that_fits_the_stack_of_one_worker_fits_those_of_two)
{
    enum { SAMPLE = 100, MOST_LINKS = 5000 };
    chain sample = run_chain(1, SAMPLE);
    uintptr_t bytes_a_link = (sample.top - sample.bottom) / SAMPLE;
    uintptr_t links = (uintptr_t)STACK / 4 * 3 / (bytes_a_link + 1);
    ck_assert_int_eq(run_chain(2, links < MOST_LINKS ? (int)links : MOST_LINKS).links_left, -1);
}
