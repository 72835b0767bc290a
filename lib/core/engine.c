/* Leaving the monitor, and the engine's records, signals and timers. */
#include "core/engine.h"

/* A burst's memory goes after it has been unused for between one and two of these. */
enum { SWEEP_INTERVAL_NS = 25 * NS_PER_MS };

static inline void wake_and_unlock(engine *owner)
{
    CHECK_LOCKED(owner);
    if (owner->someone_idle)
        owner->wake_executor(owner);
#ifdef CREW_CHECKED
    crew__engine_validate(owner);
#endif
    if (list_is_empty(&owner->wakeups)) {
        sync_unlock(&owner->store.lock);
        return;
    }
    list wakeups = list_take_all(&owner->wakeups);
    sync_unlock(&owner->store.lock);
    crew__wake_all(wakeups);
}

void crew__engine_unlock_without_cleanup(engine *owner) { wake_and_unlock(owner); }

void crew__engine_unlock(engine *owner)
{
    engine_clean_up_unlocking(owner);
    wake_and_unlock(owner);
}

void crew__engine_unpin(engine *owner) { crew__future_store_unpin(&owner->store, &owner->wakeups); }

/* ---- Records ---- */

void crew__return_spent(engine *owner)
{
    crew__store_give_all(&owner->store.records, &owner->spent);
}

/* A job that never ran goes straight back to the store, since no worker may be about to sweep. */
void crew__job_retire(engine *owner, job *unclaimed)
{
    if (unclaimed->future.result.status >= CREW_CANCELLED ||
        future_has_last_calls(&unclaimed->future))
        list_append(&engine_add_cleanup(owner)->unclaimed, &unclaimed->link);
    else
        job_unpin(owner, unclaimed);
}

bool crew__sweep_unlocking(engine *owner)
{
    crew__return_spent(owner);
    if (!sync_load_relaxed(&owner->store.records.needs_sweep)) {
        owner->sweep_at = NEVER;
        return false;
    }
    int64_t now = crew__clock();
    if (owner->sweep_at != NEVER && now < owner->sweep_at)
        return false;
    owner->sweep_at = now + SWEEP_INTERVAL_NS;
    crew__engine_unlock(owner);
    crew__store_sweep(&owner->store.records, true);
    engine_lock(owner);
    return true;
}

/* ---- Signals between submitters and the executor ---- */

bool crew__request_wake(engine *owner)
{
    return !(sync_load_relaxed(&owner->signal) & SIGNAL_WANTS_WAKE) &&
           (sync_or(&owner->signal, SIGNAL_WANTS_WAKE) & SIGNAL_MAIL);
}

void crew__decline_wake(engine *owner)
{
    if (sync_load_relaxed(&owner->signal) & (SIGNAL_WANTS_WAKE | SIGNAL_WORK))
        sync_and(&owner->signal, ~(uint32_t)(SIGNAL_WANTS_WAKE | SIGNAL_WORK));
}

void crew__end_polling(engine *owner)
{
    if (!(sync_load_relaxed(&owner->signal) & SIGNAL_WORK))
        sync_or(&owner->signal, SIGNAL_WORK);
}

/* ---- Timers ---- */

void crew__timer_arm(heap *timers, timer *next, int64_t at, void (*on_due)(timer *))
{
    next->node.key = at;
    next->on_due = on_due;
    crew__heap_insert(timers, &next->node);
}

void crew__timer_disarm(heap *timers, timer *armed)
{
    if (timer_is_armed(armed))
        crew__heap_remove(timers, &armed->node);
    armed->on_due = NULL;
}

void crew__timers_run_due(heap *timers, int64_t now)
{
    while (timers_next(timers) <= now) {
        timer *due = CONTAINER_OF(timers->top, timer, node);
        void (*on_due)(timer *) = due->on_due;
        crew__timer_disarm(timers, due);
        on_due(due);
    }
}

static void tell_submitters_of_next_timer(engine *owner)
{
    engine_lock_submit(owner);
    owner->mail.next_timer = owner->told_timer = timers_next(&owner->timers);
    engine_unlock_submit(owner);
}

void crew__engine_arm(engine *owner, timer *next, int64_t at, void (*on_due)(timer *))
{
    CHECK_LOCKED(owner);
    crew__timer_arm(&owner->timers, next, at, on_due);
    if (at < owner->told_timer)
        tell_submitters_of_next_timer(owner);
    if (owner->timers.top == &next->node)
        engine_note_change(owner);
}

void crew__engine_run_timers(engine *owner)
{
    CHECK_LOCKED(owner);
    if (owner->told_timer > crew__clock_ceiling())
        return;
    int64_t now = crew__clock();
    if (owner->told_timer > now)
        return;
    crew__timers_run_due(&owner->timers, now);
    tell_submitters_of_next_timer(owner);
}
