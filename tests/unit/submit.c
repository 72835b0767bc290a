/* Submitted jobs run once, on a worker, in order, and see the memory that they should. */
#include "scenes.h"

enum { MANY = 5000 };

static crew_result own_thread_id(void *unused)
{
    (void)unused;
    return crew_ok(as_pointer(gettid()));
}

TEST(each_way_to_submit_runs_the_job_once)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_ok(crew_post(s->queue, note_task, as_pointer('a')));
    assert_ok(crew_submit(s->queue, note, as_pointer('b'), NULL));
    assert_ok(crew_submit_with(s->queue, note, as_pointer('c'), NULL, NULL));
    crew_release(submit(s->queue, note, as_pointer('d')));
    scene_end(s);
    assert_notes("abcd");
}

TEST(neither_a_submit_nor_a_wait_runs_a_job)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, own_thread_id, NULL);
    assert_status(crew_join_until(future, crew_in_ms(1)).status, CREW_TIMEOUT);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_in_ms(1)), CREW_TIMEOUT);
    crew_queue_pause(s->queue);
    scene_end(s);
    ck_assert_int_ne(as_number(finish(future).value), gettid());
}

static crew_result submit_then_note(void *queue)
{
    crew_status status = crew_submit(queue, note, as_pointer('b'), NULL);
    note_task(as_pointer('a'));
    return report(status);
}

TEST(a_job_never_runs_inside_another_jobs_submit)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 2);
    assert_ok(call_in_job(s->queue, submit_then_note, s->queue));
    scene_end(s);
    assert_notes("ab");
}

static crew_result release_own_future(void *slot)
{
    crew_future *own = *(crew_future **)slot;
    crew_release(own);
    return own ? crew_ok(NULL) : crew_fail(0);
}

TEST_EACH(the_future_is_set_before_the_job_starts, 3)
{
    scene *s = IDLE_SCENE(.workers = 2, .capacity = _i == 1 ? 1 : 0);
    crew_job_options options = {.weight = _i == 2 ? 2 : 1};
    crew_future *slots[500] = {0};
    for (size_t i = 0; i < LENGTH(slots); i++)
        crew_submit_with(s->queue, release_own_future, &slots[i], &options, &slots[i]);
    scene_drain(s);
    ck_assert_uint_eq(stats_of(s->queue).succeeded, LENGTH(slots));
    scene_end(s);
}

static crew_result join_predecessor(void *slot) { return crew_join(((crew_future **)slot)[-1]); }

/* If a job started before an earlier one was taken, the workers could all wait on that one. */
TEST(jobs_may_wait_on_their_predecessors)
{
    scene *s = IDLE_SCENE(.workers = 3);
    crew_future *chain[500] = {submit(s->queue, pass_gate, &s->hold)};
    for (size_t i = 1; i < LENGTH(chain); i++)
        crew_submit(s->queue, join_predecessor, &chain[i], &chain[i]);
    scene_drain(s);
    ck_assert_uint_eq(stats_of(s->queue).succeeded, LENGTH(chain));
    for (size_t i = 0; i < LENGTH(chain); i++)
        crew_release(chain[i]);
    scene_end(s);
}

TEST(jobs_start_in_submission_order_across_workers)
{
    enum { WORKERS = 3, JOBS = 12 };
    scene *s = IDLE_SCENE(.workers = WORKERS);
    gate gates[JOBS];
    for (int i = 0; i < JOBS; i++) {
        gates[i] = CLOSED_GATE;
        assert_ok(crew_submit(s->queue, pass_gate, &gates[i], NULL));
    }
    for (int i = 0; i < JOBS; i++) {
        gate_await_arrivals(&gates[i], 1);
        if (i >= WORKERS - 1) {
            ck_assert_uint_eq(crew_queue_pending(s->queue), (size_t)(JOBS - 1 - i));
            gate_open(&gates[i - (WORKERS - 1)]);
        }
    }
    for (int i = 0; i < JOBS; i++)
        gate_open(&gates[i]);
    scene_end(s);
}

static void meet(void *barrier) { pthread_barrier_wait(barrier); }

TEST_EACH(n_jobs_that_wait_for_each_other_finish_on_n_workers, 4)
{
    enum { ROUNDS = 50 };
    unsigned workers = _i < 2 ? 2 : 8;
    scene *s = IDLE_SCENE(.workers = (int)workers, .never_spin = _i % 2);
    pthread_barrier_t barrier;
    ck_assert_int_eq(pthread_barrier_init(&barrier, NULL, workers), 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < workers; i++)
            crew_post(s->queue, meet, &barrier);
        assert_ok(crew_queue_wait_idle(s->queue));
    }
    ck_assert_uint_eq(stats_of(s->queue).succeeded, (uint64_t)ROUNDS * workers);
    scene_end(s);
    pthread_barrier_destroy(&barrier);
}

/* The rest use plain memory, so that ThreadSanitizer reports any missing ordering. */
static crew_result double_it(void *number)
{
    *(int *)number *= 2;
    return crew_ok(NULL);
}

TEST_EACH(writes_are_visible_to_the_job_and_to_whoever_sees_it_end, 4)
{
    scene *s = IDLE_SCENE(.workers = 2);
    int wrong = 0;
    for (int i = 0; i < 100; i++) {
        int number = i;
        crew_future *future = NULL;
        crew_submit(s->queue, double_it, &number, &future);
        switch (_i) {
        case 0: crew_join(future); break;
        case 1: crew_queue_wait_idle(s->queue); break;
        case 2: crew_pool_wait_idle(s->pool); break;
        default: await_that(crew_is_settled(future));
        }
        wrong += number != 2 * i;
        crew_release(future);
    }
    ck_assert_int_eq(wrong, 0);
    scene_end(s);
}

typedef struct ticket {
    int *served; /* shared by one producer's tickets */
    int *total;  /* shared by all */
    int served_as;
} ticket;

static void serve(void *arg)
{
    ticket *self = arg;
    self->served_as = (*self->served)++;
    ++*self->total;
}

typedef struct producer {
    caller thread;
    crew_queue *queue;
    int *total;
    int served;
    ticket tickets[MANY];
} producer;

static crew_result produce(void *arg)
{
    producer *self = arg;
    crew_status status = CREW_OK;
    for (int i = 0; i < MANY && status == CREW_OK; i++) {
        self->tickets[i] = (ticket){.served = &self->served, .total = self->total};
        status = crew_post(self->queue, serve, &self->tickets[i]);
    }
    return report(status);
}

TEST_EACH(a_limit_of_one_needs_no_lock_and_keeps_each_producers_order, 2)
{
    enum { PRODUCERS = 3 };
    scene *s = IDLE_SCENE(.workers = 4);
    crew_queue *serial = QUEUE(s, .limit = 1, .capacity = _i ? 256 : 0);
    producer *producers = calloc(PRODUCERS, sizeof *producers);
    ck_assert_ptr_nonnull(producers);
    int total = 0;
    for (producer *each = producers; each < producers + PRODUCERS; each++) {
        each->queue = serial;
        each->total = &total;
        caller_start(&each->thread, produce, each);
    }
    for (int i = 0; i < PRODUCERS; i++)
        assert_ok(caller_status(&producers[i].thread));
    scene_end(s);
    int misplaced = 0;
    for (int i = 0; i < PRODUCERS * MANY; i++)
        misplaced += producers[i / MANY].tickets[i % MANY].served_as != i % MANY;
    ck_assert_int_eq(misplaced, 0);
    ck_assert_int_eq(total, (intmax_t)PRODUCERS * MANY);
    free(producers);
}
