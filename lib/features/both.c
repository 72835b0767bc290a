/* crew_both: splitting work in two.
 *
 * The problem: recursion splits millions of times, and nearly every second half is run by the
 * thread that made it. So a split must touch nothing shared, unless another thread takes it.
 *
 * The rule: the outermost split on a thread opens a scope, which holds a stack of second halves.
 * They live in their callers' frames.
 * 1. The newer halves are private. Push and pop are plain stores.
 * 2. While fewer than four are offered, the owner offers all that it has at its next split or join.
 *    Offers are under the scope's own mutex. A ticket in the queue brings idle workers to them.
 * 3. A thief takes the oldest offer, and opens a scope of its own for it.
 * 4. An owner whose half was stolen takes only offers that descend from that half, and otherwise
 *    sleeps. So no unrelated code runs under its caller's locks. Each of those costs stack that a
 *    single thread would not have needed, so an owner that is deep in them only sleeps.
 *
 * Rejected: offering only the oldest half. It is a little faster, but an owner that is inside a
 * slow leaf cannot offer more, so a chain of slow leaves ran one at a time.
 *
 * Also rejected: taking work back only from the thief itself. In a chain of thieves, all but the
 * last two slept.
 *
 * Every steal is made under the engine's lock, which comes before a scope's. */
#include "features/batch.h"

enum { LEAST_OFFERS = 4 };

typedef struct half {
    crew_task_fn fn;
    void *arg;
    struct half *older; /* while it is private */

    /* Set once it is offered. */
    list_node in_offers; /* under its scope's lock */
    bool is_stolen;      /* under its scope's lock */
    bool is_done;        /* under the engine's lock */
    int blocked_thieves; /* under the engine's lock */
} half;

typedef struct split_scope {
    half *newest_private; /* the owner's own */
    /* Written under the lock, and polled by the owner. A stale read only delays an offer. */
    sync_word wants_offers;

    /* Constant. */
    unsigned fork_count;
    crew_queue *queue;
    struct origin {
        stop_scope *stop;
        job *job;
        uint64_t float_modes;
    } origin;                   /* of the work that began the splitting */
    half *stolen;               /* the half that it was opened for, or NULL */
    struct split_scope *victim; /* the scope of that half */
    size_t depth;               /* in the tree of victims */
    size_t take_backs_left;     /* how many more may nest on this thread */
    bool is_shared;             /* false if the system had no lock for it: then it offers nothing */

    sync_mutex lock; /* guards the next three */
    list offers;     /* oldest first */
    int offer_count;
    bool is_listed; /* its ticket is in the queue, or its owner is about to put it there */

    /* Under the engine's lock. */
    ticket ticket;
    half *awaited;      /* the stolen half that the owner waits for, or NULL */
    sync_word has_news; /* that half is done, or has new offers below it. The owner polls this */
    watchers owner;
} split_scope;

static void steal_on_worker(ticket *listed, thread_state *thread);

/* A take-back needs under 1 KiB, and those on a worker may use a sixteenth of its stack. */
static size_t most_take_backs(const thread_state *thread)
{
    enum { ON_UNKNOWN_STACK = 32, STACK_BYTES_FOR_EACH = 16 * 1024 };
    const worker *own = thread->worker;
    return own ? own->engine->thread_settings.stack_size / STACK_BYTES_FOR_EACH : ON_UNKNOWN_STACK;
}

static void open_split_scope(split_scope *scope, crew_queue *queue, struct origin origin)
{
    scope->is_shared = sync_mutex_init(&scope->lock);
    scope->newest_private = NULL;
    sync_init(&scope->wants_offers, scope->is_shared ? 1U : 0U);
    scope->fork_count = crew__fork_count;
    scope->queue = queue;
    scope->origin = origin;
    scope->offers = (list){0};
    scope->offer_count = 0;
    scope->is_listed = false;
    scope->stolen = NULL;
    scope->victim = NULL;
    scope->depth = 0;
    scope->awaited = NULL;
    sync_init(&scope->has_news, 0);
    scope->owner.first = NULL;
    crew__ticket_init(&scope->ticket, queue, 1, steal_on_worker, NULL);
}

