/* Jobs with equal keys run one at a time, and in order. */
#include "endings.h"
#include "errands.h"
#include "scripts.h"

#define KEY(text) .key = (text), .key_size = sizeof(text) - 1
#define NOTE(queue, letter, ...) assert_ok(TRY_SUBMIT(queue, note, as_pointer(letter), __VA_ARGS__))

/* Plain fields, so that ThreadSanitizer checks that each job sees what the one before wrote. */
typedef struct account {
    int next;
    bool is_in_use, went_wrong;
} account;

typedef struct entry {
    account *account;
    int number;
} entry;

static crew_result book(void *an_entry)
{
    const entry *self = an_entry;
    account *own = self->account;
    own->went_wrong |= own->is_in_use || own->next != self->number;
    own->is_in_use = true;
    if (self->number % 16 == 0)
        sched_yield();
    own->is_in_use = false;
    if (self->number % 7 == 0 && crew_attempt() == 1)
        return crew_retry(1, crew_never());
    own->next++;
    return crew_ok(NULL);
}

static const crew_queue_options settings[] = {
    {0}, {.limit = 1}, {.limit = 3, .capacity = 5}, {.rate = 2e5, .timing = true, .share = 2}};

TEST_EACH(the_jobs_of_a_key_run_one_at_a_time_and_in_order, LENGTH(settings))
{
    enum { KEYS = 40, EACH = 30 };
    scene *s = IDLE_SCENE(.workers = 4);
    crew_queue *queue = new_queue(s->pool, settings[_i]);
    account accounts[KEYS] = {0};
    for (int i = 0; i < KEYS * EACH; i++) {
        int key = i / 3 % KEYS;
        entry made = {&accounts[key], i / (3 * KEYS) * 3 + i % 3};
        assert_ok(TRY_SUBMIT(queue, book, &made, .key = &key, .key_size = sizeof key, .attempts = 2,
                             .arg_size = sizeof made));
    }
    scene_end(s);
    for (int key = 0; key < KEYS; key++)
        ck_assert(accounts[key].next == EACH && !accounts[key].went_wrong);
}

TEST_EACH(a_job_is_deferred_until_its_keys_turn_and_then_joins_the_back, VENUES)
{
    venue v = venue_begin(_i);
    NOTE(v.queue, '1', KEY("k"));
    NOTE(v.queue, '2', KEY("k"));
    NOTE(v.queue, '3', KEY("k"));
    submit_notes(v.queue, "ab");
    ck_assert_uint_eq(stats_of(v.queue).deferred, 2);
    ck_assert_uint_eq(crew_queue_pending(v.queue), 3);
    venue_end(v);
    assert_notes("1ab23");
}

static const struct pair_of_keys {
    const char *first;
    size_t first_size;
    const char *second;
    size_t second_size;
    bool are_equal;
} pairs[] = {
    {"abc", 2, "abd", 2, true},
    {"abc", 3, "abd", 3, false},
    {"ab", 2, "ab", 3, false},
    {"\0a", 2, "\0b", 2, false},
    {"\0\0", 1, "\0\0", 2, false},
    {"a key that is longer than a block: 1", 36, "a key that is longer than a block: 2", 36, false},
    {"a key that is longer than a block: 1", 36, "a key that is longer than a block: 1", 36, true},
};

TEST_EACH(keys_are_equal_if_their_bytes_were_at_the_submit, LENGTH(pairs))
{
    scene *s = BUSY_SCENE(.workers = 1);
    char bytes[64];
    memcpy(bytes, pairs[_i].first, pairs[_i].first_size);
    NOTE(s->queue, '1', .key = bytes, .key_size = pairs[_i].first_size);
    memset(bytes, '?', sizeof bytes);
    memcpy(bytes + 1, pairs[_i].second, pairs[_i].second_size);
    NOTE(s->queue, '2', .key = bytes + 1, .key_size = pairs[_i].second_size);
    ck_assert_uint_eq(stats_of(s->queue).deferred, pairs[_i].are_equal);
    scene_end(s);
    assert_notes("12");
}

TEST(a_busy_key_holds_room_but_no_permit_and_only_in_its_own_queue)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 2, .capacity = 3);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, KEY("k")));
    NOTE(s->queue, '2', KEY("k"));
    assert_ok(finish(SUBMIT(s->queue, note, as_pointer('a'), KEY("other"))).status);
    assert_ok(finish(SUBMIT(QUEUE(s, 0), note, as_pointer('b'), KEY("k"))).status);
    NOTE(s->queue, '3', KEY("k"));
    assert_status(TRY_SUBMIT(s->queue, note, as_pointer('?'), KEY("k"), .admit_by = crew_now()),
                  CREW_FULL);
    gate_open(&s->hold);
    NOTE(s->queue, '4', KEY("k"));
    scene_end(s);
    assert_notes("ab234");
}

