/* crew_together: a team, whose members all run at the same time.
 *
 * A team waits in its queue as one heavy ticket. At its turn it takes all of its permits, and then
 * it gathers workers. For that its ticket is the engine's urgent one. So each worker that comes
 * free joins it, and no second team can begin to gather meanwhile.
 *
 * These functions require the engine's lock, unless they say otherwise. */
#include "core/wait.h"

typedef enum team_phase { TEAM_WAITING, TEAM_GATHERING, TEAM_STARTED, TEAM_REFUSED } team_phase;

typedef struct team_wait {
    wait base;
    struct team *team;
    frame holding; /* what its thread keeps from others while the team assembles */
} team_wait;

/* It lives on its caller's stack. */
typedef struct team {
    /* Constant. */
    crew_queue *queue;
    engine *engine; /* the queue may be gone once the team has ended */
    int size;
    int lent; /* the permits that the caller holds already */
    crew_member_fn fn;
    void *context;
    uint64_t float_modes;
    stop_scope stop;

    /* Under the engine's lock. The first two are also polled. */
    sync_word phase;
    sync_word present; /* workers that have joined and not left */
    crew_status status;
    int permits;     /* reserved, and not yet picked up by a member */
    bool has_holder; /* of those permits: see hold_permits */
    int gathered;    /* workers */
    int blocked_threads;
    watchers changed;         /* the phase, or the last worker has left */
    const wait *callers_wait; /* for the start, or NULL */
    ticket ticket;
} team;

static team *team_of(ticket *listed) { return CONTAINER_OF(listed, team, ticket); }
static team_phase phase_of(const team *squad) { return (team_phase)sync_load(&squad->phase); }

static void reserve_permits(team *squad, int change)
{
    crew_queue *queue = squad->queue;
    squad->permits += change;
    queue->reserved_permits += change;
    if (change > 0)
        semaphore_acquire(&queue->permits, (size_t)change);
    else
        semaphore_release(&queue->permits, (size_t)-change);
}

/* The caller of a team of one waits among the queue's permit waiters. */
static void end_assembly(team *squad, team_phase phase)
{
    engine *owner = squad->engine;
    if (owner->urgent == &squad->ticket)
        owner->urgent = NULL;
    sync_store(&squad->phase, phase);
    crew__watchers_take(squad->size == 1 ? &squad->queue->permits.waiters : &squad->changed, NULL,
                        &owner->wakeups);
}

static void start_team(team *squad)
{
    crew__start_jobs(squad->queue, (size_t)squad->size, squad->lent > 0);
    end_assembly(squad, TEAM_STARTED);
}

/* Requires that its ticket is unlinked. */
static void refuse_team(team *squad, crew_status status)
{
    crew_queue *queue = squad->queue;
    squad->status = status;
    reserve_permits(squad, -squad->permits);
    queue_step(queue, JOB_PENDING, JOB_CANCELLED, (size_t)squad->size);
    queue_release(queue, (size_t)squad->size);
    end_assembly(squad, TEAM_REFUSED);
}

static void cancel_team(ticket *unlinked) { refuse_team(team_of(unlinked), CREW_CANCELLED); }

/* The permits that the caller lends go to the lowest ranks. */
static void run_member_unlocking(team *squad, thread_state *thread, int rank)
{
    crew_queue *queue = squad->queue;
    int lent = rank < squad->lent ? 1 : 0;
    reserve_permits(squad, lent - 1);
    run member;
    crew__run_enter(&member, queue, thread, lent, &squad->stop);
    crew__run_as_job(&member, pending_time_of(ticket_job(&squad->ticket)), rank == 0 && lent > 0);
    member.frame.blocked_threads = &squad->blocked_threads;
    if (rank == 0 && squad->lent > squad->size) /* the caller holds those that no member took */
        member.frame.permits_to_lend += squad->lent - squad->size;
    crew__run_unlock(&member, squad->float_modes);

    squad->fn(rank, squad->size, squad->context);

    crew__run_leave(&member, squad->context, CREW_OK);
    queue_step(queue, JOB_RUNNING, JOB_SUCCEEDED, 1);
    queue_reschedule(queue);
    queue_release(queue, 1);
}

/* ---- The three waits of a team ---- */

static bool is_surely_assembled(const void *waiting)
{
    return phase_of(((const team_wait *)waiting)->team) >= TEAM_STARTED;
}

static bool is_assembled(wait *waiting) { return is_surely_assembled(waiting); }

