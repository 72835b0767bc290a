/* A submit that needs the engine's lock, and its wait for room. */
#include "core/wait.h"

#include <errno.h>

typedef struct room_wait {
    wait base;
    applicant applicant;
    crew_deadline until; /* the wait's own deadline is earlier while it is patient */
} room_wait;

/* Room may have come back before this thread was in the line. */
static bool has_verdict(wait *waiting)
{
    applicant *own = &((room_wait *)waiting)->applicant;
    if (own->verdict == CREW_FULL && own->waiter.link.state == WATCHER_NEW) {
        own->made->applicant = NULL;
        own->verdict = crew__try_admit(own->made, own->withdrawn);
        if (own->verdict == CREW_FULL)
            own->made->applicant = own;
    }
    if (own->is_patient && has_passed(waiting->deadline)) {
        own->is_patient = false;
        waiting->deadline = ((room_wait *)waiting)->until;
    }
    if (own->verdict == CREW_FULL && !own->is_patient && has_passed(waiting->deadline)) {
        own->made->applicant = NULL;
        own->verdict = CREW_TIMEOUT;
        crew__count_refusal(own->made->queue);
    }
    return own->verdict != CREW_FULL;
}

/* The queue may be gone by the time it returns. */
static crew_status await_room_unlocking(job *made, const submission *request, int64_t stop_by)
{
    crew_queue *queue = made->queue;
    engine *owner = queue->engine;
    crew_deadline admit_by = request->admit_by;
    if (is_set(admit_by) ? has_passed(admit_by) : crew__is_inside(owner)) {
        crew__count_refusal(queue);
        return CREW_FULL;
    }
    int64_t until = earlier_of(time_of(admit_by), stop_by);
    enum { ROOM_PER_WORKER_FOR_PATIENCE = 16 };
    bool is_patient =
        queue->room.size / ROOM_PER_WORKER_FOR_PATIENCE >= (size_t)owner->thread_count &&
        !crew__is_inside(owner);
    room_wait own = {
        .base = {.lock = &owner->store.lock,
                 .waiters = &queue->room.waiters,
                 .is_over = has_verdict,
                 .deadline = {is_patient ? earlier_of(until, crew__clock() + NS_PER_MS) : until},
                 .waiter = &own.applicant.waiter,
                 .engine = owner},
        .applicant = {.made = made,
                      .withdrawn = request->withdrawn,
                      .verdict = CREW_FULL,
                      .is_patient = is_patient,
                      .line = &own.base.waiters},
        .until = {until}};
    if (!crew__waiter_init(&own.applicant.waiter))
        return CREW_SYSTEM;
    engine_pin(owner);
    crew__engine_unlock(owner);
    crew__wait(&own.base);
    crew__waiter_destroy(&own.applicant.waiter);
    engine_lock(owner);
    crew__engine_unpin(owner);
    return own.applicant.verdict == CREW_TIMEOUT ? CREW_FULL : own.applicant.verdict;
}

/* It unlocks. */
static void watch_source(engine *owner, extended_job *continuation)
{
    crew_future *source = crew_retain(continuation->extension.source);
    future_pin(&continuation->base.future);
    engine_pin(owner);
    crew__engine_unlock(owner);
    if (!crew__future_watch(source, &continuation->on_source))
        crew__on_source_settled(&continuation->on_source, NULL);
}

crew_status crew__admit(job *made, const submission *request, int64_t stop_by, crew_future **future)
{
    engine *owner = made->queue->engine;
    engine_lock(owner);
    crew_status status = crew__try_admit(made, request->withdrawn);
    if (status == CREW_FULL)
        status = await_room_unlocking(made, request, stop_by);
    if (status == CREW_OK && request->source) {
        watch_source(owner, (extended_job *)made);
        return CREW_OK;
    }
    int cause = errno;
    if (status != CREW_OK && future)
        *future = NULL;
    if (status != CREW_OK && request->set)
        crew__job_leave_set(owner, made);
    crew__engine_unlock(owner);
    errno = cause;
    return status;
}