enum { CANCEL, CANCEL_GROUP, PASS_STOP_BY, PASS_START_BY, WAYS_TO_LEAVE };

TEST_EACH(a_job_may_leave_any_place_in_its_keys_line, WAYS_TO_LEAVE * 3 * VENUES)
{
    static const char *const rest[] = {"234", "134", "124"};
    int way = _i % WAYS_TO_LEAVE;
    int place = _i / WAYS_TO_LEAVE % 3;
    venue v = venue_begin(_i / WAYS_TO_LEAVE / 3);
    crew_job_options options = {KEY("k"), .group = GROUP(0)};
    options.stop_by = way == PASS_STOP_BY ? crew_in_ms(1) : crew_never();
    options.start_by = way == PASS_START_BY ? crew_in_ms(-1) : crew_never();
    crew_future *leaver = NULL;
    for (int i = 0; i < 3; i++)
        if (i == place)
            leaver = submit_with(v.queue, note, as_pointer('?'), options);
        else
            NOTE(v.queue, '1' + i, KEY("k"));
    if (way == CANCEL)
        ck_assert(crew_cancel(leaver));
    else if (way == CANCEL_GROUP)
        crew_group_cancel(options.group);
    await_deadline(options.stop_by);
    NOTE(v.queue, '4', KEY("k"));
    venue_end(v);
    assert_status(finish(leaver).status, way <= CANCEL_GROUP ? CREW_CANCELLED : CREW_EXPIRED);
    assert_notes(rest[place]);
    crew_group_release(options.group);
}

TEST(cancelling_the_second_job_does_not_let_the_third_pass_the_first)
{
    scene *s = IDLE_SCENE(.workers = 2);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, KEY("k")));
    crew_future *second = SUBMIT(s->queue, note, as_pointer('2'), KEY("k"));
    NOTE(s->queue, '3', KEY("k"));
    ck_assert(crew_cancel(second));
    let_workers_look(s);
    assert_notes("");
    scene_end(s);
    assert_notes("3");
    crew_release(second);
}

TEST_EACH(the_next_job_waits_for_the_free_arg_of_the_one_before, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, 0);
    crew_queue_pause(queue);
    crew_future *first = SUBMIT(queue, return_arg, &s->hold, KEY("k"), .free_arg = pass_gate_task,
                                .start_by = crew_in_ms(-1));
    NOTE(queue, '2', KEY("k"));
    caller canceller;
    if (_i)
        start_blocked(&canceller, call_cancel, first);
    crew_queue_resume(queue);
    gate_await_arrivals(&s->hold, 1);
    let_workers_look(s);
    assert_notes("");
    scene_drain(s);
    if (_i)
        caller_join(&canceller);
    assert_notes("2");
    crew_release(first);
    scene_end(s);
}

TEST_EACH(a_queue_wide_cancel_empties_the_line_and_the_key_works_again, 2 * VENUES)
{
    venue v = venue_begin(_i / 2);
    for (int i = 0; i < 5; i++)
        NOTE(v.queue, '?', KEY("k"));
    ck_assert_uint_eq(_i % 2 ? crew_queue_cancel_pending(v.queue) : crew_queue_cancel_all(v.queue),
                      5);
    NOTE(v.queue, '1', KEY("k"));
    NOTE(v.queue, '2', KEY("k"));
    venue_end(v);
    assert_notes("12");
}

TEST_EACH(a_failure_cancels_the_later_jobs_of_its_group_and_no_others, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(v.queue, fail_with_arg, as_pointer(1), KEY("k"), .group = group));
    NOTE(v.queue, '?', KEY("k"), .group = group);
    NOTE(v.queue, '3', KEY("k"));
    NOTE(v.queue, '?', KEY("k"), .group = group);
    venue_end(v);
    assert_status(finish_group(group).status, CREW_FAILED);
    assert_notes("3");
}

TEST_EACH(the_end_of_a_closed_and_paused_queue_runs_the_whole_line, ENDINGS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, 0);
    crew_queue_pause(queue);
    script first = SCRIPT("mo", .letter = '1');
    crew_release(PLAY(queue, &first, KEY("k"), .attempts = 2));
    NOTE(queue, '2', KEY("k"));
    NOTE(queue, '3', KEY("k"));
    crew_queue_close(queue);
    end_work(s, queue, _i);
    assert_notes("1123");
    scene_end(s);
}

