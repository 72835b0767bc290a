/* Every stalled thread starts as a suspect, and what it holds is marked as stalled: its worker, its
 * permits, its running jobs. A suspect whose wait can end without any of that is cleared, which
 * unmarks its holdings and may clear others. Whoever is left can never move.
 *
 * Threads in timed waits, or waiting on anything outside this pool, are never suspects, so doubt
 * always counts as live. Between searches every stall is marked, which lets the usual case clear
 * the newest stall in one step. */
#include "deadlock.h"

#include "schedule.h"

static stall *stall_of(list_node *node) { return CONTAINER_OF(node, stall, node); }

static void suspect(crew_pool *pool, stall *self, bool suspected)
{
    if (self->suspected == suspected)
        return;
    self->suspected = suspected;
    int step = suspected ? 1 : -1;
    if (self->is_worker)
        pool->take.stalled_workers += step;
    for (const frame *at = self->frames; at; at = at->outer) {
        if (at->pool != pool || !at->queue)
            continue;
        at->queue->take.stalled_frames += step;
        at->queue->take.stalled_permits += step * at->permits;
        if (at->stalls)
            *at->stalls += step;
    }
}

/* Jobs are never overtaken, so it needs enough permits for each job ahead of it too. */
static bool can_start(job *self)
{
    crew_queue *queue = self->queue;
    if (queue->take.held)
        return true;
    int permits = queue_live_permits(queue);
    if (!pool_has_live_worker(self->pool) || permits == 0)
        return false;
    if (permits >= queue->take.heaviest)
        return true;
    queue_gather(queue);
    for (job *ahead = job_of(queue->take.pending.first);; ahead = job_of(ahead->link.next)) {
        if (job_weight(ahead) > permits)
            return false;
        if (ahead == self)
            return true;
    }
}

bool crew__queue_can_drain(const crew_queue *queue)
{
    return queue->take.stalled_frames == 0 &&
           (!queue_first_job(queue) || queue->take.held || pool_has_live_worker(queue->pool));
}

bool crew__job_can_settle(job *self)
{
    enum { LONGEST_CHAIN_FOLLOWED = 64 };
    for (int followed = 0; followed < LONGEST_CHAIN_FOLLOWED; followed++) {
        if (self->phase == JOB_PENDING)
            return can_start(self);
        if (self->phase == JOB_RUNNING)
            return self->stalls == 0;
        if (self->phase != JOB_DEFERRED)
            break;
        if (self->traits & JOB_IDLE_NOTICE)
            return crew__queue_can_drain(self->queue);
        if (!(self->traits & JOB_CONTINUATION) || extension_of(self)->source->pool != self->pool)
            break;
        if (self->queue->take.tally.finishing && crew__queue_can_drain(self->queue))
            break; /* it will be dropped */
        self = extension_of(self)->source;
    }
    return true;
}

static bool can_give_up(const stall *self) { return !self->can_give_up || self->can_give_up(self); }

static void clear_suspects(crew_pool *pool, const stall *newest)
{
    for (bool cleared = true; cleared && (!newest || newest->suspected);) {
        cleared = false;
        for (list_node *node = pool->take.stalls.first; node; node = node->next) {
            stall *other = stall_of(node);
            if (other->suspected && other->can_end(other)) {
                suspect(pool, other, false);
                cleared = true;
            }
        }
    }
}

static void suspect_all(crew_pool *pool)
{
    for (list_node *node = pool->take.stalls.first; node; node = node->next)
        suspect(pool, stall_of(node), true);
}

static stall *newest_that_can_give_up(crew_pool *pool)
{
    for (list_node *node = pool->take.stalls.first; node; node = node->next)
        if (stall_of(node)->suspected && can_give_up(stall_of(node)))
            return stall_of(node);
    return NULL;
}

/* Clears suspects, newest first, until none is stuck. The last one broke a cycle, so it is no
 * bystander whose wait would end once another gave up. */
static stall *choose_victim(crew_pool *pool)
{
    stall *victim = NULL;
    for (stall *next; (next = newest_that_can_give_up(pool));) {
        victim = next;
        suspect(pool, victim, false);
        clear_suspects(pool, NULL);
    }
    return victim;
}

/* A stall that can never end, or NULL. If `newest` is live, nothing has changed. */
static stall *find_victim(crew_pool *pool, stall *newest)
{
    if (newest && newest->can_end(newest))
        return NULL;
    clear_suspects(pool, newest);
    stall *victim = newest && !newest->suspected ? NULL : choose_victim(pool);
    suspect_all(pool);
    return victim;
}

static void rouse(stall *self)
{
    if (self->sleeper)
        crew__waiter_nudge(self->sleeper);
    else
        sync_broadcast(self->sleeps_on);
}

static void unlist(crew_pool *pool, stall *self)
{
    suspect(pool, self, false);
    list_remove(&pool->take.stalls, &self->node);
}

void crew__break_deadlocks(crew_pool *pool, stall *newest)
{
    pool_check_mail(pool);
    for (stall *victim; (victim = find_victim(pool, newest)); newest = NULL) {
        unlist(pool, victim);
        victim->deadlocked = true;
        rouse(victim);
    }
}

void crew__stall_begin(crew_pool *pool, stall *self)
{
    const thread_state *thread = crew__this_thread();
    self->frames = thread->innermost;
    self->is_worker = thread->worker_of == pool;
    list_prepend(&pool->take.stalls, &self->node);
    suspect(pool, self, true);
    crew__break_deadlocks(pool, self);
}

void crew__stall_end(crew_pool *pool, stall *self)
{
    if (!self->deadlocked)
        unlist(pool, self);
}

/* A wait for a timer is live, but once that is due it is a wait for a pending job. With every
 * worker stalled nobody else would notice, so they keep the time. */
bool crew__stall_sleep(crew_pool *pool, stall *self)
{
    int64_t until = pool_has_live_worker(pool) ? NEVER : pool_next_timer(pool);
    bool woken = false;
    if (self->sleeper) {
        pool_unlock(pool);
        woken = crew__waiter_sleep(self->sleeper, until);
        pool_lock(pool);
    } else {
        sync_wait(self->sleeps_on, &pool->take.lock, until);
    }
    if (until != NEVER) {
        pool_check_timers(pool);
        pool_catch_up(pool);
    }
    return woken;
}

void crew__rouse_stalled_timekeeper(crew_pool *pool)
{
    if (pool_has_live_worker(pool))
        return;
    for (list_node *node = pool->take.stalls.first; node; node = node->next)
        if (stall_of(node)->is_worker) {
            rouse(stall_of(node));
            return;
        }
}
