/* Order puzzles. Each comment is the puzzle's JavaScript twin, and the expected text is what the
 * twin gave under Node 20, with `say` appending its argument to a string. */
#include "composition.h"

#include <string.h>

static crew_loop *loop;
static crew_future *resolved;
static char said[32];

static void say(void *text) { strncat(said, text, sizeof said - strlen(said) - 1); }

typedef struct call {
    crew_task_fn fn;
    void *arg;
} call;

static call *new_call(crew_task_fn fn, void *arg)
{
    static call calls[32];
    static size_t used;
    ck_assert_uint_lt(used, LENGTH(calls));
    calls[used] = (call){fn, arg};
    return &calls[used++];
}

static crew_result call_task(void *a_call)
{
    const call *self = a_call;
    self->fn(self->arg);
    return crew_ok(NULL);
}

static crew_result call_if_ok(crew_result source, void *a_call)
{
    return source.status == CREW_OK ? call_task(a_call) : source;
}

static crew_result call_if_failed(crew_result source, void *a_call)
{
    return source.status == CREW_OK ? source : call_task(a_call);
}

static crew_future *garbage[32];
static size_t garbage_count;

static crew_future *collect_later(crew_future *future)
{
    ck_assert_uint_lt(garbage_count, LENGTH(garbage));
    return garbage[garbage_count++] = future;
}

static void set_timeout(crew_task_fn fn, void *arg)
{
    collect_later(submit_with(crew_loop_queue(loop), call_task, new_call(fn, arg),
                              (crew_job_options){.start_at = crew_now()}));
}

static void queue_microtask(crew_task_fn fn, void *arg)
{
    assert_ok(crew_loop_microtask(loop, fn, arg));
}

static crew_future *on_ok(crew_future *source, crew_task_fn fn, void *arg)
{
    return collect_later(then(source, crew_loop_queue(loop), call_if_ok, new_call(fn, arg)));
}

static crew_future *on_failure(crew_future *source, crew_task_fn fn, void *arg)
{
    return collect_later(then(source, crew_loop_queue(loop), call_if_failed, new_call(fn, arg)));
}

static pledge new_promise(void)
{
    pledge made = new_pledge();
    collect_later(made.future);
    return made;
}

static void resolve(void *promise) { ck_assert(crew_promise_settle(promise, crew_ok(NULL))); }

/* Defines a test whose body is the script. It runs as the loop's first task, and again before the
 * loop is driven. */
