#include "operations.h"

void read_stats(actor *self)
{
    lane *target = pick_lane(self);
    crew_stats first = lane_stats(target);
    long started = peek(&target->counts.started);
    size_t running = crew_queue_running(target->queue);
    long pending = (long)crew_queue_pending(target->queue);
    crew_stats second = lane_stats(target);
    require(running <= (size_t)target->limit);
    require(running > 0 || !self->job || self->job->lane != target);
    require(pending <=
            peek(&target->counts.most_accepted) + peek(&target->counts.most_carriers) - started);
    require(first.accepted <= second.accepted && first.refused <= second.refused);
    require(first.succeeded <= second.succeeded && first.failed <= second.failed);
    require(first.cancelled <= second.cancelled && first.expired <= second.expired);
}

/* A job that nobody else can cancel singly, to show what the queue is doing. */
static handle submit_probe(actor *self, lane *target)
{
    actor brief = brief_actor(self, target);
    return ticket_submit(ticket_new(self, target, SUBMITTED), &brief, true);
}

/* Not from a job or callback, which could be running within a destroy, and that ignores pause. */
void pause_queue(actor *self)
{
    lane *target = pick_lane(self);
    if (!target->pausable || !is_outsider(self))
        return;
    if (bump(&target->pausers) == 1) {
        crew_queue_pause(target->queue);
        handle probe = submit_probe(self, target);
        act_briefly(self, target, 6);
        if (probe.future && crew_is_settled(probe.future))
            require(probe.ticket->runs == 0 || atomic_load(&self->trial->is_shutting_down));
        crew_queue_resume(target->queue);
        publish(self, probe);
    }
    add(&target->pausers, -1);
}

static void close_lane(lane *target)
{
    atomic_store(&target->closing, true);
    crew_queue_close(target->queue);
    atomic_store(&target->closed, true);
}

/* Distant timers and endless jobs may keep the pool busy, so there is always a time limit. */
void shut_down_pool(actor *self)
{
    trial *owner = self->trial;
    crew_pool *pool = owner->venue->pool;
    actor brief = brief_actor(self, NULL);
    handle probe = submit_probe(&brief, owner->shared[MAIN_LANE]);
    atomic_store(&owner->is_shutting_down, true);
    atomic_store(&owner->pool_closing, true);
    bump(&owner->cancel_alls);
    crew_deadline finish_by = soon(&self->dice);
    crew_deadline give_up_by = pick_deadline(self, ANYTHING);
    crew_status status = crew_pool_shutdown(pool, finish_by, give_up_by);
    if (status == CREW_TIMEOUT) {
        require(give_up_by.ns && has_passed(give_up_by));
    } else {
        require(status == CREW_OK || status == CREW_CANCELLED);
        require(status == CREW_OK || has_passed(finish_by) ||
                (give_up_by.ns && has_passed(give_up_by)));
        require(!probe.future || crew_is_settled(probe.future));
    }
    if (status != CREW_OK)
        atomic_store(&owner->pool_closed, true);
    require(!submit_probe(&brief, owner->shared[MAIN_LANE]).future);
    publish(self, probe);
}

void close_queue(actor *self)
{
    trial *owner = self->trial;
    lane *target = pick_lane(self);
    if (target->closable) {
        close_lane(target);
    } else if (owner->pool_closable && is_outsider(self) && one_in(&self->dice, 2)) {
        shut_down_pool(self);
    } else if (owner->pool_closable && can_use_pool(self)) {
        atomic_store(&owner->pool_closing, true);
        crew_pool_close(owner->venue->pool);
        atomic_store(&owner->pool_closed, true);
    }
}

void cancel_lane(lane *target)
{
    uint64_t before = lane_stats(target).cancelled;
    bump(&target->cancel_alls);
    size_t count = crew_queue_cancel_all(target->queue);
    add(&target->cancelled_by_all, (long)count);
    require(lane_stats(target).cancelled >= before + count);
}

void cancel_queue(actor *self)
{
    lane *target = pick_lane(self);
    if (target->cancellable)
        cancel_lane(target);
}

/* It is counted apart, since it may neither ask a job to stop nor end a batch. */
void cancel_pending(actor *self)
{
    lane *target = pick_lane(self);
    if (!target->cancellable)
        return;
    uint64_t before = lane_stats(target).cancelled;
    bump(&target->cancel_pendings);
    size_t count = crew_queue_cancel_pending(target->queue);
    add(&target->cancelled_by_all, (long)count);
    require(lane_stats(target).cancelled >= before + count);
}