/* ---- Waits ---- */

TEST_EACH(no_wait_runs_a_job_before_its_keys_turn, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, KEY("k")));
    puppet parent;
    puppet_start(&parent, s->queue);
    errand child = {.wait = _i, .options = {KEY("k")}};
    send_errand(&child, s->queue);
    puppet_block(&parent, await_errand, &child);
    assert_notes("");
    gate_open(&s->hold);
    assert_ok(puppet_status(&parent));
    assert_notes("e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_stuck_wait_runs_the_keys_earlier_jobs_if_the_limit_allows, ALL_WAITS * 2)
{
    bool is_limited = _i / ALL_WAITS;
    scene *s = IDLE_SCENE(.workers = 1, .limit = is_limited);
    puppet parent;
    puppet_start(&parent, s->queue);
    NOTE(s->queue, '1', KEY("k"));
    NOTE(s->queue, '2', KEY("k"));
    errand child = {.wait = _i % ALL_WAITS, .options = {KEY("k")}};
    send_errand(&child, s->queue);
    assert_status(puppet_call(&parent, await_errand, &child),
                  is_limited && child.wait < PLAIN_WAITS ? CREW_DEADLOCK : CREW_OK);
    end_scene_and_errand(s, &child);
    assert_notes("12e");
}

static void start_keyed_puppet(puppet *self, crew_queue *queue, const char *key)
{
    *self = (puppet){.told = CLOSED_GATE};
    self->future = SUBMIT(queue, puppet_main, self, .key = key, .key_size = strlen(key));
    gate_await_arrivals(&self->told, 1);
}

TEST_EACH(a_wait_for_a_later_job_of_ones_own_key_is_a_deadlock, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 3);
    puppet parent;
    start_keyed_puppet(&parent, s->queue, "k");
    NOTE(s->queue, '2', KEY("k"));
    errand child = {.wait = _i, .options = {KEY("k")}};
    send_errand(&child, s->queue);
    assert_status(puppet_call(&parent, await_errand, &child), CREW_DEADLOCK);
    end_scene_and_errand(s, &child);
    assert_notes("2e");
}

TEST(a_cycle_through_two_keys_and_a_continuation_is_reported_once)
{
    scene *s = IDLE_SCENE(.workers = 4);
    puppet first, second;
    start_keyed_puppet(&first, s->queue, "a");
    start_keyed_puppet(&second, s->queue, "b");
    crew_future *behind_first = SUBMIT(s->queue, return_arg, NULL, KEY("a"));
    crew_future *behind_second = SUBMIT(s->queue, return_arg, NULL, KEY("b"));
    crew_future *continued = then(behind_second, s->queue, pass_on, NULL);
    puppet_block(&first, call_join, continued);
    puppet_tell(&second, call_join, behind_first);
    ck_assert_int_eq(puppet_status(&first) + puppet_status(&second), CREW_OK + CREW_DEADLOCK);
    scene_end(s);
    crew_release(behind_first);
    crew_release(behind_second);
    crew_release(continued);
}

/* ---- Costs and refusals ---- */

TEST(keys_whose_jobs_have_settled_take_no_memory)
{
    counting_allocator memory;
    scene *s =
        IDLE_SCENE(.workers = 1, .capacity = 8, .allocator = counting_allocator_init(&memory));
    long early_peak = 0;
    for (int key = 0; key < 30000; key++) {
        assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .key = &key, .key_size = sizeof key));
        early_peak = key == 3000 ? memory.peak_bytes : early_peak;
    }
    ck_assert_int_le(memory.peak_bytes, early_peak + 64L * 1024);
    scene_end(s);
    ck_assert_int_eq(memory.live_blocks, 0);
}

TEST_EACH(a_key_is_refused_where_it_has_no_meaning, VENUES)
{
    venue v = venue_begin(_i);
    assert_status(TRY_SUBMIT(v.queue, note, NULL, .key = "k"), CREW_INVALID);
    assert_status(TRY_SUBMIT(v.queue, note, NULL, .key_size = 1), CREW_INVALID);
    assert_status(TRY_SUBMIT(v.queue, note, NULL, KEY("k"), .start_at = crew_now()), CREW_INVALID);
    assert_status(TRY_SUBMIT(v.queue, note, NULL, KEY("k"), .repeat_ns = 1), CREW_INVALID);
    crew_future *source = settled_as(crew_ok(NULL));
    assert_status(crew_then(source, v.queue, pass_on, NULL, &(crew_job_options){KEY("k")}, NULL),
                  CREW_INVALID);
    crew_release(source);
    venue_end(v);
}
