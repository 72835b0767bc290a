/* A long batch shares its pool. Most of these batches last until a rival has had its turn. */
#include "batches.h"

#include <limits.h>
#include <string.h>

/* A batch that submits a job during one item, which notes how many items have run by its turn. */
typedef struct contest {
    crew_queue *rivals;
    atomic_int items;
    crew_future *rival;
} contest;

enum { ITEMS = 50, CHALLENGE_AT = 10 };

static crew_result note_items(void *a_contest)
{
    return crew_ok(as_pointer(((contest *)a_contest)->items));
}

static void challenge(size_t index, void *a_contest)
{
    contest *self = a_contest;
    if (index == CHALLENGE_AT)
        crew_submit(self->rivals, note_items, self, &self->rival);
    count_task(&self->items);
}

/* How many more items started before the rival did. Only workers carry the batch. */
static intptr_t items_that_overtook(batch_kind kind, crew_queue *queue, crew_queue *rivals)
{
    contest work = {.rivals = rivals};
    caller batcher;
    start_paused_batch(&batcher, &(batch_call){kind, queue, ITEMS, challenge, &work});
    crew_queue_resume(queue);
    assert_ok(caller_join(&batcher).status);
    ck_assert_int_eq(work.items, ITEMS);
    return as_number(finish(work.rival).value) - (CHALLENGE_AT + 1);
}

/* With a second worker that is busy elsewhere, the batch has a carrier waiting all along. */
TEST_EACH(a_batch_gives_way_to_higher_takes_turns_with_equal_and_ignores_lower, BATCH_KINDS * 2)
{
    static const int priorities[] = {INT_MIN, -1, 0, 1, INT_MAX};
    int busy_workers = _i / BATCH_KINDS;
    crew_pool *pool = new_pool(1 + busy_workers);
    gate hold = CLOSED_GATE;
    occupy(crew_pool_queue(pool), &hold, busy_workers);
    for (size_t own = 0; own < LENGTH(priorities); own++)
        for (size_t other = 0; other < LENGTH(priorities); other++) {
            intptr_t overtook = items_that_overtook(
                _i % BATCH_KINDS,
                new_queue(pool, (crew_queue_options){.priority = priorities[own]}),
                new_queue(pool, (crew_queue_options){.priority = priorities[other]}));
            if (other == own)
                ck_assert_int_le(overtook, 1);
            else
                ck_assert_int_eq(overtook, other > own ? 0 : ITEMS - CHALLENGE_AT - 1);
        }
    gate_open(&hold);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_batch_takes_turns_with_the_jobs_of_its_own_queue, BATCH_KINDS)
{
    crew_pool *pool = new_pool(1);
    ck_assert_int_eq(items_that_overtook(_i, crew_pool_queue(pool), crew_pool_queue(pool)), 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_caller_that_works_gives_its_permit_to_a_pending_job)
{
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 2, .limit = 1});
    contest work = {.rivals = crew_pool_queue(pool)};
    assert_ok(run_batch(&(batch_call){FOR, work.rivals, ITEMS, challenge, &work}).status);
    assert_outcome(finish(work.rival), CREW_OK, 0, CHALLENGE_AT + 1);
    assert_ok(crew_pool_destroy(pool));
}

static char turns[16];

static void sign(size_t index, void *letter)
{
    (void)index;
    turns[strlen(turns)] = *(char *)letter;
}

TEST_EACH(two_batches_take_turns_item_by_item, BATCH_KINDS * 2)
{
    crew_pool *pool = new_pool(1);
    gate hold = CLOSED_GATE;
    occupy(crew_pool_queue(pool), &hold, 1);
    crew_queue *first = new_queue(pool, (crew_queue_options){0});
    crew_queue *second = _i < BATCH_KINDS ? first : new_queue(pool, (crew_queue_options){0});
    batch_call calls[] = {{_i % BATCH_KINDS, first, 5, sign, "a"},
                          {_i % BATCH_KINDS, second, 3, sign, "b"}};
    caller batchers[2];
    for (int i = 0; i < 2; i++)
        start_paused_batch(&batchers[i], &calls[i]);
    crew_queue_resume(first);
    crew_queue_resume(second);
    gate_open(&hold);
    for (int i = 0; i < 2; i++)
        assert_ok(caller_join(&batchers[i]).status);
    ck_assert_str_eq(turns, "abababaa");
    assert_ok(crew_pool_destroy(pool));
}

