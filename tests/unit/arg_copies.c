/* Arguments that live inside their job: arg_size, crew_post_copy and binding.h's typed calls. */
#include "stopping.h"

#include <stdalign.h>

static const size_t sizes[] = {1, 8, 17, 63, 64, 65, 200, 5000, 300000};

/* The bytes of a message follow from its size, so a job can check its copy. */
static size_t message_size;
static atomic_int intact_copies;

static void write_message(unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(i * 7 + size);
}

static void check_message(void *copy)
{
    unsigned char *bytes = copy;
    bool is_intact = (uintptr_t)copy % alignof(max_align_t) == 0;
    for (size_t i = 0; i < message_size; i++)
        is_intact &= bytes[i] == (unsigned char)(i * 7 + message_size);
    memset(copy, 0, message_size); /* a copy that overlaps another would show */
    intact_copies += is_intact;
}

static crew_result check_message_job(void *copy)
{
    check_message(copy);
    return crew_ok(NULL);
}

static crew_result check_message_next(crew_result source, void *copy)
{
    check_message(copy);
    return source;
}

TEST_EACH(a_job_gets_an_aligned_copy_of_its_argument, LENGTH(sizes) * VENUES)
{
    enum { ROUNDS = 3 };
    size_t size = message_size = sizes[_i / VENUES];
    intact_copies = 0;
    venue v = venue_begin(_i % VENUES);
    crew_future *source = settled_as(crew_ok(NULL));
    unsigned char *message = malloc(size);
    write_message(message, size);
    for (int i = 0; i < ROUNDS; i++) {
        crew_job_options options = {.arg_size = size};
        assert_ok(crew_post_copy(v.queue, check_message, message, size));
        assert_ok(crew_submit_with(v.queue, check_message_job, message, &options, NULL));
        assert_ok(crew_then(source, v.queue, check_message_next, message, &options, NULL));
    }
    memset(message, 0, size);
    free(message);
    venue_end(v);
    crew_release(source);
    ck_assert_int_eq(intact_copies, (intmax_t)3 * ROUNDS);
}

static void note_copy(void *letter) { note_task(as_pointer(*(char *)letter)); }

TEST_EACH(copied_posts_keep_their_place_and_are_never_dropped, VENUES)
{
    venue v = venue_begin(_i);
    char large[100] = "d";
    assert_ok(crew_post(v.queue, note_task, as_pointer('a')));
    assert_ok(crew_post_copy(v.queue, note_copy, "b", 1));
    assert_ok(crew_post(v.queue, note_task, as_pointer('c')));
    assert_ok(crew_post_copy(v.queue, note_copy, large, sizeof large));
    submit_notes(v.queue, "?");
    assert_ok(crew_post_copy(v.queue, note_copy, "e", 1));
    ck_assert_uint_eq(crew_queue_cancel_all(v.queue), 1);
    crew_queue_close(v.queue);
    assert_status(crew_post_copy(v.queue, note_copy, large, sizeof large), CREW_CLOSED);
    venue_end(v);
    assert_notes("abcde");
}

static crew_result post_a_copy(void *queue)
{
    return report(crew_post_copy(queue, note_copy, "a", 1));
}

TEST(a_copied_post_waits_for_room_unless_a_job_of_the_pool_makes_it)
{
    scene *s = IDLE_SCENE(.workers = 1, .capacity = 1);
    puppet job;
    puppet_start(&job, s->queue);
    caller poster;
    start_blocked(&poster, post_a_copy, s->queue);
    assert_status(puppet_call(&job, post_a_copy, s->queue), CREW_FULL);
    assert_ok(caller_status(&poster));
    scene_end(s);
    assert_notes("a");
}

/* ---- The copy as a value ---- */

typedef struct tally {
    int runs;
    int runs_wanted;
    atomic_int *frees;
    char filling[200]; /* a large tally includes it */
} tally;

static size_t tally_size(bool is_large)
{
    return is_large ? sizeof(tally) : offsetof(tally, filling);
}

static crew_result count_in_copy(void *copy)
{
    int *runs = copy; /* a small copy is not a whole tally */
    crew_result result = ++runs[0] < runs[1] ? crew_retry(1, crew_never()) : crew_ok(NULL);
    result.value = copy;
    return result;
}

