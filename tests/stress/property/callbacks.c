/* free_arg, free_value and on_unread_failure. They count their calls, and make calls of their own,
 * also while a destroy, detach, close or cancel is what runs them. */
#include "model.h"

_Thread_local bool is_trials_thread;
_Thread_local cancel_call cancel_in_progress;

/* A ticket's own dice belong to its job, and these callbacks may overlap each other. */
static actor callback_actor(const ticket *self, uint64_t salt)
{
    return (actor){.trial = self->lane->trial,
                   .dice = {self->seed + salt},
                   .depth = self->depth,
                   .is_callback = true};
}

/* The job has settled, so its queue may be gone, and only the shared ones are safe to use. */
static void make_calls_after_settling(const ticket *self, uint64_t salt)
{
    actor inside = callback_actor(self, salt);
    if (is_trials_thread && !inside.trial->calls_are_over && one_in(&inside.dice, 8))
        act(&inside, 1 + below(&inside.dice, 2));
}

/* An untimed wait must not hold up other jobs that the same call has dropped. So it is made only
 * after the job's own run, or inside a crew_cancel of this job alone. */
static void make_calls_before_settling(ticket *self)
{
    actor inside = callback_actor(self, 0);
    bool pool_may_end = self->lane->is_loop && !is_trials_thread && !is_driving;
    if (pool_may_end || !one_in(&inside.dice, 4))
        return;
    inside.focus = self->lane;
    inside.party = party_for_children(self);
    if (one_in(&inside.dice, 4))
        require_status(crew_queue_wait_idle(self->lane->queue), CREW_DEADLOCK);
    if (has_result(self)) {
        act_for(self, &inside);
        return;
    }
    if (cancel_in_progress.target == self && cancel_in_progress.reach >= LEAF_WORK &&
        may_get_licence(self))
        inside.reach = LEAF_WORK;
    act(&inside, 1 + below(&inside.dice, 3));
}

void free_value(void *value)
{
    cell *freed = value;
    long frees = bump(&freed->frees);
    if (freed == &freed->owner->round_value)
        return; /* the audit counts these */
    require(frees == 1);
    make_calls_after_settling(freed->owner, 1);
    if (freed->owner->owes_value)
        add(&freed->owner->party->values_owed, -1);
}

void free_arg(void *arg)
{
    ticket *self = unpack(arg);
    self->last_alive_at = tick(self->lane->trial);
    make_calls_before_settling(self);
    require(bump(&self->arg.frees) == 1);
    if (self->party)
        bump(&self->party->ended);
}

void note_unread_failure(crew_result result, void *context)
{
    (void)context;
    require_status(result.status, CREW_FAILED);
    const cell *value = result.value;
    if (value == &value->owner->round_value) {
        bump(&value->owner->unread_rounds);
        return;
    }
    require(peek(&value->frees) == 0);
    bump(&value->owner->unread_reports);
    make_calls_after_settling(value->owner, 2);
}
