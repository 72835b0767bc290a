/* crew_for and crew_map. */
#include "batches.h"

static void run_item(items *work, size_t index)
{
    expect(model_locks_held() == 0 && ++work->runs[index] == 1);
    if (work->each)
        work->each(work->stage, index);
}

static void run_range(size_t begin, size_t end, int slot, void *context)
{
    items *work = context;
    expect(begin < end && (work->is_stretched || end == begin + 1) && slot < work->slots);
    work->in_slot[slot]++;
    for (size_t index = begin; index < end; index++)
        run_item(work, index);
}

crew_status checked_for(crew_queue *queue, items work)
{
    work.slots = crew_pool_workers(crew_queue_pool(queue));
    crew_status status = crew_for(queue, work.count, work.is_stretched ? 0 : 1, run_range, &work);
    for (size_t i = 0; i < work.count; i++)
        expect(work.runs[i] == 1 || status != CREW_OK);
    return status;
}

static crew_result map_item(size_t index, void *context)
{
    items *work = context;
    run_item(work, index);
    return index == work->failing ? crew_fail(PROBE_ERROR) : crew_ok(NULL);
}

static void note_progress(size_t done, size_t count, void *context)
{
    items *work = context;
    expect(done > work->reported && done <= count);
    work->reported = done;
}

crew_status checked_map(crew_queue *queue, items work)
{
    crew_result results[MOST_ITEMS];
    crew_map_options options = {.on_progress = note_progress};
    crew_status status = crew_map(queue, work.count, map_item, &work, &options, results).status;
    size_t ran = 0;
    for (size_t i = 0; i < work.count; i++) {
        crew_status if_run = i == work.failing ? CREW_FAILED : CREW_OK;
        expect(results[i].status == (work.runs[i] ? if_run : CREW_CANCELLED));
        expect(!work.runs[i] || ran++ == i);
    }
    expect(work.reported == ran && (ran == work.count || status != CREW_OK));
    expect((status == CREW_FAILED) == (ran > work.failing));
    return status;
}

SCENARIO(the_caller_of_for_races_a_worker, .workers = 2)
{
    expect_ok(checked_for(s->queue, (items){.count = 2}));
}

SCENARIO(a_failure_in_map_races_the_other_carrier, .workers = 2)
{
    expect(checked_map(s->queue, (items){.count = 3, .failing = 1}) == CREW_FAILED);
}

SCENARIO(map_races_cancel_all, .workers = 1)
{
    spawn(s, cancel_all_jobs);
    crew_status status = checked_map(s->queue, (items){.count = 2, .failing = NO_ITEM});
    expect(status == CREW_OK || status == CREW_CANCELLED);
}

static void send_rival(stage *s, size_t index)
{
    if (index == 0)
        expect_ok(post(s->side, &s->jobs[0]));
    else
        expect(s->jobs[0].runs == 1);
}

SCENARIO(map_gives_way_to_a_higher_priority, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){.priority = 1});
    items work = {.stage = s, .count = 2, .failing = NO_ITEM, .each = send_rival};
    expect_ok(checked_map(s->queue, work));
}

static void interfere(stage *s)
{
    crew_queue_pause(s->queue);
    expect_ok(post(s->queue, &s->jobs[0]));
    crew_queue_resume(s->queue);
}

SCENARIO(for_steps_aside_for_pause_and_a_job, .workers = 1, .jobs = 1)
{
    spawn(s, interfere);
    expect_ok(checked_for(s->queue, (items){.count = 3}));
}

static void run_inner_for(stage *s, size_t index)
{
    (void)index;
    expect_ok(checked_for(s->queue, (items){.count = 2}));
}

SCENARIO(batches_nest, .workers = 2, .random_runs = 2000)
{
    expect_ok(checked_for(s->queue, (items){.stage = s, .count = 2, .each = run_inner_for}));
}

static void map_on_side(probe *self)
{
    expect_ok(checked_map(self->stage->side, (items){.count = 2, .failing = NO_ITEM}));
}

SCENARIO(a_nested_batch_waits_for_a_permit, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){.limit = 1});
    occupy(s->side, &s->jobs[0]);
    s->jobs[1].body = map_on_side;
    expect_ok(post(s->queue, &s->jobs[1]));
    finish_first_job(s);
}

/* No other worker can take the carrier, so the caller itself has to hear of the permit. */
SCENARIO(a_nested_batch_with_no_free_worker_races_resume, .workers = 2, .jobs = 2)
{
    occupy(s->queue, &s->jobs[1]);
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    s->jobs[0].body = map_on_side;
    expect_ok(submit(s->queue, &s->jobs[0]));
    crew_queue_resume(s->side);
    expect_ok(crew_join(s->jobs[0].future).status);
    open_gate(&s->jobs[1].may_finish);
}

static void detach_at_the_last_item(stage *s, size_t index)
{
    if (index == 1)
        expect_ok(crew_queue_detach(s->side));
}

SCENARIO(an_item_detaches_its_queue, .workers = 2)
{
    create_side(s, (crew_queue_options){.limit = 2});
    expect_ok(
        checked_for(s->side, (items){.stage = s, .count = 2, .each = detach_at_the_last_item}));
    destroy_pool(s);
}

static void submit_and_help(stage *s, size_t index)
{
    s->count++;
    expect_ok(submit(s->queue, &s->jobs[index]));
    expect_ok(crew_join_helping(s->jobs[index].future).status);
    s->count++;
}

SCENARIO(an_outside_caller_of_for_lends_its_permit, .workers = 1, .jobs = 2)
{
    s->jobs[0].body = s->jobs[1].body = run_alone;
    spawn(s, post_second_job);
    expect_ok(checked_for(s->queue, (items){.stage = s, .count = 1, .each = submit_and_help}));
}

