/* Timers and repeating jobs, many of which only the end of their queue can stop. */
#include "operations.h"

enum { BEAT_NS = 50000, MOST_DOUBLINGS = 10 };

void submit_distant_timer(actor *self)
{
    if (!self->focus || !self->focus->is_doomed)
        return;
    ticket *made = random_job(self, self->focus);
    ticket_drop_key(made);
    made->options.start_at = far_off();
    publish(self, ticket_submit(made, self, true));
}

void submit_repeating_job(actor *self)
{
    lane *target = pick_lane(self);
    ticket *made = random_job(self, target);
    bool ends_anyway = target->is_doomed || made->options.stop_by.ns;
    ticket_repeat(made, &self->dice, ends_anyway ? 0 : 1 + below(&self->dice, 4));
    publish(self, ticket_submit(made, self, !one_in(&self->dice, 4)));
}

/* A timer that is due on arrival is an ordinary job, and an endless chain of those would hold up a
 * destroy by right. So the period doubles each time that this machine proves too slow for it. */
static void arm_heartbeat(actor *maker, lane *target)
{
    long doublings = peek(&target->late_heartbeats);
    ticket *made = ticket_new(maker, target, SUBMITTED);
    made->is_heartbeat = true;
    made->depth = DEEPEST;
    made->options.start_at =
        crew_in_ns((int64_t)BEAT_NS << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS));
    ticket_submit(made, maker, false);
    add(&target->late_heartbeats, has_passed(made->options.start_at));
}

/* It works for longer than its period, so with two of them one is always due. */
void beat(actor *inside)
{
    spin_until(crew_in_ns(BEAT_NS + BEAT_NS / 5));
    arm_heartbeat(inside, inside->job->lane);
}

void start_heartbeats(actor *self, lane *target)
{
    actor brief = brief_actor(self, target);
    for (int left = one_in(&brief.dice, 2) ? 0 : 1 + below(&brief.dice, 3); left > 0; left--)
        arm_heartbeat(&brief, target);
    if (one_in(&brief.dice, 3)) {
        ticket *endless = random_job(&brief, target);
        ticket_repeat(endless, &brief.dice, 0);
        ticket_submit(endless, &brief, false);
    }
}
