/* How jobs get from a queue's inbox to its pending list, and what may hold the first one back. */
#include "core/queue.h"

/* ---- The inbox ---- */

/* An inbox that brought several jobs gets `refills_when_empty`: workers look at it again.
 * One that brought a single job is not, because that look would take the submit lock a second time,
 * most likely for nothing. Requires both locks. */
static inline void move_inbox_over(crew_queue *queue)
{
    inbox *box = &queue->inbox;
    CHECK_HELD(&queue->engine->store.records.lock);
    queue_step(queue, JOB_NEW, JOB_PENDING, box->length);
    list_splice(&queue->pending, &box->jobs);
    box->is_announced = queue->refills_when_empty = box->length > 1;
    box->length = box->posts_in_a_row = 0;
    box->open_block = NULL;
}

void crew__collect_mail(engine *owner)
{
    engine_note_change(owner); /* first, so that running work sees either this or SIGNAL_MAIL */
    engine_lock_submit(owner);
    sync_and(&owner->signal, ~(uint32_t)SIGNAL_MAIL);
    for (list_node *node; (node = list_pop(&owner->mail.queues));) {
        crew_queue *queue = CONTAINER_OF(node, crew_queue, inbox.in_mail);
        move_inbox_over(queue);
        queue_reschedule(queue);
    }
    engine_unlock_submit(owner);
}

void crew__queue_refill(crew_queue *queue)
{
    engine_lock_submit(queue->engine);
    move_inbox_over(queue);
    engine_unlock_submit(queue->engine);
}

static ALWAYS_INLINE void collect_inbox(crew_queue *queue)
{
    engine_check_mail(queue->engine);
    if (queue->refills_when_empty)
        crew__queue_refill(queue);
}

void crew__queue_collect(crew_queue *queue) { collect_inbox(queue); }

/* A group knows of its job a moment before the submitter has put that in the inbox. Taking the
 * submit lock waits for that. */
void crew__job_collect(job *pending)
{
    crew_queue *queue = pending->queue;
    if (queue->pending.first == &pending->link)
        return;
    if (membership_of(pending)) {
        engine_lock_submit(queue->engine);
        engine_unlock_submit(queue->engine);
    }
    collect_inbox(queue);
}

void crew__queue_append(crew_queue *queue, job *next)
{
    collect_inbox(queue);
    list_append(job_has(next, JOB_GOES_AHEAD) ? &queue->ahead : &queue->pending, &next->link);
    engine_note_change(queue->engine);
    queue_reschedule(queue);
}

void crew__ticket_init(ticket *fresh, crew_queue *queue, int weight,
                       void (*start)(ticket *, thread_state *), void (*cancel)(ticket *))
{
    ticket_job(fresh)->queue = queue;
    ticket_job(fresh)->future.traits = KIND_TICKET | JOB_EXTENDED;
    fresh->base.weight = weight;
    fresh->base.start_by = NEVER;
    fresh->base.start.node.key = 0;
    fresh->jobs = 0;
    fresh->start = start;
    fresh->cancel = cancel;
}

void crew__ticket_list(ticket *counted)
{
    job *listed = ticket_job(counted);
    if (listed->queue->stamps_jobs)
        counted->base.start.node.key = crew__clock();
    crew__queue_append(listed->queue, listed);
}

/* ---- What holds a job back ---- */

/* The one rule for lending: a job counts what its thread holds already, and takes the rest. A job
 * that weighs more than the limit runs alone. */
bool crew__permits_fit(const crew_queue *queue, int weight, int lent, size_t held)
{
    return weight <= lent || held + (size_t)(weight - lent) <= queue->permits.size ||
           held == (size_t)lent;
}

bool crew__may_start_unusual(const crew_queue *queue, job *which, int lent)
{
    return !queue_is_halted(queue) && !waits_for_rate(queue, which) &&
           crew__permits_fit(queue, weight_of(which), lent, queue->permits.used);
}

bool crew__has_next_job(const crew_queue *queue) { return queue_next_job(queue) != NULL; }

void crew__wake_permit_waiters(crew_queue *queue)
{
    if (!queue_is_halted(queue) && semaphore_free(&queue->permits) > 0)
        crew__watchers_take(&queue->permits.waiters, NULL, &queue->engine->wakeups);
}

void crew__queue_reconsider(crew_queue *queue)
{
    bool has_rate = queue->rate.per_second > 0;
    queue->is_plain = !queue_is_halted(queue) && !has_rate && queue->heaviest == 1;
    queue->is_measured = queue->stamps_jobs || has_rate || queue->share.level;
    engine_note_change(queue->engine);
    queue_reschedule(queue);
}

void crew__queue_note_weight(crew_queue *queue, int weight)
{
    if (weight == 1)
        return;
    int bound = weight == 0 ? 2 : weight; /* a ticket that borrows all of its permits weighs 0 */
    if (bound > queue->heaviest)
        queue->heaviest = bound;
    queue->is_plain = false;
}

/* ---- Idleness ---- */

void crew__queue_request_review(crew_queue *queue)
{
    bool is_observed =
        queue->idle.waiter_count > 0 || queue->is_detached || queue->idle_notices.first;
    if (!is_observed || queue->is_in_review)
        return;
    queue->is_in_review = true;
    list_append(&queue->engine->to_review, &queue->in_review);
    engine_add_cleanup(queue->engine);
}

/* One team or heavy job must not slow a queue down for good. */
void crew__queue_ran_out(crew_queue *queue)
{
    if (UNLIKELY(queue->heaviest > 1) && queue->idle.deferred == 0) {
        queue->heaviest = 1;
        crew__queue_reconsider(queue);
    }
    crew__queue_request_review(queue);
}

bool crew__is_idle(engine *owner, const idle_state *state)
{
    engine_check_mail(owner);
    return state->active == 0 && state->deferred == 0;
}

void crew__publish_notice(engine *owner, job *unlisted, crew_status status)
{
    unlisted->future.stage = (uint8_t)state_after(status);
    if (engine_publish(owner, unlisted, result_of(status)))
        crew__job_retire(owner, unlisted);
}

void crew__publish_notices(engine *owner, list *notices, crew_status status)
{
    for (list_node *node; (node = list_pop(notices));)
        crew__publish_notice(owner, job_of(node), status);
}
