/* The carriers of a batch, and its caller. These functions require the engine's lock, unless they
 * say otherwise. */
#include "features/batch.h"

/* Who carries decides what the carrier steps aside for, between ranges. */
typedef enum carrier_kind {
    CARRIER_LENDER, /* a job of this queue: for nothing, since it would keep its permit anyway */
    CARRIER_NESTED, /* another job of the pool: for a job of this queue that has a worker waiting */
    CARRIER_OUTSIDE, /* any other caller: for any job of this queue */
    CARRIER_WORKER,  /* for those, and for other queues of the same priority or higher */
} carrier_kind;

typedef struct carrier {
    run run;
    carrier_kind kind;
    int slot;
    list_node in_running;

    /* What it knew when it last held the lock. */
    bool must_step_aside;
    bool must_look_again;
    uint32_t version;
    int64_t next_timer;
} carrier;

typedef struct batch_wait {
    wait base;
    batch *work;
    watchers alone; /* where the caller stands unless it waits for a permit */
} batch_wait;

static batch *batch_of(ticket *listed) { return CONTAINER_OF(listed, batch, ticket); }
static carrier *carrier_of(list_node *node) { return CONTAINER_OF(node, carrier, in_running); }

/* These two need no lock. A request that only came from the caller cancels nothing. */
static bool batch_has_ended(const batch *work) { return sync_load(&work->has_ended); }

static bool is_cancelled(const batch *work)
{
    return stop_is_requested_for(&work->stop, STOP_CANCELLED);
}

/* ---- Carriers that wait for their turn ---- */

static void wake_caller(batch *work)
{
    waiter *sleeper = work->wait ? work->wait->waiter : NULL;
    if (sleeper && sleeper->link.state == WATCHER_LISTED) {
        crew__watchers_remove(work->wait->waiters, &sleeper->link);
        crew__wake_later(&work->engine->wakeups, sleeper);
    }
}

static void add_waiting_carriers(batch *work, job_state from, int count)
{
    queue_step(work->queue, from, JOB_PENDING, (size_t)count);
    bool is_listed = work->ticket.jobs > 0;
    work->ticket.jobs += count;
    if (is_listed)
        return;
    crew__ticket_list(&work->ticket);
    if (work->wait && work->wait->find_job)
        wake_caller(work);
}

/* It makes as many as could run at once. That number rises with the queue's limit. */
static void make_carriers(batch *work)
{
    int limit = queue_limit(work->queue);
    int most = limit < work->most_carriers ? limit : work->most_carriers;
    if (most > work->carriers && (work->carriers == 0 || !crew__ranges_are_gone(&work->ranges))) {
        add_waiting_carriers(work, JOB_NEW, most - work->carriers);
        work->carriers = most;
    }
}

/* WARNING: the caller may return, and the batch be gone, as soon as `has_ended` is set. */
static void end_batch(batch *work)
{
    if (is_cancelled(work))
        work->status = CREW_CANCELLED;
    if (!list_is_empty(&work->stop.hooks))
        crew__stop_scope_end(&work->stop, &engine_add_cleanup(work->engine)->stop_hooks);
    wake_caller(work);
    sync_store(&work->has_ended, 1);
}

/* Ends the waiting carriers, whose ticket is unlinked, and that many which have stopped running. */
static void end_carriers(batch *work, size_t stopped)
{
    crew_queue *queue = work->queue;
    size_t waiting = (size_t)work->ticket.jobs;
    bool is_cut_short = is_cancelled(work) || work->status != CREW_OK;
    job_state end = is_cut_short ? JOB_CANCELLED : JOB_SUCCEEDED;
    if (is_cut_short)
        crew__ranges_stop(&work->ranges);
    queue_step(queue, JOB_PENDING, end, waiting);
    queue_step(queue, JOB_RUNNING, end, stopped);
    work->ticket.jobs = 0;
    if (list_is_empty(&work->running))
        end_batch(work);
    queue_release(queue, waiting + stopped);
}

