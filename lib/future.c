/* References, watchers, and who owns a value. */
#include "future.h"

#include "engine.h"
#include "recycle.h"

static sync_mutex *lock_of(crew_future *self)
{
    return self->pool ? &self->pool->take.lock : &((standalone *)self)->lock;
}

bool crew__future_watch(crew_future *self, watcher *who)
{
    if (future_is_settled(self))
        return false;
    sync_lock(lock_of(self));
    bool linking = who->state == WATCHER_NEW && !future_is_settled(self);
    if (linking) {
        who->state = WATCHER_LINKED;
        who->node.next = self->newest_watcher;
        if (who->node.next)
            who->node.next->prev = &who->node;
        self->newest_watcher = &who->node;
    }
    sync_unlock(lock_of(self));
    return linking;
}

bool crew__future_unwatch(crew_future *self, watcher *who)
{
    if (future_is_settled(self))
        return false;
    sync_lock(lock_of(self));
    bool linked = who->state == WATCHER_LINKED && !future_is_settled(self);
    if (linked) {
        list newest_first = {self->newest_watcher, NULL};
        list_remove(&newest_first, &who->node);
        self->newest_watcher = newest_first.first;
    }
    who->state = WATCHER_WITHDRAWN;
    sync_unlock(lock_of(self));
    return linked;
}

void crew__future_resolve(crew_future *self, crew_result result, list *watchers, list *waiters)
{
    list newest_first = {self->newest_watcher, NULL};
    list oldest_first = {0};
    self->newest_watcher = NULL;
    self->result = result;
    for (list_node *node; (node = list_pop(&newest_first));)
        list_prepend(CONTAINER_OF(node, watcher, node)->fire ? &oldest_first : waiters, node);
    for (list_node *node = oldest_first.first; node; node = node->next) {
        witness *next = CONTAINER_OF(node, witness, base.node);
        if (CONTAINER_OF(node, watcher, node)->is_witness)
            next->note(next);
    }
    list_splice(watchers, &oldest_first);
}

static crew_future *lender_of(crew_future *self)
{
    return self->traits & JOB_EXTENDED ? ((extended_job *)self)->lender : NULL;
}

static bool frees_value(crew_future *self)
{
    return (self->traits & JOB_EXTENDED) && ((extended_job *)self)->free_value;
}

/* The future that first held this value. Its FUTURE_TAKEN speaks for all that share it. */
static crew_future *origin_of(crew_future *self)
{
    while (lender_of(self))
        self = lender_of(self);
    return self;
}

/* A borrower refers to the origin, or to the one future on the way that frees the value. So a chain
 * of any length keeps at most two others alive. */
void crew__future_borrow(extended_job *self, crew_future *source)
{
    self->lender = source;
    if (lender_of(source) && !frees_value(source)) {
        self->lender = crew_retain(lender_of(source));
        crew_release(source);
    }
    if (frees_value(self->lender))
        self->free_value = NULL;
}

static crew_result peek(crew_future *self, bool take)
{
    crew_result result = self->result;
    if (result.value) {
        sync_word *state = &origin_of(self)->state;
        if ((take ? sync_or(state, FUTURE_TAKEN) : sync_load(state)) & FUTURE_TAKEN)
            result.value = NULL;
    }
    return result;
}

crew_result crew__future_read(crew_future *self, bool take)
{
    if (self->result.status == CREW_FAILED)
        sync_or(&self->state, FUTURE_DELIVERED);
    return peek(self, take);
}

static void report_unread_failure(crew_pool *pool, crew_result result)
{
    pool_lock(pool);
    bool wanted = !pool->take.retired;
    if (wanted)
        pool_begin_visit(pool);
    sync_unlock(&pool->take.lock);
    if (!wanted)
        return;

    thread_state *thread = crew__this_thread();
    frame report = {.pool = pool, .role = FRAME_REPORT};
    frame_enter(thread, &report);
    pool->on_unread_failure(result, pool->context);
    frame_leave(thread, &report);

    pool_lock(pool);
    pool_end_visit(pool);
    sync_unlock(&pool->take.lock);
}

static void run_last_callbacks(crew_future *self)
{
    bool unread = self->result.status == CREW_FAILED && self->pool->on_unread_failure &&
                  !(sync_load(&self->state) & FUTURE_DELIVERED);
    if (!unread && !frees_value(self))
        return;
    crew_result result = peek(self, false);
    int saved = crew__defer_thread_cancel();
    if (unread)
        report_unread_failure(self->pool, result);
    if (result.value && frees_value(self))
        ((extended_job *)self)->free_value(result.value);
    crew__restore_thread_cancel(saved);
}

void crew__future_dispose(crew_future *self)
{
    while (self->pool) {
        crew_future *lender = lender_of(self);
        run_last_callbacks(self);
        if (job_let_go(self))
            crew__recycle(self);
        if (!lender || !future_unref(lender))
            return;
        self = lender;
    }
    sync_mutex_destroy(lock_of(self));
    crew__heap_free(self);
}

bool crew_is_settled(const crew_future *future)
{
    return future_check(future) == CREW_OK && future_is_settled(future);
}

crew_future *crew_retain(crew_future *future)
{
    if (future)
        sync_add(&future->state, FUTURE_REFERENCE);
    return future;
}

void crew_release(crew_future *future)
{
    if (future_check(future) != CREW_OK)
        return;
    /* The only holder has nobody to race with, and can skip the atomic subtraction. */
    if (sync_load(&future->state) / FUTURE_REFERENCE == 1 || future_unref(future))
        crew__future_dispose(future);
}
