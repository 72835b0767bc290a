#include "operations.h"

enum { MOST_PUSHES = 12 };

typedef struct flow {
    crew_stream *stream;
    lane *lane;
    size_t window;
    actor pusher;
    ticket *in_order[MOST_PUSHES];
    size_t pushed;         /* the pusher's */
    size_t taken;          /* the taker's */
    counter takes_started; /* never fewer than the results that have left the window */
    atomic_bool closing;
} flow;

static bool push(flow *self, bool may_wait)
{
    ticket *made = ticket_new(&self->pusher, self->lane, PUSHED);
    ticket_choose_options(made, &self->pusher);
    if (!may_wait)
        made->options.admit_by = crew_now();
    made->has_future = made->is_held = true;
    ticket_expect_wait(made, &self->pusher, false);
    self->in_order[self->pushed] = made;
    ticket_note_offer(made);
    crew_status answer = crew_stream_push(self->stream, run_job, &made->arg, &made->options);
    if (answer == CREW_CLOSED)
        require(atomic_load(&self->closing) || lane_may_be_closed(self->lane) ||
                (made->options.start_at.ns && lane_ending_from_ns(self->lane)));
    if (!ticket_note_answer(made, answer, made->options.admit_by.ns != 0))
        return false;
    require(++self->pushed <= (size_t)peek(&self->takes_started) + self->window);
    return true;
}

/* False once the stream is closed and empty. */
static bool take(flow *self, actor *taker)
{
    bump(&self->takes_started);
    crew_deadline deadline = pick_deadline(taker, LEAF_WORK);
    crew_result result = crew_stream_next_until(self->stream, deadline);
    if (result.status == CREW_TIMEOUT) {
        require(deadline.ns && has_passed(deadline));
        result = crew_stream_next(self->stream);
    }
    if (result.status == CREW_CLOSED) {
        require(atomic_load(&self->closing));
        return false;
    }
    ticket_check_taken(self->in_order[self->taken++], result);
    return true;
}

static void close_flow(flow *self)
{
    atomic_store(&self->closing, true);
    crew_stream_close(self->stream);
}

static void *push_all(void *a_flow)
{
    for (int i = 0; i < MOST_PUSHES; i++)
        push(a_flow, true);
    close_flow(a_flow);
    return NULL;
}

static void push_from_another_thread(flow *self, actor *taker)
{
    pthread_t pusher = start_thread(push_all, self);
    for (int left = below(&taker->dice, MOST_PUSHES); left > 0 && take(self, taker);)
        left--;
    close_flow(self);
    join_thread(pusher);
}

static void push_and_take_in_turn(flow *self, actor *taker)
{
    for (int left = below(&taker->dice, MOST_PUSHES + 1); left > 0; left--)
        if (!push(self, false) && self->taken < self->pushed)
            take(self, taker);
}

void use_stream(actor *self)
{
    flow run = {.lane = pick_awaitable_lane(self), .pusher = *self};
    run.pusher.dice = fork_dice(&self->dice);
    run.pusher.party = NULL; /* a group would lend a value that the stream hands over */
    size_t window = (size_t)below(&self->dice, 5);
    run.window = window > 0 ? window : 2 * (size_t)workers_of(self->trial);
    require_ok(crew_stream_create(run.lane->queue, window, &run.stream));
    if (is_outsider(self) && one_in(&self->dice, 2))
        push_from_another_thread(&run, self);
    else
        push_and_take_in_turn(&run, self);

    if (one_in(&self->dice, 2)) {
        close_flow(&run);
        while (take(&run, self)) {
        }
        require(run.taken == run.pushed);
    }
    require_ok(crew_stream_destroy(run.stream));
}
