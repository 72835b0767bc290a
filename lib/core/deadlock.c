/* The problem: a job that waits keeps its worker and its permits. If what it waits for needs those,
 * nothing ever moves.
 *
 * The rule: an untimed wait by a thread that the engine depends on is a stall. A stall marks what
 * its thread holds as blocked. That is its worker, its permits and its frames. A search unmarks
 * each stall whose wait could end without anything that is marked, which may unmark others. Whoever
 * is left is stuck. Those that can run their own jobs do so. If none can, one gets CREW_DEADLOCK.
 *
 * A search runs when a stall begins. The new stall is nearly always live even with all the marks in
 * place, and then that one test is the whole search. But a live wait can become stuck later, when a
 * timer comes due or a queue is resumed. So the newest stall is the lookout: it ticks now and then,
 * and searches again. With no stall there is no tick, so an idle pool never wakes.
 *
 * Rejected: having each change that could close a cycle ask for a search. The report came sooner,
 * but every feature had to know which of its changes those were. */
#include "core/wait.h"

enum {
    FIRST_TICK_NS = NS_PER_MS,
    LONGEST_TICK_NS = 64 * NS_PER_MS,
    WAITED_PER_TICK = 16,  /* a wait that has lasted long is searched less often */
    QUIET_PER_SEARCH = 20, /* so that searches hold the lock for little of the time */
};

static stall *stall_of(list_node *node) { return CONTAINER_OF(node, stall, node); }

bool crew__is_marked(const wait *other) { return other->stall && other->stall->is_marked; }

static void set_marked(stall *which, bool is_marked)
{
    if (which->is_marked == is_marked)
        return;
    which->is_marked = is_marked;
    engine *owner = which->wait->engine;
    int step = is_marked ? 1 : -1;
    for (frame *at = which->wait->helper.frames; at; at = at->outer) {
        if (at->engine != owner)
            continue;
        at->stall = is_marked ? which : NULL;
        owner->blocked.frames[at->role] += step;
        if (at->blocked_threads)
            *at->blocked_threads += step;
        if (at->queue) {
            at->queue->blocked_frames += step;
            at->queue->blocked_permits += step * at->permits;
        }
    }
}

static void unlist_stall(stall *ended)
{
    engine *owner = ended->wait->engine;
    bool was_lookout = owner->blocked.stalls.first == &ended->node;
    set_marked(ended, false);
    list_remove(&owner->blocked.stalls, &ended->node);
    ended->wait->stall = NULL;
    owner->blocked.ended++;
    stall *lookout =
        was_lookout && owner->blocked.stalls.first ? stall_of(owner->blocked.stalls.first) : NULL;
    if (lookout && !lookout->ticks) {
        lookout->ticks = true;
        crew__waiter_signal(lookout->wait->waiter, WAITER_TICKED);
    }
}

static void end_stall(stall *ended, stall_end how)
{
    unlist_stall(ended);
    ended->end = how;
    crew__waiter_signal(ended->wait->waiter, WAITER_TICKED);
}

/* ---- The search ---- */

/* The marked stall of the thread that holds the one job which this stall waits for, or NULL. */
static stall *next_in_chain(const stall *link)
{
    job *awaited = link->wait->awaited;
    const frame *holder = awaited ? crew__frame_holding(awaited) : NULL;
    return holder ? holder->stall : NULL;
}

/* A chain of joins is as live as its last link. NULL if the chain has a cycle. Each stall remembers
 * where its chain ended, so that a long chain is not walked for each new link. */
static stall *follow_chain(stall *newest)
{
    const engine *owner = newest->wait->engine;
    unsigned ended = owner->blocked.ended;
    int steps_left = owner->blocked.frames[FRAME_WORK] + owner->blocked.frames[FRAME_CLEANUP];
    stall *last = newest;
    for (stall *next; (next = next_in_chain(last));) {
        if (next == newest || steps_left-- == 0)
            return NULL;
        last = next->end_of_chain && next->chain_seen_at == ended ? next->end_of_chain : next;
    }
    newest->end_of_chain = last;
    newest->chain_seen_at = ended;
    return last;
}

/* It judges a chain from its far end, so that one pass settles the whole of it. */
static bool unmark_chain(stall *first)
{
    stall *to_visit = NULL;
    for (stall *at = first; at && at->is_marked && !at->is_visited; at = next_in_chain(at)) {
        at->is_visited = true;
        at->next_to_visit = to_visit;
        to_visit = at;
    }
    bool has_unmarked = false;
    for (; to_visit; to_visit = to_visit->next_to_visit)
        if (to_visit->wait->can_end(to_visit->wait)) {
            set_marked(to_visit, false);
            has_unmarked = true;
        }
    return has_unmarked;
}

static void unmark_live_stalls(engine *owner)
{
    for (bool has_unmarked = true; has_unmarked;) {
        has_unmarked = false;
        for (list_node *node = owner->blocked.stalls.first; node; node = node->next)
            stall_of(node)->is_visited = false;
        for (list_node *node = owner->blocked.stalls.first; node; node = node->next)
            has_unmarked |= unmark_chain(stall_of(node));
    }
}

static bool has_job(const stall *which, urgency why)
{
    return which->wait->find_job && which->wait->find_job(which->wait, why);
}