static void wind_down(batch *work, size_t stopped)
{
    crew_queue *queue = work->queue;
    if (work->ticket.jobs > 0)
        job_unlink(ticket_job(&work->ticket));
    end_carriers(work, stopped);
    queue_reschedule(queue);
}

static void cancel_waiting_carriers(ticket *unlinked) { end_carriers(batch_of(unlinked), 0); }

/* ---- Carrying ---- */

/* The first job of the queue that is not this batch's own ticket, or NULL. */
static job *first_rival_job(batch *work)
{
    job *first = queue_first_job(work->queue);
    if (first != ticket_job(&work->ticket))
        return first;
    return first->link.next ? job_of(first->link.next) : NULL;
}

static void look_around(batch *work, carrier *own)
{
    crew_queue *queue = work->queue;
    engine *owner = work->engine;
    engine_check_timers(owner);
    crew__queue_collect(queue);
    make_carriers(work);
    job *rival = first_rival_job(work);
    bool has_rival = rival != NULL;
    if (own->kind == CARRIER_NESTED)
        has_rival = rival && owner->someone_idle && queue_may_start(queue, rival, 1);
    else if (own->kind == CARRIER_WORKER && !rival)
        has_rival = crew__has_rival(queue);
    own->must_step_aside =
        own->kind != CARRIER_LENDER &&
        (has_rival || queue_is_halted(queue) || queue->permits.used > queue->permits.size);
    own->must_look_again = own->kind == CARRIER_NESTED && rival; /* a worker may come free */
    own->version = sync_peek(&owner->version);
    own->next_timer = timers_next(&owner->timers);
}

/* Requires no lock. The mail is read first: see crew__collect_mail. */
static bool should_step_aside(batch *work, carrier *own)
{
    engine *owner = work->engine;
    if (own->kind != CARRIER_LENDER && !own->must_step_aside &&
        (own->must_look_again || (sync_load(&owner->signal) & SIGNAL_MAIL) ||
         sync_load_relaxed(&owner->version) != own->version || time_has_come(own->next_timer))) {
        engine_lock(owner);
        look_around(work, own);
        crew__engine_unlock(owner);
    }
    return own->must_step_aside;
}

/* Takes the first free slot from that one on. False if all of those are taken. */
static bool take_slot_from(batch *work, carrier *own, int slot)
{
    list_node *before = NULL;
    for (list_node *node = work->running.first; node && carrier_of(node)->slot <= slot;
         node = node->next) {
        before = node;
        slot += carrier_of(node)->slot == slot;
    }
    if (slot == work->carriers)
        return false;
    own->slot = slot;
    list_insert_after(&work->running, before, &own->in_running);
    return true;
}

/* A thread asks for the same slot in each call, so that it gets the same stretch. */
static void take_slot(batch *work, carrier *own)
{
    const worker *runner = own->run.worker;
    if (!take_slot_from(work, own, runner ? runner->index % work->carriers : work->carriers - 1))
        take_slot_from(work, own, 0);
}

/* Requires no lock. False if it stepped aside. */
static bool run_ranges(batch *work, carrier *own)
{
    unsigned fork_count = work->engine->store.fork_count;
    do {
        range claimed =
            is_cancelled(work) ? (range){0, 0} : crew__ranges_claim(&work->ranges, own->slot);
        if (claimed.end == 0)
            return true;
        work->run(work, claimed, own->slot);
        exit_if_forked(fork_count);
    } while (!should_step_aside(work, own));
    return false;
}

