#include "room.h"

#include "job.h"
#include "schedule.h"

/* A blocked submitter. Whoever frees room accepts the job for it, so nobody can jump the line, and
 * a close finds the job either accepted or still waiting. */
typedef struct applicant {
    waiter sleeper;
    job *made;
    const sync_word *withdrawn;
    crew_status verdict; /* take.lock. CREW_FULL while it is listed */
} applicant;

static applicant *applicant_of(list_node *node)
{
    return CONTAINER_OF(node, applicant, sleeper.link.node);
}

static void accept_job(job *made)
{
    crew__job_defer(made);
    crew__job_activate(made);
}

void crew__count_refusal(crew_queue *queue)
{
    sync_lock(&queue->pool->put.lock);
    queue->put.refused++;
    sync_unlock(&queue->pool->put.lock);
}

/* Leases all the free room to the put side, and keeps `wanted` of it. False if there is none. */
static bool lease_room(crew_queue *queue, size_t wanted)
{
    sync_lock(&queue->pool->put.lock);
    queue->put.room += queue->take.room.free;
    queue->take.room.free = 0;
    bool enough = queue->put.room > 0;
    if (enough)
        queue->put.room -= wanted;
    sync_unlock(&queue->pool->put.lock);
    return enough;
}

bool crew__room_available(crew_queue *queue) { return !queue->bounded || lease_room(queue, 0); }

static crew_status wait_for_room(job *made, int64_t until, const sync_word *withdrawn)
{
    crew_pool *pool = made->pool;
    crew_queue *queue = made->queue;
    applicant self = {.made = made, .withdrawn = withdrawn, .verdict = CREW_FULL};
    if (!crew__waiter_init(&self.sleeper))
        return CREW_SYSTEM;
    list_append(&queue->take.room.waiters, &self.sleeper.link.node);
    pool_begin_visit(pool);
    pool_unlock(pool);

    bool woken = crew__waiter_sleep(&self.sleeper, until);

    pool_lock(pool);
    if (self.verdict == CREW_FULL) {
        list_remove(&queue->take.room.waiters, &self.sleeper.link.node);
        crew__count_refusal(queue);
    } else if (!woken) {
        pool_unlock(pool);
        crew__waiter_collect_wake(&self.sleeper);
        pool_lock(pool);
    }
    pool_end_visit(pool);
    crew__waiter_destroy(&self.sleeper);
    return self.verdict;
}

crew_status crew__room_admit(job *made, crew_deadline admit_by, const sync_word *withdrawn)
{
    crew_queue *queue = made->queue;
    bool closed = queue->put.closed || (withdrawn && sync_load(withdrawn));
    if (!closed && (!(made->traits & JOB_HOLDS_ROOM) || lease_room(queue, 1))) {
        accept_job(made);
        return CREW_OK;
    }
    bool may_wait = is_set(admit_by) ? !has_passed(admit_by) : !crew__inside_pool(queue->pool);
    if (!closed && may_wait)
        return wait_for_room(made, time_of(admit_by), withdrawn);
    crew__count_refusal(queue);
    return closed ? CREW_CLOSED : CREW_FULL;
}

void crew__room_return(crew_queue *queue)
{
    semaphore_release(&queue->take.room, 1);
    list_node *granted = semaphore_grant(&queue->take.room);
    if (!granted) {
        crew__publish_notices(&queue->take.room_notices, CREW_OK);
        return;
    }
    applicant *first = applicant_of(granted);
    first->verdict = CREW_OK;
    accept_job(first->made);
    pool_wake_later(queue->pool, &first->sleeper);
}

void crew__room_turn_away(crew_queue *queue, const sync_word *withdrawn)
{
    list waiting = list_take_all(&queue->take.room.waiters);
    for (list_node *node; (node = list_pop(&waiting));) {
        applicant *next = applicant_of(node);
        if (withdrawn && next->withdrawn != withdrawn) {
            list_append(&queue->take.room.waiters, node);
            continue;
        }
        next->verdict = CREW_CLOSED;
        crew__count_refusal(queue);
        pool_wake_later(queue->pool, &next->sleeper);
    }
}