void cancel_pool(actor *self)
{
    trial *owner = self->trial;
    if (!owner->pool_cancellable || !can_use_pool(self))
        return;
    lane *target = pick_lane(self);
    handle probe = on_main_pool(target) ? submit_probe(self, target) : (handle){0};
    bump(&owner->cancel_alls);
    add(&owner->cancelled_by_all, (long)crew_pool_cancel_all(owner->venue->pool));
    if (probe.future)
        atomic_store(&probe.ticket->was_asked, true);
    publish(self, probe);
}

/* A shared queue's idle notice stays off the board: continuations of two could await each other. */
static crew_status await_idle_notice(actor *self, lane *target, crew_deadline deadline)
{
    handle notice = {.idle_of = target};
    require_ok(crew_queue_when_idle(target->queue, &notice.future));
    crew_status status = await(notice, deadline).status;
    if (!target->is_shared) {
        publish(self, notice);
        return status;
    }
    if (one_in(&self->dice, 2) && crew_cancel(notice.future))
        require_status(status, CREW_TIMEOUT);
    crew_release(notice.future);
    return status;
}

static crew_status wait_idle_somehow(actor *self, lane *target, crew_deadline deadline)
{
    int way = below(&self->dice, 5);
    if (way == 0 && !target->is_loop)
        return crew_pool_wait_idle_until(target->venue->pool, deadline);
    if (way < 3)
        return crew_queue_wait_idle_until(target->queue, deadline);
    return await_idle_notice(self, target, deadline);
}

void await_idle(actor *self)
{
    lane *target = pick_lane(self);
    handle probe = submit_probe(self, target);
    crew_deadline deadline = pick_deadline(self, ANYTHING);
    crew_status status = wait_idle_somehow(self, target, deadline);
    if (status == CREW_TIMEOUT) {
        require(deadline.ns && has_passed(deadline));
    } else {
        require_ok(status);
        require(!probe.future || crew_is_settled(probe.future));
        require(!self->job || self->job->lane != target);
    }
    publish(self, probe);
}

void await_room(actor *self)
{
    lane *target = pick_lane(self);
    handle notice = {0};
    bool was_closed = lane_is_closed(target);
    require_ok(crew_queue_when_room(target->queue, &notice.future));
    crew_status status = await(notice, pick_deadline(self, ANYTHING)).status;
    if (status == CREW_CANCELLED)
        require(lane_may_be_closed(target));
    else
        require(!was_closed && (status == CREW_OK || target->capacity > 0));
    publish(self, notice);
}

static void drain(actor *self, lane *own)
{
    if (one_in(&self->dice, 2)) {
        start_heartbeats(self, own);
        act_briefly(self, own, 3);
        close_lane(own);
    }
    require_ok(crew_queue_wait_idle(own->queue));
    audit_idle_stats(own);
}

static void end_private_queue(actor *self, lane *own)
{
    if (own->is_doomed && own->pausable && one_in(&self->dice, 2))
        crew_queue_pause(own->queue);
    handle probe = own->is_doomed ? submit_probe(self, own) : (handle){0};
    own->ending_from_ns = crew_now().ns;
    if (self->reach >= LEAF_WORK && one_in(&self->dice, 2)) {
        require_ok(crew_queue_destroy(own->queue));
        require(!probe.future || crew_is_settled(probe.future));
    } else {
        require_ok(crew_queue_detach(own->queue));
    }
    publish(self, probe);
}

void use_private_queue(actor *self)
{
    lane *own = can_use_pool(self) ? lane_create(self->trial, &self->dice) : NULL;
    if (!own)
        return;
    own->is_doomed = self->reach < LEAF_WORK || !one_in(&self->dice, 3);
    act_briefly(self, own, is_outsider(self) ? 16 : 6);
    if (own->is_doomed)
        start_heartbeats(self, own);
    else
        drain(self, own);
    end_private_queue(self, own);
}

static void count_run(void *a_counter) { bump(a_counter); }

/* Enough pending jobs that the pool takes memory for a burst, which it must later give back. */
void flood_private_queue(actor *self)
{
    enum { FLOOD = 12000 };
    crew_queue *queue = NULL;
    if (self->trial->pool_closable || !one_in(&self->dice, 16))
        return;
    require_ok(crew_queue_create(self->trial->venue->pool, NULL, &queue));
    crew_queue_pause(queue);
    counter runs = 0;
    for (int i = 0; i < FLOOD; i++)
        require_ok(crew_post(queue, count_run, &runs));
    require_ok(crew_queue_destroy(queue));
    require(peek(&runs) == FLOOD);
}
