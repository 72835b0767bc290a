/* What every job does: checks that it may run here and now, and perhaps makes calls of its own. */
#include "model.h"

enum { ROUNDS_WITH_CALLS = 2 };

/* Missed runs are skipped, so a repeating job's run may be late, but never early. */
static void check_start_time(const ticket *self)
{
    int64_t first_ns = self->options.start_at.ns ? self->options.start_at.ns : self->offered_ns;
    require(self->last_started_ns >= first_ns + self->runs * self->options.repeat_ns);
    require(self->last_started_ns >= self->retry_at.ns);
}

static void check_deadline(ticket *self, int64_t earliest_start_ns)
{
    int64_t ns = crew_job_deadline().ns;
    int64_t run_for_ns = self->options.run_for_ns;
    if (!run_for_ns || ns == self->stop_by.ns)
        require(ns == self->stop_by.ns && (ns || !run_for_ns));
    else
        require(ns >= earliest_start_ns + run_for_ns &&
                (!self->stop_by.ns || ns < self->stop_by.ns));
    require(!run_for_ns || ns <= self->last_started_ns + run_for_ns);
    if (self->runs == 0)
        atomic_store_explicit(&self->first_deadline_ns, ns, memory_order_relaxed);
}

static void check_start(ticket *self)
{
    lane *own = self->lane;
    int64_t earliest_start_ns = self->runs > 0 ? self->last_started_ns : self->offered_ns;
    self->thread = pthread_self();
    self->last_started_ns = crew_now().ns;
    require(!has_result(self) && !self->must_not_run && peek(&self->arg.frees) == 0);
    require(bump(&self->runs_now) == 1 && !is_inside_split());
    check_start_time(self);
    check_deadline(self, earliest_start_ns);
    if (++self->runs == 1)
        self->started_at = tick(own->trial);
    require(crew_attempt() == (self->options.repeat_ns ? 1 : self->runs));
    add(&own->counts.retries, crew_attempt() > 1);
    bump(&own->counts.runs);
    add(&own->counts.started, !may_run_again(self));
    if (!own->is_loop) {
        if (crew_worker_index(own->venue->pool) < 0)
            require(own->venue->options.callers_help);
        else if (one_in(&self->dice, 4))
            check_own_activity(self);
        return;
    }
    require(is_driving);
    own->microtasks_owed -= self->is_owed;
    if (self->kind == POSTED || self->kind == SUBMITTED)
        require(own->microtasks_owed == 0);
}

static void make_calls(ticket *self)
{
    actor inside = {.trial = self->lane->trial,
                    .dice = fork_dice(&self->dice),
                    .depth = self->depth,
                    .job = self,
                    .focus = self->lane,
                    .party = party_for_children(self)};
    if (self->is_heartbeat)
        beat(&inside);
    else if (self->awaits_stop)
        await_stop(&inside);
    else if (self->runs <= ROUNDS_WITH_CALLS && (self->is_forked || one_in(&self->dice, 3)))
        act_for(self, &inside);
}

/* With no attempt left, asking for another changes nothing. */
static crew_result failure(ticket *self)
{
    int error = 1 + below(&self->dice, 999);
    bool may_ask = self->runs >= self->options.attempts && one_in(&self->dice, 2);
    crew_result result = may_ask ? crew_retry(error, crew_never()) : crew_fail(error);
    result.value = &self->value;
    return result;
}

static crew_result failed_round(ticket *self)
{
    crew_result result = crew_fail(1);
    if (!keeps_going(self)) {
        self->retry_at = one_in(&self->dice, 2) ? crew_never() : soon(&self->dice);
        result = crew_retry(1, self->retry_at);
    }
    result.value = &self->round_value;
    return result;
}