/* Runs one waiting carrier on this thread. */
static void carry_unlocking(batch *work, thread_state *thread, carrier_kind kind, int lent)
{
    crew_queue *queue = work->queue;
    job *listed = ticket_job(&work->ticket);
    carrier own;
    own.kind = kind;
    job_unlink(listed);
    crew__start_jobs(queue, 1, lent > 0);
    crew__run_enter(&own.run, queue, thread, lent, &work->stop);
    crew__run_as_job(&own.run, pending_time_of(listed), lent > 0);
    own.run.frame.blocked_threads = &work->blocked_threads;
    take_slot(work, &own);
    if (--work->ticket.jobs > 0)
        crew__ticket_list(&work->ticket);
    look_around(work, &own);
    crew__run_unlock(&own.run, work->float_modes);

    bool is_done = run_ranges(work, &own);

    crew__run_leave(&own.run, work->context, is_cancelled(work) ? CREW_CANCELLED : CREW_OK);
    list_remove(&work->running, &own.in_running);
    if (is_done || is_cancelled(work) || crew__ranges_are_gone(&work->ranges)) {
        wind_down(work, 1);
        return;
    }
    engine_check_timers(work->engine);
    add_waiting_carriers(work, JOB_RUNNING, 1);
    queue_reschedule(queue);
}

static void start_carrier(ticket *listed, thread_state *thread)
{
    batch *work = batch_of(listed);
    carry_unlocking(work, thread, thread == work->caller ? CARRIER_NESTED : CARRIER_WORKER, 0);
}

/* ---- The caller ---- */

/* A nested caller takes a permit out of turn, because nobody else may be left to run the batch. It
 * holds back only for a job that an idle worker is about to start. */
static bool nested_caller_may_carry(batch *work)
{
    const crew_queue *queue = work->queue;
    job *listed = ticket_job(&work->ticket);
    return work->ticket.jobs > 0 && queue_may_start(queue, listed, 0) &&
           (queue_first_job(queue) == listed || !queue->is_ready || !work->engine->someone_idle);
}

static job *find_carrier(wait *waiting, urgency why)
{
    (void)why;
    batch *work = ((batch_wait *)waiting)->work;
    return nested_caller_may_carry(work) ? ticket_job(&work->ticket) : NULL;
}

static bool has_surely_ended(const void *waiting)
{
    return batch_has_ended(((const batch_wait *)waiting)->work);
}

static bool has_ended(wait *waiting)
{
    batch_wait *own = (batch_wait *)waiting;
    batch *work = own->work;
    bool wants_permit = waiting->find_job && work->ticket.jobs > 0;
    if (!waiting->waiter || waiting->waiter->link.state != WATCHER_LISTED)
        waiting->waiters = wants_permit ? &work->queue->permits.waiters : &own->alone;
    return batch_has_ended(work);
}

static bool batch_can_end(wait *waiting)
{
    batch *work = ((batch_wait *)waiting)->work;
    if (batch_has_ended(work))
        return true;
    if (!list_is_empty(&work->running))
        return work->blocked_threads == 0;
    const crew_queue *queue = work->queue;
    if (queue_is_halted(queue))
        return true;
    if (waiting->find_job)
        return crew__permits_fit(queue, 1, 0, (size_t)queue->blocked_permits);
    return engine_has_live_thread(work->engine) && crew__can_get_permits(ticket_job(&work->ticket));
}

/* No callback may be running when the call returns. */
static bool batch_can_give_up(const wait *waiting)
{
    return list_is_empty(&((const batch_wait *)waiting)->work->running);
}

/* It unlocks. The queue may be gone once the batch has ended. */
static void await_end_of_batch(batch *work, bool may_carry)
{
    engine *owner = work->engine;
    batch_wait own = {.base = {.lock = &owner->store.lock,
                               .is_over = has_ended,
                               .is_surely_over = has_surely_ended,
                               .polls = owner->store.polls,
                               .engine = owner,
                               .can_end = batch_can_end,
                               .can_give_up = batch_can_give_up,
                               .find_job = may_carry ? find_carrier : NULL},
                      .work = work};
    work->wait = &own.base;
    crew__engine_unlock(owner);
    while (crew__wait(&own.base) == CREW_DEADLOCK) {
        engine_lock(owner);
        if (!batch_has_ended(work) && list_is_empty(&work->running)) {
            work->status = CREW_DEADLOCK;
            wind_down(work, 0);
        }
        crew__engine_unlock(owner);
    }
}

