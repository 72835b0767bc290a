/* Queues of equal priority that divide the workers' time by their shares. */
#include "scenes.h"

static const int64_t millisecond = 1000000;

/* Keeps its queue busy with jobs of one length. */
typedef struct tenant {
    crew_queue *queue;
    int64_t job_ns;
    _Atomic int64_t used_ns;
} tenant;

static void work_and_repost(void *a_tenant)
{
    tenant *self = a_tenant;
    await_deadline(crew_in_ns(self->job_ns));
    crew_post(self->queue, work_and_repost, self);
}

static void add_up_time(const crew_job_report *told, void *unused)
{
    (void)unused;
    ((tenant *)told->arg)->used_ns += told->ended_at - told->started_at;
}

static bool has_three_times_as_much(const tenant *large, const tenant *small)
{
    int64_t most = large->used_ns, least = small->used_ns;
    return least > 30 * millisecond && 10 * most > 27 * least && 10 * most < 33 * least;
}

static const struct {
    int workers, small_share, large_share;
    int64_t small_job_us, large_job_us;
} tenancies[] = {{1, 1, 3, 3000, 30}, {1, 0, 3, 30, 3000}, {2, 200, 600, 3000, 30}};

/* A busy machine may upset the times for a while, so this waits until they are right. Taking turns
 * job by job would never get there. */
TEST_EACH(shares_of_one_and_three_divide_the_time_so_whatever_the_jobs_lengths, LENGTH(tenancies))
{
    scene *s = IDLE_SCENE(.workers = tenancies[_i].workers, .on_job_end = add_up_time);
    tenant small = {QUEUE(s, .share = tenancies[_i].small_share), tenancies[_i].small_job_us * 1000,
                    0};
    tenant large = {QUEUE(s, .share = tenancies[_i].large_share), tenancies[_i].large_job_us * 1000,
                    0};
    for (int i = 0; i < 4; i++) {
        assert_ok(crew_post(small.queue, work_and_repost, &small));
        assert_ok(crew_post(large.queue, work_and_repost, &large));
    }
    while (!has_three_times_as_much(&large, &small))
        await_deadline(crew_in_ms(2));
    crew_pool_close(s->pool);
    scene_end(s);
}

TEST(a_queue_alone_gets_every_worker_whatever_its_share)
{
    scene *s = IDLE_SCENE(.workers = 3);
    QUEUE(s, .share = INT_MAX);
    crew_queue *small = QUEUE(s, .share = 1);
    occupy(small, &s->hold, 3);
    ck_assert_uint_eq(crew_queue_running(small), 3);
    scene_end(s);
}

static crew_result note_slowly(void *letter)
{
    await_deadline(crew_in_ms(1));
    return note(letter);
}

static void submit_slow_notes(crew_queue *queue, char letter, int count)
{
    for (int i = 0; i < count; i++)
        assert_ok(crew_submit(queue, note_slowly, as_pointer(letter), NULL));
}

TEST_EACH(a_queue_that_was_idle_or_is_new_has_saved_up_nothing, 2)
{
    enum { JOBS = 30 };
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *busy = QUEUE(s, .share = 1), *idle = QUEUE(s, .share = 1);
    submit_slow_notes(busy, 'a', JOBS);
    assert_ok(call_in_job(busy, return_arg, NULL));
    occupy(QUEUE(s, .priority = 1), &s->hold, 1);
    note_count = 0;
    submit_slow_notes(_i ? QUEUE(s, .share = 1) : idle, 'b', JOBS);
    submit_notes(busy, "!");
    scene_end(s);
    ck_assert_int_lt(strchr(notes, '!') - notes, JOBS - 5);
}

TEST(priority_comes_before_shares)
{
    scene *s = BUSY_SCENE(.workers = 1);
    submit_notes(QUEUE(s, .share = 1000), "cd");
    submit_notes(QUEUE(s, .share = 1000, .priority = -1), "e");
    crew_queue *urgent = QUEUE(s, .share = 1, .priority = 1);
    submit_slow_notes(urgent, 'a', 2);
    submit_notes(urgent, "b");
    scene_end(s);
    assert_notes("aabcde");
}

TEST_EACH(queues_take_turns_job_by_job_unless_one_of_their_priority_has_a_share, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *sharer = QUEUE(s, .share = 3, .priority = _i ? 0 : 1);
    if (_i)
        assert_ok(crew_queue_destroy(sharer));
    occupy(QUEUE(s, .priority = 2), &s->hold, 1);
    submit_slow_notes(QUEUE(s, 0), 'a', 3);
    submit_notes(QUEUE(s, 0), "bbb");
    scene_end(s);
    assert_notes("ababab");
}

TEST(a_negative_share_is_refused)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = s->queue;
    assert_status(crew_queue_create(s->pool, &(crew_queue_options){.share = -1}, &queue),
                  CREW_INVALID);
    ck_assert_ptr_null(queue);
    scene_end(s);
}

/* One queue works alone, in steps of a millisecond. Its last such step gives a rival a backlog. */
enum { STEPS_ALONE = 100, A_MILLISECOND = 1000 * 1000 };

typedef struct rivalry {
    crew_queue *first, *rival;
    int steps, rivals_steps;
    int64_t contested_from, contested_until;
} rivalry;

static void take_rivals_step(void *a_rivalry)
{
    rivalry *self = a_rivalry;
    if (self->steps > STEPS_ALONE)
        return;
    if (self->rivals_steps++ == 0)
        self->contested_until = crew_now().ns;
    await_deadline(crew_in_ms(1));
}

static crew_result take_step(size_t index, void *a_rivalry)
{
    (void)index;
    rivalry *self = a_rivalry;
    await_deadline(crew_in_ms(1));
    if (++self->steps == STEPS_ALONE) {
        self->contested_from = crew_now().ns;
        for (int i = 0; i < STEPS_ALONE; i++)
            assert_ok(crew_post(self->rival, take_rivals_step, self));
    }
    return crew_ok(NULL);
}

static void take_step_task(void *a_rivalry) { take_step(0, a_rivalry); }

static void take_all_steps_alone(void *a_rivalry)
{
    for (int i = 0; i < STEPS_ALONE; i++)
        take_step(0, a_rivalry);
}

TEST_EACH(time_that_no_other_queue_wanted_leaves_no_debt, 3)
{
    enum { AS_A_BATCH, AS_MANY_JOBS, AS_ONE_JOB };
    scene *s = IDLE_SCENE(.workers = 1);
    rivalry seen = {.first = QUEUE(s, .share = 1), .rival = QUEUE(s, .share = 1)};
    if (_i == AS_A_BATCH)
        assert_ok(crew_map(seen.first, STEPS_ALONE + 1, take_step, &seen, NULL, NULL).status);
    if (_i == AS_ONE_JOB)
        assert_ok(crew_post(seen.first, take_all_steps_alone, &seen));
    for (int left = _i == AS_MANY_JOBS ? STEPS_ALONE + 1 : _i == AS_ONE_JOB; left > 0; left--)
        assert_ok(crew_post(seen.first, take_step_task, &seen));
    scene_end(s);
    /* The first queue does owe the time for which it kept the rival waiting. */
    int64_t owed =
        seen.rivals_steps ? (seen.contested_until - seen.contested_from) / A_MILLISECOND : 0;
    ck_assert_int_le(seen.rivals_steps, owed + STEPS_ALONE / 4);
}
