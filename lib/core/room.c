/* Whether a new job is accepted, and the queue's capacity. */
#include "core/run.h"

void crew__count_refusal(crew_queue *queue)
{
    engine_lock_submit(queue->engine);
    queue->inbox.refused++;
    engine_unlock_submit(queue->engine);
}

static void accept_job(job *made)
{
    crew_queue *queue = made->queue;
    extended_job *extension = extension_of(made);
    controls *control = controls_of(made);
    engine_check_timers(queue->engine);
    if (extension) {
        crew__queue_note_weight(queue, extension->weight);
        extension->awaits_key = key_link_of(made) && !crew__key_enter(key_link_of(made));
    }
    if (control)
        crew__controls_begin(control);
    if (extension && (extension->is_timer || extension->awaits_source || extension->awaits_key ||
                      queue->stamps_jobs)) {
        crew__job_defer(made, JOB_NEW);
        if (!extension->awaits_source)
            crew__job_activate(made);
    } else {
        job_step(made, JOB_NEW, JOB_PENDING);
        crew__queue_append(queue, made);
        if (membership_of(made)) /* a helper may have passed it over while it was new */
            crew__set_move(&membership_of(made)->member, false);
    }
    if (control && control->period > 0 &&
        (queue_is_finishing(queue) || queue->inbox.admission != ADMITS_ALL))
        crew__job_stop(made, STOP_CANCELLED, NULL);
}

/* Leases all the free room to the inbox, and takes `wanted` of it. False if there is none. */
static bool lease_room(crew_queue *queue, size_t wanted)
{
    size_t unused = semaphore_free(&queue->room);
    semaphore_acquire(&queue->room, unused);
    engine_lock_submit(queue->engine);
    queue->inbox.room += unused;
    bool has_room = queue->inbox.room > 0;
    if (has_room)
        queue->inbox.room -= wanted;
    engine_unlock_submit(queue->engine);
    return has_room;
}

static bool is_unwelcome(job *made)
{
    crew_queue *queue = made->queue;
    const controls *control = controls_of(made);
    if (queue->inbox.admission != ADMITS_ALL &&
        (crew__queue_refuses(queue) || (control && control->period > 0)))
        return true;
    return extension_of(made) && extension_of(made)->is_timer && crew__refuses_timers(queue);
}

static bool has_cancelled_set(job *made) { return set_of(made) && set_is_cancelled(set_of(made)); }

crew_status crew__try_admit(job *made, const sync_word *withdrawn)
{
    crew_queue *queue = made->queue;
    CHECK_LOCKED(queue->engine);
    if (is_unwelcome(made) || (withdrawn && sync_load(withdrawn))) {
        crew__count_refusal(queue);
        return CREW_CLOSED;
    }
    if (has_cancelled_set(made))
        return CREW_CANCELLED;
    const controls *control = controls_of(made);
    if (control && (control->stop_by != NEVER || control->run_for > 0) &&
        !crew__timeouts_prepare(queue->engine))
        return CREW_SYSTEM;
    if (job_has(made, JOB_HOLDS_ROOM) && !lease_room(queue, 1))
        return CREW_FULL;
    accept_job(made);
    return CREW_OK;
}

/* ---- Submitters that wait ---- */

static applicant *applicant_of(list_node *node)
{
    return CONTAINER_OF(node, applicant, waiter.link.node);
}

static void give_verdict(crew_queue *queue, applicant *listed, crew_status verdict)
{
    listed->made->applicant = NULL;
    listed->verdict = verdict;
    crew__watchers_remove(&queue->room.waiters, &listed->waiter.link);
    if (verdict != CREW_OK || !listed->is_patient) {
        crew__wake_later(&queue->engine->wakeups, &listed->waiter);
        return;
    }
    /* The queue is full now, so this many returns will come before it is idle and can be freed. */
    if (!queue->admitted.first)
        queue->returns_until_wake = queue->room.size / 2;
    *listed->line = &queue->admitted;
    crew__watchers_add(&queue->admitted, &listed->waiter.link);
}

static void hand_out_room(crew_queue *queue)
{
    while (queue->room.waiters.first && semaphore_free(&queue->room) > 0) {
        applicant *first = applicant_of(queue->room.waiters.first);
        bool is_cancelled = has_cancelled_set(first->made); /* and its canceller is late */
        give_verdict(queue, first, is_cancelled ? CREW_CANCELLED : CREW_OK);
        if (!is_cancelled) {
            semaphore_acquire(&queue->room, 1);
            accept_job(first->made);
        }
    }
    if (queue->room_notices.first && semaphore_free(&queue->room) > 0)
        crew__publish_notices(queue->engine, &queue->room_notices, CREW_OK);
}

void crew__room_return(crew_queue *queue)
{
    semaphore_release(&queue->room, 1);
    if (queue->admitted.first && queue->returns_until_wake-- <= 1)
        crew__watchers_take(&queue->admitted, NULL, &queue->engine->wakeups);
    hand_out_room(queue);
}

void crew__room_resize(crew_queue *queue, size_t capacity)
{
    engine_lock_submit(queue->engine);
    semaphore_release(&queue->room, queue->inbox.room);
    queue->inbox.room = 0;
    engine_unlock_submit(queue->engine);
    queue->room.size = capacity;
    hand_out_room(queue);
    crew__watchers_take(&queue->admitted, NULL, &queue->engine->wakeups);
}

void crew__room_notify(crew_queue *queue, job *notice)
{
    if (crew__queue_refuses(queue))
        crew__publish_notice(queue->engine, notice, CREW_CANCELLED);
    else if (!queue->is_bounded || lease_room(queue, 0))
        crew__publish_notice(queue->engine, notice, CREW_OK);
    else
        list_append(&queue->room_notices, &notice->link);
}

void crew__room_turn_away(crew_queue *queue, const sync_word *withdrawn)
{
    list_node *next = queue->room.waiters.first;
    const list_node *last = next ? next->prev : NULL;
    for (list_node *node = NULL; node != last;) {
        node = next;
        next = node->next;
        if (!withdrawn || applicant_of(node)->withdrawn == withdrawn) {
            crew__count_refusal(queue);
            give_verdict(queue, applicant_of(node), CREW_CLOSED);
        }
    }
}

bool crew__job_cancel(job *any, list *hooks)
{
    if (state_of(any) != JOB_NEW)
        return crew__job_stop(any, STOP_CANCELLED, hooks);
    crew_queue *queue = any->queue;
    if (!is_notice(any)) {
        if (any->applicant && any->applicant->waiter.link.state == WATCHER_LISTED)
            give_verdict(queue, any->applicant, CREW_CANCELLED);
        return false;
    }
    list_remove(kind_of(any) == KIND_IDLE_NOTICE ? &queue->idle_notices : &queue->room_notices,
                &any->link);
    crew__publish_notice(queue->engine, any, CREW_CANCELLED);
    return true;
}
