/* Offers jobs, and checks the answers that come back. */
#include "model.h"

ticket *ticket_new(actor *maker, lane *target, ticket_kind kind)
{
    ticket *self = zeroed(sizeof *self);
    self->arg.owner = self->value.owner = self->round_value.owner = self;
    self->lane = target;
    self->kind = kind;
    self->seed = roll(&maker->dice);
    self->dice = fork_dice(&maker->dice);
    self->depth = target->venue && target->venue->is_side ? DEEPEST : maker->depth + 1;
    self->limit = target->limit;
    self->capacity = target->capacity;
    if (kind != POSTED && kind != MICROTASK)
        self->plan = (plan)below(&maker->dice, FAIL + 1);
    if (self->plan == RETURN_BORROWED && kind != CONTINUATION)
        self->plan = RETURN_VALUE;
    self->next = atomic_exchange_explicit(&maker->trial->tickets, self, memory_order_relaxed);
    return self;
}

/* Half are rounded down, so that timers tie. */
static crew_deadline pick_start(dice *random)
{
    crew_deadline start = soon(random);
    start.ns -= one_in(random, 2) ? start.ns % 50000 : 0;
    return start;
}

void ticket_give_key(ticket *self, dice *random)
{
    self->key = (unsigned char)below(random, KEYS);
    self->options.key = &self->key;
    self->options.key_size = sizeof self->key;
    self->options.start_at = crew_never();
}

void ticket_drop_key(ticket *self)
{
    self->options.key = NULL;
    self->options.key_size = 0;
}

static void choose_own_options(ticket *self, dice *random)
{
    crew_job_options *options = &self->options;
    if (one_in(random, 3))
        return;
    if (one_in(random, 4))
        options->admit_by = soon(random);
    if (one_in(random, 5))
        options->start_at = pick_start(random);
    if (one_in(random, 6)) {
        options->start_by = soon(random);
        self->must_not_run = options->start_by.ns < crew_now().ns;
    }
    if (one_in(random, 6)) {
        options->stop_by = soon(random);
        self->awaits_stop = !self->lane->is_loop && one_in(random, 3);
    }
    if (one_in(random, 6) && !self->lane->is_loop) {
        options->run_for_ns = 1 + below(random, 200000);
        self->awaits_stop = one_in(random, 3);
    }
    if (one_in(random, 5) && self->kind != CONTINUATION)
        ticket_give_key(self, random);
    if (one_in(random, 4)) {
        options->attempts = 1 + below(random, 4);
        self->retries = below(random, options->attempts);
    }
    if (one_in(random, 2))
        options->label = ticket_label;
    if (one_in(random, 3))
        options->weight = 1 + below(random, self->lane->limit);
    if (!one_in(random, 4))
        options->free_arg = free_arg;
    if (!one_in(random, 3) && self->plan != RETURN_BORROWED)
        options->free_value = free_value;
}

void ticket_choose_options(ticket *self, actor *maker)
{
    choose_own_options(self, &maker->dice);
    if (maker->party && !one_in(&maker->dice, 3))
        party_enrol(maker->party, self);
}

void ticket_repeat(ticket *self, dice *random, int last_round)
{
    self->options.repeat_ns = 1 + below(random, 100000);
    self->options.start_by = crew_never();
    self->must_not_run = false;
    self->last_round = last_round;
    self->options.attempts = self->retries = 0;
    self->options.flags = last_round == 0 && one_in(random, 2) ? CREW_KEEP_GOING : 0;
    ticket_drop_key(self);
}

/* A plain wait keeps the order of a limited queue, and keeps every order from inside one. Which
 * job a callback counts as inside is not known. */
void ticket_expect_wait(ticket *self, const actor *waiter, bool helps)
{
    bool may_skip_the_line =
        self->lane->may_be_unlimited && (!waiter->job || waiter->job->lane->may_be_unlimited);
    self->is_helped = !is_outsider(waiter) && (helps || may_skip_the_line);
}

