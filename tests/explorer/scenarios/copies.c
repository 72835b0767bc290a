/* Arguments by value: crew_post_copy and arg_size. */
#include "stage.h"

/* Its sizes are those of a copy in a block, in a record, and from the allocator. */
typedef struct parcel {
    probe *job;
    int number;
    char filling[240];
} parcel;

static size_t any_size(void)
{
    const size_t sizes[] = {offsetof(parcel, filling) + 4, 128, sizeof(parcel)};
    return sizes[model_choose(3)];
}

static void open_parcel(void *arg)
{
    parcel *copy = arg;
    probe *job = copy->job;
    open_gate(&job->started); /* a step, in which another worker may free the block */
    expect(copy->number++ == job - job->stage->jobs && ++job->runs == 1);
}

SCENARIO(copied_posts_outlast_their_source_and_their_block, .workers = 2, .jobs = 3)
{
    size_t size = any_size();
    parcel source = {0};
    for (int i = 0; i < s->jobs_used; i++) {
        source.job = &s->jobs[i];
        source.number = i;
        s->jobs[i].accepted = true;
        expect_ok(crew_post_copy(s->queue, open_parcel, &source, size));
    }
    source.job = NULL;
}

static crew_result return_parcel(void *arg)
{
    open_parcel(arg);
    return crew_ok(arg);
}

static void empty_parcel(void *arg) { ((parcel *)arg)->job->args_freed++; }

static void submit_parcel(stage *s, crew_job_options options)
{
    probe *job = &s->jobs[0];
    options.arg_size = any_size();
    options.free_arg = empty_parcel;
    job->options = options;
    job->accepted = true;
    expect_ok(
        crew_submit_with(s->queue, return_parcel, &(parcel){.job = job}, &options, &job->future));
}

static crew_result read_parcel(crew_result source, void *unused)
{
    (void)unused;
    expect(((parcel *)source.value)->number == 1);
    return source;
}

SCENARIO(a_copy_that_is_passed_on_outlasts_its_handle_and_its_pool, .workers = 1, .jobs = 1)
{
    submit_parcel(s, (crew_job_options){0});
    expect_ok(crew_then(s->jobs[0].future, s->queue, read_parcel, NULL, NULL, &s->future));
    let_go(&s->jobs[0]);
    const parcel *copy = crew_take(s->future).value;
    destroy_pool(s);
    expect(copy->number == 1);
}

SCENARIO(the_release_of_a_copy_races_its_groups_cancel_and_destroy, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].may_not_run = true;
    submit_parcel(s, (crew_job_options){.group = s->group});
    spawn(s, cancel_group);
    let_go(&s->jobs[0]);
    destroy_pool(s);
}

static void move_parcel(void *copy, void *arg)
{
    expect(model_locks_held() == 0);
    *(parcel *)copy = *(parcel *)arg;
    ((parcel *)copy)->job->stage->count++;
}

static void destroy_parcel(void *copy) { ((parcel *)copy)->job->values_freed++; }

/* The submit unlocks while the copy is built, so the queue may close just then. */
SCENARIO(a_typed_copy_is_built_while_its_queue_closes, .workers = 1, .jobs = 1)
{
    probe *job = &s->jobs[0];
    crew_arg_type type = {.size = sizeof(parcel),
                          .move = move_parcel,
                          .free_arg = empty_parcel,
                          .destroy = destroy_parcel};
    parcel source = {.job = job};
    crew_future *future = NULL;
    spawn(s, close_queue);
    crew_status status =
        crew_submit_typed(s->queue, return_parcel, &source, &type, NULL, 0, &future);
    crew_release(future);
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(job->runs == (status == CREW_OK) && job->values_freed == job->runs);
    expect(job->args_freed == s->count);
    *job = (probe){.stage = s}; /* the stage's own checks do not fit a typed copy */
}
