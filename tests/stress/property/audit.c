/* The properties that can be judged only once the work is over. */
#include "model.h"

#include <stdlib.h>

static bool is_within(uint64_t count, long least, long slack)
{
    return count >= (uint64_t)least && count <= (uint64_t)least + (uint64_t)slack;
}

/* A batch adds between one job and one for each thread that can carry it. */
void audit_idle_stats(const lane *self)
{
    crew_stats now = lane_stats(self);
    const crew_stats *before = &self->before;
    long accepted = peek(&self->accepted);
    long succeeded = peek(&self->returned[CREW_OK]);
    long failed = peek(&self->returned[CREW_FAILED]);
    long batches = peek(&self->batches);
    long carriers = batches * (workers_of(self->trial) + 1);
    uint64_t unfinished = now.cancelled + now.expired - before->cancelled - before->expired;

    require(now.deferred == 0 && now.pending == 0 && now.running == 0);
    require(now.oldest_wait_ns == 0);
    require(is_within(now.accepted - before->accepted, accepted + batches, carriers - batches));
    require(is_within(now.succeeded - before->succeeded, succeeded, carriers));
    require(is_within(now.failed - before->failed, failed, 0));
    require(is_within(unfinished, accepted - succeeded - failed, self->cancellable ? carriers : 0));
    require(
        is_within(now.refused - before->refused, peek(&self->refused), peek(&self->maybe_refused)));
}

static bool is_deferred(const ticket *self)
{
    return self->kind == CONTINUATION || self->options.start_at.ns;
}

static bool had_reason_not_to_run(const ticket *self)
{
    const lane *own = self->lane;
    if (self->kind == POSTED || self->kind == MICROTASK)
        return false;
    return peek(&self->cancels_won) > 0 || own->cancellable || self->options.start_by.ns ||
           (self->kind == PUSHED && peek(&self->deliveries) == 0) ||
           (is_deferred(self) && (own->is_doomed || own->trial->abandoned));
}

static void audit_settling(const ticket *self)
{
    int outcomes = 0;
    for (int status = CREW_OK; status <= CREW_EXPIRED; status++)
        outcomes += peek(&self->seen[status]) > 0;
    require(outcomes <= 1);
    require(self->runs + peek(&self->cancels_won) <= 1);
    require(self->runs == 1 || had_reason_not_to_run(self));
}

static void audit_freeing(const ticket *self)
{
    const crew_job_options *options = &self->options;
    const void *value = self->result.value;
    require(peek(&self->arg.frees) ==
            (value == &self->arg ? options->free_value != NULL : options->free_arg != NULL));
    require(peek(&self->value.frees) == (value == &self->value && options->free_value));
}

/* A handle that is released after the pool has gone reports nothing. */
static void audit_failure_report(const ticket *self)
{
    const trial *owner = self->lane->trial;
    long reports = peek(&self->unread_reports);
    bool is_due = self->result.status == CREW_FAILED && peek(&self->deliveries) == 0 &&
                  !self->lane->is_loop && owner->venue->options.on_unread_failure;
    require(reports == is_due || (reports == 0 && self->has_future && owner->abandoned));
}

static bool holds_room_at(const ticket *self, long time)
{
    return self->kind != CONTINUATION && self->accepted_at <= time && time < self->last_alive_at;
}

static bool keeps_its_turn(const ticket *self)
{
    return !self->is_helped && self->kind != MICROTASK &&
           !(self->kind == CONTINUATION && self->lane->is_loop);
}

/* A job that was pending before `self` was offered gets its permits first. If it has yet to begin
 * when `self` does, it must be holding them, and all those must fit within the limit. */
static void audit_against_others(const ticket *self, const ticket *const *others, size_t count)
{
    const lane *own = self->lane;
    size_t in_flight = 0;
    int permits_in_order = weight_of(self);
    for (size_t i = 0; i < count; i++) {
        const ticket *other = others[i];
        in_flight += holds_room_at(other, self->accepted_at);
        if (!is_deferred(other) && other->accepted_at < self->offered_at &&
            other->started_at > self->started_at)
            permits_in_order += weight_of(other);
    }
    require(own->capacity == 0 || in_flight <= own->capacity);
    if (self->runs > 0 && keeps_its_turn(self))
        require(permits_in_order <= own->limit);
}

static void audit_lane(const lane *self)
{
    const ticket **accepted = zeroed(((size_t)peek(&self->accepted) + 1) * sizeof *accepted);
    size_t count = 0;
    for (const ticket *next = self->trial->tickets; next; next = next->next)
        if (next->lane == self && next->accepted_at)
            accepted[count++] = next;
    for (size_t i = 0; i < count; i++)
        audit_against_others(accepted[i], accepted, count);
    free(accepted);
}

void audit_tickets(const trial *self)
{
    for (const ticket *next = self->tickets; next; next = next->next) {
        if (next->accepted_at) {
            audit_settling(next);
            audit_freeing(next);
            audit_failure_report(next);
        } else {
            require(next->runs == 0 && peek(&next->arg.frees) == 0);
        }
    }
    for (const lane *next = self->lanes; next; next = next->next)
        audit_lane(next);
}
