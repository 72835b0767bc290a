#include "operations.h"

#include <sched.h>

enum { MOST_ITEMS = 24, MOST_SLOTS = 64 };

/* The plain fields rely on the library's ordering. */
typedef struct batch {
    lane *lane;
    uint64_t seed;
    int depth;
    size_t count;
    crew_for_options options; /* a map has its limit and flags too */
    bool keeps_going;
    bool has_progress;
    bool waits_for_earlier;
    atomic_bool finished[MOST_ITEMS];
    counter running;
    int visits[MOST_ITEMS];
    bool fails[MOST_ITEMS];
    bool slot_busy[MOST_SLOTS];
    size_t reported;
} batch;

static void run_on(lane *target, dice *random, int depth);

static void visit(batch *self, size_t index)
{
    dice random = {self->seed + index};
    require(index < self->count && !is_inside_split());
    require(++self->visits[index] == 1);
    lane_enter(self->lane, 1);
    dawdle(&random);
    lane_leave(self->lane, 1);
    if (self->depth < 2 && one_in(&random, 24))
        run_on(self->lane, &random, self->depth + 1);
    else if (one_in(&random, 24))
        split_inside(self->lane, &random);
}

static void count_entry(batch *self)
{
    long running = bump(&self->running);
    require(self->options.limit == 0 || running <= self->options.limit);
}

static crew_result run_item(size_t index, void *context)
{
    batch *self = context;
    count_entry(self);
    visit(self, index);
    add(&self->running, -1);
    return self->fails[index] ? crew_fail((int)index + 1) : crew_ok(&self->visits[index]);
}

static void note_progress(size_t done, size_t count, void *context)
{
    batch *self = context;
    require(count == self->count && self->reported < done && done <= count);
    self->reported = done;
}

static void run_range(size_t begin, size_t end, int slot, void *context)
{
    batch *self = context;
    size_t grain = self->options.grain;
    require(begin < end);
    if (grain > 0)
        require(begin % grain == 0 &&
                end == (begin + grain < self->count ? begin + grain : self->count));
    require(self->options.limit == 0 || slot < self->options.limit);
    require(slot >= 0 && slot < workers_of(self->lane->trial) && slot < MOST_SLOTS);
    require(!self->slot_busy[slot]);
    self->slot_busy[slot] = true;
    count_entry(self);
    while (self->waits_for_earlier && begin > 0 && !atomic_load(&self->finished[begin - 1]))
        sched_yield();
    for (size_t i = begin; i < end; i++)
        visit(self, i);
    atomic_store(&self->finished[end - 1], true);
    add(&self->running, -1);
    self->slot_busy[slot] = false;
}

static size_t count_visited(const batch *self)
{
    size_t visited = 0;
    for (size_t i = 0; i < self->count; i++)
        visited += (size_t)self->visits[i];
    return visited;
}

static bool may_be_cancelled(const batch *self)
{
    return lane_had_cancel_all(self->lane) ||
           (self->options.flags & CREW_CANCEL_WITH_CALLER && crew_cancel_requested());
}

static void check_map(const batch *self, crew_result overall, const crew_result *results)
{
    size_t started = count_visited(self);
    int first_error = 0;
    for (size_t i = 0; i < self->count; i++) {
        require(self->visits[i] == (i < started));
        if (i >= started) {
            require_status(results[i].status, CREW_CANCELLED);
        } else if (self->fails[i]) {
            require(results[i].status == CREW_FAILED && results[i].error == (int)i + 1);
            first_error = first_error ? first_error : results[i].error;
        } else {
            require(results[i].status == CREW_OK && results[i].value == &self->visits[i]);
        }
    }
    require(overall.error == first_error && (overall.status == CREW_FAILED) == (first_error != 0));
    require(!self->has_progress || self->reported == started);
    if (first_error && self->keeps_going && !may_be_cancelled(self))
        require(started == self->count);
}

static crew_status map(batch *self, dice *random)
{
    crew_map_options options = {.limit = self->options.limit, .flags = self->options.flags};
    options.keep_going = one_in(random, 3);
    options.flags |= one_in(random, 4) ? CREW_KEEP_GOING : 0;
    options.on_progress = one_in(random, 2) ? note_progress : NULL;
    self->keeps_going = options.keep_going || options.flags & CREW_KEEP_GOING;
    self->has_progress = options.on_progress != NULL;
    for (size_t i = 0; i < self->count; i++)
        self->fails[i] = one_in(random, 20);
    crew_result results[MOST_ITEMS];
    crew_result overall =
        crew_map(self->lane->queue, self->count, run_item, self, &options, results);
    if (overall.status != CREW_INVALID)
        check_map(self, overall, results);
    return overall.status;
}

static crew_status cover(batch *self, dice *random)
{
    crew_queue *queue = self->lane->queue;
    const crew_for_options *options = &self->options;
    self->waits_for_earlier = options->grain > 0 && one_in(random, 4);
    return options->limit || options->flags
               ? crew_for_with(queue, self->count, run_range, self, options)
               : crew_for(queue, self->count, options->grain, run_range, self);
}

static void run_on(lane *target, dice *random, int depth)
{
    batch self = {.lane = target, .seed = roll(random), .depth = depth};
    self.count = (size_t)below(random, MOST_ITEMS + 1);
    self.options.grain = (size_t)below(random, 5);
    self.options.limit = one_in(random, 2) ? 0 : 1 + below(random, 3);
    self.options.flags = one_in(random, 3) ? CREW_CANCEL_WITH_CALLER : 0;
    bool was_closed = lane_is_closed(target);
    bool starts_cancelled = self.options.flags && crew_cancel_requested();
    lane_note_batch_offer(target);
    bool is_map = one_in(random, 2);
    crew_status status = is_map ? map(&self, random) : cover(&self, random);
    size_t visited = count_visited(&self);
    lane_check_batch_answer(target, status, was_closed, visited > 0);
    require(!starts_cancelled || visited == 0);
    /* A range that only saw its caller's stop makes the status CREW_CANCELLED, but none is skipped.
     */
    if (status == CREW_CANCELLED)
        require(may_be_cancelled(&self) ||
                (!is_map && crew_cancel_requested() && visited == self.count));
    else if (status == CREW_OK)
        require(visited == self.count);
}

void run_batch(actor *self) { run_on(pick_awaitable_lane(self), &self->dice, 0); }

void run_nested_batch(actor *self)
{
    if (!in_pool_job(self))
        return;
    lane *own = self->job->lane;
    lane_leave(own, weight_of(self->job));
    run_on(own, &self->dice, 1);
    lane_enter(own, weight_of(self->job));
}
