/* all, all_settled, race and any: a standalone future with a watcher on each input. */
#include "future/combine.h"

enum { MOST_INPUTS = 100 * 1000 * 1000 };

typedef enum rule { ALL, ALL_SETTLED, RACE, ANY } rule;

typedef struct input_slot {
    ordered_watcher on_settled;
    crew_future *future; /* a reference, until nobody uses the inputs */
    bool came_settled;
} input_slot;

typedef struct combination {
    standalone future;

    /* Constant. */
    rule rule;
    size_t count;
    struct order_note notes[2]; /* an outcome is decisive if its note has `first` */

    /* Under the lock, but for the node, which is the walker's. */
    const input_walk *walker;
    list_node in_walk;
    size_t unsettled_end; /* every input from here on has settled */

    sync_size undecisive; /* inputs that must yet fire before the result is the default one */
    sync_size first;      /* the first input to settle decisively, or SIZE_MAX */
    sync_size last;       /* the latest to settle otherwise */
    /* Of the inputs: each watcher that may yet fire, the creator, and the decision. Together they
     * hold one reference to the combined future. */
    sync_size users;
    input_slot inputs[];
} combination;

static void stop_using_inputs(combination *combined, size_t users)
{
    if (sync_sub(&combined->users, users) != users)
        return;
    for (size_t i = 0; i < combined->count; i++)
        crew_release(combined->inputs[i].future);
    crew_release(&combined->future.base);
}

/* So that a long-lived input does not collect the watchers of finished races. */
static void withdraw_from_inputs(combination *combined)
{
    size_t withdrawn = 0;
    for (input_slot *input = combined->inputs; input < combined->inputs + combined->count; input++)
        withdrawn += crew__future_unwatch(input->future, &input->on_settled.base);
    stop_using_inputs(combined, withdrawn + 1);
}

/* The caller holds a reference. */
static bool settle_standalone(standalone *future, crew_result result, list *callbacks)
{
    if (!crew__standalone_decide(future))
        return false;
    if (future->is_combination)
        withdraw_from_inputs((combination *)future);
    crew__standalone_publish(future, result, callbacks);
    return true;
}

bool crew__standalone_cancel(standalone *future)
{
    list callbacks = {0};
    bool is_first = settle_standalone(future, result_of(CREW_CANCELLED), &callbacks);
    crew__run_callbacks(callbacks);
    return is_first;
}

static crew_result result_from(const combination *combined, size_t index)
{
    crew_result result = combined->inputs[index].future->result;
    result.value = combined->rule == ALL ? NULL : (void *)(uintptr_t)index;
    return result;
}

/* True, with the combined result, if that input settles the matter. */
static bool judge(combination *combined, size_t index, crew_result *result)
{
    if (combined->notes[combined->inputs[index].future->result.status != CREW_OK].first) {
        *result = result_from(combined, index);
        return sync_load(&combined->first) == index;
    }
    if (sync_sub(&combined->undecisive, 1) != 1)
        return false;
    *result = combined->rule == ANY ? result_from(combined, sync_load(&combined->last))
                                    : result_of(CREW_OK);
    return true;
}

static void on_input_settled(callback *call, list *more)
{
    const ordered_watcher *watcher = (ordered_watcher *)call;
    combination *combined = CONTAINER_OF(UNCONST(char, watcher->notes), combination, notes);
    crew_result result;
    if (!judge(combined, watcher->index, &result)) {
        stop_using_inputs(combined, 1);
        return;
    }
    /* Let go first, so that whoever sees the result usually has the inputs' last handles. */
    crew_retain(&combined->future.base);
    stop_using_inputs(combined, 1);
    settle_standalone(&combined->future, result, more);
    crew_release(&combined->future.base);
}

/* Nobody else has the combined future yet, so it sets off no watchers. */
static void count_settled_input(input_slot *settled)
{
    list none = {0};
    crew__note_order(&settled->on_settled, settled->future->result.status);
    on_input_settled(&settled->on_settled.base, &none);
}

static void watch_inputs(combination *combined)
{
    for (size_t i = 0; i < combined->count; i++)
        if (combined->inputs[i].came_settled)
            count_settled_input(&combined->inputs[i]);
    for (size_t i = 0; i < combined->count; i++) {
        input_slot *next = &combined->inputs[i];
        if (next->came_settled || crew__future_watch(next->future, &next->on_settled.base))
            continue;
        if (future_is_settled(next->future))
            count_settled_input(next);
        else
            stop_using_inputs(combined, 1);
    }
    if (combined->count == 0)
        settle_standalone(&combined->future, result_of(CREW_OK), &(list){0});
    stop_using_inputs(combined, 1);
}

