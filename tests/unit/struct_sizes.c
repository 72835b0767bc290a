/* Programs compiled against older, shorter structs and newer, longer ones. */
#include "batches.h"
#include "scenes.h"

enum { TAIL = 16 };

/* A block of exactly `size` bytes, so that a sanitizer sees any access past it. */
static void *resized(const void *original, size_t original_size, size_t size)
{
    void *copy = calloc(1, size);
    ck_assert_ptr_nonnull(copy);
    return memcpy(copy, original, size < original_size ? size : original_size);
}

#define END_OF(type, field) (offsetof(type, field) + sizeof((type *)NULL)->field)

TEST(structs_that_may_grow_have_no_tail_padding)
{
    ck_assert_uint_eq(END_OF(crew_pool_options, unused), sizeof(crew_pool_options));
    ck_assert_uint_eq(END_OF(crew_queue_options, share), sizeof(crew_queue_options));
    ck_assert_uint_eq(END_OF(crew_job_options, arg_size), sizeof(crew_job_options));
    ck_assert_uint_eq(END_OF(crew_map_options, flags), sizeof(crew_map_options));
    ck_assert_uint_eq(END_OF(crew_stats, retried), sizeof(crew_stats));
    ck_assert_uint_eq(END_OF(crew_for_options, grain), sizeof(crew_for_options));
    ck_assert_uint_eq(END_OF(crew_group_options, stop_by), sizeof(crew_group_options));
    ck_assert_uint_eq(END_OF(crew_activity, started_at), sizeof(crew_activity));
}

TEST(structs_that_are_passed_with_no_size_never_grow)
{
    ck_assert_uint_eq(sizeof(crew_result), 2 * sizeof(int) + sizeof(void *));
    ck_assert_uint_eq(sizeof(crew_deadline), sizeof(int64_t));
    ck_assert_uint_eq(sizeof(crew_allocator), 3 * sizeof(void *));
}

/* In these three, round 0 is too short to hold the last option and round 1 has a zero tail. */
TEST_EACH(pool_options_of_another_size_work, 2)
{
    counting_allocator memory;
    crew_pool_options full = {.workers = 3, .allocator = counting_allocator_init(&memory)};
    size_t size = _i ? sizeof full + TAIL : offsetof(crew_pool_options, allocator);
    crew_pool_options *options = resized(&full, sizeof full, size);
    crew_pool *pool = NULL;
    assert_ok(crew_pool_create_sized(options, size, &pool));
    free(options);
    ck_assert_int_eq(crew_pool_workers(pool), 3);
    ck_assert_int_eq(memory.allocations > 0, _i);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(queue_options_of_another_size_work, 2)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue_options full = {.limit = 5, .capacity = 1};
    size_t size = _i ? sizeof full + TAIL : offsetof(crew_queue_options, capacity);
    crew_queue_options *options = resized(&full, sizeof full, size);
    crew_queue *queue = NULL;
    assert_ok(crew_queue_create_sized(s->pool, options, size, &queue));
    free(options);
    assert_ok(TRY_SUBMIT(queue, return_arg, NULL, .weight = 5));
    assert_status(TRY_SUBMIT(queue, return_arg, NULL, .admit_by = crew_now()),
                  _i ? CREW_FULL : CREW_OK);
    scene_end(s);
}

TEST_EACH(job_options_of_another_size_work, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int freed = 0;
    crew_job_options full = {.start_at = crew_in_ms(2), .free_value = count_task};
    size_t size = _i ? sizeof full + TAIL : offsetof(crew_job_options, free_value);
    crew_job_options *options = resized(&full, sizeof full, size);
    assert_ok(crew_submit_with_sized(s->queue, return_arg, &freed, options, size, NULL));
    free(options);
    scene_drain(s);
    ck_assert_int_ge(crew_now().ns, full.start_at.ns);
    ck_assert_int_eq(freed, _i);
    scene_end(s);
}

TEST_EACH(an_unknown_option_that_is_set_is_refused, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    struct {
        crew_pool_options known;
        char tail[TAIL];
    } for_pool = {0};
    struct {
        crew_queue_options known;
        char tail[TAIL];
    } for_queue = {0};
    struct {
        crew_job_options known;
        char tail[TAIL];
    } for_job = {0};
    int at = _i ? TAIL - 1 : 0;
    for_pool.tail[at] = for_queue.tail[at] = for_job.tail[at] = 1;

    crew_pool *pool = s->pool;
    crew_queue *queue = s->queue;
    crew_future *future = as_pointer(1);
    assert_status(crew_pool_create_sized(&for_pool.known, sizeof for_pool, &pool), CREW_INVALID);
    assert_status(crew_queue_create_sized(s->pool, &for_queue.known, sizeof for_queue, &queue),
                  CREW_INVALID);
    assert_status(
        crew_submit_with_sized(s->queue, return_arg, NULL, &for_job.known, sizeof for_job, &future),
        CREW_INVALID);
    ck_assert(!pool && !queue && !future);
    scene_end(s);
}

TEST(an_absurd_size_is_refused_unread)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_pool *pool = NULL;
    crew_queue *queue = NULL;
    crew_stats stats;
    assert_status(crew_pool_create_sized(&(crew_pool_options){0}, SIZE_MAX, &pool), CREW_INVALID);
    assert_status(crew_queue_create_sized(s->pool, &(crew_queue_options){0}, SIZE_MAX, &queue),
                  CREW_INVALID);
    assert_status(
        crew_submit_with_sized(s->queue, return_arg, NULL, &(crew_job_options){0}, SIZE_MAX, NULL),
        CREW_INVALID);
    assert_status(crew_queue_stats_sized(s->queue, &stats, SIZE_MAX), CREW_INVALID);
    scene_end(s);
}

