/* Which queue is served next: by priority, and then by turns or by shares.
 *
 * Once a queue has a share, the queues of its priority have a share level. Each then has a virtual
 * time: the worker time that it has had, divided by its share. The earliest goes next.
 *
 * A run is charged when it starts, by the length of the previous one, and the charge is corrected
 * when it ends. Otherwise a queue of long jobs could take every worker before it was charged for
 * the first. Only the time in which another queue was ready counts.
 *
 * A queue finds its level as it becomes ready, so that idle queues cost nothing. */
#include "core/queue.h"

typedef struct share_level {
    list_node node;
    int priority;
    int owners;      /* queues that have a share */
    int64_t made_at; /* tells it from an earlier level of this priority */
    double now;      /* the latest virtual time at which a run started */

    int ready_count;
    uintptr_t ready_addresses; /* their exclusive or, which is the queue itself if it is alone */
    int64_t wanted_ns;         /* the time in which any queue was ready, up to `counted_at` */
    int64_t counted_at;
} share_level;

static share_level *find_level(const engine *owner, int priority)
{
    for (list_node *node = owner->share_levels.first; node; node = node->next)
        if (CONTAINER_OF(node, share_level, node)->priority == priority)
            return CONTAINER_OF(node, share_level, node);
    return NULL;
}

static share_level *adopt_level(crew_queue *queue)
{
    share_level *level = queue->share.level = find_level(queue->engine, queue->priority);
    queue->is_ranked = queue->priority != 0 || level;
    queue->is_measured = queue->stamps_jobs || queue->rate.per_second > 0 || level;
    if (level && queue->share.level_made_at != level->made_at) {
        queue->share.level_made_at = level->made_at;
        queue->share.virtual_time = queue->share.last_charge = 0;
    }
    return level;
}

static void count_time(share_level *level, int64_t now)
{
    int64_t passed = now > level->counted_at ? now - level->counted_at : 0;
    level->counted_at += passed;
    if (level->ready_count > 0)
        level->wanted_ns += passed;
    if (level->ready_count == 1)
        ((crew_queue *)level->ready_addresses)->share.alone_ns += passed;
}

static void count_ready(share_level *level, const crew_queue *queue, int change)
{
    count_time(level, crew__clock());
    level->ready_count += change;
    level->ready_addresses ^= (uintptr_t)queue;
}

/* A queue that was not ready has saved up nothing meanwhile. */
static void rank_queue(crew_queue *queue)
{
    heap *ranked = &queue->engine->ready_ranked;
    const share_level *level = queue->share.level;
    if (level && queue->share.virtual_time < level->now)
        queue->share.virtual_time = level->now;
    queue->in_ranked.key = -(int64_t)queue->priority;
    queue->in_ranked.order = level ? queue->share.virtual_time : heap_next_arrival(ranked);
    crew__heap_insert(ranked, &queue->in_ranked);
}

void crew__set_ready(crew_queue *queue, bool is_ready)
{
    engine *owner = queue->engine;
    CHECK_LOCKED(owner);
    queue->is_ready = is_ready;
    if (is_ready) {
        engine_note_change(owner);
        if (UNLIKELY(owner->share_levels.first || queue->share.level))
            adopt_level(queue);
    }
    if (UNLIKELY(queue->share.level))
        count_ready(queue->share.level, queue, is_ready ? 1 : -1);
    if (!queue->is_ranked && is_ready)
        list_append(&owner->ready_line, &queue->in_line);
    else if (!queue->is_ranked)
        list_remove(&owner->ready_line, &queue->in_line);
    else if (is_ready)
        rank_queue(queue);
    else
        crew__heap_remove(&owner->ready_ranked, &queue->in_ranked);
}

bool crew__has_rival(crew_queue *queue)
{
    engine *owner = queue->engine;
    const crew_queue *first = first_ready_queue(owner);
    if (owner->urgent)
        return true;
    if (first == queue && !queue->is_ranked)
        return queue->in_line.next != NULL;
    if (first == queue) {
        crew__heap_remove(&owner->ready_ranked, &queue->in_ranked);
        first = first_ready_queue(owner);
        crew__heap_insert(&owner->ready_ranked, &queue->in_ranked);
    }
    return first && first->priority >= queue->priority;
}

/* ---- Charging runs ---- */

static void charge_queue(crew_queue *queue, double virtual_time)
{
    queue->share.virtual_time += virtual_time;
    if (queue->is_ready) {
        crew__heap_remove(&queue->engine->ready_ranked, &queue->in_ranked);
        rank_queue(queue);
    }
}

static int64_t time_wanted_by_others(share_level *level, const crew_queue *queue, int64_t now)
{
    count_time(level, now);
    return level->wanted_ns - queue->share.alone_ns;
}

void crew__share_begin_run(crew_queue *queue, share_charge *charge, int64_t now)
{
    share_level *level = adopt_level(queue);
    charge->level_made_at = level ? level->made_at : 0;
    if (!level)
        return;
    if (level->now < queue->share.virtual_time)
        level->now = queue->share.virtual_time;
    charge->wanted_ns = time_wanted_by_others(level, queue, now);
    charge->paid = queue->share.last_charge;
    charge_queue(queue, charge->paid);
}

void crew__share_end_run(crew_queue *queue, const share_charge *charge, int64_t now)
{
    share_level *level = charge->level_made_at != 0 ? adopt_level(queue) : NULL;
    if (!level || level->made_at != charge->level_made_at)
        return;
    int64_t ns = time_wanted_by_others(level, queue, now) - charge->wanted_ns;
    queue->share.last_charge = (double)(ns + 1) / (queue->share.size > 0 ? queue->share.size : 1);
    charge_queue(queue, queue->share.last_charge - charge->paid);
}

/* ---- Levels come and go ---- */

share_level *crew__share_level_alloc(const engine *owner)
{
    return crew__alloc(engine_allocator(owner), sizeof(share_level));
}

/* The ready queues are taken out under the old levels, and put back in order under the new. */
static void change_levels(engine *owner, share_level *level, bool adds)
{
    list were_ready = {0};
    for (crew_queue *next; (next = first_ready_queue(owner));) {
        crew__set_ready(next, false);
        list_append(&were_ready, &next->in_line);
    }
    if (adds)
        list_append(&owner->share_levels, &level->node);
    else
        list_remove(&owner->share_levels, &level->node);
    for (list_node *node; (node = list_pop(&were_ready));)
        crew__set_ready(CONTAINER_OF(node, crew_queue, in_line), true);
}

share_level *crew__share_add_queue(crew_queue *queue, share_level *spare)
{
    share_level *level = find_level(queue->engine, queue->priority);
    if (level) {
        level->owners++;
        return spare;
    }
    int64_t now = crew__clock();
    *spare =
        (share_level){.priority = queue->priority, .owners = 1, .made_at = now, .counted_at = now};
    change_levels(queue->engine, spare, true);
    return NULL;
}

void crew__share_remove_queue(crew_queue *queue)
{
    share_level *level = queue->share.size > 0 ? find_level(queue->engine, queue->priority) : NULL;
    queue->share.level = level && --level->owners == 0 ? level : NULL;
    if (queue->share.level)
        change_levels(queue->engine, level, false);
}
