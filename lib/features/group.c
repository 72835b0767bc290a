/* A group is a set of futures whose cancellation stops its members' jobs.
 *
 * It belongs to no engine, so it cannot cancel them all in one step. Instead each job checks the
 * set's flag as it starts, and the canceller then visits the members one by one. */
#include "core/wait.h"

struct crew_group {
    future_set set; /* first, so that a submit can take a group for its set */

    /* With CREW_CANCEL_WITH_CALLER. The hook holds no reference to the set, so that a long job can
     * make and release any number of groups. It only keeps this struct allocated. */
    stop_hook caller_hook;
    engine *caller_engine; /* constant; a reference, or NULL */
    sync_word owners;      /* of the struct: the set's references as one, and the hook */
};

static const crew_allocator system_allocator = {0};

static crew_status group_check(const crew_group *group)
{
    return set_check((const future_set *)group);
}

static void drop_owner(crew_group *group)
{
    if (sync_sub(&group->owners, 1) != 1)
        return;
    if (group->caller_engine)
        crew__future_store_release(&group->caller_engine->store);
    sync_mutex_destroy(&group->set.lock);
    crew__dealloc(&system_allocator, group);
}

static void on_group_unreferenced(callback *call, list *more)
{
    (void)more;
    crew_group *group = CONTAINER_OF(call, crew_group, set.on_unreferenced);
    crew_release(group->set.first_failure);
    if (group->caller_engine) {
        engine_lock(group->caller_engine);
        bool is_removed = crew__stop_hook_remove(&group->caller_hook);
        crew__engine_unlock(group->caller_engine);
        if (is_removed)
            sync_sub(&group->owners, 1);
    }
    drop_owner(group);
}

/* A call keeps the group alive, because the group's own job may release the last handle. */
static void lock_and_ref(future_set *set)
{
    sync_lock(&set->lock);
    set->references++;
}

static void unref_and_unlock(future_set *set)
{
    list callbacks = {0};
    crew__set_unref(set, &callbacks);
    sync_unlock(&set->lock);
    crew__run_callbacks(callbacks);
}

/* Moves the cursor to the next member, pins that, and swaps the set's lock for that of its engine.
 * NULL, with the set still locked, if there is none. */
static job *visit_next_member(future_set *set, set_cursor *cursor)
{
    set_member *next = crew__set_next(set, cursor);
    if (!next)
        return NULL;
    crew_future *member = next->future;
    cursor->visited = &next->node;
    future_pin(member);
    engine_pin(engine_of(member));
    sync_unlock(&set->lock);
    engine_lock(engine_of(member));
    return job_of_future(member);
}

static void end_visit(future_set *set, job *member)
{
    engine *owner = engine_of(&member->future);
    crew__engine_unpin(owner);
    job_unpin(owner, member);
    crew__unlock_after_drops(owner);
    sync_lock(&set->lock);
}

/* ---- Cancelling ---- */

/* Cancels the members after the cursor. It stops early, and returns false, when a running one has
 * put hooks on `hooks`. Requires the set's lock. */
static bool cancel_members_unlocking(future_set *set, set_cursor *cursor, list *hooks)
{
    list own_hooks = {0};
    for (job *member; list_is_empty(&own_hooks) && (member = visit_next_member(set, cursor));) {
        crew__job_cancel(member, &own_hooks);
        end_visit(set, member);
    }
    bool is_done = list_is_empty(&own_hooks);
    list_splice(hooks, &own_hooks);
    return is_done;
}

/* A hook may cancel a nested group. It runs after this has returned, so nesting needs no stack. */
static void on_group_cancelled(callback *call, list *more)
{
    crew_group *group = CONTAINER_OF(call, crew_group, set.on_cancelled);
    sync_lock(&group->set.lock);
    if (cancel_members_unlocking(&group->set, &group->set.cancel_cursor, more))
        crew__set_unref(&group->set, more);
    else
        list_append(more, &call->node);
    sync_unlock(&group->set.lock);
}

