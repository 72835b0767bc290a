/* The rate limit of a queue.
 *
 * A queue saves up starts at its rate, as far as its burst, and each start spends one. While less
 * than one is saved, the timer `opens` is armed, and that holds the queue's jobs back. So no period
 * of t seconds holds more than burst + rate * t starts. */
#include "core/queue.h"

#include <float.h>
#include <limits.h>

bool crew__rate_is_valid(double per_second, int burst)
{
    return per_second >= 0 && per_second <= DBL_MAX && burst >= 0;
}

/* A sleeping worker wakes late, so with a burst of 1 a queue would fall well short of a high rate.
 * Ten milliseconds' worth lets it catch up. */
static int default_burst(double per_second)
{
    double starts = per_second / 100;
    return starts < 1 ? 1 : starts < INT_MAX ? (int)starts : INT_MAX;
}

static void save_up(crew_queue *queue, int64_t now)
{
    double seconds = (double)(now - queue->rate.saved_at) / NS_PER_SECOND;
    double saved = queue->rate.saved + seconds * queue->rate.per_second;
    queue->rate.saved = saved < queue->rate.burst ? saved : queue->rate.burst;
    queue->rate.saved_at = now;
}

static void on_rate_open(timer *opens)
{
    queue_reschedule(CONTAINER_OF(opens, crew_queue, rate.opens));
}

static void close_until_next_start(crew_queue *queue)
{
    const double longest_ns = 0x1p61; /* some 70 years, so that the sum cannot overflow */
    engine *owner = queue->engine;
    crew__timer_disarm(&owner->timers, &queue->rate.opens);
    if (queue->rate.per_second <= 0 || queue->rate.saved >= 1)
        return;
    double ns = (1 - queue->rate.saved) * NS_PER_SECOND / queue->rate.per_second;
    int64_t whole = (int64_t)(ns < longest_ns ? ns : longest_ns);
    int64_t at = queue->rate.saved_at + whole + ((double)whole < ns);
    queue->rate.opens.node.order = heap_next_arrival(&owner->timers);
    crew__engine_arm(owner, &queue->rate.opens, at, on_rate_open);
}

/* The starts that were saved up stay saved up, as far as the new burst allows. A new limit begins
 * with a whole burst. */
void crew__rate_set(crew_queue *queue, double per_second, int burst)
{
    int64_t now = per_second > 0 ? crew__clock() : 0;
    bool had_rate = queue->rate.per_second > 0;
    if (had_rate && per_second > 0)
        save_up(queue, now);
    queue->rate.per_second = per_second;
    queue->rate.burst = burst > 0 ? burst : default_burst(per_second);
    if (!had_rate || queue->rate.saved > queue->rate.burst)
        queue->rate.saved = queue->rate.burst;
    queue->rate.saved_at = now;
    close_until_next_start(queue);
    crew__queue_reconsider(queue);
}

void crew__rate_note_start(crew_queue *queue, int64_t now)
{
    save_up(queue, now);
    queue->rate.saved--;
    close_until_next_start(queue);
}
