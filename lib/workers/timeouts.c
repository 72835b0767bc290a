#include "workers/timeouts.h"

static void *run_timeouts(void *arg)
{
    timeouts *self = arg;
    scheduler *served = self->scheduler;
    crew__adopt_quiet_mask(self->settings);
    crew__thread_name_self(self->name, served->thread_count);
    scheduler_lock(served);
    while (!self->stopping) {
        self->alarm = 0;
        timers_run_due(&self->timers, crew__clock());
        if (scheduler_clean_up(served))
            continue;
        self->alarm = timers_next(&self->timers);
        crew__scheduler_wait(served, &self->changed, self->alarm);
    }
    scheduler_unlock(served);
    return NULL;
}

bool crew__timeouts_prepare(timeouts *self)
{
    CHECK_HELD(&self->scheduler->lock);
    if (self->started || !self->settings)
        return true;
    if (!sync_cond_init(&self->changed))
        return false;
    self->started = crew__quiet_thread_start(&self->thread, run_timeouts, self, self->settings);
    if (!self->started)
        sync_cond_destroy(&self->changed);
    return self->started;
}

static heap *heap_of_timeouts(timeouts *self)
{
    return self->settings ? &self->timers : &self->scheduler->timers;
}

void crew__timeout_arm(timeouts *self, timer *next, int64_t at, void (*on_due)(timer *))
{
    next->node.order = heap_next_arrival(heap_of_timeouts(self));
    if (!self->settings) {
        crew__scheduler_arm(self->scheduler, next, at, on_due);
        return;
    }
    timer_arm(&self->timers, next, at, on_due);
    if (at < self->alarm) {
        self->alarm = at;
        sync_broadcast(&self->changed);
    }
}

void crew__timeout_disarm(timeouts *self, timer *armed)
{
    timer_disarm(heap_of_timeouts(self), armed);
}

void crew__timeouts_stop(timeouts *self)
{
    scheduler_lock(self->scheduler);
    bool started = self->started;
    self->stopping = true;
    if (started)
        sync_broadcast(&self->changed);
    scheduler_unlock(self->scheduler);
    if (started) {
        crew__thread_join(self->thread);
        sync_cond_destroy(&self->changed);
    }
}