/* A batch that would never end, on as many threads as its pool has workers. */
typedef struct marathon {
    crew_pool *pool;
    atomic_int items;
    batch_call call;
    caller batcher;
} marathon;

/* Yields, so that the rest of the test gets a core too. */
static void jog(size_t index, void *an_atomic_int)
{
    count_item(index, an_atomic_int);
    sched_yield();
}

static void start_marathon(marathon *self, int variant)
{
    int workers = 1 + variant / BATCH_KINDS;
    *self = (marathon){.pool = new_pool(workers)};
    crew_queue *queue = new_queue(self->pool, (crew_queue_options){.limit = workers + 1});
    self->call = (batch_call){variant % BATCH_KINDS, queue, SIZE_MAX, jog, &self->items};
    caller_start(&self->batcher, run_batch, &self->call);
    await_that(crew_queue_running(queue) >= (size_t)workers);
}

static void end_marathon(marathon *self)
{
    int so_far = self->items;
    await_that(self->items != so_far);
    crew_queue_cancel_all(self->call.queue);
    assert_status(caller_join(&self->batcher).status, CREW_CANCELLED);
    assert_ok(crew_pool_destroy(self->pool));
}

enum { MARATHONS = BATCH_KINDS * 2 };

TEST_EACH(jobs_from_outside_get_their_turn_during_a_batch, MARATHONS)
{
    marathon race;
    start_marathon(&race, _i);
    crew_queue *queues[] = {race.call.queue, crew_pool_queue(race.pool),
                            new_queue(race.pool, (crew_queue_options){.priority = 1})};
    for (size_t i = 0; i < 10 * LENGTH(queues); i++) {
        crew_future *burst[3];
        for (size_t j = 0; j <= i % 2 * 2; j++)
            burst[j] = submit(queues[i % LENGTH(queues)], return_arg, NULL);
        for (size_t j = 0; j <= i % 2 * 2; j++)
            assert_ok(finish(burst[j]).status);
    }
    end_marathon(&race);
}

TEST_EACH(timers_fire_during_a_batch, MARATHONS)
{
    marathon race;
    start_marathon(&race, _i);
    crew_queue *queues[] = {race.call.queue, crew_pool_queue(race.pool)};
    for (size_t i = 0; i < LENGTH(queues); i++) {
        crew_job_options soon = {.start_at = crew_in_ms(3)};
        assert_ok(finish(submit_with(queues[i], return_arg, NULL, soon)).status);
    }
    end_marathon(&race);
}

TEST_EACH(continuations_and_resumed_queues_get_their_turn_during_a_batch, MARATHONS)
{
    marathon race;
    start_marathon(&race, _i);
    crew_queue *other = crew_pool_queue(race.pool);
    pledge source = new_pledge();
    crew_future *next = then(source.future, other, pass_on, NULL);
    discard(source);
    assert_ok(finish(next).status);
    crew_queue_pause(other);
    crew_future *held = submit(other, return_arg, NULL);
    assert_status(crew_join_until(held, crew_in_ms(1)).status, CREW_TIMEOUT);
    crew_queue_resume(other);
    assert_ok(finish(held).status);
    end_marathon(&race);
}

static crew_result count_running(void *queue)
{
    return crew_ok(as_pointer((intptr_t)crew_queue_running(queue)));
}

TEST_EACH(a_job_that_needs_every_permit_gets_them_during_a_batch, MARATHONS)
{
    marathon race;
    start_marathon(&race, _i);
    crew_job_options heaviest = {.weight = crew_pool_workers(race.pool) + 1};
    assert_outcome(finish(submit_with(race.call.queue, count_running, race.call.queue, heaviest)),
                   CREW_OK, 0, 1);
    end_marathon(&race);
}

TEST_EACH(a_pause_from_outside_stops_every_carrier, MARATHONS)
{
    marathon race;
    start_marathon(&race, _i);
    crew_queue_pause(race.call.queue);
    await_that(crew_queue_running(race.call.queue) == 0);
    int so_far = race.items;
    assert_ok(finish(submit(crew_pool_queue(race.pool), return_arg, NULL)).status);
    ck_assert_int_eq(race.items, so_far);
    crew_queue_resume(race.call.queue);
    end_marathon(&race);
}