/* Another thread may have begun, and this must not return before the work is done. */
static void cancel_set_unlocking(future_set *set)
{
    list callbacks = {0};
    crew__set_cancel(set, &callbacks);
    set_cursor own = {0};
    list_append(&set->cursors, &own.node);
    while (!list_is_empty(&callbacks) || !cancel_members_unlocking(set, &own, &callbacks)) {
        sync_unlock(&set->lock);
        crew__run_callbacks(list_take_all(&callbacks));
        sync_lock(&set->lock);
    }
    list_remove(&set->cursors, &own.node);
}

void crew_group_cancel(crew_group *group)
{
    if (group_check(group) != CREW_OK)
        return;
    lock_and_ref(&group->set);
    cancel_set_unlocking(&group->set);
    unref_and_unlock(&group->set);
}

bool crew_group_is_cancelled(const crew_group *group)
{
    return group_check(group) == CREW_OK && set_is_cancelled(&group->set);
}

static void cancel_with_caller(callback *hook, list *more)
{
    crew_group *group = CONTAINER_OF(hook, crew_group, caller_hook.callback);
    sync_lock(&group->set.lock);
    if (group->caller_hook.was_requested && group->set.references > 0)
        crew__set_cancel(&group->set, more);
    sync_unlock(&group->set.lock);
    drop_owner(group);
}

static void tie_to_caller(crew_group *group, stop_scope *scope)
{
    engine *owner = group->caller_engine = scope->queue->engine;
    engine_retain(owner);
    sync_init(&group->owners, 2);
    engine_lock(owner);
    bool is_added = crew__stop_hook_add(scope, &group->caller_hook);
    crew__engine_unlock(owner);
    if (!is_added) {
        sync_sub(&group->owners, 1);
        crew_group_cancel(group);
    }
}

/* ---- Making and releasing ---- */

crew_status crew_group_create_sized(const crew_group_options *options, size_t options_size,
                                    crew_group **group)
{
    if (!group)
        return CREW_INVALID;
    *group = NULL;
    crew_group_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) ||
        (known.flags & ~(size_t)(CREW_CANCEL_WITH_CALLER | CREW_KEEP_GOING)))
        return CREW_INVALID;
    stop_scope *scope = known.flags & CREW_CANCEL_WITH_CALLER ? crew__calling_scope() : NULL;

    crew_group *made = crew__watch_forks() ? crew__alloc(&system_allocator, sizeof *made) : NULL;
    if (!made)
        return CREW_NO_MEMORY;
    *made = (crew_group){
        .set = {.failure_cancels = !(known.flags & CREW_KEEP_GOING),
                .fork_count = crew__fork_count,
                .serial = crew__next_serial(),
                .stop_by = time_of(known.stop_by),
                .references = 1,
                .on_cancelled = {.run = on_group_cancelled, .goes_last = true},
                .on_unreferenced = {.run = on_group_unreferenced, .goes_last = true}},
        .caller_hook.callback.run = cancel_with_caller,
    };
    sync_init(&made->owners, 1);
    if (!sync_mutex_init(&made->set.lock)) {
        crew__dealloc(&system_allocator, made);
        return CREW_SYSTEM;
    }
    if (scope)
        tie_to_caller(made, scope);
    *group = made;
    return CREW_OK;
}

void crew_group_release(crew_group *group)
{
    if (group_check(group) != CREW_OK)
        return;
    sync_lock(&group->set.lock);
    unref_and_unlock(&group->set);
}

/* ---- Waiting ---- */

typedef struct group_wait {
    wait base;
    future_set *set;
    uint32_t emptyings_before;
    set_cursor refused; /* the members up to here could not be run at once */
} group_wait;

static bool has_surely_emptied(const void *waiting)
{
    const group_wait *own = waiting;
    return sync_load(&own->set->emptyings) != own->emptyings_before;
}

static bool has_emptied(wait *waiting) { return has_surely_emptied(waiting); }

static bool group_can_empty(wait *waiting)
{
    return crew__set_can_empty(waiting->engine, ((group_wait *)waiting)->set) ||
           has_emptied(waiting);
}

