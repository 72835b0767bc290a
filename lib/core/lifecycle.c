/* Making, closing, finishing and freeing engines and queues. */
#include "core/wait.h"

#include <string.h>

/* ---- Making ---- */

static void init_queue(crew_queue *queue, engine *owner, const crew_queue_options *options)
{
    *queue = (crew_queue){
        .engine = owner,
        .is_bounded = options->capacity > 0,
        .stamps_jobs = options->timing || owner->on_job_end,
        .inbox.room = options->capacity,
        .is_ranked = options->priority != 0,
        .priority = options->priority,
        .permits.size = (size_t)(options->limit > 0 ? options->limit : owner->thread_count),
        .heaviest = 1,
        .share.size = options->share,
        .room = {.size = options->capacity, .used = options->capacity},
    };
    sync_init(&queue->given_limit, (uint32_t)options->limit);
    if (options->name)
        memcpy(queue->name, options->name, whole_characters(options->name, sizeof queue->name - 1));
    if (options->timing) {
        queue->timing = (timing *)(void *)(queue + 1);
        *queue->timing = (timing){0};
    }
}

crew_status crew__queue_create(engine *owner, const crew_queue_options *options, crew_queue **out)
{
    const crew_allocator *allocator = engine_allocator(owner);
    crew_queue *queue =
        crew__alloc(allocator, sizeof *queue + (options->timing ? sizeof(timing) : 0));
    struct share_level *spare = queue && options->share > 0 ? crew__share_level_alloc(owner) : NULL;
    if (!queue || (options->share > 0 && !spare)) {
        crew__dealloc(allocator, queue);
        return CREW_NO_MEMORY;
    }
    init_queue(queue, owner, options);

    engine_lock(owner);
    bool is_open = owner->admission != ADMITS_NONE;
    if (is_open) {
        queue->serial = owner->queues_made++;
        queue->inbox.admission = owner->admission;
        list_append(&owner->queues, &queue->in_engine);
        crew__rate_set(queue, options->rate, options->burst);
        if (spare)
            spare = crew__share_add_queue(queue, spare);
        *out = queue;
    }
    crew__engine_unlock(owner);

    crew__dealloc(allocator, spare);
    if (!is_open)
        crew__dealloc(allocator, queue);
    return is_open ? CREW_OK : CREW_CLOSED;
}

static bool init_locks(engine *owner, const crew_allocator *allocator)
{
    if (!sync_mutex_init(&owner->store.lock))
        return false;
    sync_mutex_favour_holder(&owner->store.lock);
    if (crew__store_init(&owner->store.records, allocator))
        return true;
    sync_mutex_destroy(&owner->store.lock);
    return false;
}

crew_status crew__engine_create(const crew_pool_options *options, engine **out)
{
    crew_allocator allocator = options->allocator ? *options->allocator : (crew_allocator){0};
    engine *owner = crew__watch_forks() ? crew__alloc(&allocator, sizeof *owner) : NULL;
    if (!owner)
        return CREW_NO_MEMORY;
    *owner = (engine){
        .store = {.fork_count = crew__fork_count,
                  .polls = !options->never_spin && crew__cpus_allowed() > 1,
                  .on_unread_failure = options->on_unread_failure,
                  .context = options->context},
        .told_timer = NEVER,
        .sweep_at = NEVER,
        .mail.next_timer = NEVER,
        .thread_count = options->workers,
        .callers_help = options->callers_help,
        .on_job_end = options->on_job_end,
    };
    sync_init(&owner->store.references, 1);
    crew__random_seed(owner->hash_seed);
    if (!init_locks(owner, &allocator)) {
        crew__dealloc(&allocator, owner);
        return CREW_SYSTEM;
    }
    crew_queue_options main_options = {.limit = options->limit,
                                       .capacity = options->capacity,
                                       .timing = options->timing,
                                       .name = options->name};
    crew_status status = crew__queue_create(owner, &main_options, &owner->main_queue);
    if (status == CREW_OK)
        *out = owner;
    else
        crew__engine_destroy(owner);
    return status;
}

/* ---- Closing and finishing ---- */

