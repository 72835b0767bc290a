/* The properties that can be judged only once the work is over. */
#include "model.h"

#include <stdlib.h>

static int64_t later_of(int64_t one, int64_t other) { return one > other ? one : other; }

/* Unless it is a continuation, a job became pending between these two times. */
static int64_t pending_from(const ticket *self)
{
    return later_of(self->offered_ns, self->options.start_at.ns);
}

static int64_t pending_by(const ticket *self)
{
    return later_of(self->accepted_ns, self->options.start_at.ns);
}

/* It had to wait for its time. */
static bool is_true_timer(const ticket *self)
{
    return self->kind != CONTINUATION && self->options.start_at.ns > self->accepted_ns;
}

static bool may_end_with_its_queue(const ticket *self)
{
    int64_t ending_ns = lane_ending_from_ns(self->lane);
    if (self->options.repeat_ns)
        return ending_ns || lane_may_be_closed(self->lane);
    return ending_ns && self->runs == 0 &&
           (self->kind == CONTINUATION ||
            (self->options.start_at.ns && pending_by(self) >= ending_ns));
}

/* Any reason but cancel_all, which audit_lane accounts for. That does not count a job which it
 * stopped during a run that would not have been the last. */
static bool had_reason_to_be_dropped(const ticket *self)
{
    return peek(&self->cancels_won) > 0 || self->options.start_by.ns || self->stop_by.ns ||
           (self->runs > 0 && ticket_may_be_stopped(self)) ||
           (on_main_pool(self->lane) && atomic_load(&self->lane->trial->is_shutting_down)) ||
           (self->kind == PUSHED && peek(&self->deliveries) == 0) ||
           (self->party && party_may_be_cancelled(self->party)) || may_end_with_its_queue(self);
}

static void audit_settling(const ticket *self)
{
    int outcomes = 0;
    for (int status = CREW_OK; status <= CREW_EXPIRED; status++)
        outcomes += peek(&self->seen[status]) > 0;
    require(outcomes <= 1);
    require(has_result(self) + peek(&self->cancels_won) <= 1);
    if (is_reported(self))
        require_between(self->runs + (!has_result(self) && !has_failed_round(self)), self->reports,
                        self->runs + !has_result(self));
    if (self->kind == POSTED || self->kind == MICROTASK)
        require(self->runs == 1);
}

static void audit_freeing(const ticket *self)
{
    const crew_job_options *options = &self->options;
    const void *value = has_result(self) ? self->result.value : NULL;
    require(peek(&self->arg.frees) ==
            (value == &self->arg ? options->free_value != NULL : options->free_arg != NULL));
    require(peek(&self->value.frees) == (value == &self->value && options->free_value));
    require(peek(&self->round_value.frees) == (options->free_value ? self->round_values : 0));
}

/* A handle that is released after the pool has gone reports nothing. A group holds one. */
static void audit_failure_report(const ticket *self)
{
    const venue *at = self->lane->venue;
    const party *group = self->party;
    bool is_unread = peek(&self->deliveries) == 0 && at && at->options.on_unread_failure;
    bool has_failed = has_result(self) && self->result.status == CREW_FAILED;
    bool may_have_failed =
        has_failed || (self->result.status == CREW_CANCELLED && has_timeout(self));
    bool is_excused = ((self->has_future || group) && self->lane->trial->abandoned) ||
                      (group && group->had_notice);
    require_between(is_unread && has_failed && !is_excused, peek(&self->unread_reports),
                    is_unread && may_have_failed);

    bool has_listener = at && at->options.on_unread_failure;
    long rounds = has_listener && keeps_going(self) ? self->failed_rounds : 0;
    bool may_be_cut_short = has_listener && has_failed_round(self);
    require_between(rounds - may_be_cut_short, peek(&self->unread_rounds),
                    rounds + (may_be_cut_short && !keeps_going(self)));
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

static bool was_pending_before(const ticket *self, const ticket *other)
{
    bool wins_tie = is_true_timer(other) &&
                    self->options.start_at.ns == other->options.start_at.ns &&
                    self->accepted_ns < other->offered_ns;
    return self->kind != CONTINUATION && !self->options.key &&
           (pending_by(self) < pending_from(other) || wins_tie);
}

static bool started_after_failure(const ticket *self, const ticket *other)
{
    return self->party && self->party == other->party && party_stops_at_failure(self->party) &&
           has_result(other) && other->result.status == CREW_FAILED &&
           other->last_alive_at < self->started_at;
}

static bool overtook_within_key(const ticket *self, const ticket *other)
{
    return self->options.key && other->options.key && self->key == other->key && self->runs > 0 &&
           other->runs > 0 && other->accepted_at < self->offered_at &&
           self->started_at < other->last_alive_at;
}

/* A job that was pending before `self` gets its permits first. If it has yet to begin
 * when `self` does, it must be holding them, and all those must fit within the limit. */
static void audit_against_others(const ticket *self, const ticket *const *others, size_t count)
{
    const lane *own = self->lane;
    size_t in_flight = 0;
    int permits_in_order = weight_of(self);
    for (size_t i = 0; i < count; i++) {
        const ticket *other = others[i];
        in_flight += holds_room_at(other, self->accepted_at);
        if (was_pending_before(other, self) && other->started_at > self->started_at)
            permits_in_order += weight_of(other);
        require(!overtook_within_key(self, other));
        require(own->limit > 1 || !started_after_failure(self, other));
    }
    require(self->capacity == 0 || in_flight <= self->capacity);
    if (self->runs > 0 && keeps_its_turn(self))
        require(permits_in_order <= own->limit);
}

/* The bounds on what a pool's cancel_all calls can have dropped. */
typedef struct leftovers {
    long least, most;
} leftovers;

static void audit_lane(const lane *self, leftovers *for_pool)
{
    const ticket **accepted =
        zeroed(((size_t)peek(&self->counts.most_accepted) + 1) * sizeof *accepted);
    size_t count = 0;
    for (const ticket *next = self->trial->tickets; next; next = next->next)
        if (next->lane == self && next->accepted_at)
            accepted[count++] = next;
    long never_ran = 0;
    long unexplained = 0;
    for (size_t i = 0; i < count; i++) {
        audit_against_others(accepted[i], accepted, count);
        never_ran += !has_result(accepted[i]) && peek(&accepted[i]->cancels_won) == 0;
        unexplained += !has_result(accepted[i]) && !had_reason_to_be_dropped(accepted[i]);
    }
    long cancelled_by_all = peek(&self->cancelled_by_all);
    long least = unexplained > cancelled_by_all ? unexplained - cancelled_by_all : 0;
    long most = never_ran + peek(&self->counts.most_carriers) - cancelled_by_all;
    require(most >= 0 && (least == 0 || on_main_pool(self)));
    if (on_main_pool(self)) {
        for_pool->least += least;
        for_pool->most += most;
    }
    free(accepted);
}

void audit_tickets(const trial *self)
{
    for (const ticket *next = self->tickets; next; next = next->next) {
        audit_parcel(next);
        if (next->accepted_at) {
            audit_settling(next);
            audit_freeing(next);
            audit_failure_report(next);
        } else {
            require(next->runs == 0 && peek(&next->arg.frees) == 0);
        }
    }
    leftovers for_pool = {0};
    for (const lane *next = self->lanes; next; next = next->next)
        audit_lane(next, &for_pool);
    require_between(for_pool.least, peek(&self->cancelled_by_all), for_pool.most);
}