static int count_possible_carriers(batch *work)
{
    size_t most_ranges = crew__ranges_init(&work->ranges);
    int most = work->engine->thread_count; /* so that every slot is below that */
    if (work->width > 0 && work->width < most)
        most = work->width;
    return most_ranges < (size_t)most ? (int)most_ranges : most;
}

/* It unlocks. */
static void run_admitted_batch(batch *work, thread_state *thread, bool is_nested)
{
    crew_queue *queue = work->queue;
    engine_check_timers(work->engine);
    crew__queue_collect(queue);
    int lent = permits_held(thread->innermost, queue);
    bool outsider_carries = !is_nested && work->any_caller_works && !queue_first_job(queue) &&
                            queue_may_start(queue, ticket_job(&work->ticket), 0);
    work->stop.requests_before = sync_peek(&queue->stop_requests);
    work->most_carriers = count_possible_carriers(work);
    make_carriers(work);
    bool may_carry = is_nested && (work->any_caller_works || works_for(thread, work->engine));
    if (lent > 0)
        carry_unlocking(work, thread, CARRIER_LENDER, lent);
    else if (outsider_carries)
        carry_unlocking(work, thread, CARRIER_OUTSIDE, 0);
    else if (may_carry && nested_caller_may_carry(work))
        carry_unlocking(work, thread, CARRIER_NESTED, 0);
    if (batch_has_ended(work))
        crew__engine_unlock(work->engine);
    else
        await_end_of_batch(work, may_carry);
}

/* Requires no lock. It may come before the batch begins, or after it has ended. */
static void on_batch_caller_stopped(void *a_batch, list *more)
{
    batch *work = a_batch;
    engine *owner = work->engine;
    engine_lock(owner);
    if (!batch_has_ended(work)) {
        crew__stop_request(&work->stop,
                           work->stops_with_caller ? STOP_CANCELLED : STOP_CALLER_ASKED, more);
        if (work->stops_with_caller && work->ticket.jobs > 0)
            wind_down(work, 0);
    }
    crew__engine_unlock(owner);
}

static crew_status admit_batch(batch *work)
{
    crew_queue *queue = work->queue;
    if (queue->rate.per_second > 0 && !work->ignores_rate)
        return CREW_INVALID;
    if (crew__queue_refuses(queue)) {
        crew__count_refusal(queue);
        return CREW_CLOSED;
    }
    return work->stops_with_caller && sync_load(&work->stop.reasons) ? CREW_CANCELLED : CREW_OK;
}

crew_status crew__batch_run(batch *work)
{
    thread_state *thread = crew__this_thread();
    engine *owner = work->engine = work->queue->engine;
    work->caller = thread;
    work->float_modes = crew__float_modes();
    work->stop.queue = work->queue;
    crew__ticket_init(&work->ticket, work->queue, 1, start_carrier, cancel_waiting_carriers);
    /* Once the batch has ended the pool may be destroyed, and this may still need its lock. */
    bool is_nested = crew__is_inside(owner);
    if (!is_nested)
        engine_retain(owner);
    interrupter link;
    crew__nest_scope(&link, &work->stop, on_batch_caller_stopped, work);

    engine_lock(owner);
    crew_status status = admit_batch(work);
    if (status == CREW_OK && work->ranges.count > 0) {
        run_admitted_batch(work, thread, is_nested);
        status = work->status;
    } else {
        crew__engine_unlock(owner);
    }

    crew__unnest_scope(&link, status == CREW_CANCELLED || stop_was_seen(&work->stop));
    if (!is_nested)
        crew__future_store_release(&owner->store);
    return status;
}