static void free_tally(void *copy)
{
    atomic_int *frees;
    memcpy(&frees, (char *)copy + offsetof(tally, frees), sizeof frees);
    count_task(frees);
}

TEST_EACH(every_run_gets_the_same_copy_and_it_lasts_as_a_borrowed_value, 2 * VENUES)
{
    venue v = venue_begin(_i / 2);
    atomic_int frees = 0;
    tally given = {.runs_wanted = 3, .frees = &frees};
    crew_future *future = SUBMIT(v.queue, count_in_copy, &given, .arg_size = tally_size(_i % 2),
                                 .attempts = 3, .free_arg = free_tally);
    venue_end(v);
    ck_assert_int_eq(frees, 1);
    int *runs = crew_take(future).value;
    ck_assert(*runs == 3 && given.runs == 0);
    ck_assert_ptr_eq(finish(future).value, runs);
    ck_assert_int_eq(frees, 1);
}

static void must_not_be_called(void *value) { ck_abort_msg("%p was freed", value); }

TEST_EACH(a_copy_that_continuations_pass_on_stays_borrowed, 2 * VENUES)
{
    venue v = venue_begin(_i / 2);
    crew_future *future =
        SUBMIT(v.queue, count_in_copy, &(tally){.runs = 41}, .arg_size = tally_size(_i % 2));
    for (int i = 0; i < 3; i++) {
        crew_future *next = then_with(future, v.queue, pass_on, NULL,
                                      (crew_job_options){.free_value = must_not_be_called});
        crew_release(future);
        future = next;
    }
    venue_drain(v);
    for (int i = 0; i < 100; i++) /* these would take the first job's record, if it were free */
        assert_ok(TRY_SUBMIT(v.queue, return_arg, &(tally){0}, .arg_size = tally_size(_i % 2)));
    venue_end(v);
    ck_assert_int_eq(*(int *)crew_take(future).value, 42);
    ck_assert_int_eq(*(int *)crew_join(future).value, 42);
    crew_release(future);
}

TEST_EACH(a_group_lends_the_copy_that_its_first_failure_returned, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, count_in_copy, &((tally){.runs = 6, .runs_wanted = 99}),
                         .arg_size = tally_size(_i), .group = group));
    scene_end(s);
    ck_assert_int_eq(*(int *)crew_group_wait(group).value, 7);
    crew_group_release(group);
}

TEST_EACH(free_arg_gets_the_copy_of_a_dropped_job_and_nothing_of_a_refused_one, 2)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 3);
    atomic_int frees = 0;
    tally given = {.frees = &frees};
    crew_job_options options = {.arg_size = tally_size(_i), .free_arg = free_tally};
    crew_future *cancelled = submit_with(s->queue, count_in_copy, &given, options);
    options.start_by = options.admit_by = crew_in_ms(-1);
    crew_future *expired = submit_with(s->queue, count_in_copy, &given, options);
    assert_status(crew_submit_with(s->queue, count_in_copy, &given, &options, NULL), CREW_FULL);
    given.frees = NULL;
    ck_assert(crew_cancel(cancelled));
    ck_assert_int_eq(frees, 1);
    scene_end(s);
    assert_status(finish(expired).status, CREW_EXPIRED);
    crew_release(cancelled);
    ck_assert_int_eq(frees, 2);
}

static void ignore(void *unused) { (void)unused; }

TEST(small_copies_need_no_allocation_once_the_pool_has_held_as_many)
{
    counting_allocator memory;
    scene *s = IDLE_SCENE(.workers = 1, .allocator = counting_allocator_init(&memory));
    char bytes[64] = "";
    long once_warm = 0;
    for (int round = 0; round < 20; round++) {
        crew_queue_pause(s->queue);
        for (int i = 0; i < (round == 0 ? 100 : 50); i++) {
            assert_ok(crew_post_copy(s->queue, ignore, bytes, sizeof bytes));
            assert_ok(TRY_SUBMIT(s->queue, return_arg, bytes, .arg_size = sizeof bytes));
        }
        crew_queue_resume(s->queue);
        scene_drain(s);
        once_warm = round == 0 ? memory.allocations : once_warm;
    }
    ck_assert_int_eq(memory.allocations, once_warm);
    scene_end(s);
    ck_assert_int_eq(memory.live_blocks, 0);
}