/* For the scope's owner. Requires the engine's lock, without which no thief changes `is_listed`. */
static void unlist_scope(split_scope *scope)
{
    if (scope->is_listed)
        list_remove(&scope->queue->behind, &ticket_job(&scope->ticket)->link);
    scope->is_listed = false;
    queue_reschedule(scope->queue);
}

static void close_split_scope(split_scope *scope)
{
    if (scope->is_shared)
        sync_mutex_destroy(&scope->lock);
}

static bool descends_from(const split_scope *scope, const split_scope *robbed)
{
    while (scope->depth > robbed->depth + 1)
        scope = scope->victim;
    return scope->stolen == robbed->awaited;
}

/* Requires the engine's lock. */
static void wake_owner(split_scope *robbed)
{
    sync_store_relaxed(&robbed->has_news, 1);
    crew__watchers_take(&robbed->owner, NULL, &robbed->queue->engine->wakeups);
}

/* An owner sleeps only while no scope below its half is listed, so it must hear of each new one. */
static void list_scope(split_scope *scope)
{
    crew_queue *queue = scope->queue;
    engine_lock(queue->engine);
    list_append(&queue->behind, &ticket_job(&scope->ticket)->link);
    queue_reschedule(queue);
    for (const split_scope *thief = scope; thief->victim; thief = thief->victim)
        if (thief->victim->awaited == thief->stolen && thief->victim->take_backs_left > 0)
            wake_owner(thief->victim);
    crew__engine_unlock(queue->engine);
}

/* Requires the scope's lock. */
static void count_offers(split_scope *scope, int change)
{
    scope->offer_count += change;
    uint32_t wanted = scope->offer_count < LEAST_OFFERS;
    if (wanted != sync_peek(&scope->wants_offers))
        sync_store_relaxed(&scope->wants_offers, wanted);
}

static __attribute__((noinline)) void offer_private_halves(split_scope *scope)
{
    if (!scope->newest_private || engine_is_inherited(scope->queue->engine))
        return;
    list fresh = {0};
    int count = 0;
    for (half *next = scope->newest_private; next; next = next->older, count++) {
        next->is_stolen = next->is_done = false;
        next->blocked_thieves = 0;
        list_prepend(&fresh, &next->in_offers);
    }
    scope->newest_private = NULL;

    sync_lock(&scope->lock);
    list_splice(&scope->offers, &fresh);
    count_offers(scope, count);

    bool was_listed = scope->is_listed;
    scope->is_listed = true;
    sync_unlock(&scope->lock);
    if (!was_listed)
        list_scope(scope);
}

/* Takes the oldest offer of a listed scope, and opens `own` for it. False if there is none.
 * Requires the engine's lock. The caller then reschedules. */
static bool take_offer(split_scope *victim, split_scope *own)
{
    list *listed = &victim->queue->behind;
    list_remove(listed, &ticket_job(&victim->ticket)->link);
    sync_lock(&victim->lock);
    list_node *oldest = list_pop(&victim->offers);
    if (oldest) {
        CONTAINER_OF(oldest, half, in_offers)->is_stolen = true;
        count_offers(victim, -1);
    }
    victim->is_listed = victim->offer_count > 0;
    if (victim->is_listed) /* it goes behind the other scopes */
        list_append(listed, &ticket_job(&victim->ticket)->link);
    sync_unlock(&victim->lock);
    if (!oldest)
        return false;
    open_split_scope(own, victim->queue, victim->origin);
    own->stolen = CONTAINER_OF(oldest, half, in_offers);
    own->victim = victim;
    own->depth = victim->depth + 1;
    return true;
}

/* Runs the half that `own` was opened for. Requires the engine's lock.
 * WARNING: the victim may return, and the queue be gone, once that is released again. */
