#include "batch.h"

#include "deadlock.h"
#include "idle.h"
#include "room.h"
#include "schedule.h"

/* Any shorter, and the worker cost the caller more than it saved. */
enum { SHORTEST_USEFUL_TURN_NS = 1000 };

/* What a carrier steps aside for, between ranges. */
typedef enum courtesy {
    TO_NONE,      /* a nested caller: its worker could run nothing else anyway */
    TO_OWN_QUEUE, /* an outside caller, which holds only a permit */
    TO_ANY_QUEUE, /* a worker */
} courtesy;

/* What a carrier knew when it last held the lock. */
typedef struct outlook {
    courtesy courtesy;
    bool has_rival;
    uint32_t news;
    int64_t next_timer;
} outlook;

static job *ticket_of(batch *self) { return &self->ticket.base.base; }

static bool is_exhausted(const batch *self) { return sync_load(&self->unclaimed) == self->count; }

void crew__batch_stop(batch *self)
{
    size_t begin = sync_load(&self->unclaimed);
    while (begin < self->count)
        if (sync_swap_if(&self->unclaimed, &begin, self->count)) {
            self->started = begin;
            return;
        }
}

static bool is_cancelled(const batch *self)
{
    return sync_load(&self->queue->cancel_count) != self->cancel_count;
}

/* False if none is left. Adding blindly to the index could overflow it. */
static bool run_next_range(batch *self, int slot)
{
    if (is_cancelled(self))
        crew__batch_stop(self);
    size_t begin = sync_load(&self->unclaimed);
    while (begin < self->count) {
        size_t end = self->count - begin > self->grain ? begin + self->grain : self->count;
        if (sync_swap_if(&self->unclaimed, &begin, end)) {
            self->run(self, begin, end, slot);
            end_thread_if_forked(self->queue->pool);
            return end < self->count;
        }
    }
    return false;
}

static void list_ticket(batch *self)
{
    crew_queue *queue = self->queue;
    queue_gather(queue);
    if (queue->timing)
        self->ticket.base.pending_since = crew__clock();
    list_append(&queue->take.pending, &ticket_of(self)->link);
}

/* The caller has counted them as active, and then reschedules. */
static void add_waiting(batch *self, int carriers)
{
    if (self->waiting == 0)
        list_ticket(self);
    self->waiting += carriers;
    self->queue->take.in_phase[JOB_PENDING] += (size_t)carriers;
    pool_spread_news(self->queue->pool);
}

/* The caller may return, and the batch be gone, as soon as `ended` is set. */
static void end_batch(batch *self)
{
    if (is_cancelled(self))
        self->status = CREW_CANCELLED;
    if (self->sleeper_listed)
        list_remove(&self->queue->take.permits.waiters, &self->sleeper->link.node);
    if (self->sleeper)
        pool_wake_later(self->queue->pool, self->sleeper);
    sync_store(&self->ended, 1);
}

/* Ends the waiting carriers, whose ticket is unlinked, and that many which have stopped running. */
static size_t end_carriers(batch *self, int stopped)
{
    crew_queue *queue = self->queue;
    size_t count = (size_t)self->waiting + (size_t)stopped;
    queue->take.in_phase[JOB_PENDING] -= (size_t)self->waiting;
    bool cut_short = is_cancelled(self) || self->status != CREW_OK;
    queue->take.ended[cut_short ? CREW_CANCELLED : CREW_OK] += count;
    self->waiting = 0;
    if (self->running == 0)
        end_batch(self);
    return count;
}

static void wind_down(batch *self, int stopped)
{
    crew_queue *queue = self->queue;
    if (self->waiting > 0)
        job_unlink(ticket_of(self));
    size_t count = end_carriers(self, stopped);
    queue_reschedule(queue);
    queue_remove_active(queue, count);
}

static size_t cancel_waiting(carrier *ticket)
{
    batch *self = CONTAINER_OF(ticket, batch, ticket);
    crew_queue *queue = self->queue;
    crew__batch_stop(self);
    size_t count = end_carriers(self, 0);
    queue_remove_active(queue, count);
    return count;
}

static bool has_rival(batch *self, courtesy to)
{
    crew_queue *queue = self->queue;
    queue_gather(queue);
    const job *first = queue_first_job(queue);
    if (queue->take.held || (first && (first != ticket_of(self) || first->link.next)))
        return true;
    const crew_queue *next = to == TO_ANY_QUEUE ? pool_first_queue(queue->pool) : NULL;
    /* Equals behind this queue in the line count too. */
    return next &&
           (next != queue ? next->priority >= queue->priority : queue_has_ready_equal(queue));
}

