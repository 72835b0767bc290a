/* Futures pass between actors here, so that joins, cancels and releases of one future race. */
#include "model.h"

void publish(actor *self, handle given)
{
    if (!given.future)
        return;
    handle *slot = &self->trial->board[below(&self->dice, BOARD_SLOTS)];
    pthread_mutex_lock(&self->trial->board_lock);
    crew_future *displaced = slot->future;
    *slot = given;
    pthread_mutex_unlock(&self->trial->board_lock);
    crew_release(displaced);
}

/* Most futures have settled by the time they are borrowed, and the others are of more interest. */
handle borrow(actor *self)
{
    const handle *board = self->trial->board;
    int slot = below(&self->dice, BOARD_SLOTS);
    int skips = below(&self->dice, BOARD_SLOTS);
    pthread_mutex_lock(&self->trial->board_lock);
    for (; skips > 0 && (!board[slot].future || crew_is_settled(board[slot].future)); skips--)
        slot = (slot + 1) % BOARD_SLOTS;
    handle found = board[slot];
    require(crew_retain(found.future) == found.future);
    pthread_mutex_unlock(&self->trial->board_lock);
    return found;
}

bool check_wait(handle awaited, crew_result result, crew_deadline deadline)
{
    if (result.status == CREW_TIMEOUT) {
        require(deadline.ns && has_passed(deadline));
        return false;
    }
    if (result.status > CREW_EXPIRED)
        broken(__FILE__, __LINE__, "a wait that can end", crew_status_text(result.status));
    require(crew_is_settled(awaited.future));
    if (awaited.ticket)
        ticket_check_result(awaited.ticket, result);
    return true;
}

crew_result await(handle awaited, crew_deadline deadline)
{
    crew_result result =
        deadline.ns ? crew_join_until(awaited.future, deadline) : crew_join(awaited.future);
    check_wait(awaited, result, deadline);
    return result;
}

void clear_board(trial *self)
{
    for (int i = 0; i < BOARD_SLOTS; i++) {
        handle left = self->board[i];
        if (!left.future)
            continue;
        require(crew_is_settled(left.future));
        require(!crew_cancel(left.future));
        await(left, crew_never());
        crew_release(left.future);
    }
}