/* Step 1 looks at each member once, and at no more of a queue that has just refused one. Step 2
 * looks at all. A member of this engine cannot leave while the engine is locked. */
static job *find_member_to_help(wait *waiting, urgency why)
{
    group_wait *own = (group_wait *)waiting;
    future_set *set = own->set;
    set_cursor from_start = {0};
    set_cursor *cursor = why == HELP_AT_ONCE ? &own->refused : &from_start;
    const crew_queue *refusing = NULL;
    sync_lock(&set->lock);
    for (set_member *next; !has_emptied(waiting) && (next = crew__set_next(set, cursor));
         cursor->visited = &next->node) {
        job *member = job_of_future(next->future);
        if (next->future->store != &waiting->engine->store ||
            (why == HELP_AT_ONCE && (state_of(member) != JOB_PENDING || member->queue == refusing)))
            continue;
        sync_unlock(&set->lock);
        job *found = crew__job_to_help(waiting, next->future, why);
        if (found)
            return found;
        refusing = weight_of(member) == 1 ? member->queue : NULL;
        sync_lock(&set->lock);
    }
    sync_unlock(&set->lock);
    return NULL;
}

static bool has_member_of(const list *members, const engine *owner)
{
    list_node *node = members->first;
    while (node && engine_of(member_of(node)->future) != owner)
        node = node->next;
    return node != NULL;
}

/* A wait helps, and is searched, in the innermost engine that its thread is in. But the thread may
 * be allowed to help in that of the first member too, and it stays there if the innermost has no
 * member. That engine is pinned, since an outside thread keeps nothing from being destroyed.
 * Requires the set's lock. */
static void help_in_other_engine_unlocking(group_wait *own)
{
    future_set *set = own->set;
    list_node *first = set->members.first ? set->members.first : set->parked.first;
    engine *innermost = own->base.engine;
    engine *other = engine_of(member_of(first)->future);
    if (other == innermost || !(innermost ? crew__is_inside(other) : other->callers_help))
        return;
    if (innermost && !has_member_of(&set->members, innermost) &&
        !has_member_of(&set->parked, innermost)) {
        own->base.engine = other;
        return;
    }
    engine_pin(other);
    sync_unlock(&set->lock);
    wait before = own->base;
    own->base.engine = other;
    crew__help_at_once(&own->base);
    own->base = before;
    engine_lock(other);
    crew__engine_unpin(other);
    crew__engine_unlock(other);
    sync_lock(&set->lock);
    own->refused.visited = NULL;
}

/* `manner` has the deadline, and the flags that the caller wants. Requires the set's lock.
 *
 * A look at all of the thread's frames would make deep recursion quadratic. So it comes only before
 * a sleep, and at first only the innermost frames are asked. */
static crew_status await_empty_unlocking(future_set *set, wait manner)
{
    enum { INNERMOST_FRAMES = 4 };
    if (set->size == 0)
        return CREW_OK;
    if (has_passed(manner.deadline))
        return CREW_TIMEOUT;
    if (!is_set(manner.deadline) && crew__runs_member_of(set->serial, INNERMOST_FRAMES))
        return CREW_DEADLOCK;
    group_wait own = {.base = manner, .set = set, .emptyings_before = sync_peek(&set->emptyings)};
    own.base.lock = &set->lock;
    own.base.waiters = &set->emptied;
    own.base.is_over = has_emptied;
    own.base.is_surely_over = has_surely_emptied;
    own.base.polls = set->polls;
    own.base.engine = crew__innermost_engine();
    own.base.can_end = group_can_empty;
    own.base.find_job = find_member_to_help;
    list_append(&set->cursors, &own.refused.node);
    help_in_other_engine_unlocking(&own);
    sync_unlock(&set->lock);
    crew__help_at_once(&own.base);
    bool is_own_group = !is_set(manner.deadline) && !has_emptied(&own.base) &&
                        crew__runs_member_of(set->serial, SIZE_MAX);
    crew_status status = is_own_group ? CREW_DEADLOCK : crew__wait(&own.base);
    sync_lock(&set->lock);
    list_remove(&set->cursors, &own.refused.node);
    return status;
}