static team_wait describe_wait(team *squad, bool (*can_end)(wait *))
{
    engine *owner = squad->engine;
    return (team_wait){
        .base = {.lock = &owner->store.lock,
                 .waiters = &squad->changed,
                 .is_over = is_assembled,
                 .is_surely_over = is_surely_assembled,
                 .polls = owner->store.polls,
                 .never_gives_up = true,
                 .engine = owner,
                 .can_end = can_end},
        .team = squad,
        .holding = {
            .engine = owner, .queue = squad->queue, .stop = &squad->stop, .role = FRAME_WORK}};
}

/* The reserved permits must count as blocked while the team is. So the thread that takes the turn,
 * or else the first worker, has them in its frame. */
static void hold_permits(team_wait *own)
{
    if (!own->team->has_holder)
        own->holding.permits = own->team->permits;
    own->team->has_holder = true;
}

static crew_status wait_unlocking(team_wait *own)
{
    thread_state *thread = crew__this_thread();
    crew__engine_unlock(own->base.engine);
    frame_enter(thread, &own->holding);
    crew_status status = crew__wait(&own->base);
    frame_leave(thread, &own->holding);
    engine_lock(own->base.engine);
    return status;
}

static bool enough_workers_can_come(const team *squad)
{
    const engine *owner = squad->engine;
    return owner->thread_count - owner->blocked.frames[FRAME_SERVING] >=
           squad->size - 1 - squad->gathered;
}

/* A worker that is held is stuck only while the caller is, since the caller can give up. */
static bool held_worker_can_move(wait *waiting)
{
    const team *squad = ((team_wait *)waiting)->team;
    return is_assembled(waiting) || !squad->callers_wait || !crew__is_marked(squad->callers_wait) ||
           enough_workers_can_come(squad);
}

static void await_whole_team_unlocking(team *squad)
{
    team_wait own = describe_wait(squad, held_worker_can_move);
    hold_permits(&own);
    wait_unlocking(&own);
}

static void join_team(ticket *urgent, thread_state *thread)
{
    team *squad = team_of(urgent);
    int rank = ++squad->gathered;
    sync_store(&squad->present, sync_peek(&squad->present) + 1);
    if (rank == squad->size - 1)
        start_team(squad);
    else
        await_whole_team_unlocking(squad);
    if (phase_of(squad) == TEAM_STARTED)
        run_member_unlocking(squad, thread, rank);
    sync_store(&squad->present, sync_peek(&squad->present) - 1);
    if (sync_peek(&squad->present) == 0)
        crew__watchers_take(&squad->changed, NULL, &squad->engine->wakeups);
}

/* Requires that its permits are free. A worker that calls this joins next, as any other would. */
static void take_turn(ticket *first, thread_state *thread)
{
    (void)thread;
    team *squad = team_of(first);
    engine *owner = squad->engine;
    job_unlink(ticket_job(first));
    reserve_permits(squad, weight_of(ticket_job(first)));
    queue_reschedule(squad->queue);
    if (squad->size == 1) {
        start_team(squad);
        return;
    }
    sync_store(&squad->phase, TEAM_GATHERING);
    first->start = join_team;
    owner->urgent = first;
    engine_note_change(owner);
}

/* The caller takes the turn itself if it sees that it has come. A team of one needs no worker. */
static bool is_assembled_after_turn(wait *waiting)
{
    team *squad = ((team_wait *)waiting)->team;
    const engine *owner = waiting->engine;
    if (phase_of(squad) == TEAM_WAITING &&
        queue_next_job(squad->queue) == ticket_job(&squad->ticket) &&
        (squad->size == 1 || (!owner->urgent && first_ready_queue(owner) == squad->queue))) {
        take_turn(&squad->ticket, NULL);
        hold_permits((team_wait *)waiting);
    }
    return is_assembled(waiting);
}

static bool team_can_start(wait *waiting)
{
    team *squad = ((team_wait *)waiting)->team;
    crew_queue *queue = squad->queue;
    job *listed = ticket_job(&squad->ticket);
    if (phase_of(squad) != TEAM_WAITING)
        return is_assembled(waiting) || enough_workers_can_come(squad);
    bool needs_worker = squad->size > 1 || queue_first_job(queue) != listed;
    return queue_is_halted(queue) || (crew__can_get_permits(listed) &&
                                      (!needs_worker || engine_has_live_thread(queue->engine)));
}

