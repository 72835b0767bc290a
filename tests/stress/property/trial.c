/* One trial from start to end. */
#include "trial.h"

#include <stdlib.h>

enum { OPERATIONS_PER_THREAD = 40 };

/* A lasting pool's main queue must be left as it was found. */
static lane *adopt_main_queue(trial *self, venue *at, dice *random, bool pool_lasts)
{
    lane *made = at->main_lane = lane_new(self, at, random);
    if (pool_lasts)
        made->closable = made->resizable = made->rateable = false;
    const crew_pool_options *pool = &at->options;
    crew_queue_options options = {
        .limit = pool->limit, .capacity = pool->capacity, .timing = pool->timing};
    lane_adopt(made, crew_pool_queue(at->pool), &options);
    return made;
}

static void open_lanes(trial *self, dice *random, bool pool_lasts)
{
    lane **shared = self->shared;
    shared[MAIN_LANE] = adopt_main_queue(self, self->venue, random, pool_lasts);
    for (int i = MAIN_LANE + 1; i < LOOP_LANE; i++)
        shared[i] = lane_create(self, random);

    self->side.is_side = true;
    int side_workers = 1 + below(random, 2);
    venue_open(&self->side, random, side_workers, one_in(random, 2));
    shared[SIDE_LANE] = adopt_main_queue(self, &self->side, random, false);

    require_ok(crew_loop_create(&self->loop));
    shared[LOOP_LANE] = lane_new(self, NULL, random);
    lane_adopt(shared[LOOP_LANE], crew_loop_queue(self->loop), &(crew_queue_options){.limit = 1});
    shared[LOOP_LANE]->closable = false; /* the driver's dismissal comes through it */
    for (int i = 0; i < SHARED_LANES; i++) {
        shared[i]->is_shared = true;
        shared[i]->is_leaf = i >= FIRST_LEAF_LANE;
    }
}

static actor outsider(trial *self, dice *random)
{
    return (actor){.trial = self, .dice = fork_dice(random), .reach = ANYTHING};
}

static void *run_actor(void *an_actor)
{
    is_trials_thread = true;
    act(an_actor, OPERATIONS_PER_THREAD);
    return NULL;
}

static void run_actors(trial *self, dice *random, int count)
{
    actor actors[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < count; i++) {
        actors[i] = outsider(self, random);
        threads[i] = start_thread(run_actor, &actors[i]);
    }
    for (int i = 0; i < count; i++)
        join_thread(threads[i]);
}

/* The pools and the loop feed each other, so all must be idle with no job made in between. */
static void finish_in_order(trial *self)
{
    for (long before = 0, now = -1; before != now;) {
        before = tick(self) + 1;
        require_ok(crew_pool_wait_idle(self->venue->pool));
        require_ok(crew_queue_wait_idle(self->shared[LOOP_LANE]->queue));
        require_ok(crew_pool_wait_idle(self->side.pool));
        now = tick(self);
    }
    require_ok(crew_pool_wait_idle(self->venue->pool));
    for (int i = 0; i < SHARED_LANES; i++)
        audit_idle_stats(self->shared[i]);
}

/* Leaves jobs running, pending, paused and deferred for destroy to deal with. */
static void pile_up_work(trial *self, dice *random)
{
    actor last = outsider(self, random);
    lane *left_to_pool = lane_create(self, random);
    if (left_to_pool)
        left_to_pool->is_doomed = true;
    act_briefly(&last, left_to_pool, 20);
    for (int i = 0; i < SHARED_LANES; i++)
        if (self->shared[i]->pausable && one_in(random, 2)) {
            bump(&self->shared[i]->pausers);
            crew_queue_pause(self->shared[i]->queue);
        }
    act_briefly(&last, NULL, 30);
    start_heartbeats(&last, self->shared[below(random, LOOP_LANE)]);
    start_heartbeats(&last, self->shared[LOOP_LANE]);
    start_heartbeats(&last, self->shared[SIDE_LANE]);
}

static void destroy_loop(trial *self)
{
    self->pool_gone = true;
    self->shared[LOOP_LANE]->ending_from_ns = crew_now().ns;
    is_driving = true;
    require_ok(crew_loop_destroy(self->loop));
    is_driving = false;
}

static void count_and_free(trial *self, totals *sum)
{
    sum->trials++;
    for (ticket *next = self->tickets, *spent; (spent = next); free(spent)) {
        next = spent->next;
        sum->ran += spent->runs > 0;
        sum->dropped += spent->accepted_at && spent->runs == 0;
    }
    for (lane *next = self->lanes, *spent; (spent = next); free(spent)) {
        next = spent->next;
        sum->refused += (uint64_t)peek(&spent->counts.most_refused);
    }
    for (party *next = self->parties, *spent; (spent = next); free(spent))
        next = spent->next;
    pthread_mutex_destroy(&self->board_lock);
}

void run_trial(uint64_t seed, int threads, venue *lasting, totals *sum)
{
    dice random = {seed};
    venue own = {0};
    trial self = {.venue = lasting ? lasting : &own, .board_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!lasting) {
        int workers = 1 + below(&random, 5);
        venue_open(&own, &random, workers, one_in(&random, 2));
        self.pool_closable = one_in(&random, 10);
        self.abandoned = one_in(&random, 2);
    }
    self.pool_cancellable = one_in(&random, 4);
    self.has_shares = one_in(&random, 3);
    is_trials_thread = true;
    add(&self.licences, workers_of(&self) - 1);
    open_lanes(&self, &random, lasting != NULL);

    actor driver = outsider(&self, &random);
    pthread_t driver_thread = start_thread(drive_loop, &driver);
    run_actors(&self, &random, threads);
    if (!self.abandoned)
        finish_in_order(&self);
    dismiss_driver(&self, driver_thread);

    if (self.abandoned) {
        pile_up_work(&self, &random);
        if (one_in(&random, 3)) {
            actor last = outsider(&self, &random);
            shut_down_pool(&last);
        }
        venue_close(&own);
        destroy_loop(&self);
        self.calls_are_over = true;
        venue_close(&self.side);
        clear_board(&self);
    } else {
        self.calls_are_over = true;
        clear_board(&self);
        destroy_loop(&self);
        for (int i = MAIN_LANE + 1; i < LOOP_LANE; i++)
            require_ok(crew_queue_destroy(self.shared[i]->queue));
        venue_close(&self.side);
        if (!lasting)
            venue_close(&own);
    }
    venue_check_empty(&own);
    venue_check_empty(&self.side);
    require(peek(&self.promised_values) == 0);
    audit_tickets(&self);
    count_and_free(&self, sum);
}