static crew_result wait_for_group(crew_group *group, wait manner)
{
    crew_status status = group_check(group);
    if (status != CREW_OK)
        return result_of(status);
    lock_and_ref(&group->set);
    status = await_empty_unlocking(&group->set, manner);
    crew_result result = status == CREW_OK ? crew__set_result(&group->set) : result_of(status);
    unref_and_unlock(&group->set);
    return result;
}

crew_result crew_group_wait(crew_group *group) { return wait_for_group(group, (wait){0}); }

crew_result crew_group_wait_until(crew_group *group, crew_deadline deadline)
{
    return wait_for_group(group, (wait){.deadline = deadline});
}

crew_result crew_group_wait_helping(crew_group *group)
{
    return wait_for_group(group, (wait){.helper.bends_limits = true});
}

/* A callback may finish a group while its own thread has members left to settle. */
static void settle_own_dropped_members_unlocking(future_set *set)
{
    set_cursor cursor = {0};
    list_append(&set->cursors, &cursor.node);
    for (job *member; (member = visit_next_member(set, &cursor)); end_visit(set, member)) {
        const frame *at = state_of(member) == JOB_DROPPED ? crew__this_thread()->innermost : NULL;
        while (at && at != crew__frame_holding(member))
            at = at->outer;
        if (at)
            crew__settle_dropped_unlocking(member);
    }
    list_remove(&set->cursors, &cursor.node);
}

void crew_group_finish(crew_group *group)
{
    if (group_check(group) != CREW_OK)
        return;
    future_set *set = &group->set;
    lock_and_ref(set);
    if (await_empty_unlocking(set, (wait){.helper.bends_limits = true}) == CREW_DEADLOCK &&
        !crew__runs_member_of(set->serial, SIZE_MAX)) {
        cancel_set_unlocking(set);
        settle_own_dropped_members_unlocking(set);
        await_empty_unlocking(set, (wait){.helper.bends_limits = true, .never_gives_up = true});
    }
    unref_and_unlock(set);
}

/* ---- A future for the group's end ---- */

typedef struct group_notice {
    standalone future;
    callback on_empty; /* holds a reference to the future, and one to the set */
    future_set *set;
} group_notice;

/* A failure counts as read only if the future can still deliver it. */
static void on_group_empty(callback *call, list *more)
{
    group_notice *notice = CONTAINER_OF(call, group_notice, on_empty);
    list last = {0};
    bool is_wanted = crew__standalone_decide(&notice->future);
    sync_lock(&notice->set->lock);
    crew_result result = is_wanted ? crew__set_result(notice->set) : result_of(CREW_CANCELLED);
    crew__set_unref(notice->set, &last);
    sync_unlock(&notice->set->lock);
    result.value = NULL;
    if (is_wanted)
        crew__standalone_publish(&notice->future, result, more);
    list_splice(more, &last);
    crew_release(&notice->future.base);
}

crew_status crew_group_when_idle(crew_group *group, crew_future **future)
{
    if (!future)
        return CREW_INVALID;
    *future = NULL;
    standalone *made = NULL;
    crew_status status = group_check(group);
    if (status == CREW_OK)
        status = crew__standalone_create(sizeof(group_notice), &made);
    if (status != CREW_OK)
        return status;
    future_set *set = &group->set;
    group_notice *notice = (group_notice *)made;
    made->awaited_set = set->serial;
    notice->on_empty = (callback){.run = on_group_empty};
    notice->set = set;
    *future = &made->base;
    list callbacks = {0};
    lock_and_ref(set);
    if (set->size == 0)
        list_append(&callbacks, &notice->on_empty.node);
    else
        crew__watchers_add(&set->emptied, &notice->on_empty);
    sync_unlock(&set->lock);
    crew__run_callbacks(callbacks);
    return CREW_OK;
}
