/* Offers jobs, and checks the answers and results that come back. */
#include "model.h"

static void free_value(void *value) { require(bump(&((cell *)value)->frees) == 1); }

static void free_arg(void *arg)
{
    ticket *self = ((cell *)arg)->owner;
    self->last_alive_at = tick(self->lane->trial);
    if (one_in(&self->dice, 4))
        lane_stats(self->lane); /* hangs if this runs under a lock of the library's */
    free_value(arg);
}

ticket *ticket_new(actor *maker, lane *target, ticket_kind kind)
{
    ticket *self = zeroed(sizeof *self);
    self->arg.owner = self->value.owner = self;
    self->lane = target;
    self->kind = kind;
    self->dice = fork_dice(&maker->dice);
    self->depth = maker->depth + 1;
    if (kind != POSTED && kind != MICROTASK)
        self->plan = (plan)below(&maker->dice, FAIL + 1);
    if (self->plan == RETURN_BORROWED && kind != CONTINUATION)
        self->plan = RETURN_VALUE;
    self->offered_at = tick(maker->trial);
    self->next = atomic_exchange_explicit(&maker->trial->tickets, self, memory_order_relaxed);
    return self;
}

void ticket_choose_options(ticket *self, actor *maker)
{
    dice *random = &maker->dice;
    crew_job_options *options = &self->options;
    if (one_in(random, 3))
        return;
    if (one_in(random, 4))
        options->admit_by = soon(random);
    if (one_in(random, 5))
        options->start_at = soon(random);
    if (one_in(random, 6)) {
        options->start_by = soon(random);
        self->must_not_run = options->start_by.ns < crew_now().ns;
    }
    if (one_in(random, 3))
        options->weight = 1 + below(random, self->lane->limit);
    if (!one_in(random, 4))
        options->free_arg = free_arg;
    if (!one_in(random, 4) && self->plan != RETURN_BORROWED)
        options->free_value = free_value;
}

bool ticket_note_answer(ticket *self, crew_status answer, bool was_closed, bool may_be_full)
{
    lane *target = self->lane;
    if (answer == CREW_OK) {
        self->accepted_at = tick(target->trial);
        require(!was_closed);
        bump(&target->accepted);
        return true;
    }
    if (answer == CREW_FULL) {
        require(may_be_full);
        require(has_passed(self->options.admit_by));
    } else {
        require_status(answer, CREW_CLOSED);
        require(self->kind == PUSHED || lane_may_be_closed(target));
    }
    bump(self->kind == PUSHED ? &target->maybe_refused : &target->refused);
    return false;
}

static bool would_wait_out_of_reach(const actor *maker, const lane *target)
{
    return target->capacity > 0 && !in_pool_job(maker) && maker->reach != ANYTHING;
}

static bool has_options(const crew_job_options *options)
{
    return options->admit_by.ns || options->start_at.ns || options->start_by.ns ||
           options->weight || options->free_arg || options->free_value;
}

handle ticket_submit(ticket *self, const actor *maker, bool wants_future)
{
    lane *target = self->lane;
    if (would_wait_out_of_reach(maker, target) && !self->options.admit_by.ns)
        self->options.admit_by = crew_now();
    handle made = {.ticket = self};
    crew_future **future = wants_future ? &made.future : NULL;
    bool was_closed = lane_is_closed(target);
    crew_status answer =
        has_options(&self->options)
            ? crew_submit_with(target->queue, run_job, &self->arg, &self->options, future)
            : crew_submit(target->queue, run_job, &self->arg, future);
    bool may_be_full = target->capacity > 0 && (self->options.admit_by.ns || in_pool_job(maker));
    bool accepted = ticket_note_answer(self, answer, was_closed, may_be_full);
    self->has_future = made.future != NULL;
    require(self->has_future == (accepted && wants_future));
    return made;
}

bool ticket_post(ticket *self, const actor *maker)
{
    lane *target = self->lane;
    if (would_wait_out_of_reach(maker, target))
        return false;
    bool was_closed = lane_is_closed(target);
    crew_status answer = self->kind == MICROTASK
                             ? crew_loop_microtask(maker->trial->loop, run_task, &self->arg)
                             : crew_post(target->queue, run_task, &self->arg);
    return ticket_note_answer(self, answer, was_closed, target->capacity > 0 && in_pool_job(maker));
}

void ticket_check_result(ticket *self, crew_result result)
{
    require(result.status <= CREW_EXPIRED);
    bump(&self->seen[result.status]);
    bump(&self->deliveries);
    if (self->runs > 0) {
        require_status(result.status, self->result.status);
        require(result.error == self->result.error);
        require(result.value == self->result.value);
    } else {
        require(result.status == CREW_CANCELLED ||
                (result.status == CREW_EXPIRED && self->options.start_by.ns &&
                 has_passed(self->options.start_by)));
        require(!result.value);
    }
    const cell *value = result.value;
    if (value)
        require(peek(&value->frees) == 0);
    if (self->options.free_arg && value != &self->arg)
        require(peek(&self->arg.frees) == 1);
}

void ticket_check_taken(ticket *self, crew_result result)
{
    ticket_check_result(self, result);
    if (result.value && self->options.free_value)
        free_value(result.value);
}