static void run_stolen_unlocking(split_scope *own, thread_state *thread, int lent)
{
    half *stolen = own->stolen;
    run thief;
    crew__run_enter(&thief, own->queue, thread, lent, own->origin.stop);
    thief.frame.job = own->origin.job;
    thief.frame.offers = &own->ticket;
    thief.frame.blocked_threads = &stolen->blocked_thieves;
    crew__run_unlock(&thief, own->origin.float_modes);

    stolen->fn(stolen->arg);

    crew__run_leave(&thief, NULL, CREW_OK);
    unlist_scope(own);
    close_split_scope(own);
    stolen->is_done = true;
    if (own->victim->awaited == stolen)
        wake_owner(own->victim);
}

static void steal_on_worker(ticket *listed, thread_state *thread)
{
    split_scope *victim = CONTAINER_OF(listed, split_scope, ticket);
    crew_queue *queue = victim->queue;
    split_scope own;
    own.take_backs_left = most_take_backs(thread);
    if (take_offer(victim, &own))
        run_stolen_unlocking(&own, thread, 0);
    else
        queue_reschedule(queue);
}

/* Runs one offer from below the awaited half. False if there is none. Requires the engine's lock.
 */
static bool take_work_back_unlocking(split_scope *scope)
{
    crew_queue *queue = scope->queue;
    split_scope own;
    own.take_backs_left = scope->take_backs_left - 1;
    for (list_node *node = queue->behind.first, *next; node; node = next) {
        next = node->next;
        split_scope *listed = CONTAINER_OF(node, split_scope, ticket.base.base.link);
        if (descends_from(listed, scope) && take_offer(listed, &own)) {
            thread_state *thread = crew__this_thread();
            run_stolen_unlocking(&own, thread, permits_held(thread->innermost, queue));
            return true;
        }
    }
    queue_reschedule(queue);
    return false;
}

typedef struct owner_wait {
    wait base;
    const split_scope *scope;
} owner_wait;

static bool surely_has_news(const void *waiting)
{
    return sync_load_relaxed(&((const owner_wait *)waiting)->scope->has_news);
}

static bool has_news(wait *waiting) { return surely_has_news(waiting); }

static bool thief_can_move(wait *waiting)
{
    return has_news(waiting) || ((owner_wait *)waiting)->scope->awaited->blocked_thieves == 0;
}

/* Requires the engine's lock. It is not inlined, so that a take-back does not keep its stack. */
static __attribute__((noinline)) void await_news_unlocking(split_scope *scope)
{
    engine *owner = scope->queue->engine;
    owner_wait own = {.base = {.lock = &owner->store.lock,
                               .waiters = &scope->owner,
                               .is_over = has_news,
                               .is_surely_over = surely_has_news,
                               .polls = owner->store.polls,
                               .never_gives_up = true,
                               .engine = owner,
                               .can_end = thief_can_move},
                      .scope = scope};
    sync_store_relaxed(&scope->has_news, 0);
    crew__engine_unlock(owner);
    crew__wait(&own.base);
    engine_lock(owner);
}

static __attribute__((noinline)) void await_stolen(split_scope *scope, half *stolen)
{
    engine *owner = scope->queue->engine;
    engine_lock(owner);
    scope->awaited = stolen;
    while (!stolen->is_done)
        if (scope->take_backs_left == 0 || !take_work_back_unlocking(scope))
            await_news_unlocking(scope);
    scope->awaited = NULL;
    crew__engine_unlock(owner);
}

/* True if nobody took it, and so the owner must run it. */
static __attribute__((noinline)) bool reclaim_offered(split_scope *scope, half *offered)
{
    sync_lock(&scope->lock);
    bool is_stolen = offered->is_stolen;
    if (!is_stolen) {
        list_remove(&scope->offers, &offered->in_offers);
        count_offers(scope, -1);
    }
    sync_unlock(&scope->lock);
    if (is_stolen)
        await_stolen(scope, offered);
    return !is_stolen;
}