TEST(shorter_stats_are_filled_and_not_overrun)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_stats stats = {.succeeded = 99, .total_run_ns = 99};
    assert_ok(crew_queue_stats_sized(s->queue, &stats, offsetof(crew_stats, succeeded)));
    ck_assert_uint_eq(stats.running, 1);
    ck_assert_uint_eq(stats.succeeded, 99);
    ck_assert_int_eq(stats.total_run_ns, 99);
    scene_end(s);
}

TEST(longer_stats_get_a_zero_tail)
{
    scene *s = BUSY_SCENE(.workers = 1);
    struct {
        crew_stats known;
        uint64_t newer;
    } stats = {.newer = 99};
    assert_ok(crew_queue_stats_sized(s->queue, &stats.known, sizeof stats));
    ck_assert_uint_eq(stats.known.running, 1);
    ck_assert_uint_eq(stats.newer, 0);
    scene_end(s);
}

static void fail_if_reported(const crew_job_report *told, void *unused)
{
    (void)told, (void)unused;
    ck_abort_msg("on_job_end was read from beyond the options");
}

/* What follows the end of each struct here would be refused, or noticed, if it were read. */
TEST(structs_of_release_1_0_end_where_they_ended_then)
{
    crew_pool_options for_pool = {.workers = 1, .timing = true, .on_job_end = fail_if_reported};
    crew_queue_options for_queue = {.name = as_pointer(1), .rate = -1, .share = -1};
    crew_job_options for_job = {.group = as_pointer(1), .stop_by = {1}, .repeat_ns = -1};
    crew_map_options for_map = {.flags = SIZE_MAX};
    crew_pool *pool = NULL;
    crew_queue *queue = NULL;
    crew_future *future = NULL;
    assert_ok(crew_pool_create_sized(&for_pool, END_OF(crew_pool_options, allocator), &pool));
    assert_ok(
        crew_queue_create_sized(pool, &for_queue, END_OF(crew_queue_options, capacity), &queue));
    assert_ok(crew_submit_with_sized(crew_pool_queue(pool), return_arg, NULL, &for_job,
                                     END_OF(crew_job_options, free_value), &future));
    assert_ok(finish(future).status);
    atomic_int items = 0;
    batch_call call = {MAP, queue, 1, count_item, &items};
    assert_ok(crew_map_sized(queue, 1, item_of_map, &call, &for_map,
                             END_OF(crew_map_options, on_progress), NULL)
                  .status);
    crew_stats stats = {.wait_histogram = {99}};
    assert_ok(
        crew_queue_stats_sized(crew_pool_queue(pool), &stats, END_OF(crew_stats, total_run_ns)));
    ck_assert(stats.succeeded == 1 && stats.wait_histogram[0] == 99);
    assert_ok(crew_pool_destroy(pool));
}

TEST(options_of_groups_and_of_for_may_be_shorter_or_longer)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int items = 0;
    batch_call call = {FOR, s->queue, 1, count_item, &items};
    struct {
        crew_for_options known;
        char tail[TAIL];
    } for_for = {0};
    struct {
        crew_group_options known;
        char tail[TAIL];
    } for_group = {0};
    const struct {
        size_t of_for, of_group;
        char last_byte;
        crew_status wanted;
    } tries[] = {{sizeof for_for, sizeof for_group, 0, CREW_OK},
                 {sizeof for_for, sizeof for_group, 1, CREW_INVALID},
                 {sizeof(int), sizeof(size_t), 1, CREW_OK},
                 {SIZE_MAX, SIZE_MAX, 0, CREW_INVALID}};
    for (size_t i = 0; i < LENGTH(tries); i++) {
        crew_group *group = NULL;
        for_for.tail[TAIL - 1] = for_group.tail[TAIL - 1] = tries[i].last_byte;
        assert_status(
            crew_for_with_sized(s->queue, 1, item_of_for, &call, &for_for.known, tries[i].of_for),
            tries[i].wanted);
        assert_status(crew_group_create_sized(&for_group.known, tries[i].of_group, &group),
                      tries[i].wanted);
        crew_group_release(group);
    }
    ck_assert_int_eq(items, 2);
    scene_end(s);
}

TEST(settings_and_activity_are_filled_as_far_as_they_go_with_a_zero_tail)
{
    scene *s = BUSY_SCENE(.workers = 1);
    struct {
        crew_queue_options known;
        uint64_t newer;
    } settings = {.known.burst = 99, .newer = 99};
    struct {
        crew_activity known;
        uint64_t newer;
    } activity = {.known.runs = 99, .newer = 99};
    assert_status(crew_queue_get_options_sized(s->queue, &settings.known, SIZE_MAX), CREW_INVALID);
    assert_status(crew_pool_activity_sized(s->pool, 0, &activity.known, SIZE_MAX), CREW_INVALID);
    assert_ok(crew_queue_get_options_sized(s->queue, &settings.known, sizeof(int)));
    assert_ok(crew_pool_activity_sized(s->pool, 0, &activity.known, offsetof(crew_activity, runs)));
    ck_assert(settings.known.limit == 1 && settings.known.burst == 99);
    ck_assert(activity.known.busy && activity.known.runs == 99);
    assert_ok(crew_queue_get_options_sized(s->queue, &settings.known, sizeof settings));
    assert_ok(crew_pool_activity_sized(s->pool, 0, &activity.known, sizeof activity));
    ck_assert(settings.known.burst == 1 && settings.newer == 0);
    ck_assert(activity.known.runs == 1 && activity.newer == 0);
    scene_end(s);
}