static crew_status check_inputs(rule how, crew_future *const *futures, size_t count)
{
    if (count == 0)
        return how == RACE || how == ANY ? CREW_INVALID : CREW_OK;
    if (!futures || count > MOST_INPUTS || count > SIZE_MAX / 2 / sizeof(input_slot))
        return CREW_INVALID;
    crew_status status = CREW_OK;
    for (size_t i = 0; i < count && status == CREW_OK; i++)
        status = future_check(futures[i]);
    return status;
}

static crew_status combine(rule how, crew_future *const *futures, size_t count, crew_future **out)
{
    if (!out)
        return CREW_INVALID;
    standalone *future = NULL;
    crew_status status = check_inputs(how, futures, count);
    if (status == CREW_OK)
        status = crew__standalone_create(sizeof(combination) + count * sizeof(input_slot), &future);
    if (status != CREW_OK) {
        *out = NULL;
        return status;
    }

    combination *combined = (combination *)future;
    future->is_combination = true;
    combined->rule = how;
    combined->count = combined->unsettled_end = count;
    combined->notes[0] =
        (struct order_note){.first = how == RACE || how == ANY ? &combined->first : NULL};
    combined->notes[1] =
        (struct order_note){.first = how == RACE || how == ALL ? &combined->first : NULL,
                            .last = how == ANY ? &combined->last : NULL};
    combined->walker = NULL;
    sync_init(&combined->undecisive, count);
    sync_init(&combined->first, SIZE_MAX);
    sync_init(&combined->last, 0);
    sync_init(&combined->users, count + 2);
    for (size_t i = 0; i < count; i++)
        combined->inputs[i] = (input_slot){
            .on_settled = {{.run = on_input_settled, .goes_last = true}, i, combined->notes},
            .future = crew_retain(futures[i]),
            .came_settled = future_is_settled(futures[i])};
    watch_inputs(combined);
    *out = &future->base;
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

/* ---- Walking over the inputs ---- */

void crew__walk_add(input_walk *walk, crew_future *future)
{
    combination *combined = (combination *)future;
    sync_lock(&combined->future.lock);
    if (!combined->walker) {
        combined->walker = walk;
        crew_retain(future);
        list_append(&walk->to_visit, &combined->in_walk);
    }
    walk->may_settle |= combined->walker != walk;
    sync_unlock(&combined->future.lock);
}

static void leave_current(input_walk *walk)
{
    if (walk->current)
        sync_unlock(&walk->current->future.lock);
    walk->current = NULL;
}

/* The last inputs come first. They usually settle last, so they are the likeliest to be live. */
static crew_future *next_unsettled_input(input_walk *walk)
{
    combination *combined = walk->current;
    while (walk->position > 0) {
        crew_future *input = combined->inputs[--walk->position].future;
        if (!future_is_settled(input)) {
            walk->has_unsettled = true;
            return input;
        }
        if (!walk->has_unsettled)
            combined->unsettled_end = walk->position;
    }
    walk->may_settle |= !walk->has_unsettled || sync_load(&combined->first) != SIZE_MAX;
    leave_current(walk);
    return NULL;
}

crew_future *crew__walk_next(input_walk *walk)
{
    while (!walk->may_settle) {
        if (walk->current) {
            crew_future *input = next_unsettled_input(walk);
            if (input)
                return input;
            continue;
        }
        list_node *node = list_pop(&walk->to_visit);
        if (!node)
            break;
        list_append(&walk->visited, node);
        walk->current = CONTAINER_OF(node, combination, in_walk);
        sync_lock(&walk->current->future.lock);
        walk->may_settle = walk->current->future.is_decided; /* and then the inputs may be gone */
        walk->position = walk->current->unsettled_end;
        walk->has_unsettled = false;
    }
    return NULL;
}

/* A combined future owns no value, so releasing it here runs none of the user's code. */
void crew__walk_end(input_walk *walk)
{
    leave_current(walk);
    list_splice(&walk->visited, &walk->to_visit);
    for (list_node *node; (node = list_pop(&walk->visited));) {
        combination *combined = CONTAINER_OF(node, combination, in_walk);
        sync_lock(&combined->future.lock);
        combined->walker = NULL;
        sync_unlock(&combined->future.lock);
        crew_release(&combined->future.base);
    }
}
