#include "job.h"

#include "idle.h"
#include "recycle.h"
#include "room.h"
#include "schedule.h"

static bool needs_disposal(job *self)
{
    const extended_job *extension = extension_of(self);
    if (self->result.status == CREW_FAILED && self->pool->on_unread_failure)
        return true;
    return self->result.status == CREW_CANCELLED ||
           (extension && (extension->lender || (extension->free_value && self->result.value)));
}

static void retire(job *self)
{
    if (needs_disposal(self))
        list_append(&pool_add_chore(self->pool)->unclaimed, &self->link);
    else if (job_let_go(self))
        pool_spend(self->pool, self);
}

void crew__job_publish(job *self, crew_result result)
{
    crew_pool *pool = self->pool;
    self->phase = JOB_SETTLED;
    if (self->newest_watcher) {
        crew__future_resolve(self, result, &pool->take.chores.to_fire, &pool->take.wakeups);
        pool->take.has_chores |= !list_is_empty(&pool->take.chores.to_fire);
    } else {
        self->result = result;
    }
    if (sync_sub(&self->state, FUTURE_REFERENCE - FUTURE_SETTLED) / FUTURE_REFERENCE == 1)
        retire(self);
}

void crew__publish_notices(list *notices, crew_status status)
{
    for (list_node *node; (node = list_pop(notices));)
        crew__job_publish(job_of(node), result_of(status));
}

void crew__job_end_watch(job *self)
{
    pool_end_visit(self->pool);
    if (job_let_go(self))
        pool_spend(self->pool, self);
}

static inline void settle(job *self, crew_result result)
{
    crew_queue *queue = self->queue;
    crew_pool *pool = self->pool;
    queue->take.in_phase[self->phase]--;
    queue->take.ended[result.status]++;
    if (self->traits & JOB_HOLDS_ROOM)
        crew__room_return(queue);
    if (self->traits & JOB_POSTED)
        pool_spend(pool, self);
    else
        crew__job_publish(self, result);
    if (pool->take.has_chores)
        crew__do_chores(pool, queue);
    queue_remove_active(queue, 1);
}

void crew__job_settle(job *self, crew_result result) { settle(self, result); }

void crew__job_drop(job *self)
{
    job_set_phase(self, JOB_DROPPED);
    list_append(&pool_add_chore(self->pool)->dropped, &self->link);
}

/* Lets go of the argument and the source, unless the job has passed one on as its value. */
static void release_inputs(extended_job *self, const void *value, const void *borrowed)
{
    if (self->free_arg && !(value && value == self->base.arg)) {
        int saved = crew__defer_thread_cancel();
        self->free_arg(self->base.arg);
        crew__restore_thread_cancel(saved);
    }
    if (value && value == borrowed)
        crew__future_borrow(self, self->source);
    else
        crew_release(self->source);
}

crew_result crew__job_abandon(job *self)
{
    extended_job *extension = extension_of(self);
    if (!extension)
        return result_of(CREW_CANCELLED);
    if (extension->source && crew__future_unwatch(extension->source, &extension->on_source)) {
        pool_lock(self->pool);
        crew__job_end_watch(self);
        pool_unlock(self->pool);
    }
    release_inputs(extension, NULL, NULL);
    return result_of(extension->expired ? CREW_EXPIRED : CREW_CANCELLED);
}

static inline crew_result call(job *self)
{
    if (!(self->traits & JOB_POSTED))
        return as_outcome(self->fn.job(self->arg));
    self->fn.task(self->arg);
    return result_of(CREW_OK);
}

static crew_result call_extended(extended_job *self)
{
    job *base = &self->base;
    crew_result source = self->source ? crew__future_read(self->source, false) : result_of(CREW_OK);
    crew_result result = self->source ? as_outcome(base->fn.then(source, base->arg)) : call(base);
    end_thread_if_forked(base->pool);
    release_inputs(self, result.value, source.value);
    return result;
}

static inline void run_ordinary(job *self, thread_state *thread, const frame *lender)
{
    crew_queue *queue = self->queue;
    crew_pool *pool = self->pool;
    int weight = job_weight(self);
    int lent = lender ? lender->permits_to_lend : 0;
    frame running = {
        .pool = pool,
        .queue = queue,
        .job = self,
        .stalls = &self->stalls,
        .permits = weight > lent ? weight - lent : 0,
        .permits_to_lend = weight > lent ? weight : lent,
        .cancel_count = sync_load(&queue->cancel_count),
        .role = FRAME_WORK,
    };
    self->stalls = 0;
    job_set_phase(self, JOB_RUNNING);
    int64_t pending_since = queue->timing ? ((extended_job *)self)->pending_since : 0;
    int64_t began = queue_begin_work(queue, &running, lender, pending_since);
    pool_unlock(pool);

    frame_enter(thread, &running);
    crew_result result =
        self->traits & JOB_EXTENDED ? call_extended((extended_job *)self) : call(self);
    frame_leave(thread, &running);
    end_thread_if_forked(pool);

    pool_lock(pool);
    queue_end_work(queue, &running, lender, began);
    queue_reschedule(queue);
    settle(self, result);
}

void crew__job_run(job *self, thread_state *thread, const frame *lender)
{
    crew_pool *pool = self->pool;
    extended_job *extension = extension_of(self);
    if (self->traits & JOB_CARRIER) {
        ((carrier *)self)->start((carrier *)self, thread);
    } else if (extension && extension->start_by != 0 && extension->start_by < crew__clock()) {
        extension->expired = true;
        crew__job_drop(self);
        queue_reschedule(self->queue);
    } else {
        run_ordinary(self, thread, lender);
    }
    if (pool->take.has_chores)
        crew__do_chores(pool, NULL);
}