/* Every stuck thread that can run its own job does so, and not just one of them. Otherwise one
 * worker would do everything while the rest slept. True if any will. */
static bool send_stuck_to_help(engine *owner)
{
    bool has_helper = false;
    for (list_node *node = owner->blocked.stalls.first, *next; node; node = next) {
        next = node->next;
        stall *stuck = stall_of(node);
        if (!stuck->is_marked || !has_job(stuck, HELP_LATER))
            continue;
        has_helper = true;
        if (has_job(stuck, HELP_WHEN_STUCK))
            end_stall(stuck, STALL_HELP);
        else
            set_marked(stuck, false);
    }
    return has_helper;
}

/* Unmarks stalls, newest first, until none is stuck. The last one broke a cycle. So it is no
 * bystander, whose wait would end once another gave up. */
static stall *choose_victim(engine *owner)
{
    stall *victim = NULL;
    for (list_node *node = owner->blocked.stalls.first; node; node = node->next) {
        const wait *waiting = stall_of(node)->wait;
        if (stall_of(node)->is_marked && !waiting->never_gives_up &&
            (!waiting->can_give_up || waiting->can_give_up(waiting))) {
            victim = stall_of(node);
            set_marked(victim, false);
            unmark_live_stalls(owner);
        }
    }
    return victim;
}

static void leave_only_stuck_marked(engine *owner)
{
    do
        unmark_live_stalls(owner);
    while (send_stuck_to_help(owner));
}

/* A timeout is a way out that spares a report. But running the job is better than letting it
 * expire.
 */
static void search(engine *owner)
{
    for (;;) {
        leave_only_stuck_marked(owner);
        owner->blocked.counts_on_timeouts = true;
        leave_only_stuck_marked(owner);
        stall *victim = choose_victim(owner);
        owner->blocked.counts_on_timeouts = false;
        for (list_node *node = owner->blocked.stalls.first; node; node = node->next)
            set_marked(stall_of(node), true);
        if (!victim)
            return;
        end_stall(victim, STALL_DEADLOCKED);
    }
}

/* ---- Stalling ---- */

/* While every worker is busy, a job that a stalled thread may run at once can also have come up. */
static void search_again(engine *owner)
{
    int64_t began = crew__clock();
    for (list_node *node = owner->blocked.stalls.first, *next; node; node = next) {
        next = node->next;
        if ((!owner->someone_idle || !engine_has_work(owner)) &&
            has_job(stall_of(node), HELP_AT_ONCE))
            end_stall(stall_of(node), STALL_LOOK_AGAIN);
    }
    search(owner);
    int64_t now = crew__clock();
    owner->blocked.quiet_until = now + QUIET_PER_SEARCH * (now - began);
}

/* While every worker is blocked, nobody else would notice a timer. */
static int64_t time_of_next_tick(const engine *owner, int64_t began, int64_t now)
{
    int64_t period = earlier_of(FIRST_TICK_NS + (now - began) / WAITED_PER_TICK, LONGEST_TICK_NS);
    int64_t at = now + period;
    if (!engine_has_live_thread(owner))
        at = earlier_of(at, timers_next(&owner->timers));
    return at > owner->blocked.quiet_until ? at : owner->blocked.quiet_until;
}

/* A stall that is no longer the lookout stops ticking at its next tick, and not before. So stalls
 * that come and go quickly hand the role on without waking each other. */
static unsigned sleep_and_tick(engine *owner, stall *own)
{
    int64_t began = crew__clock();
    for (int64_t now = began;;) {
        bool ticks = own->ticks;
        int64_t until = time_of_next_tick(owner, began, now);
        crew__engine_unlock(owner);
        unsigned signals = ticks ? crew__waiter_nap(own->wait->waiter, until)
                                 : crew__waiter_sleep(own->wait->waiter, NEVER);
        engine_lock(owner);
        if ((signals & (WAITER_WOKEN | WAITER_NUDGED)) || !own->wait->stall)
            return signals;
        now = crew__clock();
        own->ticks = owner->blocked.stalls.first == &own->node;
        if (signals || (!own->ticks && now <= owner->blocked.quiet_until))
            continue;
        engine_check_mail(owner);
        engine_check_timers(owner);
        if (owner->needs_cleanup) /* which runs users' code, and a marked thread must not */
            return 0;
        search_again(owner);
        if (!own->wait->stall)
            return 0;
    }
}

stall_end crew__stall_unlocking(wait *waiting)
{
    engine *owner = waiting->engine;
    CHECK(!owner->needs_cleanup, "no cleanup is left behind by a stall");
    stall own = {.wait = waiting, .end = STALL_LOOK_AGAIN, .ticks = true};
    waiting->stall = &own;
    list_prepend(&owner->blocked.stalls, &own.node);
    set_marked(&own, true);
    const stall *last = follow_chain(&own);
    if (!last || !last->wait->can_end(last->wait))
        search(owner);
    unsigned signals = waiting->stall ? sleep_and_tick(owner, &own) : 0;
    if (waiting->stall)
        unlist_stall(&own);
    return signals & WAITER_WOKEN ? STALL_WOKEN : own.end;
}