TEST(a_copy_is_refused_where_it_has_no_meaning)
{
    scene *s = IDLE_SCENE(.workers = 1);
    const size_t too_large = ((size_t)1 << 30) + 1;
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(s->queue, 1, &stream));
    assert_status(crew_stream_push(stream, return_arg, s, &(crew_job_options){.arg_size = 1}),
                  CREW_INVALID);
    assert_ok(crew_stream_destroy(stream));
    assert_status(TRY_SUBMIT(s->queue, return_arg, s, .arg_size = 1, .free_value = free),
                  CREW_INVALID);
    assert_status(TRY_SUBMIT(s->queue, return_arg, NULL, .arg_size = 1), CREW_INVALID);
    assert_status(TRY_SUBMIT(s->queue, return_arg, s, .arg_size = too_large), CREW_INVALID);
    assert_status(crew_post_copy(s->queue, ignore, s, 0), CREW_INVALID);
    assert_status(crew_post_copy(s->queue, ignore, s, SIZE_MAX), CREW_INVALID);
    assert_status(crew_post_copy(s->queue, ignore, NULL, 1), CREW_INVALID);
    assert_status(crew_post_copy(s->queue, NULL, s, 1), CREW_INVALID);
    assert_status(crew_post_copy(NULL, ignore, s, 1), CREW_INVALID);
    scene_end(s);
}

/* ---- Typed arguments. Each call of the type notes a letter, and so does each run. ---- */

typedef struct object {
    struct object *self; /* shows that the copy has not moved */
    bool returns_itself;
} object;

static void note_on(void *copy, char letter)
{
    bool is_sound = ((object *)copy)->self == copy && (uintptr_t)copy % alignof(max_align_t) == 0;
    note_task(as_pointer(is_sound ? letter : '?'));
}

static void move_object(void *copy, void *returns_itself)
{
    *(object *)copy = (object){copy, returns_itself != NULL};
    note_on(copy, 'm');
}

static void free_object(void *copy) { note_on(copy, 'f'); }
static void destroy_object(void *copy) { note_on(copy, 'd'); }
static void use_object_task(void *copy) { note_on(copy, 'r'); }

/* Only a first attempt returns an address inside the copy. */
static crew_result use_object(void *copy)
{
    object *self = copy;
    use_object_task(copy);
    crew_result result = crew_retry(1, crew_never());
    result.value = self->returns_itself && crew_attempt() == 1 ? &self->returns_itself : NULL;
    return result;
}

static crew_result use_object_next(crew_result source, void *copy)
{
    (void)source;
    return use_object(copy);
}

static crew_arg_type object_type(bool is_large)
{
    return (crew_arg_type){is_large ? 1000 : sizeof(object), move_object, free_object,
                           destroy_object, false};
}

static const struct life {
    bool is_continuation, returns_itself, is_cancelled;
    int attempts;
    const char *until_settled, *at_release;
} lives[] = {
    {false, false, false, 0, "rf", ""}, {false, true, false, 0, "rf", "d"},
    {false, true, true, 0, "f", ""},    {false, true, false, 2, "rrf", "d"},
    {true, false, false, 0, "rf", ""},  {true, true, false, 0, "rf", "d"},
    {true, true, true, 0, "f", ""},
};

TEST_EACH(a_typed_copy_is_built_freed_and_destroyed_in_turn, LENGTH(lives) * 2 * VENUES)
{
    struct life row = lives[_i / 2 / VENUES];
    venue v = venue_begin(_i / 2 % VENUES);
    crew_arg_type type = object_type(_i % 2);
    crew_job_options given = {.attempts = row.attempts};
    const crew_job_options *options = row.attempts ? &given : NULL;
    void *arg = as_pointer(row.returns_itself);
    crew_future *source = settled_as(crew_ok(NULL));
    crew_future *future = NULL;
    assert_ok(row.is_continuation ? crew_then_typed(source, v.queue, use_object_next, arg, &type,
                                                    options, sizeof given, &future)
                                  : crew_submit_typed(v.queue, use_object, arg, &type, options,
                                                      sizeof given, &future));
    memset(&type, 0, sizeof type);
    assert_notes("m");
    if (row.is_cancelled)
        ck_assert(crew_cancel(future));
    venue_end(v);
    assert_notes(row.until_settled);
    crew_release(future);
    assert_notes(row.at_release);
    crew_release(source);
}