static void assemble_unlocking(team *squad, crew_deadline gather_by)
{
    crew_queue *queue = squad->queue;
    team_wait own = describe_wait(squad, team_can_start);
    own.base.is_over = is_assembled_after_turn;
    own.base.deadline = gather_by;
    own.base.never_gives_up = false;
    if (squad->size == 1)
        own.base.waiters = &queue->permits.waiters;
    if (is_assembled_after_turn(&own.base))
        return;
    squad->callers_wait = &own.base;
    crew_status status = wait_unlocking(&own);
    squad->callers_wait = NULL;
    if (is_assembled(&own.base))
        return;
    if (phase_of(squad) == TEAM_WAITING)
        job_unlink(ticket_job(&squad->ticket));
    refuse_team(squad, status);
    queue_reschedule(queue);
}

static bool have_surely_left(const void *waiting)
{
    return sync_load(&((const team_wait *)waiting)->team->present) == 0;
}

static bool have_left(wait *waiting) { return have_surely_left(waiting); }

static bool members_can_move(wait *waiting)
{
    return ((team_wait *)waiting)->team->blocked_threads == 0;
}

static void await_members_unlocking(team *squad)
{
    team_wait own = describe_wait(squad, members_can_move);
    own.base.is_over = have_left;
    own.base.is_surely_over = have_surely_left;
    wait_unlocking(&own);
}

/* ---- The caller ---- */

static void run_team_unlocking(team *squad, crew_deadline gather_by)
{
    crew_queue *queue = squad->queue;
    engine *owner = queue->engine;
    squad->stop.requests_before = sync_peek(&queue->stop_requests);
    engine_check_timers(owner);
    queue_hold(queue, 1);
    queue_step(queue, JOB_NEW, JOB_PENDING, (size_t)squad->size);
    squad->ticket.jobs = squad->size;
    squad->ticket.base.start_by = time_of(gather_by);
    crew__queue_note_weight(queue, weight_of(ticket_job(&squad->ticket)));
    crew__ticket_list(&squad->ticket);
    if (squad->size == 1 && squad->lent > 0) /* it needs nothing from the queue */
        take_turn(&squad->ticket, NULL);
    assemble_unlocking(squad, gather_by);
    if (phase_of(squad) == TEAM_STARTED)
        run_member_unlocking(squad, crew__this_thread(), 0);
    if (sync_peek(&squad->present) > 0)
        await_members_unlocking(squad);
    if (!list_is_empty(&squad->stop.hooks))
        crew__stop_scope_end(&squad->stop, &engine_add_cleanup(owner)->stop_hooks);
    queue_release(queue, 1);
}

static crew_status admit_team(const team *squad)
{
    crew_queue *queue = squad->queue;
    int most = queue->engine->thread_count + !worker_of(crew__this_thread(), queue->engine);
    if (squad->size > most || squad->size > queue_limit(queue) || queue->rate.per_second > 0)
        return CREW_INVALID;
    if (!crew__queue_refuses(queue))
        return CREW_OK;
    crew__count_refusal(queue);
    return CREW_CLOSED;
}

/* Requires no lock. It may come before the team begins, or after it has ended. */
static void on_team_caller_stopped(void *a_team, list *more)
{
    team *squad = a_team;
    engine_lock(squad->engine);
    crew__stop_request(&squad->stop, STOP_CALLER_ASKED, more);
    crew__engine_unlock(squad->engine);
}

crew_status crew_together_until(crew_queue *queue, int size, crew_member_fn fn, void *context,
                                crew_deadline gather_by)
{
    crew_status status = fn && size > 0 ? pool_queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine *owner = queue->engine;
    int lent = permits_held(crew__this_thread()->innermost, queue);
    team made = {.queue = queue,
                 .engine = owner,
                 .size = size,
                 .lent = lent,
                 .fn = fn,
                 .context = context,
                 .float_modes = crew__float_modes(),
                 .stop.queue = queue};
    team *squad = &made;
    crew__ticket_init(&squad->ticket, queue, size > lent ? size - lent : 0, take_turn, cancel_team);
    interrupter link;
    engine_retain(owner);
    crew__nest_scope(&link, &squad->stop, on_team_caller_stopped, squad);
    engine_lock(owner);
    squad->status = admit_team(squad);
    if (squad->status == CREW_OK)
        run_team_unlocking(squad, gather_by);
    crew__engine_unlock(owner);
    crew__unnest_scope(&link, stop_was_seen(&squad->stop));
    crew__future_store_release(&owner->store);
    return squad->status;
}

crew_status crew_together(crew_queue *queue, int size, crew_member_fn fn, void *context)
{
    return crew_together_until(queue, size, fn, context, NO_DEADLINE);
}