#define PUZZLE(name, expected)                                                                     \
    static void name##_script(void);                                                               \
    TEST_EACH(name, 2) { solve(name##_script, _i == 0, expected); }                                \
    static void name##_script(void)

static void run_script(void *script) { (*(void (**)(void))script)(); }

static void solve(void (*script)(void), bool as_task, const char *expected)
{
    loop = new_loop();
    resolved = collect_later(settled_as(crew_ok(NULL)));
    if (as_task)
        assert_ok(crew_post(crew_loop_queue(loop), run_script, &script));
    else
        script();
    assert_ok(crew_loop_run(loop));
    ck_assert_str_eq(said, expected);
    assert_ok(crew_loop_destroy(loop));
    while (garbage_count > 0)
        crew_release(garbage[--garbage_count]);
}

/*  setTimeout(() => say("t"), 0);
 *  Promise.resolve().then(() => say("c"));
 *  say("r");
 */
PUZZLE(the_rest_runs_first_then_the_continuation_then_the_timer, "rct")
{
    set_timeout(say, "t");
    on_ok(resolved, say, "c");
    say("r");
}

/*  setTimeout(() => say("t"), 0);
 *  Promise.resolve().then(() => say("1")).then(() => say("2")).then(() => say("3"));
 */
PUZZLE(a_chain_runs_to_its_end_before_the_next_task, "123t")
{
    set_timeout(say, "t");
    on_ok(on_ok(on_ok(resolved, say, "1"), say, "2"), say, "3");
}

/*  Promise.resolve().then(() => say("a")).then(() => say("b")).then(() => say("c"));
 *  Promise.resolve().then(() => say("1")).then(() => say("2"));
 */
PUZZLE(two_chains_advance_link_by_link, "a1b2c")
{
    on_ok(on_ok(on_ok(resolved, say, "a"), say, "b"), say, "c");
    on_ok(on_ok(resolved, say, "1"), say, "2");
}

static void say_now_and_in_microtask(void *text)
{
    queue_microtask(say, "m");
    say(text);
}

/*  const sayNowAndInMicrotask = text => { queueMicrotask(() => say("m")); say(text); };
 *  setTimeout(sayNowAndInMicrotask, 0, "1");
 *  setTimeout(sayNowAndInMicrotask, 0, "2");
 *  setTimeout(say, 0, "3");
 */
PUZZLE(microtasks_run_between_timers_that_are_due_together, "1m2m3")
{
    set_timeout(say_now_and_in_microtask, "1");
    set_timeout(say_now_and_in_microtask, "2");
    set_timeout(say, "3");
}

/*  const sayNowAndInMicrotask = text => { queueMicrotask(() => say("m")); say(text); };
 *  setTimeout(say, 0, "t");
 *  Promise.resolve().then(() => sayNowAndInMicrotask("a")).then(() => say("b"));
 *  queueMicrotask(() => say("1"));
 *  Promise.resolve().then(() => say("2"));
 */
PUZZLE(microtasks_and_continuations_share_one_line, "a12mbt")
{
    set_timeout(say, "t");
    on_ok(on_ok(resolved, say_now_and_in_microtask, "a"), say, "b");
    queue_microtask(say, "1");
    on_ok(resolved, say, "2");
}

static void resolve_between_microtasks(void *promise)
{
    queue_microtask(say, "<");
    resolve(promise);
    queue_microtask(say, ">");
    say("r");
}

/*  let resolve;
 *  const p = new Promise(r => resolve = r);
 *  p.then(() => say("1")).then(() => say("4"));
 *  p.then(() => say("2"));
 *  setTimeout(() => {
 *      queueMicrotask(() => say("<"));
 *      resolve();
 *      queueMicrotask(() => say(">"));
 *      say("r");
 *  }, 0);
 *  setTimeout(say, 0, "t");
 *  p.then(() => say("3"));
 */
PUZZLE(settling_queues_the_continuations_in_the_order_they_were_added, "r<123>4t")
{
    pledge p = new_promise();
    on_ok(on_ok(p.future, say, "1"), say, "4");
    on_ok(p.future, say, "2");
    set_timeout(resolve_between_microtasks, p.promise);
    set_timeout(say, "t");
    on_ok(p.future, say, "3");
}

static void say_in_timer(void *text) { set_timeout(say_now_and_in_microtask, text); }

/*  const sayNowAndInMicrotask = text => { queueMicrotask(() => say("m")); say(text); };
 *  const sayInTimer = text => setTimeout(sayNowAndInMicrotask, 0, text);
 *  setTimeout(sayInTimer, 0, "a");
 *  Promise.resolve().then(() => sayInTimer("b"));
 *  setTimeout(say, 0, "c");
 */
PUZZLE(a_timer_set_by_a_callback_goes_behind_those_already_set, "cbmam")
{
    set_timeout(say_in_timer, "a");
    on_ok(resolved, say_in_timer, "b");
    set_timeout(say, "c");
}

/*  Promise.reject().then(() => say("x")).then(() => say("y"))
 *      .catch(() => say("c")).then(() => say("d"));
 *  Promise.resolve().then(() => say("1")).then(() => say("2"))
 *      .catch(() => say("z")).then(() => say("3"));
 */
PUZZLE(a_failure_takes_one_turn_for_each_link_that_it_skips, "12cd3")
{
    crew_future *rejected = collect_later(settled_as(crew_fail(1)));
    on_ok(on_failure(on_ok(on_ok(rejected, say, "x"), say, "y"), say, "c"), say, "d");
    on_ok(on_failure(on_ok(on_ok(resolved, say, "1"), say, "2"), say, "z"), say, "3");
}

/* Resolves b and then a, each in a timer of its own that another timer follows. */
static void combine_two(crew_status (*combine)(crew_future *const *, size_t, crew_future **))
{
    pledge a = new_promise();
    pledge b = new_promise();
    on_ok(a.future, say, "a");
    on_ok(b.future, say, "b");
    crew_future *both = NULL;
    assert_ok(combine((crew_future *[]){a.future, b.future}, 2, &both));
    on_ok(collect_later(both), say, "!");
    set_timeout(resolve, b.promise);
    set_timeout(say, "1");
    set_timeout(resolve, a.promise);
    set_timeout(say, "2");
}

/*  let resolveA, resolveB;
 *  const a = new Promise(r => resolveA = r), b = new Promise(r => resolveB = r);
 *  a.then(() => say("a"));
 *  b.then(() => say("b"));
 *  Promise.all([a, b]).then(() => say("!"));
 *  for (const task of [resolveB, () => say("1"), resolveA, () => say("2")]) setTimeout(task, 0);
 */
PUZZLE(all_continues_after_its_last_input_and_before_the_next_task, "b1a!2")
{
    combine_two(crew_all);
}

/*  let resolveA, resolveB;
 *  const a = new Promise(r => resolveA = r), b = new Promise(r => resolveB = r);
 *  a.then(() => say("a"));
 *  b.then(() => say("b"));
 *  Promise.race([a, b]).then(() => say("!"));
 *  for (const task of [resolveB, () => say("1"), resolveA, () => say("2")]) setTimeout(task, 0);
 */
PUZZLE(race_continues_after_its_first_input_and_the_loser_still_runs, "b!1a2")
{
    combine_two(crew_race);
}