TEST_EACH(a_typed_post_is_only_built_and_run_and_a_type_needs_only_move, 2 * VENUES)
{
    venue v = venue_begin(_i / 2);
    crew_arg_type type = object_type(_i % 2);
    assert_ok(crew_post_typed(v.queue, use_object_task, v.queue, &type));
    type.free_arg = type.destroy = NULL;
    assert_ok(crew_submit_typed(v.queue, use_object, v.queue, &type, NULL, 0, NULL));
    venue_end(v);
    assert_notes("mmrr");
}

static void move_plainly(void *copy, void *returns_itself)
{
    *(object *)copy = (object){copy, returns_itself != NULL};
}

TEST_EACH(a_plain_move_builds_its_copy_in_place_too, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_arg_type type = object_type(_i);
    type.move = move_plainly;
    type.is_plain = true;
    assert_ok(crew_submit_typed(s->queue, use_object, s, &type, NULL, 0, NULL));
    scene_end(s);
    assert_notes("rfd");
}

static void assert_freed_if_built(void)
{
    bool was_built = note_count > 0;
    assert_notes(was_built ? "mf" : "");
}

TEST_EACH(a_refused_typed_copy_is_freed_inside_the_call_if_it_was_built, 2)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    crew_arg_type type = object_type(_i);
    crew_future *source = settled_as(crew_ok(NULL));
    crew_job_options options = {.admit_by = crew_now()};
    assert_status(crew_submit_typed(s->queue, use_object, s, &type, &options, sizeof options, NULL),
                  CREW_FULL);
    assert_freed_if_built();
    crew_group_cancel(options.group = GROUP(0));
    assert_status(crew_then_typed(source, s->queue, use_object_next, s, &type, &options,
                                  sizeof options, NULL),
                  CREW_CANCELLED);
    assert_freed_if_built();
    crew_queue_close(s->queue);
    assert_status(crew_post_typed(s->queue, use_object_task, s, &type), CREW_CLOSED);
    assert_freed_if_built();
    scene_end(s);
    crew_group_release(options.group);
    crew_release(source);
    assert_notes("");
}

TEST(a_typed_call_refuses_a_bad_type_and_options_that_own_the_argument)
{
    static const crew_job_options owning[] = {
        {.arg_size = 1}, {.free_arg = free}, {.free_value = free}};
    static const crew_arg_type bad[] = {
        {.move = move_object}, {.size = 1}, {.size = SIZE_MAX, .move = move_object}};
    scene *s = IDLE_SCENE(.workers = 1);
    crew_arg_type type = object_type(false);
    crew_future *source = settled_as(crew_ok(NULL));
    for (size_t i = 0; i < LENGTH(owning); i++) {
        assert_status(
            crew_submit_typed(s->queue, use_object, s, &type, &owning[i], sizeof *owning, NULL),
            CREW_INVALID);
        assert_status(crew_then_typed(source, s->queue, use_object_next, s, &type, &owning[i],
                                      sizeof *owning, NULL),
                      CREW_INVALID);
        assert_status(crew_post_typed(s->queue, use_object_task, s, &bad[i]), CREW_INVALID);
    }
    assert_status(crew_post_typed(s->queue, use_object_task, s, NULL), CREW_INVALID);
    assert_status(crew_submit_typed(s->queue, use_object, s, NULL, NULL, 0, NULL), CREW_INVALID);
    assert_status(crew_then_typed(source, s->queue, use_object_next, s, NULL, NULL, 0, NULL),
                  CREW_INVALID);
    scene_end(s);
    crew_release(source);
    assert_notes("");
}
