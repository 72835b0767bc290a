/* Jobs that block, and the ways to stop them. A request to stop that is lost shows as a hang. */
#include "operations.h"

#include <semaphore.h>

static void sleep_until(crew_deadline deadline)
{
    bool was_asked = crew_cancel_requested();
    crew_status status = crew_sleep_until(deadline);
    if (status == CREW_CANCELLED) {
        require(crew_cancel_requested());
    } else {
        require_ok(status);
        require(!was_asked && has_passed(deadline));
    }
}

void sleep_briefly(actor *self) { sleep_until(soon(&self->dice)); }

typedef struct blocker {
    dice dice;
    bool waits_for_stop;
    sem_t woken;
    /* Plain, so that an interrupt after the call has returned is a race. */
    int runs, interrupts;
} blocker;

static void block_interruptibly(dice *random, bool waits_for_stop);

static crew_result block(void *a_blocker)
{
    blocker *self = a_blocker;
    self->runs++;
    dawdle(&self->dice);
    if (one_in(&self->dice, 4))
        block_interruptibly(&self->dice, self->waits_for_stop);
    if (self->waits_for_stop || crew_cancel_requested())
        require(sem_wait(&self->woken) == 0);
    return crew_ok(self);
}

static void interrupt(void *a_blocker)
{
    blocker *self = a_blocker;
    require(sem_post(&self->woken) == 0);
    require(++self->interrupts == 1);
}

static void block_interruptibly(dice *random, bool waits_for_stop)
{
    blocker self = {.dice = fork_dice(random), .waits_for_stop = waits_for_stop};
    require(sem_init(&self.woken, 0, 0) == 0);
    bool was_asked = crew_cancel_requested();
    crew_result result = crew_interruptible(block, interrupt, &self);
    if (result.status == CREW_CANCELLED) {
        require(self.runs == 0 && self.interrupts == 0 && crew_cancel_requested());
    } else {
        require(result.status == CREW_OK && result.value == &self && self.runs == 1 && !was_asked);
        require(self.interrupts == 0 || crew_cancel_requested());
    }
    sem_destroy(&self.woken);
}

void work_interruptibly(actor *self) { block_interruptibly(&self->dice, false); }

static void sleep_until_stopped(void *unused)
{
    (void)unused;
    sleep_until(far_off());
}

static crew_result sleep_in_item(size_t index, void *a_counter)
{
    (void)index;
    bump(a_counter);
    sleep_until(far_off());
    return (crew_result){.status = CREW_CANCELLED};
}

static void block_in_batch(lane *own)
{
    counter items = 0;
    crew_map_options options = {.flags = CREW_CANCEL_WITH_CALLER};
    bool was_closed = lane_is_closed(own);
    lane_note_batch_offer(own);
    crew_status status = crew_map(own->queue, 3, sleep_in_item, &items, &options, NULL).status;
    lane_check_batch_answer(own, status, was_closed, peek(&items) > 0);
    require(status != CREW_OK && status != CREW_FAILED);
}

static void block_in_group(actor *inside)
{
    party *tied = party_create(inside, (crew_group_options){.flags = CREW_CANCEL_WITH_CALLER});
    ticket *timer = ticket_new(inside, inside->job->lane, SUBMITTED);
    party_enrol(tied, timer);
    timer->options.start_at = far_off();
    ticket_submit(timer, inside, false);
    party_check_wait(tied, crew_group_wait(tied->group), crew_never());
    crew_group_release(tied->group);
}

void await_stop(actor *inside)
{
    lane *own = inside->job->lane;
    switch (below(&inside->dice, own->is_loop ? 3 : 5)) {
    case 0: block_interruptibly(&inside->dice, true); break;
    case 1:
        require_ok(crew_both(NULL, sleep_until_stopped, NULL, sleep_until_stopped, NULL));
        break;
    case 2: break;
    case 3: block_in_batch(own); break;
    default: block_in_group(inside);
    }
    sleep_until(far_off());
}

/* Only one way is used for each job, so each way must work. */
void stop_blocked_job(actor *self)
{
    enum { CANCEL, CANCEL_GROUP, CANCEL_ALL, WAYS };
    actor brief = brief_actor(self, self->focus);
    lane *target = pick_lane(self);
    int way = below(&self->dice, target->cancellable ? WAYS : CANCEL_ALL);
    party *own = way == CANCEL_GROUP ? party_create(self, (crew_group_options){0}) : NULL;
    ticket *made = ticket_new(self, target, SUBMITTED);
    made->awaits_stop = true;
    if (own)
        party_enrol(own, made);
    handle job = ticket_submit(made, &brief, true);
    if (job.future)
        await(job, soon(&self->dice));
    if (own) {
        party_cancel(own);
        crew_group_release(own->group);
    } else if (way == CANCEL) {
        cancel(&brief, job);
    } else {
        cancel_lane(target);
    }
    publish(self, job);
}
