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

static void await_sleeper(bedroom *room)
{
    crew__thread_join(room->sleeper);
    sync_cond_destroy(&room->changed);
    sync_mutex_destroy(&room->lock);
}

SCENARIO(model_ticks_each_napper_before_a_quiet_waiter_or_the_clock, .jobs = 0)
{
    bedroom rooms[2] = {0};
    int64_t began = crew__clock();
    for (int i = 0; i < 2; i++)
        go_to_bed(&rooms[i]);
    model_await_quiet();
    expect(rooms[0].ticks > 0 && rooms[1].ticks > 0 && crew__clock() == began);
    int before = rooms[0].ticks;
    int64_t instant = model_instant(1);
    model_await(&s->signal, instant);
    sync_lock(&rooms[0].lock);
    expect(rooms[0].ticks > before || model_idled_until() != instant);
    sync_unlock(&rooms[0].lock);
    for (int i = 0; i < 2; i++) {
        wake(&rooms[i]);
        await_sleeper(&rooms[i]);
    }
}

SCENARIO(model_ticks_again_after_an_idle_jump, .jobs = 0)
{
    (void)s;
    bedroom room = {.leaves_after = 2};
    model_instant(1);
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_ticks_again_after_a_wake_up_inside_a_tick, .jobs = 0)
{
    (void)s;
    bedroom room = {.leaves_after = 3, .wakes_self = true};
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_ticks_only_once_without_progress, .must_fail_as = "lost wake-up")
{
    (void)s;
    bedroom room = {.leaves_after = 2};
    go_to_bed(&room);
    await_sleeper(&room);
}

SCENARIO(model_counts_a_tick_in_silence, .must_fail_as = "failed assertion")
{
    (void)s;
    bedroom room = {.leaves_after = 1};
    go_to_bed(&room);
    await_sleeper(&room);
    expect(model_ticks() == 0);
}

static int ticks_before_a_prompt_wake_up(void)
{
    bedroom room = {0};
    go_to_bed(&room);
    wake(&room);
    await_sleeper(&room);
    return room.ticks;
}

SCENARIO(model_injects_a_tick, .must_fail_as = "failed assertion")
{
    (void)s;
    expect(ticks_before_a_prompt_wake_up() == 0);
}

SCENARIO(model_does_not_count_an_injected_tick, .jobs = 0)
{
    (void)s;
    ticks_before_a_prompt_wake_up();
    expect(model_ticks() == 0);
}

SCENARIO(model_gives_no_tick_after_a_dropped_broadcast, .must_fail_as = "lost wake-up")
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
