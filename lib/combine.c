/* all, all_settled, race and any: a standalone future with a watcher on each input. */
#include "engine.h"

enum { MOST_INPUTS = 100 * 1000 * 1000 };

typedef enum rule { ALL, ALL_SETTLED, RACE, ANY } rule;

typedef struct input {
    watcher on_settled;
    struct combination *owner;
    crew_future *future; /* a reference, until nobody uses the inputs */
    bool came_settled;
} input;

typedef struct combination {
    standalone future;
    rule rule;
    size_t count;
    sync_size unsettled;
    /* Of the inputs: each watcher that may yet fire, the creator, and the decision. Together they
     * hold one reference to the combined future. */
    sync_size users;
    input inputs[];
} combination;

static void stop_using_inputs(combination *self, size_t users)
{
    if (sync_sub(&self->users, users) != users)
        return;
    for (size_t i = 0; i < self->count; i++)
        crew_release(self->inputs[i].future);
    crew_release(&self->future.base);
}

/* So that a long-lived input does not collect the watchers of finished races. */
static void withdraw_from_inputs(standalone *future)
{
    combination *self = (combination *)future;
    size_t withdrawn = 0;
    for (size_t i = 0; i < self->count; i++)
        withdrawn += crew__future_unwatch(self->inputs[i].future, &self->inputs[i].on_settled);
    stop_using_inputs(self, withdrawn + 1);
}

/* True, with the combined result, if this input settles the matter. */
static bool judge(combination *self, const input *settled, crew_result *result)
{
    crew_result own = settled->future->result;
    bool ok = own.status == CREW_OK;
    void *index = (void *)(uintptr_t)(settled - self->inputs);
    *result = (crew_result){own.status, own.error, self->rule == ALL ? NULL : index};
    if (self->rule == RACE || (self->rule == ALL && !ok) || (self->rule == ANY && ok))
        return true;
    if (self->rule != ANY)
        *result = result_of(CREW_OK);
    return sync_sub(&self->unsettled, 1) == 1;
}

static void on_input_settled(watcher *who, list *more)
{
    input *settled = CONTAINER_OF(who, input, on_settled);
    combination *self = settled->owner;
    crew_result result;
    if (!judge(self, settled, &result)) {
        stop_using_inputs(self, 1);
        return;
    }
    /* Let go first, so that whoever sees the result usually holds the last handles to the inputs.
     */
    crew_retain(&self->future.base);
    stop_using_inputs(self, 1);
    crew__standalone_decide(&self->future, result, more);
    crew_release(&self->future.base);
}

/* Nobody else has the combined future yet, so it sets off no watchers. */
static void watch_inputs(combination *self)
{
    list none = {0};
    for (size_t i = 0; i < self->count; i++)
        if (self->inputs[i].came_settled)
            on_input_settled(&self->inputs[i].on_settled, &none);
    for (size_t i = 0; i < self->count; i++) {
        input *next = &self->inputs[i];
        if (next->came_settled || crew__future_watch(next->future, &next->on_settled))
            continue;
        if (future_is_settled(next->future))
            on_input_settled(&next->on_settled, &none);
        else
            stop_using_inputs(self, 1);
    }
    if (self->count == 0)
        crew__standalone_decide(&self->future, result_of(CREW_OK), &none);
    stop_using_inputs(self, 1);
}

static crew_status check_inputs(rule how, crew_future *const *futures, size_t count)
{
    if (count == 0)
        return how == RACE || how == ANY ? CREW_INVALID : CREW_OK;
    if (!futures || count > MOST_INPUTS || count > SIZE_MAX / 2 / sizeof(input))
        return CREW_INVALID;
    crew_status status = CREW_OK;
    for (size_t i = 0; i < count && status == CREW_OK; i++)
        status = future_check(futures[i]);
    return status;
}

static crew_status combine(rule how, crew_future *const *futures, size_t count,
                           crew_future **combined)
{
    if (!combined)
        return CREW_INVALID;
    standalone *future = NULL;
    crew_status status = check_inputs(how, futures, count);
    if (status == CREW_OK)
        status = crew__standalone_create(sizeof(combination) + count * sizeof(input), 2, &future);
    if (status != CREW_OK) {
        *combined = NULL;
        return status;
    }

    combination *self = (combination *)future;
    future->on_decided = withdraw_from_inputs;
    self->rule = how;
    self->count = count;
    sync_init(&self->unsettled, count);
    sync_init(&self->users, count + 2);
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = (input){.on_settled = {.fire = on_input_settled, .state = WATCHER_NEW},
                                  .owner = self,
                                  .future = crew_retain(futures[i]),
                                  .came_settled = future_is_settled(futures[i])};
    watch_inputs(self);
    *combined = &future->base;
    return CREW_OK;
}

crew_status crew_all(crew_future *const *futures, size_t count, crew_future **combined)
{
    return combine(ALL, futures, count, combined);
}

crew_status crew_all_settled(crew_future *const *futures, size_t count, crew_future **combined)
{
    return combine(ALL_SETTLED, futures, count, combined);
}

crew_status crew_race(crew_future *const *futures, size_t count, crew_future **combined)
{
    return combine(RACE, futures, count, combined);
}

crew_status crew_any(crew_future *const *futures, size_t count, crew_future **combined)
{
    return combine(ANY, futures, count, combined);
}
