/* Calls that race one another. Whoever wins, each job settles once and is freed once. */
#include "scenes.h"

enum { JOBS = 64, ROUNDS = 40 };

typedef struct entry {
    crew_future *future;
    int runs, args_freed;
    atomic_int values_freed;
    atomic_int cancels; /* that returned true */
} entry;

static crew_result run_entry(void *arg)
{
    entry *self = arg;
    self->runs++;
    return crew_ok(&self->values_freed);
}

static void free_entry(void *arg) { ((entry *)arg)->args_freed++; }

static crew_status submit_entry(crew_queue *queue, entry *self, crew_job_options options)
{
    *self = (entry){0};
    options.free_arg = free_entry;
    options.free_value = count_task;
    return crew_submit_with(queue, run_entry, self, &options, &self->future);
}

typedef struct race {
    pthread_barrier_t start;
    crew_queue *queue;
    entry entries[JOBS];
    size_t swept; /* by cancel_all */
} race;

/* Each of these racers owns one handle to every future. */
static crew_result cancel_each(void *arg)
{
    race *self = arg;
    pthread_barrier_wait(&self->start);
    for (int i = JOBS - 1; i >= 0; i--) {
        self->entries[i].cancels += crew_cancel(self->entries[i].future);
        crew_release(self->entries[i].future);
    }
    return crew_ok(NULL);
}

static crew_result join_each(void *arg)
{
    race *self = arg;
    pthread_barrier_wait(&self->start);
    int wrong = 0;
    for (entry *each = self->entries; each < self->entries + JOBS; each++) {
        crew_status status = finish(each->future).status;
        wrong += status != (each->runs ? CREW_OK : CREW_CANCELLED) || each->args_freed != 1;
    }
    return wrong ? crew_fail(wrong) : crew_ok(NULL);
}

static const crew_job_fn racers[] = {cancel_each, join_each, cancel_each};

/* Every fourth job is a timer. Only a cancel ends those, which tests `swept` and `cancels`. */
static void line_up(race *self, caller threads[LENGTH(racers)])
{
    pthread_barrier_init(&self->start, NULL, LENGTH(racers) + 1);
    crew_queue_pause(self->queue);
    for (int i = 0; i < JOBS; i++) {
        crew_job_options options = {.start_at = i % 4 == 3 ? in_an_hour() : crew_never()};
        assert_ok(submit_entry(self->queue, &self->entries[i], options));
        for (size_t extra = 1; extra < LENGTH(racers); extra++)
            crew_retain(self->entries[i].future);
    }
    for (size_t i = 0; i < LENGTH(racers); i++)
        caller_start(&threads[i], racers[i], self);
    pthread_barrier_wait(&self->start);
    crew_queue_resume(self->queue);
}

enum rival { CANCEL_ALL, QUEUE_DESTROY, QUEUE_DETACH, POOL_DESTROY, RIVALS };

TEST_EACH(cancel_join_and_release_race_the_workers_and_each_way_to_end, RIVALS)
{
    for (int round = 0; round < ROUNDS; round++) {
        counting_allocator memory;
        scene *s = IDLE_SCENE(.workers = 2, .stack_size = 1,
                              .allocator = counting_allocator_init(&memory));
        race r = {.queue = QUEUE(s, .capacity = JOBS)};
        caller threads[LENGTH(racers)];
        line_up(&r, threads);
        if (_i == CANCEL_ALL)
            r.swept = crew_queue_cancel_all(r.queue);
        else if (_i != POOL_DESTROY)
            assert_ok(_i == QUEUE_DESTROY ? crew_queue_destroy(r.queue)
                                          : crew_queue_detach(r.queue));
        scene_end(s);
        for (size_t i = 0; i < LENGTH(threads); i++)
            assert_ok(caller_status(&threads[i]));
        pthread_barrier_destroy(&r.start);

        int wrong = 0;
        size_t accounted = r.swept;
        for (entry *each = r.entries; each < r.entries + JOBS; each++) {
            wrong += each->runs + each->cancels > 1 || each->args_freed != 1 ||
                     each->values_freed != each->runs;
            accounted += (size_t)(each->runs + each->cancels);
        }
        ck_assert_int_eq(wrong, 0);
        ck_assert(_i != CANCEL_ALL || accounted == JOBS);
        ck_assert_int_eq(memory.live_blocks, 0);
    }
}

typedef struct flood {
    crew_queue *queue;
    int64_t patience_ns; /* for room; 0 to wait as long as it takes */
    atomic_int accepted, refused, ran;
} flood;

static crew_result submit_until_closed(void *arg)
{
    flood *self = arg;
    crew_status status = CREW_OK;
    while (status == CREW_OK || status == CREW_FULL) {
        crew_deadline admit_by = self->patience_ns ? crew_in_ns(self->patience_ns) : crew_never();
        status = TRY_SUBMIT(self->queue, count_call, &self->ran, .admit_by = admit_by);
        atomic_fetch_add(status == CREW_OK ? &self->accepted : &self->refused, 1);
        sched_yield();
    }
    return report(status);
}

TEST_EACH(a_submit_that_races_close_or_its_deadline_is_wholly_accepted_or_refused, 3)
{
    scene *s = IDLE_SCENE(.workers = 2);
    for (int round = 0; round < ROUNDS / 2; round++) {
        flood f = {.queue = QUEUE(s, .capacity = _i ? 1 : 0), .patience_ns = _i == 2 ? 5000 : 0};
        caller submitters[3];
        for (size_t i = 0; i < LENGTH(submitters); i++)
            caller_start(&submitters[i], submit_until_closed, &f);
        await_that(f.accepted > round);
        crew_queue_close(f.queue);
        assert_ok(crew_queue_wait_idle(f.queue));
        int ran_before_idle = f.ran;
        for (size_t i = 0; i < LENGTH(submitters); i++)
            assert_status(caller_status(&submitters[i]), CREW_CLOSED);
        ck_assert_int_eq(ran_before_idle, f.accepted);
        ck_assert_int_eq((int)stats_of(f.queue).refused, f.refused);
        assert_ok(crew_queue_destroy(f.queue));
    }
    scene_end(s);
}

TEST(a_timed_join_that_races_the_result_gets_it_or_times_out)
{
    scene *s = IDLE_SCENE(.workers = 2, .never_spin = true);
    int wrong = 0;
    for (int64_t i = 0; i < 500; i++) {
        crew_deadline due = crew_in_ns(50000);
        crew_future *future = SUBMIT(s->queue, return_arg, s, .start_at = due);
        crew_result result = crew_join_until(future, (crew_deadline){due.ns + i % 50 * 1000});
        wrong += result.status == CREW_OK ? result.value != s : result.status != CREW_TIMEOUT;
        wrong += finish(future).value != s;
    }
    ck_assert_int_eq(wrong, 0);
    scene_end(s);
}

/* Under a sanitizer, any touch of the job or its argument after the join is a use after free. */
TEST(a_waiter_may_free_everything_as_soon_as_it_has_the_result)
{
    for (int round = 0; round < ROUNDS * 5; round++) {
        scene *s = IDLE_SCENE(.workers = 1, .stack_size = 1);
        crew_queue *queue = QUEUE(s, .capacity = 1);
        entry *job = malloc(sizeof *job);
        ck_assert_ptr_nonnull(job);
        assert_ok(submit_entry(queue, job, (crew_job_options){0}));
        finish(job->future);
        int calls = job->runs + job->args_freed + job->values_freed;
        free(job);
        assert_ok(crew_queue_destroy(queue));
        scene_end(s);
        ck_assert_int_eq(calls, 3);
    }
}
