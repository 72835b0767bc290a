/* Maps, fors, splits, teams, groups and joins, nested at random across a few narrow queues.
 *
 * Such work often deadlocks by its own fault. Each such cycle must end in CREW_DEADLOCK for a
 * nested call, so a hang is a failure. NESTING_SEED=n repeats a run's choices, though not its
 * schedule. */
#include "scenes.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RUN_MS = 2000,
    QUEUES = 3,
    DRIVERS = 3,
    CALLS_PER_DRIVER = 12,
    MOST_WORKERS = 4,
    MOST_LIMIT = 4,
    MOST_PARTS = 4, /* items, ranges or members of one call */
    DEEPEST = 5,
    BRIEF_NS = 300 * 1000,
};

static uint32_t seed;

/* Unlike ck_assert, this takes no lock while it holds, which would hide races. */
#define require(condition)                                                                         \
    ((condition) ? (void)0 : ck_abort_msg("%s, with NESTING_SEED=%" PRIu32, #condition, seed))

/* One round's pool. */
static struct {
    int workers;
    crew_queue *queues[QUEUES];
    atomic_int accepted, freed;
    atomic_int drivers_left;
    atomic_bool is_ending; /* a job may outlive a wait that gave up, and run during the destroy */
} world;

/* ---- Choices ---- */

/* All that some work will choose, and how much deeper it may nest. It fits in a job's argument,
 * because a job may outlive the call that submitted it. */
typedef struct plan {
    unsigned dice;
    int depth;
} plan;

static int roll(plan *self, int sides) { return rand_r(&self->dice) % sides; }
static bool one_in(plan *self, int sides) { return roll(self, sides) == 0; }
static crew_queue *some_queue(plan *self) { return world.queues[roll(self, QUEUES)]; }
static crew_deadline soon(plan *self) { return crew_in_ns(roll(self, BRIEF_NS)); }

static void *pack(plan *from, int depth)
{
    return as_pointer((intptr_t)roll(from, INT_MAX / (DEEPEST + 1)) * (DEEPEST + 1) + depth);
}

static plan unpack(const void *packed)
{
    return (plan){(unsigned)(as_number(packed) / (DEEPEST + 1)),
                  (int)(as_number(packed) % (DEEPEST + 1))};
}

/* A job that returned its argument would skip its free_arg. */
static void *value_of(const void *packed) { return as_pointer(~as_number(packed)); }

static void *plan_for_a_part(plan *self)
{
    return pack(self, self->depth > 1 ? self->depth - 1 - roll(self, 2) : 0);
}

/* ---- The parts of a call that waits for all of them ---- */

static crew_result nest(void *packed);

typedef struct parts {
    int count;
    int limit; /* on how many run at once, or 0 */
    void *plans[MOST_PARTS];
    atomic_int runs[MOST_PARTS];
    atomic_int running;
    atomic_bool slot_is_taken[MOST_WORKERS];
    pthread_barrier_t meeting;
} parts;

static void init_parts(parts *self, plan *from, int count, int limit)
{
    *self = (parts){.count = count, .limit = limit};
    for (int i = 0; i < count; i++)
        self->plans[i] = plan_for_a_part(from);
}

static crew_result run_part(size_t index, void *some_parts)
{
    parts *self = some_parts;
    require(index < (size_t)self->count);
    require(self->runs[index]++ == 0);
    int running = ++self->running;
    require(self->limit == 0 || running <= self->limit);
    crew_result result = nest(self->plans[index]);
    self->running--;
    return result;
}

/* For after the call. */
static int parts_run(parts *self)
{
    require(self->running == 0);
    int count = 0;
    for (int i = 0; i < self->count; i++)
        count += self->runs[i];
    return count;
}

static void run_range(size_t begin, size_t end, int slot, void *some_parts)
{
    parts *self = some_parts;
    require(slot >= 0 && slot < world.workers && (self->limit == 0 || slot < self->limit));
    require(!atomic_exchange(&self->slot_is_taken[slot], true));
    for (size_t index = begin; index < end; index++)
        run_part(index, self);
    self->slot_is_taken[slot] = false;
}

static void run_first_half(void *some_parts) { run_part(0, some_parts); }
static void run_second_half(void *some_parts) { run_part(1, some_parts); }

static void run_member(int rank, int size, void *some_parts)
{
    parts *self = some_parts;
    require(size == self->count);
    pthread_barrier_wait(&self->meeting);
    run_part((size_t)rank, self);
}

static crew_status call_map(plan *self)
{
    parts items;
    int count = roll(self, MOST_PARTS);
    init_parts(&items, self, count, roll(self, 3));
    crew_map_options options = {.limit = items.limit, .keep_going = one_in(self, 2)};
    options.flags = one_in(self, 2) ? CREW_CANCEL_WITH_CALLER : 0;
    crew_status status =
        crew_map(some_queue(self), (size_t)count, run_part, &items, &options, NULL).status;
    require(parts_run(&items) == count || status != CREW_OK);
    return status;
}

static crew_status call_for(plan *self)
{
    parts ranges;
    int count = roll(self, MOST_PARTS + 1);
    init_parts(&ranges, self, count, roll(self, 3));
    crew_for_options options = {.limit = ranges.limit,
                                .flags = one_in(self, 2) ? CREW_CANCEL_WITH_CALLER : 0};
    crew_status status =
        crew_for_with(some_queue(self), (size_t)count, run_range, &ranges, &options);
    require(parts_run(&ranges) == count || status != CREW_OK);
    return status;
}

static crew_status call_both(plan *self)
{
    parts halves;
    init_parts(&halves, self, 2, 0);
    crew_queue *queue = one_in(self, 2) ? some_queue(self) : NULL;
    crew_status status = crew_both(queue, run_first_half, &halves, run_second_half, &halves);
    require(parts_run(&halves) == (status == CREW_OK ? 2 : 0));
    return status;
}

static crew_status call_together(plan *self)
{
    parts members;
    int size = 1 + roll(self, 3);
    init_parts(&members, self, size, 0);
    require(pthread_barrier_init(&members.meeting, NULL, (unsigned)size) == 0);
    crew_deadline gather_by = one_in(self, 4) ? soon(self) : crew_never();
    crew_status status =
        crew_together_until(some_queue(self), size, run_member, &members, gather_by);
    require(parts_run(&members) == (status == CREW_OK ? size : 0));
    pthread_barrier_destroy(&members.meeting);
    return status;
}

/* ---- Jobs ---- */

static void count_freed(void *packed)
{
    (void)packed;
    world.freed++;
}

static crew_result nest_after(crew_result source, void *packed)
{
    (void)source;
    return nest(packed);
}

/* A continuation if it has a source. NULL if it was refused. */
static crew_future *start_job(plan *self, void *packed, crew_group *group, crew_future *source)
{
    crew_job_options options = {.group = group, .free_arg = count_freed};
    options.weight = one_in(self, 6) ? 2 : 1;
    if (one_in(self, 8))
        options.start_at = soon(self);
    if (one_in(self, 8))
        options.stop_by = soon(self);
    if (one_in(self, 4) && !source && !options.start_at.ns) {
        options.key = &"ab"[roll(self, 2)];
        options.key_size = 1;
    }
    options.attempts = one_in(self, 3) ? 2 : 1;
    options.run_for_ns = one_in(self, 8) ? 1 + roll(self, BRIEF_NS) : 0;
    crew_queue *queue = some_queue(self);
    crew_future *future = NULL;
    crew_status status = source ? crew_then(source, queue, nest_after, packed, &options, &future)
                                : crew_submit_with(queue, nest, packed, &options, &future);
    require(status == CREW_OK || (status == CREW_CANCELLED && group) ||
            (status == CREW_INVALID && options.weight > 1) ||
            (status == CREW_CLOSED && options.start_at.ns && world.is_ending));
    world.accepted += status == CREW_OK;
    return future;
}

static crew_status wait_somehow(plan *self, crew_group *group)
{
    switch (roll(self, 3)) {
    case 0: return crew_group_wait(group).status;
    case 1: return crew_group_wait_helping(group).status;
    default: crew_group_finish(group); return crew_group_wait_until(group, crew_now()).status;
    }
}

static crew_status call_group(plan *self)
{
    crew_group_options options = {.flags = one_in(self, 2) ? CREW_CANCEL_WITH_CALLER : 0};
    options.flags |= one_in(self, 2) ? CREW_KEEP_GOING : 0;
    crew_group *group = NULL;
    require(crew_group_create(&options, &group) == CREW_OK);
    crew_future *jobs[MOST_PARTS] = {0};
    int count = roll(self, MOST_PARTS + 1);
    for (int i = 0; i < count; i++) {
        crew_future *source = i > 0 && one_in(self, 4) ? jobs[i - 1] : NULL;
        jobs[i] = start_job(self, plan_for_a_part(self), group, source);
    }
    if (one_in(self, 6))
        crew_group_cancel(group);
    crew_status status = wait_somehow(self, group);
    for (int i = 0; i < count; i++) {
        require(!jobs[i] || status == CREW_DEADLOCK || crew_is_settled(jobs[i]));
        require(!jobs[i] || status != CREW_OK || crew_join(jobs[i]).status == CREW_OK);
        crew_release(jobs[i]);
    }
    crew_group_release(group);
    return status;
}

static crew_status call_submit_and_join(plan *self)
{
    void *packed = plan_for_a_part(self);
    crew_future *job = start_job(self, packed, NULL, NULL);
    if (!job)
        return CREW_INVALID;
    if (one_in(self, 6))
        crew_cancel(job);
    crew_result result = one_in(self, 2) ? crew_join(job) : crew_join_helping(job);
    require(result.status != CREW_OK || result.value == value_of(packed));
    crew_release(job);
    return result.status;
}

/* ---- Nesting ---- */

static struct call {
    crew_status (*make)(plan *);
    crew_status others[3]; /* that it may give, besides CREW_OK, CREW_CANCELLED and CREW_DEADLOCK */
    atomic_int successes;
} calls[] = {
    {call_map, {CREW_FAILED}, 0},
    {call_for, {CREW_OK}, 0},
    {call_both, {CREW_OK}, 0},
    {call_together, {CREW_INVALID, CREW_TIMEOUT}, 0},
    {call_group, {CREW_FAILED, CREW_EXPIRED}, 0},
    {call_submit_and_join, {CREW_FAILED, CREW_EXPIRED, CREW_INVALID}, 0},
};

static atomic_int deadlocks;

static bool may_give(const struct call *call, crew_status status)
{
    for (size_t i = 0; i < LENGTH(call->others); i++)
        if (status == call->others[i])
            return true;
    return status == CREW_OK || status == CREW_CANCELLED || status == CREW_DEADLOCK;
}

/* Nothing waits for a driver between its calls. Only a team holds anything before it starts, so
 * only that can be part of a cycle. */
static void make_some_call(plan *self, bool is_drivers)
{
    struct call *call = &calls[roll(self, LENGTH(calls))];
    crew_status status = call->make(self);
    require(may_give(call, status));
    require(status != CREW_DEADLOCK || !is_drivers || call->make == call_together);
    call->successes += status == CREW_OK;
    deadlocks += status == CREW_DEADLOCK;
}

static crew_result nest(void *packed)
{
    plan own = unpack(packed);
    if (own.depth > 0)
        make_some_call(&own, false);
    else if (one_in(&own, 10))
        sched_yield();
    return one_in(&own, 15) ? crew_retry(1, soon(&own)) : crew_ok(value_of(packed));
}

static crew_result drive(void *packed)
{
    plan own = unpack(packed);
    for (int i = 0; i < CALLS_PER_DRIVER; i++) {
        own.depth = 2 + roll(&own, DEEPEST - 1);
        make_some_call(&own, true);
    }
    world.drivers_left--;
    return crew_ok(NULL);
}

static void change_some_queue(plan *self)
{
    crew_queue *queue = some_queue(self);
    if (one_in(self, 4)) {
        crew_queue_pause(queue);
        crew_sleep_until(soon(self));
        crew_queue_resume(queue);
    } else if (one_in(self, 3)) {
        crew_queue_cancel_all(queue);
    } else {
        require(crew_queue_set_limit(queue, roll(self, MOST_LIMIT + 1)) == CREW_OK);
    }
    crew_sleep_until(soon(self));
}

static crew_pool *begin_world(plan *self, counting_allocator *memory)
{
    world.workers = 1 + roll(self, MOST_WORKERS);
    crew_pool *pool =
        new_pool_with((crew_pool_options){.workers = world.workers,
                                          .never_spin = one_in(self, 2),
                                          .callers_help = one_in(self, 3),
                                          .allocator = counting_allocator_init(memory)});
    for (int i = 0; i < QUEUES; i++) {
        crew_queue_options options = {.limit = one_in(self, 3) ? 0 : 1 + roll(self, MOST_LIMIT)};
        options.priority = roll(self, 2);
        options.share = one_in(self, 4) ? 2 : 0;
        options.timing = one_in(self, 2);
        world.queues[i] = new_queue(pool, options);
    }
    world.drivers_left = DRIVERS;
    world.is_ending = false;
    return pool;
}

/* Only every other round changes its queues, because a change can end a hang by chance. */
static void run_round(plan *self, bool changes_queues)
{
    counting_allocator memory;
    crew_pool *pool = begin_world(self, &memory);
    caller drivers[DRIVERS];
    for (int i = 0; i < DRIVERS; i++)
        caller_start(&drivers[i], drive, pack(self, 0));
    plan changes = unpack(pack(self, 0));
    while (changes_queues && world.drivers_left > 0)
        change_some_queue(&changes);
    for (int i = 0; i < DRIVERS; i++)
        caller_join(&drivers[i]);
    world.is_ending = true;
    require(crew_pool_destroy(pool) == CREW_OK);
    require(world.freed == world.accepted);
    require(memory.live_blocks == 0);
}

static bool every_outcome_was_seen(void)
{
    for (size_t i = 0; i < LENGTH(calls); i++)
        if (calls[i].successes == 0)
            return false;
    return deadlocks > 0;
}

TEST(calls_that_nest_at_random_all_return_and_keep_their_promises)
{
    const char *given = getenv("NESTING_SEED");
    seed = given ? (uint32_t)strtoul(given, NULL, 10) : (uint32_t)crew_now().ns;
    printf("NESTING_SEED=%" PRIu32 "\n", seed); /* a hang or a crash could not print it */
    fflush(stdout);
    plan rounds = {.dice = seed};
    crew_deadline end = crew_in_ms(RUN_MS);
    int count = 0;
    while (crew_now().ns < end.ns || !every_outcome_was_seen())
        run_round(&rounds, count++ % 2);
    printf("%d rounds, %d jobs, %d deadlocks reported\n", count, world.accepted, deadlocks);
}
