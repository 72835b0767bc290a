#include "operations.h"

void join_future(actor *self)
{
    handle awaited = borrow(self);
    if (awaited.future)
        await(awaited, pick_deadline(self, ANYTHING));
    crew_release(awaited.future);
}

void cancel(actor *self, handle target)
{
    if (!target.future)
        return;
    if (target.ticket)
        bump(&target.ticket->cancels_tried);
    cancel_call outer = cancel_in_progress;
    cancel_in_progress = (cancel_call){target.ticket, self->reach};
    bool won = crew_cancel(target.future);
    cancel_in_progress = outer;
    if (target.ticket)
        atomic_store(&target.ticket->was_asked, true);
    if (won) {
        if (target.ticket)
            bump(&target.ticket->cancels_won);
        require_status(await(target, crew_now()).status, CREW_CANCELLED);
    }
}

void cancel_future(actor *self)
{
    handle target = borrow(self);
    cancel(self, target);
    crew_release(target.future);
}

static void continue_from(actor *self, handle source, lane *target)
{
    ticket *made = ticket_new(self, target, CONTINUATION);
    ticket_choose_options(made, self);
    made->source = source.ticket;
    made->has_future = made->is_held = !one_in(&self->dice, 4);
    ticket_choose_carriage(made);
    handle next = {.ticket = made};
    ticket_note_offer(made);
    crew_status answer =
        send_continuation(made, source.future, made->has_future ? &next.future : NULL);
    if (source.idle_of == target && answer != CREW_INVALID) {
        require_status(answer, CREW_DEADLOCK);
        lane_note_answer(target, answer, false);
    } else {
        ticket_note_answer(made, answer, false);
    }
    publish(self, next);
}

/* A private queue whose owner will wait for idle must not come to depend on the board. */
void continue_future(actor *self)
{
    lane *target = pick_lane(self);
    handle source = borrow(self);
    if (source.future && (target->is_shared || target->is_doomed))
        continue_from(self, source, target);
    crew_release(source.future);
}

typedef enum combinator { ALL, ALL_SETTLED, RACE, ANY, COMBINATORS } combinator;

static void check_combined(combinator kind, crew_result combined, const handle *inputs,
                           size_t count)
{
    size_t settled = 0;
    size_t succeeded = 0;
    bool has_cause = false;
    for (size_t i = 0; i < count; i++) {
        crew_result input = await(inputs[i], crew_now());
        settled += input.status != CREW_TIMEOUT;
        succeeded += input.status == CREW_OK;
        if (kind == ALL || (uintptr_t)combined.value == i)
            has_cause |= is_same_outcome(input, combined);
    }
    bool ok = combined.status == CREW_OK;
    if (kind == ALL)
        require(ok ? succeeded == count : has_cause);
    else if (kind == ALL_SETTLED)
        require(ok && settled == count);
    else
        require(has_cause);
    if (kind == ANY && !ok)
        require(settled == count && succeeded == 0);
}

void combine_futures(actor *self)
{
    enum { MOST_INPUTS = 4 };
    static crew_status (*const combine[COMBINATORS])(crew_future *const *, size_t,
                                                     crew_future **) = {
        [ALL] = crew_all, [ALL_SETTLED] = crew_all_settled, [RACE] = crew_race, [ANY] = crew_any};
    handle inputs[MOST_INPUTS];
    crew_future *futures[MOST_INPUTS] = {0};
    size_t count = 0;
    for (int left = below(&self->dice, MOST_INPUTS + 1); left > 0; left--) {
        inputs[count] = borrow(self);
        futures[count] = inputs[count].future;
        count += futures[count] != NULL;
    }

    combinator kind = (combinator)below(&self->dice, COMBINATORS);
    handle combined = {0};
    require_status(combine[kind](futures, count, &combined.future),
                   count == 0 && kind >= RACE ? CREW_INVALID : CREW_OK);
    if (combined.future && one_in(&self->dice, 2)) {
        crew_result result = await(combined, pick_deadline(self, ANYTHING));
        if (result.status != CREW_TIMEOUT)
            check_combined(kind, result, inputs, count);
    }
    publish(self, combined);
    for (size_t i = 0; i < count; i++)
        crew_release(futures[i]);
}

static _Thread_local long promised_values_freed_here;

static void free_promised_value(void *a_trial)
{
    promised_values_freed_here++;
    require(add(&((trial *)a_trial)->promised_values, -1) >= 0);
}

/* The caller holds the future, so the value is freed here only if it comes too late. */
static bool settle(actor *self, crew_promise *promise, crew_result given)
{
    if (one_in(&self->dice, 2))
        return crew_promise_settle(promise, given);
    long freed = promised_values_freed_here;
    given.value = self->trial;
    bump(&self->trial->promised_values);
    bool was_in_time = crew_promise_settle_owned(promise, given, free_promised_value);
    require(was_in_time || promised_values_freed_here == freed + 1);
    return was_in_time;
}

void make_promise(actor *self)
{
    crew_promise *promise = NULL;
    crew_future *future = NULL;
    require_ok(crew_promise_create(&promise, &future));
    publish(self, (handle){.future = crew_retain(future)});
    act_briefly(self, self->focus, 4);

    bool delegated = false;
    if (one_in(&self->dice, 2)) {
        ticket *settler = ticket_new(self, pick_lane(self), POSTED);
        settler->promise = promise;
        delegated = ticket_post(settler, self);
    }
    if (!delegated) {
        crew_result given = one_in(&self->dice, 2) ? crew_ok(NULL) : crew_fail(1);
        if (!settle(self, promise, given))
            given = (crew_result){.status = CREW_CANCELLED};
        require(is_same_outcome(crew_join(future), given));
    }
    crew_release(future);
}
