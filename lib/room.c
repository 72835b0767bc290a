#include "room.h"

#include "job.h"
#include "schedule.h"

/* A blocked submitter. Whoever frees room accepts the job for it, so nobody can jump the line, and
 * a close finds the job either accepted or still waiting.
 *
 * Woken at once, it would add one more job and block again: two context switches for each job. So
 * at a large queue it is patient at first, and sleeps on until half the room is back or the
 * workers have nothing left. */
typedef struct applicant {
    waiter sleeper;
    job *made;
    const sync_word *withdrawn;

    /* Under take.lock. */
    list *listed_in; /* the queue's room.waiters or admitted. NULL once it is owed a wake */
    bool patient;
    crew_status verdict;
} applicant;

enum { ROOM_PER_WORKER_FOR_PATIENCE = 16, PATIENCE_NS = NS_PER_MS };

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

static bool can_be_patient(const crew_queue *queue)
{
    const crew_pool *pool = queue->pool;
    return queue->capacity / ROOM_PER_WORKER_FOR_PATIENCE >= (size_t)pool->worker_count &&
           !pool_is_loop(pool) && !crew__inside_pool(pool);
}

static void enlist(applicant *self, list *line)
{
    self->listed_in = line;
    list_append(line, &self->sleeper.link.node);
}

static void dismiss(crew_pool *pool, applicant *unlisted)
{
    unlisted->listed_in = NULL;
    pool_wake_later(pool, &unlisted->sleeper);
}

static bool sleep_unlocked(crew_pool *pool, applicant *self, int64_t until)
{
    pool_unlock(pool);
    bool woken = crew__waiter_sleep(&self->sleeper, until);
    pool_lock(pool);
    return woken;
}

/* True if it collected a wake. */
static bool await_verdict(crew_pool *pool, applicant *self, int64_t until)
{
    if (self->patient) {
        int64_t soon = crew__clock() + PATIENCE_NS;
        bool woken = sleep_unlocked(pool, self, soon < until ? soon : until);
        self->patient = false;
        if (self->verdict != CREW_FULL)
            return woken;
    }
    return sleep_unlocked(pool, self, until);
}

static crew_status wait_for_room(job *made, int64_t until, const sync_word *withdrawn)
{
    crew_pool *pool = made->pool;
    crew_queue *queue = made->queue;
    applicant self = {
        .made = made,
        .withdrawn = withdrawn,
        .patient = can_be_patient(queue),
        .verdict = CREW_FULL,
    };
    if (!crew__waiter_init(&self.sleeper))
        return CREW_SYSTEM;
    enlist(&self, &queue->take.room.waiters);
    pool_begin_visit(pool);

    bool woken = await_verdict(pool, &self, until);

    if (self.verdict == CREW_FULL)
        crew__count_refusal(queue);
    if (self.listed_in)
        list_remove(self.listed_in, &self.sleeper.link.node);
    else
        while (!woken)
            woken = sleep_unlocked(pool, &self, NEVER);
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

static void grant(crew_queue *queue, applicant *first)
{
    first->verdict = CREW_OK;
    accept_job(first->made);
    if (!first->patient) {
        dismiss(queue->pool, first);
        return;
    }
    /* The queue is full now, so this count runs out before it can be idle, and be freed. */
    if (list_is_empty(&queue->take.admitted))
        queue->take.returns_until_wake = queue->capacity / 2;
    enlist(first, &queue->take.admitted);
}

void crew__room_return(crew_queue *queue)
{
    if (!list_is_empty(&queue->take.admitted) &&
        (--queue->take.returns_until_wake == 0 || queue->take.in_phase[JOB_PENDING] == 0))
        for (list_node *node; (node = list_pop(&queue->take.admitted));)
            dismiss(queue->pool, applicant_of(node));
    semaphore_release(&queue->take.room, 1);
    list_node *granted = semaphore_grant(&queue->take.room);
    if (granted)
        grant(queue, applicant_of(granted));
    else
        crew__publish_notices(&queue->take.room_notices, CREW_OK);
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
        dismiss(queue->pool, next);
    }
}