ticket *random_job(actor *maker, lane *target)
{
    ticket *made = ticket_new(maker, target, SUBMITTED);
    ticket_choose_options(made, maker);
    return made;
}

void ticket_note_offer(ticket *self)
{
    lane *target = self->lane;
    party *group = self->party;
    self->stop_by = self->options.stop_by;
    if (group && group->options.stop_by.ns &&
        (!self->stop_by.ns || group->options.stop_by.ns < self->stop_by.ns))
        self->stop_by = group->options.stop_by;
    bool may_expire = self->options.start_by.ns || self->stop_by.ns;
    add(&target->counts.may_expire, may_expire);
    if (group) {
        add(&group->may_expire, may_expire);
        add(&group->may_fail, self->options.run_for_ns > 0);
    }
    self->must_not_run |= self->stop_by.ns && has_passed(self->stop_by);
    self->must_be_refused = lane_is_closed(target) || (group && atomic_load(&group->is_cancelled));
    self->offered_at = tick(target->trial);
    lane_note_offer(target);
    self->offered_ns = crew_now().ns;
}

static void check_refusal(const ticket *self, crew_status answer, bool may_be_full)
{
    if (answer == CREW_FULL) {
        require((may_be_full && has_passed(self->options.admit_by)) ||
                (is_overdue(self) && (self->lane->capacity > 0 || self->kind == PUSHED)));
    } else if (answer == CREW_CANCELLED) {
        require(self->party && party_may_be_cancelled(self->party));
    } else if (answer == CREW_INVALID) {
        require(self->lane->resizable && weight_of(self) > 1);
    } else {
        require_status(answer, CREW_CLOSED);
        bool is_timer = self->options.start_at.ns || self->options.repeat_ns;
        require(self->kind == PUSHED || lane_may_be_closed(self->lane) ||
                (is_timer && lane_ending_from_ns(self->lane)));
    }
}

/* A stream's own refusals are not its queue's. */
bool ticket_note_answer(ticket *self, crew_status answer, bool may_be_full)
{
    lane_note_answer(self->lane, answer, self->kind == PUSHED);
    if (answer != CREW_OK) {
        check_refusal(self, answer, may_be_full);
        return false;
    }
    require(!self->must_be_refused);
    self->accepted_ns = crew_now().ns;
    self->accepted_at = tick(self->lane->trial);
    if (self->party)
        bump(&self->party->accepted);
    return true;
}

static bool is_same_pool(const actor *maker, const lane *target)
{
    return in_pool_job(maker) && maker->job->lane->venue == target->venue;
}

static bool would_wait_out_of_reach(const actor *maker, const lane *target)
{
    return target->capacity > 0 && !is_same_pool(maker, target) && maker->reach != ANYTHING;
}

handle ticket_submit(ticket *self, const actor *maker, bool wants_future)
{
    lane *target = self->lane;
    if (would_wait_out_of_reach(maker, target) && !self->options.admit_by.ns)
        self->options.admit_by = crew_now();
    handle made = {.ticket = self};
    crew_future **future = wants_future ? &made.future : NULL;
    self->is_held = wants_future;
    ticket_choose_carriage(self);
    ticket_note_offer(self);
    crew_status answer = send_job(self, future);
    bool may_be_full =
        target->capacity > 0 && (self->options.admit_by.ns || is_same_pool(maker, target));
    bool accepted = ticket_note_answer(self, answer, may_be_full);
    self->has_future = made.future != NULL;
    require(self->has_future == (accepted && wants_future));
    return made;
}

bool ticket_post(ticket *self, const actor *maker)
{
    lane *target = self->lane;
    if (would_wait_out_of_reach(maker, target))
        return false;
    if (self->kind == POSTED)
        ticket_choose_carriage(self);
    ticket_note_offer(self);
    crew_status answer = self->kind == MICROTASK
                             ? crew_loop_microtask(maker->trial->loop, run_task, &self->arg)
                             : send_post(self);
    return ticket_note_answer(self, answer, target->capacity > 0 && is_same_pool(maker, target));
}