static void look_around(batch *self, outlook *seen)
{
    crew_pool *pool = self->queue->pool;
    pool_check_timers(pool);
    seen->has_rival = has_rival(self, seen->courtesy);
    seen->news = sync_load(&pool->take.news);
    seen->next_timer = pool_next_timer(pool);
}

static bool should_step_aside(batch *self, outlook *seen)
{
    crew_pool *pool = self->queue->pool;
    if (seen->courtesy == TO_NONE || seen->has_rival)
        return seen->has_rival;
    if ((sync_load(&pool->signal) & SIGNAL_MAIL) || sync_load(&pool->take.news) != seen->news ||
        (seen->next_timer != NEVER && seen->next_timer <= crew__clock())) {
        pool_lock(pool);
        look_around(self, seen);
        pool_unlock(pool);
    }
    return seen->has_rival;
}

static void run_ranges(batch *self, thread_state *thread, frame *running, outlook *seen)
{
    const crew_pool *pool = self->queue->pool;
    int slot = thread->worker_of == pool ? thread->worker_index : pool->worker_count;
    frame_enter(thread, running);
    while (run_next_range(self, slot) && !should_step_aside(self, seen)) {
    }
    frame_leave(thread, running);
}

/* Runs one waiting carrier on this thread. The ticket is unlinked, and `lender` is as for
 * crew__job_run. Requires take.lock, and releases it meanwhile. */
static void carry(batch *self, thread_state *thread, const frame *lender, courtesy to)
{
    crew_queue *queue = self->queue;
    crew_pool *pool = queue->pool;
    frame running = {
        .pool = pool,
        .queue = queue,
        .stalls = &self->stalls,
        .permits = lender ? 0 : 1,
        .permits_to_lend = lender ? lender->permits_to_lend : 1,
        .cancel_count = self->cancel_count,
        .role = FRAME_WORK,
    };
    int64_t pending_since = self->ticket.base.pending_since;
    self->running++;
    if (--self->waiting > 0)
        list_ticket(self);
    queue->take.in_phase[JOB_PENDING]--;
    queue->take.in_phase[JOB_RUNNING]++;
    int64_t started = queue_begin_work(queue, &running, lender, pending_since);
    outlook seen = {.courtesy = to};
    if (to != TO_NONE)
        look_around(self, &seen);
    pool_unlock(pool);

    run_ranges(self, thread, &running, &seen);

    pool_lock(pool);
    self->running--;
    queue->take.in_phase[JOB_RUNNING]--;
    queue_end_work(queue, &running, lender, started);
    if (is_cancelled(self))
        crew__batch_stop(self);
    if (is_exhausted(self)) {
        wind_down(self, 1);
    } else {
        add_waiting(self, 1);
        queue_reschedule(queue);
    }
}

static void start_on_worker(carrier *ticket, thread_state *thread)
{
    int64_t began = crew__clock();
    carry(CONTAINER_OF(ticket, batch, ticket), thread, NULL, TO_ANY_QUEUE);
    thread->came_for_nothing = crew__clock() - began < SHORTEST_USEFUL_TURN_NS;
}

static void carry_here(batch *self, thread_state *thread, const frame *lender, courtesy to)
{
    int saved = crew__defer_thread_cancel();
    job_unlink(ticket_of(self));
    carry(self, thread, lender, to);
    crew__restore_thread_cancel(saved);
}

static bool has_permit_for_caller(const batch *self)
{
    return self->waiting > 0 && !self->queue->take.held && self->queue->take.permits.free > 0;
}

static bool has_ended(const void *self) { return sync_load(&((const batch *)self)->ended); }

static bool can_end(const stall *wait)
{
    const batch *self = wait->subject;
    if (has_ended(self))
        return true;
    if (self->running > 0)
        return self->stalls == 0;
    const crew_queue *queue = self->queue;
    return queue->take.held || (queue_live_permits(queue) > 0 &&
                                (wait->is_worker || pool_has_live_worker(queue->pool)));
}

/* No callback may be running when the call returns. */
static bool can_give_up(const stall *wait) { return ((const batch *)wait->subject)->running == 0; }

