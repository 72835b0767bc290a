/* What the test knows of a group, and what a wait for it may then return. */
#include "model.h"

party *party_create(actor *maker, crew_group_options options)
{
    party *self = zeroed(sizeof *self);
    self->options = options;
    self->caller = options.flags & CREW_CANCEL_WITH_CALLER ? maker->job : NULL;
    bool starts_cancelled = self->caller && crew_cancel_requested();
    require_ok(crew_group_create(&options, &self->group));
    require(!starts_cancelled || crew_group_is_cancelled(self->group));
    self->next = atomic_exchange_explicit(&maker->trial->parties, self, memory_order_relaxed);
    return self;
}

/* Its free_arg is how the test counts it as over. */
void party_enrol(party *self, ticket *member)
{
    member->party = self;
    member->options.group = self->group;
    member->options.free_arg = free_arg;
    if (member->plan == RETURN_ARG)
        member->plan = RETURN_VALUE;
}

party *party_for_children(const ticket *parent)
{
    return parent->party && !parent->party->is_sealed ? parent->party : NULL;
}

bool party_stops_at_failure(const party *self) { return !(self->options.flags & CREW_KEEP_GOING); }

bool party_may_be_cancelled(const party *self)
{
    return peek(&self->cancels_tried) > 0 ||
           (party_stops_at_failure(self) &&
            peek(&self->failed) + peek(&self->may_fail) + peek(&self->may_expire) > 0) ||
           (self->caller && ticket_may_be_stopped(self->caller));
}

void party_cancel(party *self)
{
    bump(&self->cancels_tried);
    crew_group_cancel(self->group);
    require(crew_group_is_cancelled(self->group));
    atomic_store(&self->is_cancelled, true);
    atomic_store(&self->was_asked, true);
}

bool party_check_wait(party *self, crew_result result, crew_deadline deadline)
{
    if (result.status == CREW_TIMEOUT) {
        require(deadline.ns && has_passed(deadline));
        return false;
    }
    long accepted = peek(&self->accepted);
    bool all_succeeded = peek(&self->succeeded) == accepted;
    bool is_failure = result.status == CREW_FAILED || result.status == CREW_EXPIRED;
    if (result.status == CREW_FAILED) {
        const cell *value = result.value;
        require(value && value->owner->party == self);
        ticket_check_result(value->owner, result);
    } else if (result.status == CREW_EXPIRED) {
        require(peek(&self->may_expire) > 0 && !all_succeeded);
    } else if (result.status == CREW_CANCELLED) {
        require(peek(&self->failed) == 0);
        require(!all_succeeded || crew_group_is_cancelled(self->group));
    } else {
        require_ok(result.status);
        require(all_succeeded && !atomic_load(&self->is_cancelled));
    }
    require(peek(&self->ended) == accepted && peek(&self->values_owed) == 0);
    if (crew_group_is_cancelled(self->group))
        require(party_may_be_cancelled(self));
    else
        require(!is_failure || !party_stops_at_failure(self));
    return true;
}
