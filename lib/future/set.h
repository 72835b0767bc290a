/* A set of unsettled futures that are waited for together, and that fail together. A group is one.
 *
 * A future's producer adds it, notes its result, and takes it out as it settles. The set only keeps
 * the books. Whoever owns the set decides what a failure does to the other members. */
#ifndef CREW_FUTURE_SET_H
#define CREW_FUTURE_SET_H

#include "future/future.h"

/* A place among the members that stays valid while they come and go. */
typedef struct set_cursor {
    list_node node;
    list_node *visited; /* the last member visited, or NULL */
} set_cursor;

typedef struct future_set {
    /* Set under the lock, and never cleared. Producers read it without the lock as a job starts. */
    _Alignas(CACHE_LINE) sync_word is_cancelled;
    sync_word emptyings; /* counts the times that it became empty. Written under the lock */

    /* Constant. */
    bool failure_cancels;
    unsigned fork_count;
    uint64_t serial; /* unique in the process, unlike its address. Never 0 */
    int64_t stop_by; /* the latest timeout that a member may have, or NEVER */

    _Alignas(CACHE_LINE) sync_mutex lock; /* guards the rest */
    size_t size;
    list members;      /* oldest first, by when they last became ready to run */
    list parked;       /* the members that only wait for a time. A cancel empties it for good */
    size_t references; /* having members counts as one */
    bool polls;        /* the first member's store does */
    watchers emptied;
    list cursors;
    set_cursor cancel_cursor; /* on_cancelled's. A cancel lists it */
    list candidates; /* set_candidates: threads that will add a member, and must hear of a cancel */
    crew_future *first_failure; /* a reference, or NULL */
    bool has_cancelled_member;

    /* The owner's. Each runs once. */
    callback on_cancelled; /* it is handed a reference */
    callback on_unreferenced;
} future_set;

typedef struct set_member {
    future_set *set;     /* constant */
    crew_future *future; /* constant */
    list_node node;      /* under the set's lock */
    bool is_parked;      /* under the set's lock */
} set_member;

typedef struct set_candidate {
    list_node node;
    waiter *waiter;
} set_candidate;

static inline set_member *member_of(list_node *node)
{
    return CONTAINER_OF(node, set_member, node);
}

static inline crew_status set_check(const future_set *set)
{
    if (!set)
        return CREW_INVALID;
    report_if_poisoned(set);
    return set->fork_count == crew__fork_count ? CREW_OK : CREW_FORKED;
}

static inline bool set_is_cancelled(const future_set *set) { return sync_load(&set->is_cancelled); }

/* ---- These take the lock ---- */

/* False, and not added, if the set is cancelled. */
static ALWAYS_INLINE bool set_add(set_member *member)
{
    future_set *set = member->set;
    member->is_parked = false;
    sync_lock(&set->lock);
    bool is_open = !sync_peek(&set->is_cancelled);
    if (is_open) {
        if (set->size++ == 0) {
            set->references++;
            set->polls = member->future->store->polls;
        }
        list_append(&set->members, &member->node);
    }
    sync_unlock(&set->lock);
    return is_open;
}

/* Moves a member to the end of the parked ones, or of the others. */
void crew__set_move(set_member *member, bool is_parked);

/* Call it before the member's result can be seen. A failure may cancel the set. */
void crew__set_note_result(set_member *member, crew_status status, list *callbacks);

/* ---- These require the lock ---- */

/* A member leaves in two steps under one hold of the lock, because its record may be gone once it
 * has settled. It is unlisted before that. Then the set shrinks, or else the member is relisted. */
void crew__set_unlist(set_member *member);
void crew__set_shrink(future_set *set, crew_status status, list *callbacks, list *owed);
void crew__set_relist(set_member *member);

void crew__set_cancel(future_set *set, list *callbacks);
void crew__set_unref(future_set *set, list *callbacks);

/* The member after the cursor, or NULL. It does not move the cursor. */
set_member *crew__set_next(const future_set *set, const set_cursor *cursor);

/* The result of a set that has been empty. Its failure now counts as read. */
crew_result crew__set_result(future_set *set);

#endif
