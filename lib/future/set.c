#include "future/set.h"

void crew__set_unlist(set_member *member)
{
    future_set *set = member->set;
    CHECK_HELD(&set->lock);
    if (member->is_parked && !sync_peek(&set->is_cancelled)) {
        list_remove(&set->parked, &member->node);
        return;
    }
    for (list_node *node = set->cursors.first; node; node = node->next) {
        set_cursor *cursor = CONTAINER_OF(node, set_cursor, node);
        if (cursor->visited == &member->node)
            cursor->visited = list_before(&set->members, &member->node);
    }
    list_remove(&set->members, &member->node);
}

/* A thread that helps the members walks them once. So one that becomes ready goes to the end, where
 * that thread finds it, and one that waits for a time is out of its way. */
void crew__set_move(set_member *member, bool is_parked)
{
    future_set *set = member->set;
    sync_lock(&set->lock);
    if (!sync_peek(&set->is_cancelled)) {
        crew__set_unlist(member);
        member->is_parked = is_parked;
        list_append(is_parked ? &set->parked : &set->members, &member->node);
    }
    sync_unlock(&set->lock);
}

void crew__set_cancel(future_set *set, list *callbacks)
{
    CHECK_HELD(&set->lock);
    if (sync_peek(&set->is_cancelled))
        return;
    sync_store(&set->is_cancelled, 1);
    list_splice(&set->members, &set->parked);
    for (list_node *node = set->candidates.first; node; node = node->next)
        crew__waiter_signal(CONTAINER_OF(node, set_candidate, node)->waiter, WAITER_NUDGED);
    list_append(&set->cursors, &set->cancel_cursor.node);
    set->references++;
    list_append(callbacks, &set->on_cancelled.node);
}

void crew__set_unref(future_set *set, list *callbacks)
{
    CHECK_HELD(&set->lock);
    if (--set->references == 0)
        list_append(callbacks, &set->on_unreferenced.node);
}

void crew__set_note_result(set_member *member, crew_status status, list *callbacks)
{
    if (status != CREW_FAILED && status != CREW_EXPIRED)
        return;
    future_set *set = member->set;
    sync_lock(&set->lock);
    if (!set->first_failure)
        set->first_failure = crew_retain(member->future);
    if (set->failure_cancels)
        crew__set_cancel(set, callbacks);
    sync_unlock(&set->lock);
}

void crew__set_relist(set_member *member)
{
    CHECK_HELD(&member->set->lock);
    member->is_parked = false;
    list_append(&member->set->members, &member->node);
}

void crew__set_shrink(future_set *set, crew_status status, list *callbacks, list *owed)
{
    CHECK_HELD(&set->lock);
    if (status == CREW_CANCELLED)
        set->has_cancelled_member = true;
    if (--set->size > 0)
        return;
    sync_store(&set->emptyings, sync_peek(&set->emptyings) + 1);
    crew__watchers_take(&set->emptied, callbacks, owed);
    crew__set_unref(set, callbacks);
}

set_member *crew__set_next(const future_set *set, const set_cursor *cursor)
{
    CHECK_HELD(&set->lock);
    list_node *next = cursor->visited ? cursor->visited->next : set->members.first;
    return next ? member_of(next) : NULL;
}

/* A job that was added since the set was empty may have noted a failure and not yet settled. */
crew_result crew__set_result(future_set *set)
{
    CHECK_HELD(&set->lock);
    if (set->first_failure && future_is_settled(set->first_failure))
        return crew__future_read(set->first_failure, false);
    bool is_cancelled =
        set->has_cancelled_member ||
        (sync_peek(&set->is_cancelled) && !(set->first_failure && set->failure_cancels));
    return result_of(is_cancelled ? CREW_CANCELLED : CREW_OK);
}
