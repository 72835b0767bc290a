/* Changes a live queue. One actor at a time does so, and can then rely on what it has set. */
#include "operations.h"

enum { PROBES = 5 };

static crew_queue_options options_of(const lane *target)
{
    crew_queue_options options;
    require_ok(crew_queue_get_options(target->queue, &options));
    require(options.timing == target->has_timing);
    require(options.limit >= 1 && options.limit <= target->limit);
    return options;
}

/* Jobs that are accepted and start under the present settings. Returns how many ran. */
static int probe(actor *self, lane *target, const crew_queue_options *settings)
{
    if (self->reach != ANYTHING)
        return 0;
    handle probes[PROBES];
    for (int i = 0; i < PROBES; i++) {
        ticket *made = ticket_new(self, target, SUBMITTED);
        made->limit = settings->limit;
        made->capacity = settings->capacity;
        probes[i] = ticket_submit(made, self, true);
    }
    int ran = 0;
    for (int i = 0; i < PROBES; i++) {
        if (!probes[i].future)
            continue;
        await(probes[i], crew_never());
        ran += probes[i].ticket->runs;
        crew_release(probes[i].future);
    }
    return ran;
}

static void change_limit(actor *self, lane *target)
{
    int workers = target->venue->options.workers;
    int limit = below(&self->dice, target->limit + 1);
    if (limit == 0 && workers > target->limit)
        limit = 1;
    require_ok(crew_queue_set_limit(target->queue, limit));
    require(options_of(target).limit == (limit > 0 ? limit : workers));
}

static void change_capacity(actor *self, lane *target)
{
    size_t capacity = 1 + (size_t)below(&self->dice, (int)target->capacity + !target->capacity);
    require_status(crew_queue_set_capacity(target->queue, capacity),
                   target->capacity > 0 ? CREW_OK : CREW_INVALID);
    require(options_of(target).capacity == (target->capacity > 0 ? capacity : 0));
}

static void change_rate(actor *self, lane *target)
{
    double rate = pick_rate(&self->dice);
    int burst = below(&self->dice, 4);
    require_ok(crew_queue_set_rate(target->queue, rate, burst));
    crew_queue_options now = options_of(target);
    require(now.rate == rate && (rate == 0 || now.burst == (burst > 0 ? burst : (int)rate / 100)));
}

void tune_queue(actor *self)
{
    lane *target = pick_lane(self);
    if (!target->resizable && !target->rateable)
        return;
    if (bump(&target->tuners) == 1) {
        if (target->resizable)
            (one_in(&self->dice, 3) ? change_capacity : change_limit)(self, target);
        if (target->rateable)
            change_rate(self, target);
        crew_queue_options settings = options_of(target);
        int64_t began_ns = crew_now().ns;
        int starts = one_in(&self->dice, 2) ? probe(self, target, &settings) : 0;
        double seconds = (double)(crew_now().ns - began_ns) / 1e9;
        require(settings.rate == 0 || starts <= settings.burst + settings.rate * seconds);
    }
    add(&target->tuners, -1);
}