/* Offering empties the private stack. So a half that is no longer on top of it was offered. */
static ALWAYS_INLINE void split(split_scope *scope, crew_task_fn first, void *first_arg,
                                crew_task_fn second, void *second_arg)
{
    half own;
    own.fn = second;
    own.arg = second_arg;
    own.older = scope->newest_private;
    scope->newest_private = &own;
    if (UNLIKELY(sync_load_relaxed(&scope->wants_offers)))
        offer_private_halves(scope);
    first(first_arg);
    exit_if_forked(scope->fork_count);
    if (UNLIKELY(scope->newest_private != &own)) {
        if (!reclaim_offered(scope, &own))
            return;
    } else {
        scope->newest_private = own.older;
        if (UNLIKELY(sync_load_relaxed(&scope->wants_offers)))
            offer_private_halves(scope);
    }
    own.fn(own.arg);
}

typedef struct outermost_split {
    batch turn; /* used only by a caller that holds no permit */
    post first;
    post second;
    const frame *caller; /* the innermost work of the calling thread, or NULL */
    bool has_run;
} outermost_split;

/* Requires that this thread holds a permit of the queue. */
static void split_in_new_scope(crew_queue *queue, const frame *caller, post first, post second)
{
    thread_state *thread = crew__this_thread();
    split_scope scope;
    scope.take_backs_left = most_take_backs(thread);
    open_split_scope(&scope, queue,
                     (struct origin){caller->stop, caller->job, crew__float_modes()});
    frame working = {.engine = queue->engine,
                     .queue = queue,
                     .job = caller->job,
                     .stop = caller->stop,
                     .offers = &scope.ticket,
                     .permits_to_lend = permits_held(thread->innermost, queue),
                     .role = FRAME_WORK};
    frame_enter(thread, &working);
    split(&scope, first.fn, first.arg, second.fn, second.arg);
    exit_if_forked(scope.fork_count);
    frame_leave(thread, &working);
    if (scope.is_shared) {
        engine_lock(queue->engine);
        unlist_scope(&scope);
        crew__engine_unlock(queue->engine);
    }
    close_split_scope(&scope);
}

static void split_in_turn(batch *turn, range claimed, int slot)
{
    (void)claimed;
    (void)slot;
    outermost_split *call = (outermost_split *)turn;
    call->has_run = true;
    split_in_new_scope(turn->queue, call->caller ? call->caller : crew__this_thread()->innermost,
                       call->first, call->second);
}

static __attribute__((noinline)) crew_status split_from_outside(crew_queue *queue, post first,
                                                                post second)
{
    outermost_split call = {.turn = {.queue = queue,
                                     .any_caller_works = true,
                                     .ignores_rate = true,
                                     .run = split_in_turn,
                                     .context = first.arg,
                                     .ranges = {.count = 1, .grain = 1}},
                            .first = first,
                            .second = second,
                            .caller = crew__innermost_work()};
    crew_status status = crew__batch_run(&call.turn);
    return call.has_run ? CREW_OK : status;
}

static __attribute__((noinline)) crew_status split_outermost(crew_queue *queue, crew_task_fn first,
                                                             void *first_arg, crew_task_fn second,
                                                             void *second_arg)
{
    if (!first || !second)
        return CREW_INVALID;
    const thread_state *thread = crew__this_thread();
    const frame *caller = crew__innermost_work();
    if (!queue && caller)
        queue = caller->queue;
    if (queue && engine_is_inherited(queue->engine))
        return CREW_FORKED;
    post calls[] = {{first, first_arg}, {second, second_arg}};
    if (queue && (!caller || permits_held(thread->innermost, queue) == 0))
        return queue->engine->pool ? split_from_outside(queue, calls[0], calls[1]) : CREW_INVALID;
    if (queue && queue->engine->pool) {
        split_in_new_scope(queue, caller, calls[0], calls[1]);
    } else {
        first(first_arg);
        second(second_arg);
    }
    return CREW_OK;
}

crew_status crew_both(crew_queue *queue, crew_task_fn first, void *first_arg, crew_task_fn second,
                      void *second_arg)
{
    const frame *at = crew__this_thread()->innermost;
    if (UNLIKELY(!at || !at->offers || (queue && queue != at->queue) || !first || !second))
        return split_outermost(queue, first, first_arg, second, second_arg);
    split(CONTAINER_OF(at->offers, split_scope, ticket), first, first_arg, second, second_arg);
    return CREW_OK;
}
