/* What may become of an accepted job, given the calls that have been made so far. */
#include "model.h"

static bool may_be_cancelled(const ticket *self)
{
    const lane *own = self->lane;
    return lane_had_cancel_all(own) || self->kind == PUSHED || peek(&self->cancels_tried) > 0 ||
           (self->party && party_may_be_cancelled(self->party)) ||
           (self->options.repeat_ns && (lane_may_be_closed(own) || lane_ending_from_ns(own)));
}

bool ticket_may_be_stopped(const ticket *self)
{
    return may_be_cancelled(self) || has_timed_out(self);
}

static void check_own_result(const ticket *self, crew_result result)
{
    require(result.value == self->result.value);
    if (self->result.status == CREW_CANCELLED && result.status == CREW_FAILED) {
        require(result.error == CREW_TIMEOUT && crew_timed_out(result) && has_timed_out(self));
        return;
    }
    require_status(result.status, self->result.status);
    require(result.error == self->result.error);
    require(result.status != CREW_CANCELLED || may_be_cancelled(self));
}

static void check_dropped(const ticket *self, crew_result result)
{
    const crew_job_options *options = &self->options;
    require(!result.value);
    if (result.status == CREW_EXPIRED) {
        require((options->start_by.ns && has_passed(options->start_by) && self->runs == 0) ||
                is_overdue(self));
        return;
    }
    bool may_be_deferred = (self->kind == CONTINUATION || options->start_at.ns) && self->runs == 0;
    require_status(result.status, CREW_CANCELLED);
    require(may_be_cancelled(self) || peek(&self->lane->cancel_pendings) > 0 ||
            (may_be_deferred && lane_ending_from_ns(self->lane)));
}

void ticket_check_result(ticket *self, crew_result result)
{
    require(result.status <= CREW_EXPIRED);
    if (bump(&self->seen[result.status]) == 1)
        bump(&self->lane->counts.seen[result.status]);
    bump(&self->deliveries);
    bool is_cut_short = has_failed_round(self) && result.status == CREW_FAILED;
    require(!is_cut_short || may_be_cancelled(self) || is_overdue(self));
    if (has_result(self) || is_cut_short)
        check_own_result(self, result);
    else
        check_dropped(self, result);

    const cell *value = result.value;
    if (value && value != &value->owner->round_value)
        require(peek(&value->frees) == 0);
    if (self->options.free_arg && value != &self->arg)
        require(peek(&self->arg.frees) == 1);
    if (is_reported(self))
        require(self->reports > 0 && is_same_outcome(self->reported, result));
    bool is_failure = result.status == CREW_FAILED || result.status == CREW_EXPIRED;
    if (is_failure && self->party && party_stops_at_failure(self->party))
        atomic_store(&self->party->is_cancelled, true);
}

void ticket_check_taken(ticket *self, crew_result result)
{
    ticket_check_result(self, result);
    if (result.value && self->options.free_value)
        free_value(result.value);
}
