#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM_TO_RAISE = 2 };

const char main_queue_name[] = "main";

lane *lane_new(trial *owner, venue *at, dice *random)
{
    lane *self = zeroed(sizeof *self);
    self->trial = owner;
    self->venue = at;
    self->is_loop = !at;
    self->is_leaf = true;
    self->pausable = one_in(random, 2);
    self->closable = one_in(random, 6);
    self->cancellable = one_in(random, 2);
    self->resizable = at && one_in(random, 3);
    self->rateable = at && one_in(random, 6);
    self->next = atomic_exchange_explicit(&owner->lanes, self, memory_order_relaxed);
    return self;
}

void lane_adopt(lane *self, crew_queue *queue, const crew_queue_options *options)
{
    self->queue = queue;
    self->limit = options->limit > 0 ? options->limit : self->venue->options.workers;
    self->limit += self->resizable ? ROOM_TO_RAISE : 0;
    self->may_be_unlimited = options->limit == 0 || self->resizable;
    self->capacity = options->capacity;
    self->capacity += self->resizable && self->capacity > 0 ? ROOM_TO_RAISE : 0;
    self->has_timing = options->timing;
    self->adopted_ns = crew_now().ns;
    require_ok(crew_queue_stats(queue, &self->before));
}

double pick_rate(dice *random) { return one_in(random, 3) ? 0 : 10000 << below(random, 5); }

/* A queue's name is the address of its lane. */
lane *lane_named(const venue *at, const char *name)
{
    if (strcmp(name, main_queue_name) == 0)
        return at->main_lane;
    return (lane *)(uintptr_t)strtoumax(name, NULL, 10);
}

lane *lane_create(trial *owner, dice *random)
{
    lane *self = lane_new(owner, owner->venue, random);
    char name[32];
    snprintf(name, sizeof name, "%" PRIuPTR, (uintptr_t)self);
    crew_queue_options options = {.name = name};
    options.limit = below(random, 5);
    options.priority = one_in(random, 2) ? 0 : below(random, 5) - 2;
    options.timing = one_in(random, 4);
    options.capacity = one_in(random, 2) ? 0 : 1 + (size_t)below(random, 8);
    options.rate = self->rateable ? pick_rate(random) : 0;
    options.burst = self->rateable ? below(random, 4) : 0;
    options.share = owner->has_shares ? below(random, 4) : 0;

    bool was_closed = atomic_load(&owner->pool_closed);
    crew_queue *queue = NULL;
    crew_status status = crew_queue_create(owner->venue->pool, &options, &queue);
    if (status == CREW_CLOSED && atomic_load(&owner->pool_closing))
        return NULL;
    require_ok(status);
    require(!was_closed);
    require(crew_queue_pool(queue) == owner->venue->pool);
    lane_adopt(self, queue, &options);
    return self;
}

bool lane_is_closed(const lane *self)
{
    return atomic_load(&self->closed) ||
           (on_main_pool(self) && atomic_load(&self->trial->pool_closed));
}

bool lane_may_be_closed(const lane *self)
{
    return atomic_load(&self->closing) ||
           (on_main_pool(self) && atomic_load(&self->trial->pool_closing));
}

bool lane_had_cancel_all(const lane *self)
{
    return peek(&self->cancel_alls) > 0 ||
           (on_main_pool(self) && peek(&self->trial->cancel_alls) > 0);
}

int64_t lane_ending_from_ns(const lane *self)
{
    int64_t own_ns = atomic_load(&self->ending_from_ns);
    int64_t pool_ns = self->venue ? atomic_load(&self->venue->ending_from_ns) : 0;
    return !own_ns || (pool_ns && pool_ns < own_ns) ? pool_ns : own_ns;
}

void lane_check_batch_answer(lane *self, crew_status answer, bool was_closed, bool has_run)
{
    lane_note_batch_answer(self, answer, has_run);
    if (answer == CREW_CLOSED)
        require(lane_may_be_closed(self) && !has_run);
    else if (answer == CREW_INVALID)
        require(self->rateable && !has_run);
    else if (answer != CREW_CANCELLED && answer != CREW_FAILED)
        require_ok(answer);
    require(!was_closed || (!has_run && answer != CREW_OK));
}

long lane_enter(lane *self, int weight)
{
    long in_use = add(&self->permits, weight);
    require(in_use <= self->limit);
    if (self->limit == 1)
        require(++self->entries % 2 == 1);
    return in_use;
}

void lane_leave(lane *self, int weight)
{
    if (self->limit == 1)
        require(++self->entries % 2 == 0);
    add(&self->permits, -weight);
}
