/* Futures that belong to no pool. A promise is a second reference to one. */
#include "engine.h"

crew_status crew__standalone_create(size_t size, uint32_t references, standalone **out)
{
    standalone *self = crew__watch_forks() ? crew__heap_alloc(size) : NULL;
    if (!self)
        return CREW_NO_MEMORY;
    *self = (standalone){.fork_count = crew__fork_count};
    sync_init(&self->base.state, references * FUTURE_REFERENCE);
    if (!sync_mutex_init(&self->lock)) {
        crew__heap_free(self);
        return CREW_SYSTEM;
    }
    *out = self;
    return CREW_OK;
}

bool crew__standalone_decide(standalone *self, crew_result result, list *to_fire)
{
    if (sync_or(&self->decided, 1))
        return false;
    if (self->on_decided)
        self->on_decided(self);
    list waiters = {0};
    sync_lock(&self->lock);
    crew__future_resolve(&self->base, result, to_fire, &waiters);
    sync_or(&self->base.state, FUTURE_SETTLED);
    sync_unlock(&self->lock);
    crew__wake_all(waiters);
    return true;
}

bool crew__standalone_settle(standalone *self, crew_result result)
{
    list to_fire = {0};
    bool first = crew__standalone_decide(self, result, &to_fire);
    crew__fire_all(to_fire);
    return first;
}

crew_status crew_promise_create(crew_promise **promise, crew_future **future)
{
    standalone *made = NULL;
    crew_status status =
        promise && future ? crew__standalone_create(sizeof *made, 2, &made) : CREW_INVALID;
    if (promise)
        *promise = (crew_promise *)made;
    if (future)
        *future = (crew_future *)made;
    return status;
}

bool crew_promise_settle(crew_promise *promise, crew_result result)
{
    crew_future *future = (crew_future *)promise;
    if (future_check(future) != CREW_OK)
        return false;
    bool first = crew__standalone_settle((standalone *)future, as_outcome(result));
    crew_release(future);
    return first;
}