void crew__queue_restrict(crew_queue *queue, admission narrower)
{
    engine_lock_submit(queue->engine);
    if (queue->inbox.admission < narrower)
        queue->inbox.admission = (uint8_t)narrower;
    engine_unlock_submit(queue->engine);
    if (narrower == ADMITS_NONE) {
        crew__room_turn_away(queue, NULL);
        crew__publish_notices(queue->engine, &queue->room_notices, CREW_CANCELLED);
    }
    crew__stop_repeating(queue);
}

void crew__engine_restrict(engine *owner, admission narrower)
{
    if (owner->admission < narrower)
        owner->admission = (uint8_t)narrower;
    for (list_node *node = owner->queues.first; node; node = node->next)
        crew__queue_restrict(queue_in_engine(node), narrower);
}

void crew__queue_set_detached(crew_queue *queue, bool is_detached)
{
    engine_check_timers(queue->engine);
    if (is_detached && !queue->is_detached)
        crew__mark_old_work(queue);
    queue->is_detached = is_detached;
    crew__queue_reconsider(queue);
    if (is_detached)
        crew__stop_repeating(queue);
    crew__queue_request_review(queue);
}

void crew__engine_advance(engine *owner, engine_phase phase)
{
    if (owner->phase >= phase)
        return;
    engine_check_timers(owner);
    for (list_node *node = owner->queues.first; node; node = node->next)
        crew__mark_old_work(queue_in_engine(node));
    owner->phase = (uint8_t)phase;
    for (list_node *node = owner->queues.first; node; node = node->next) {
        crew__queue_reconsider(queue_in_engine(node));
        crew__stop_repeating(queue_in_engine(node));
    }
    engine_add_cleanup(owner);
}

/* ---- Waiting for idleness ---- */

typedef struct idle_wait {
    wait base;
    const crew_queue *queue; /* NULL for the whole engine */
    const idle_state *state;
    unsigned moments_before;
} idle_wait;

static bool has_been_idle(wait *waiting)
{
    const idle_wait *own = (idle_wait *)waiting;
    return own->state->moments != own->moments_before;
}

static bool can_become_idle(wait *waiting)
{
    return has_been_idle(waiting) || crew__queue_can_drain(((idle_wait *)waiting)->queue);
}

/* A wait for the whole engine is never made inside it. */
crew_status crew__await_idle_unlocking(engine *owner, crew_queue *queue, crew_deadline deadline)
{
    idle_state *state = queue ? &queue->idle : &owner->idle;
    if (crew__is_idle(owner, state))
        return CREW_OK;
    if (has_passed(deadline))
        return CREW_TIMEOUT;
    idle_wait own = {.base = {.lock = &owner->store.lock,
                              .waiters = &state->waiters,
                              .is_over = has_been_idle,
                              .deadline = deadline,
                              .engine = owner,
                              .can_end = queue ? can_become_idle : NULL},
                     .queue = queue,
                     .state = state,
                     .moments_before = state->moments};
    state->waiter_count++;
    engine_pin(owner);
    crew__engine_unlock(owner);
    crew_status status = crew__wait(&own.base);
    engine_lock(owner);
    crew__engine_unpin(owner);
    state->waiter_count--;
    if (queue && queue->is_detached) /* it was kept for this waiter */
        crew__queue_request_review(queue);
    return has_been_idle(&own.base) ? CREW_OK : status;
}

/* ---- Freeing ---- */

static bool is_unpinned(wait *waiting) { return sync_load(&waiting->engine->store.pins) == 0; }

void crew__engine_destroy(engine *owner)
{
    crew__timeouts_stop(owner);
    engine_lock(owner);
    while (sync_load(&owner->store.pins) > 0 || !crew__is_idle(owner, &owner->idle)) {
        crew__await_idle_unlocking(owner, NULL, NO_DEADLINE);
        crew__engine_unlock(owner);
        crew__wait(&(wait){.lock = &owner->store.lock,
                           .waiters = &owner->store.unpinned,
                           .is_over = is_unpinned,
                           .engine = owner});
        engine_lock(owner);
    }
    owner->store.is_retired = true;
    crew__return_spent(owner);
    list dead = {0};
    while (!list_is_empty(&owner->queues))
        crew__queue_retire(queue_in_engine(owner->queues.first), &dead);
    crew__engine_unlock(owner);

    crew__queues_free(dead);
    crew__store_sweep(&owner->store.records, false);
    if (crew__store_leave(&owner->store.records))
        crew__future_store_release(&owner->store);
}
