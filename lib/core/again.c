/* Jobs that run again. A retry is a repeat whose next time the job chooses. */
#include "core/run.h"

bool crew__will_run_again(const controls *control, crew_result result, const stop_scope *scope)
{
    if (control->period > 0) {
        bool gave_up_at_stop_by =
            result.error == CREW_TIMEOUT && (sync_load(&scope->reasons) & STOP_TIMED_OUT);
        return result.status == CREW_OK ||
               (result.status == CREW_FAILED && control->keeps_going && !gave_up_at_stop_by);
    }
    return result.status == CREW_FAILED && control->retry_at != 0 &&
           scope->attempt < (int)control->attempts &&
           !stop_is_requested_for(scope, STOP_CANCELLED | STOP_TIMED_OUT);
}

/* Nobody will see the result of a run that is not the last. Requires no lock. */
void crew__discard_result(extended_job *going_on, crew_result result)
{
    const future_store *shared = going_on->base.future.store;
    if (result.status == CREW_FAILED && controls_of(&going_on->base)->period > 0 &&
        shared->on_unread_failure) {
        shared->on_unread_failure(result, shared->context);
        exit_if_forked(shared->fork_count);
    }
    const future_extension *extension = &going_on->extension;
    if (extension->free_value && extension->copy_size == 0 && result.value &&
        result.value != going_on->base.future.arg)
        extension->free_value(result.value);
}

/* A repeat is set for its first time that is still ahead, so that it does not drift. */
static int64_t time_of_next_run(const controls *control)
{
    if (control->period == 0)
        return control->retry_at;
    int64_t now = crew__clock();
    uint64_t since_first = (uint64_t)now - (uint64_t)control->first_run_at;
    return time_after(now, control->period - (int64_t)(since_first % (uint64_t)control->period));
}

void crew__defer_next_run(controls *control, const stop_scope *scope)
{
    job *going_on = control->job;
    extended_job *extension = extension_of(going_on);
    crew__controls_end_run(control);
    extension->awaits_retry = control->period == 0;
    crew__job_defer(going_on, JOB_RUNNING);
    if (stop_is_requested_for(scope, STOP_CANCELLED | STOP_TIMED_OUT)) {
        bool has_timed_out = sync_load(&scope->reasons) & STOP_TIMED_OUT;
        crew__job_drop(going_on, has_timed_out ? STOP_TIMED_OUT : STOP_CANCELLED);
        return;
    }
    extension->start.node.key = time_of_next_run(control);
    extension->start_by = control->stop_by;
    extension->is_timer = true;
    engine_check_timers(going_on->queue->engine);
    if (state_of(going_on) == JOB_DEFERRED) /* a loop's timeout may have been among those */
        crew__job_activate(going_on);
}
