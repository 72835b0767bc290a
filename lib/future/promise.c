/* Standalone futures. A promise is the second reference to one. */
#include "future/future.h"

crew_status crew__standalone_create(size_t size, standalone **out)
{
    standalone *future = crew__watch_forks() ? crew__heap_alloc(size) : NULL;
    if (!future)
        return CREW_NO_MEMORY;
    *future = (standalone){.fork_count = crew__fork_count};
    future_init(&future->base, NULL, 0, FUTURE_EXTENDED, 2);
    if (!sync_mutex_init(&future->lock)) {
        crew__heap_free(future);
        return CREW_SYSTEM;
    }
    *out = future;
    return CREW_OK;
}

bool crew__standalone_decide(standalone *future)
{
    sync_lock(&future->lock);
    bool is_first = !future->is_decided;
    future->is_decided = true;
    sync_unlock(&future->lock);
    return is_first;
}

void crew__standalone_publish(standalone *future, crew_result result, list *callbacks)
{
    list owed = {0};
    future->base.result = result;
    sync_lock(&future->lock);
    crew__future_take_watchers(&future->base, callbacks, &owed);
    sync_or(&future->base.state, FUTURE_SETTLED);
    sync_unlock(&future->lock);
    crew__wake_all(owed);
}

crew_status crew_promise_create(crew_promise **promise, crew_future **future)
{
    standalone *made = NULL;
    crew_status status =
        promise && future ? crew__standalone_create(sizeof *made, &made) : CREW_INVALID;
    if (promise)
        *promise = (crew_promise *)made;
    if (future)
        *future = (crew_future *)made;
    return status;
}

bool crew_promise_settle_owned(crew_promise *promise, crew_result result,
                               void (*free_value)(void *value))
{
    standalone *future = (standalone *)promise;
    if (future_check((crew_future *)promise) != CREW_OK)
        return false;
    bool is_first = crew__standalone_decide(future);
    if (is_first) {
        list callbacks = {0};
        future->extension.free_value = free_value;
        crew__standalone_publish(future, as_outcome(result), &callbacks);
        crew__run_callbacks(callbacks);
    }
    crew_release(&future->base);
    if (!is_first && free_value && result.value)
        crew__call_user(free_value, result.value);
    return is_first;
}

bool crew_promise_settle(crew_promise *promise, crew_result result)
{
    return crew_promise_settle_owned(promise, result, NULL);
}
