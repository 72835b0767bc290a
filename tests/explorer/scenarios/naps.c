/* Tests of the model's ticks: a napping thread gets one whenever it could matter, and no more. */
#include "stage.h"

typedef struct bedroom {
    sync_mutex lock;
    sync_cond changed;
    bool is_woken;    /* under lock */
    int ticks;        /* under lock */
    int leaves_after; /* that many ticks, if not 0 */
    bool wakes_self;  /* at each tick but the last */
    sync_thread sleeper;
} bedroom;

static void *nap_until_woken(void *arg)
{
    bedroom *room = arg;
    sync_lock(&room->lock);
    while (!room->is_woken) {
        if (sync_nap(&room->changed, &room->lock, 1))
            continue;
        if (++room->ticks == room->leaves_after)
            break;
        if (room->wakes_self && SYNC_WAKE_UP())
            continue;
    }
    sync_unlock(&room->lock);
    return NULL;
}

static void go_to_bed(bedroom *room)
{
    expect(sync_mutex_init(&room->lock) && sync_cond_init(&room->changed));
    expect(crew__thread_start(&room->sleeper, nap_until_woken, room, NULL));
}

static void wake(bedroom *room)
{
    sync_lock(&room->lock);
    room->is_woken = true;
    sync_broadcast(&room->changed);
    sync_unlock(&room->lock);
}

static int ticks_in(bedroom *room)
{
    sync_lock(&room->lock);
    int ticks = room->ticks;
    sync_unlock(&room->lock);
    return ticks;
}

static void await_sleeper(bedroom *room)
{
    crew__thread_join(room->sleeper);
    sync_cond_destroy(&room->changed);
    sync_mutex_destroy(&room->lock);
}

SCENARIO(model_ticks_each_napper_before_a_quiet_waiter_or_the_clock, .needs_ticks = true)
{
    bedroom rooms[2] = {0};
    int64_t began = crew__clock();
    for (int i = 0; i < 2; i++)
        go_to_bed(&rooms[i]);
    model_await_quiet();
    expect(ticks_in(&rooms[0]) > 0 && ticks_in(&rooms[1]) > 0 && crew__clock() == began);
    int before = ticks_in(&rooms[0]);
    int64_t instant = model_instant(1);
    model_await(&s->signal, instant);
    expect(ticks_in(&rooms[0]) > before || model_idled_until() != instant);
    for (int i = 0; i < 2; i++) {
        wake(&rooms[i]);
        await_sleeper(&rooms[i]);
    }
}

SCENARIO(model_ticks_again_after_an_idle_jump, .needs_ticks = true)
{
    (void)s;
    bedroom room = {.leaves_after = 2};
    model_instant(1);
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_ticks_again_after_a_wake_up_inside_a_tick, .needs_ticks = true)
{
    (void)s;
    bedroom room = {.leaves_after = 3, .wakes_self = true};
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_ticks_only_once_without_progress, .needs_ticks = true,
         .must_fail_as = "lost wake-up")
{
    (void)s;
    bedroom room = {.leaves_after = 2};
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_gives_no_tick_to_a_scenario_that_needs_none, .must_fail_as = "lost wake-up")
{
    (void)s;
    bedroom room = {.leaves_after = 1};
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_injects_a_tick, .must_fail_as = "failed assertion")
{
    (void)s;
    bedroom room = {0};
    go_to_bed(&room);
    wake(&room);
    await_sleeper(&room);
    expect(room.ticks == 0);
}

SCENARIO(model_gives_no_tick_after_a_dropped_broadcast, .needs_ticks = true,
         .must_fail_as = "lost wake-up")
{
    (void)s;
    bedroom room = {0};
    go_to_bed(&room);
    model_await_quiet();
    model_drop_next_wake_up();
    wake(&room);
    await_sleeper(&room);
}

SCENARIO(model_drops_just_the_one_wake_up, .jobs = 0)
{
    (void)s;
    model_drop_next_wake_up();
    expect(!SYNC_WAKE_UP());
    expect(SYNC_WAKE_UP());
}
