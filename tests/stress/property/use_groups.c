#include "operations.h"

/* Which job a callback counts as inside is not known, so a callback ties no group to one. */
static party *random_party(actor *self)
{
    crew_group_options options = {0};
    options.flags |= one_in(&self->dice, 3) ? CREW_KEEP_GOING : 0;
    options.flags |= one_in(&self->dice, 2) && !self->is_callback ? CREW_CANCEL_WITH_CALLER : 0;
    if (one_in(&self->dice, 6))
        options.stop_by = soon(&self->dice);
    return party_create(self, options);
}

static void wait_twice(party *awaited, crew_deadline deadline)
{
    crew_group *group = awaited->group;
    crew_result first =
        deadline.ns ? crew_group_wait_until(group, deadline) : crew_group_wait(group);
    if (!party_check_wait(awaited, first, deadline) || first.status == CREW_OK)
        return;
    crew_result second = crew_group_wait(group);
    require(is_same_outcome(first, second) && first.value == second.value);
}

static void continue_in_own_party(actor *self, party *own, crew_future *notice)
{
    ticket *made = ticket_new(self, pick_lane(self), CONTINUATION);
    party_enrol(own, made);
    ticket_note_offer(made);
    crew_status answer =
        crew_then(notice, made->lane->queue, run_continuation, &made->arg, &made->options, NULL);
    lane_note_answer(made->lane, answer, true);
    require_status(answer, CREW_DEADLOCK);
}

/* The notice stays off the board: continuations of two could await each other. */
static void wait_for_notice(actor *self, party *awaited, crew_deadline deadline)
{
    handle notice = {0};
    awaited->had_notice = true;
    require_ok(crew_group_when_idle(awaited->group, &notice.future));
    if (one_in(&self->dice, 4))
        continue_in_own_party(self, awaited, notice.future);
    crew_result told = await(notice, deadline);
    crew_release(notice.future);
    if (told.status == CREW_TIMEOUT)
        return;
    crew_result found = crew_group_wait_until(awaited->group, crew_now());
    party_check_wait(awaited, found, crew_never());
    if (told.status != CREW_OK || found.status != CREW_CANCELLED || !awaited->caller)
        require(is_same_outcome(told, found));
}

/* Its jobs go to both pools and the loop, and add more. */
void use_group(actor *self)
{
    actor host = brief_actor(self, self->focus);
    party *own = host.party = random_party(self);
    for (int rounds = 1 + below(&self->dice, 2); rounds > 0; rounds--) {
        for (int left = below(&self->dice, 4); left > 0; left--)
            submit_job(&host);
        act_briefly(&host, host.focus, 4);
        if (one_in(&self->dice, 5))
            party_cancel(own);
        switch (below(&self->dice, 4)) {
        case 0: break;
        case 1: wait_for_notice(self, own, pick_deadline(self, ANYTHING)); break;
        default: wait_twice(own, pick_deadline(self, ANYTHING));
        }
    }
    crew_group_release(own->group);
}

void cancel_group(actor *self)
{
    if (self->party)
        party_cancel(self->party);
}

static party *sealed_party(actor *self)
{
    party *made = random_party(self);
    made->is_sealed = true;
    return made;
}

static void wait_helping(party *awaited, dice *random)
{
    crew_group *group = awaited->group;
    if (one_in(random, 2)) {
        party_check_wait(awaited, crew_group_wait_helping(group), crew_never());
        return;
    }
    crew_group_finish(group);
    require(peek(&awaited->ended) == peek(&awaited->accepted));
    if (one_in(random, 2))
        party_check_wait(awaited, crew_group_wait_until(group, crew_now()), crew_never());
}

/* As a request does: it fans out, and waits for all. */
void gather_jobs(actor *self)
{
    party *own = sealed_party(self);
    bool helps = one_in(&self->dice, 2);
    for (int left = below(&self->dice, 5); left > 0; left--) {
        ticket *member = random_job(self, pick_awaitable_lane(self));
        party_enrol(own, member);
        ticket_expect_wait(member, self, helps);
        publish(self, ticket_submit(member, self, one_in(&self->dice, 2)));
    }
    if (helps)
        wait_helping(own, &self->dice);
    else
        wait_twice(own, crew_never());
    crew_group_release(own->group);
}

void fork_and_gather(actor *self)
{
    if (!can_fork(self))
        return;
    party *own = sealed_party(self);
    for (int left = 1 + below(&self->dice, 3); left > 0; left--) {
        ticket *child = forked_child(self);
        party_enrol(own, child);
        ticket_submit(child, self, false);
    }
    lane_leave(self->job->lane, weight_of(self->job));
    wait_helping(own, &self->dice);
    lane_enter(self->job->lane, weight_of(self->job));
    crew_group_release(own->group);
}
