#include "operations.h"

void post_job(actor *self)
{
    lane *target = pick_lane(self);
    bool microtask = target->is_loop && one_in(&self->dice, 2);
    ticket *made = ticket_new(self, target, microtask ? MICROTASK : POSTED);
    made->is_owed = microtask && in_loop_job(self);
    if (ticket_post(made, self) && made->is_owed)
        target->microtasks_owed++;
}

void submit_job(actor *self)
{
    ticket *made = random_job(self, pick_lane(self));
    publish(self, ticket_submit(made, self, !one_in(&self->dice, 4)));
}

/* Back to back, so that several wait in the inbox together. */
void submit_burst(actor *self)
{
    lane *target = pick_lane(self);
    for (int left = below(&self->dice, 12); left > 0; left--)
        ticket_submit(ticket_new(self, target, SUBMITTED), self, false);
}

/* So that lines form, with few keys between them. */
void submit_keyed_burst(actor *self)
{
    lane *target = pick_lane(self);
    for (int left = below(&self->dice, 8); left > 0; left--) {
        ticket *made = random_job(self, target);
        ticket_give_key(made, &self->dice);
        publish(self, ticket_submit(made, self, one_in(&self->dice, 2)));
    }
}

void submit_and_wait(actor *self)
{
    enum { JOIN, HELP, TAKE, SETTLE, WAYS };
    int way = below(&self->dice, WAYS);
    actor maker = brief_actor(self, NULL);
    maker.party = way == TAKE ? NULL : self->party; /* a group may be lending the value */
    ticket *made = random_job(&maker, pick_awaitable_lane(self));
    ticket_expect_wait(made, self, way == HELP);
    handle job = ticket_submit(made, self, true);
    if (!job.future)
        return;
    if (way == TAKE) {
        crew_result taken = crew_take(job.future);
        ticket_check_taken(made, taken);
        bool is_copy = made->returned_copy && has_result(made);
        require(crew_join(job.future).value == (is_copy ? taken.value : NULL));
    } else if (way == SETTLE) {
        require_ok(crew_wait_settled(job.future, crew_never()));
        require(crew_is_settled(job.future));
    } else {
        publish(self, (handle){.future = crew_retain(job.future), .ticket = made});
        check_wait(job, way == HELP ? crew_join_helping(job.future) : crew_join(job.future),
                   crew_never());
    }
    crew_release(job.future);
}

bool can_fork(const actor *self)
{
    return in_pool_job(self) && !self->job->lane->pausable && !self->job->lane->rateable;
}

ticket *forked_child(actor *self)
{
    ticket *child = random_job(self, self->job->lane);
    child->options.start_at = crew_never();
    child->options.attempts = child->retries = 0;
    ticket_drop_key(child);
    child->options.weight = 1 + below(&self->dice, weight_of(self->job));
    child->is_forked = child->is_helped = true;
    return child;
}

void fork_and_join(actor *self)
{
    if (!can_fork(self))
        return;
    lane *own = self->job->lane;
    int weight = weight_of(self->job);
    handle children[2];
    for (int i = 0; i < LENGTH(children); i++)
        children[i] = ticket_submit(forked_child(self), self, true);
    publish(self,
            (handle){.future = crew_retain(children[0].future), .ticket = children[0].ticket});
    lane_leave(own, weight);
    for (int i = LENGTH(children) - 1; i >= 0; i--) {
        if (children[i].future)
            check_wait(children[i], crew_join_helping(children[i].future), crew_never());
        crew_release(children[i].future);
    }
    lane_enter(own, weight);
}

static void join_job_behind_self(actor *self)
{
    lane *own = self->job->lane;
    handle behind = ticket_submit(ticket_new(self, own, SUBMITTED), self, true);
    if (!behind.future)
        return;
    crew_status status = crew_join(behind.future).status;
    if (status != CREW_CANCELLED || !(lane_had_cancel_all(own) || peek(&own->cancel_pendings)))
        require_status(status, CREW_DEADLOCK);
    publish(self, behind);
}

/* These are soon reported, so they hold up nobody else for long. */
void provoke_deadlock(actor *self)
{
    if (!self->job)
        return;
    lane *own = self->job->lane;
    require_status(crew_queue_wait_idle(own->queue), CREW_DEADLOCK);
    if (own->is_loop)
        require_status(crew_loop_poll(self->trial->loop), CREW_DEADLOCK);
    else if (one_in(&self->dice, 2))
        require_status(crew_pool_wait_idle(self->trial->venue->pool), CREW_DEADLOCK);
    else
        require_status(crew_pool_shutdown(self->trial->venue->pool, crew_now(), crew_now()),
                       CREW_DEADLOCK);
    if (weight_of(self->job) == own->limit && !own->pausable && !own->may_be_unlimited)
        join_job_behind_self(self);
}