/* Sleeps once, in a thread that the pool depends on. True if it collected the wake. */
static bool stall_once(batch *self, crew_pool *pool, bool wants_permit)
{
    list *permit_waiters = &self->queue->take.permits.waiters;
    stall stalled = {
        .can_end = can_end, .can_give_up = can_give_up, .subject = self, .sleeper = self->sleeper};
    self->sleeper_listed = wants_permit;
    if (wants_permit)
        list_append(permit_waiters, &self->sleeper->link.node);
    crew__stall_begin(pool, &stalled);
    bool woken = !stalled.deadlocked && crew__stall_sleep(pool, &stalled);
    crew__stall_end(pool, &stalled);
    if (has_ended(self))
        return woken;
    if (wants_permit)
        list_remove(permit_waiters, &self->sleeper->link.node);
    self->sleeper_listed = false;
    if (stalled.deadlocked && self->running == 0) {
        self->status = CREW_DEADLOCK;
        crew__batch_stop(self);
        wind_down(self, 0);
    }
    return false;
}

/* Requires take.lock, and releases it. The queue may be gone once the batch has ended. */
static void sleep_until_ended(batch *self, crew_pool *pool, waiter *sleeper)
{
    thread_state *thread = crew__this_thread();
    bool is_worker = thread->worker_of == pool;
    bool inside = crew__inside_pool(pool);
    bool woken = false;
    self->sleeper = sleeper;
    while (inside && !has_ended(self)) {
        if (is_worker && has_permit_for_caller(self))
            carry_here(self, thread, NULL, TO_NONE);
        else
            woken = stall_once(self, pool, is_worker && !is_exhausted(self));
    }
    pool_unlock(pool);
    if (!woken)
        crew__waiter_collect_wake(sleeper);
}

/* Requires take.lock, and releases it. */
static void await_end(batch *self, crew_pool *pool, waiter *sleeper)
{
    if (!has_ended(self) && pool->spins) {
        pool_unlock(pool);
        if (spin_until(&crew__this_thread()->waiting, has_ended, self))
            return;
        pool_lock(pool);
    }
    if (has_ended(self))
        pool_unlock(pool);
    else
        sleep_until_ended(self, pool, sleeper);
}

/* The frame that holds this thread's permits of that queue, or NULL. */
static const frame *find_lender(const thread_state *thread, const crew_queue *queue)
{
    const frame *at = thread->innermost;
    while (at && !(at->role == FRAME_WORK && at->queue == queue))
        at = at->outer;
    return at;
}

static int carriers_wanted(const batch *self, bool outsider_works)
{
    const crew_queue *queue = self->queue;
    size_t ranges = (self->count - 1) / self->grain + 1;
    int most = queue->pool->worker_count + outsider_works;
    if (queue->limit < most)
        most = queue->limit;
    if (self->width > 0 && self->width < most)
        most = self->width;
    return ranges < (size_t)most ? (int)ranges : most;
}

/* Requires take.lock, and may release it meanwhile. */
static void begin(batch *self)
{
    crew_queue *queue = self->queue;
    thread_state *thread = crew__this_thread();
    const frame *lender = find_lender(thread, queue);
    bool is_worker = thread->worker_of == queue->pool;
    queue_gather(queue);
    bool outsider_works =
        !is_worker && (lender || (self->any_caller_works && !queue->take.held &&
                                  queue->take.permits.free > 0 && !queue_first_job(queue)));
    int carriers = carriers_wanted(self, outsider_works);
    self->started = self->count;
    self->cancel_count = sync_load(&queue->cancel_count);
    self->ticket.start = start_on_worker;
    self->ticket.cancel = cancel_waiting;
    self->ticket.base.weight = 1;
    ticket_of(self)->queue = queue;
    ticket_of(self)->pool = queue->pool;
    ticket_of(self)->traits = JOB_CARRIER | JOB_EXTENDED;
    queue_add_active(queue, (size_t)carriers);
    add_waiting(self, carriers);

    if (lender || (is_worker && has_permit_for_caller(self)))
        carry_here(self, thread, lender, TO_NONE);
    else if (outsider_works)
        carry_here(self, thread, NULL, crew__inside_pool(queue->pool) ? TO_NONE : TO_OWN_QUEUE);
    else
        queue_reschedule(queue);
}

crew_status crew__batch_run(batch *self)
{
    crew_pool *pool = self->queue->pool;
    waiter sleeper;
    if (!crew__waiter_init(&sleeper))
        return CREW_SYSTEM;
    pool_lock(pool);
    if (self->queue->put.closed) {
        self->status = CREW_CLOSED;
        crew__count_refusal(self->queue);
    }
    if (self->status == CREW_OK && self->count > 0) {
        begin(self);
        await_end(self, pool, &sleeper);
    } else {
        pool_unlock(pool);
    }
    crew__waiter_destroy(&sleeper);
    return self->status;
}