static crew_result planned_result(ticket *self, void *arg, void *borrowed)
{
    bool repeats = self->options.repeat_ns > 0;
    if (repeats && self->runs == self->last_round)
        return failure(self);
    switch (self->plan) {
    case RETURN_NOTHING: break;
    case RETURN_VALUE: return crew_ok(repeats ? &self->round_value : &self->value);
    case RETURN_ARG: return crew_ok(arg);
    case RETURN_BORROWED: return crew_ok(borrowed);
    case FAIL: return failure(self);
    }
    return crew_ok(NULL);
}

static bool is_asked_to_stop(const ticket *self)
{
    bool was_asked =
        atomic_load(&self->was_asked) || (self->party && atomic_load(&self->party->was_asked));
    bool is_asked = crew_cancel_requested();
    require(is_asked ? ticket_may_be_stopped(self) : !was_asked);
    return is_asked;
}

/* A job that keeps going never gives up, since only the library knows if that would end it. */
static void choose_result(ticket *self, void *arg, void *borrowed)
{
    bool gives_up = is_asked_to_stop(self) && self->plan == RETURN_VALUE;
    bool fails_for_now = keeps_going(self)
                             ? gives_up || self->plan == FAIL || one_in(&self->dice, 3)
                             : self->runs <= self->retries;
    if (fails_for_now)
        self->result = failed_round(self);
    else if (gives_up)
        self->result = (crew_result){.status = CREW_CANCELLED, .value = &self->value};
    else
        self->result = planned_result(self, arg, borrowed);
    self->is_round = fails_for_now || (self->options.repeat_ns && self->result.status == CREW_OK);
    self->returned_copy |= self->carriage != BY_POINTER && self->result.value == arg;
}

static void count_in_party(ticket *self)
{
    party *own = self->party;
    bool has_succeeded = has_result(self) && self->result.status == CREW_OK;
    add(&own->succeeded, has_succeeded);
    add(&own->failed, has_result(self) && self->result.status == CREW_FAILED);
    add(&own->may_fail, has_failed_round(self));
    self->owes_value = has_succeeded && !self->is_held && self->options.free_value &&
                       self->result.value == &self->value;
    add(&own->values_owed, self->owes_value);
}

static void count_result(ticket *self)
{
    lane_counts *counts = &self->lane->counts;
    crew_status status = self->result.status;
    add(&counts->run_us, (long)((crew_now().ns - self->last_started_ns) / 1000));
    self->round_values += self->result.value == &self->round_value;
    self->failed_rounds += has_failed_round(self);
    if (self->is_round)
        bump(status == CREW_OK ? &counts->rounds : &counts->failed_rounds);
    else if (status == CREW_CANCELLED && has_timeout(self))
        bump(&counts->may_have_timed_out);
    else
        bump(&counts->returned[status]);
    if (self->party)
        count_in_party(self);
}

/* The count is odd while a job of that key is in a run. */
static void pass_key(const ticket *self, bool is_entering)
{
    if (self->options.key)
        require(++self->lane->key_entries[self->key] % 2 == is_entering);
}

static crew_result run(ticket *self, void *arg, void *borrowed)
{
    lane *own = self->lane;
    check_start(self);
    require(lane_enter(own, weight_of(self)) <= self->limit);
    pass_key(self, true);
    dawdle(&self->dice);
    make_calls(self);
    if (self->promise)
        crew_promise_settle(self->promise, crew_ok(NULL));

    choose_result(self, arg, borrowed);
    count_result(self);
    self->last_alive_at = tick(own->trial);
    pass_key(self, false);
    lane_leave(own, weight_of(self));
    add(&self->runs_now, -1);
    return self->result;
}

crew_result run_job(void *arg) { return run(unpack(arg), arg, NULL); }

void run_task(void *arg) { run_job(arg); }

crew_result run_continuation(crew_result source, void *arg)
{
    ticket *self = unpack(arg);
    require(source.status <= CREW_EXPIRED);
    if (self->source)
        ticket_check_result(self->source, source);
    return run(self, arg, self->source ? source.value : NULL);
}