static void map_beside_a_rival(probe *self)
{
    items work = {.stage = self->stage, .count = 2, .failing = NO_ITEM, .each = send_rival};
    expect_ok(checked_map(self->stage->side, work));
}

SCENARIO(a_map_from_another_queue_takes_turns_with_its_jobs, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){.limit = 1});
    run_with(s, &s->jobs[1], map_beside_a_rival);
}

static void use_slot_zero(size_t begin, size_t end, int slot, void *context)
{
    stage *s = context;
    expect(slot == 0 && end == begin + 1 && s->count++ == (int)begin);
}

SCENARIO(for_with_a_limit_of_one_uses_one_slot_in_order, .workers = 2, .jobs = 1)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    crew_for_options options = {.limit = 1, .grain = 1};
    expect_ok(crew_for_with(s->queue, 3, use_slot_zero, s, &options));
    expect(s->count == 3);
}

/* The gate is relaxed, so that the carrier learns nothing through it. */
static void collect_the_rival(stage *s)
{
    await_gate(&s->signal);
    expect(crew_queue_pending(s->side) == 1);
    sync_store_relaxed(&s->jobs[0].may_finish, 1);
}

static void send_rival_to_be_collected(stage *s, size_t index)
{
    send_rival(s, index);
    open_gate(&s->signal);
    await_gate(&s->jobs[0].may_finish);
}

/* Counting collects the mail, so the carrier has to learn of its rival from the version. */
SCENARIO(map_gives_way_to_a_job_that_another_thread_collects, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){.priority = 1});
    spawn(s, collect_the_rival);
    items work = {.stage = s, .count = 2, .failing = NO_ITEM, .each = send_rival_to_be_collected};
    expect_ok(checked_map(s->queue, work));
}

/* The other worker is on its way, but takes job 1, and stays in that until the map is done. */
static void map_behind_a_job(probe *self)
{
    stage *s = self->stage;
    s->jobs[1].body = await_signal;
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(post(s->side, &s->jobs[2]));
    map_on_side(self);
    open_gate(&s->signal);
}

SCENARIO(a_nested_batch_goes_on_when_the_idle_worker_goes_elsewhere, .workers = 2,
         .needs_ticks = true, .jobs = 3)
{
    create_side(s, (crew_queue_options){.priority = -1});
    s->jobs[0].body = map_behind_a_job;
    occupy(s->queue, &s->jobs[0]);
    finish_first_job(s);
}

/* The timer is due already when it is set, or comes due during the item. */
static void set_rival_timer(stage *s, size_t index)
{
    if (index > 0) {
        expect(s->jobs[0].runs == 1);
        return;
    }
    s->jobs[0].options.start_at = model_choose(2) ? in_ms(1) : crew_now();
    expect_ok(submit(s->queue, &s->jobs[0]));
    model_await(&s->signal, model_instant(2));
}

SCENARIO(map_gives_way_to_a_timer, .workers = 1, .jobs = 1)
{
    items work = {.stage = s, .count = 2, .failing = NO_ITEM, .each = set_rival_timer};
    expect_ok(checked_map(s->queue, work));
}

static void pause_until_resumed(stage *s, size_t index)
{
    if (index == 0)
        crew_queue_pause(s->queue);
    else
        expect(s->count == 1);
}

static void resume_once_quiet(stage *s)
{
    model_await_quiet();
    s->count = 1;
    crew_queue_resume(s->queue);
}

SCENARIO(map_stops_for_a_pause, .workers = 1)
{
    spawn(s, resume_once_quiet);
    items work = {.stage = s, .count = 2, .failing = NO_ITEM, .each = pause_until_resumed};
    expect_ok(checked_map(s->queue, work));
}

static void signal_from_item(stage *s, size_t index)
{
    (void)index;
    open_gate(&s->signal);
}

static void map_one_item(stage *s)
{
    items work = {.stage = s, .count = 1, .failing = NO_ITEM, .each = signal_from_item};
    expect_ok(checked_map(s->queue, work));
}

SCENARIO(destroy_races_the_return_of_a_map, .workers = 1)
{
    spawn(s, map_one_item);
    await_gate(&s->signal);
    destroy_pool(s);
}

/* ---- Stretches ---- */

SCENARIO(the_owner_of_a_stretch_races_a_helper, .workers = 2)
{
    expect_ok(checked_for(s->queue, (items){.count = 4, .is_stretched = true}));
}

SCENARIO(three_stretches_are_shared_out_twice, .workers = 3, .random_runs = 1500)
{
    for (int call = 0; call < 2; call++)
        expect_ok(checked_for(s->queue, (items){.count = MOST_ITEMS, .is_stretched = true}));
}

SCENARIO(a_busy_worker_holds_up_no_stretch, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    for (int i = 0; i < 2; i++)
        occupy(s->side, &s->jobs[i]);
    open_gate(&s->jobs[1].may_finish);
    expect_ok(checked_for(s->queue, (items){.count = 4, .is_stretched = true}));
    finish_first_job(s);
}

static void lower_limit(stage *s) { expect_ok(crew_queue_set_limit(s->queue, 1)); }

SCENARIO(stretches_race_cancel_all_a_pause_and_a_lower_limit, .workers = 2, .jobs = 1,
         .random_runs = 4000)
{
    void (*const rivals[])(stage * s) = {cancel_all_jobs, interfere, lower_limit};
    int rival = model_choose(3);
    spawn(s, rivals[rival]);
    crew_status status = checked_for(s->queue, (items){.count = 4, .is_stretched = true});
    expect(status == CREW_OK || (status == CREW_CANCELLED && rival == 0));
}
