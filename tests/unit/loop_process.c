/* Loops, composition, batches and streams across a fork, and with a thread cancel pending. */
#include "batches.h"

#include <sys/wait.h>
#include <unistd.h>

typedef struct objects {
    crew_pool *pool;
    crew_queue *queue;
    crew_loop *loop;
    crew_stream *stream;
    pledge promised;
    atomic_int calls;
} objects;

static void make_objects(objects *self)
{
    *self = (objects){.pool = new_pool(1), .loop = new_loop(), .promised = new_pledge()};
    self->queue = crew_pool_queue(self->pool);
    assert_ok(crew_stream_create(self->queue, 2, &self->stream));
}

static void destroy_objects(objects *self)
{
    discard(self->promised);
    assert_ok(crew_stream_destroy(self->stream));
    assert_ok(crew_loop_destroy(self->loop));
    assert_ok(crew_pool_destroy(self->pool));
}

/* 0, or one more than the index of the first status that is not the wanted one. */
static int first_unwanted(const crew_status *statuses, size_t count, crew_status wanted)
{
    for (size_t i = 0; i < count; i++)
        if (statuses[i] != wanted)
            return (int)i + 1;
    return 0;
}

/* The child reports through a pipe: a leak checker would change its exit status. */
static int verdict_of_child(int (*check)(objects *), objects *inherited)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        int verdict = check(inherited);
        if (write(ends[1], &verdict, sizeof verdict) > 0)
            execlp("true", "true", (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    int verdict = -1;
    ck_assert_int_eq(read(ends[0], &verdict, sizeof verdict), sizeof verdict);
    close(ends[0]);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    return verdict;
}

static int use_inherited(objects *old)
{
    crew_loop *loop = NULL;
    crew_promise *promise = NULL;
    crew_future *fresh = NULL;
    crew_loop_create(&loop);
    crew_promise_create(&promise, &fresh);
    crew_future *future = old->promised.future;
    crew_future *out = NULL;
    crew_stream *stream = NULL;
    crew_stream_close(old->stream);
    const crew_status statuses[] = {
        crew_loop_run(old->loop),
        crew_loop_poll(old->loop),
        crew_loop_await(old->loop, fresh).status,
        crew_loop_await(loop, future).status,
        crew_loop_microtask(old->loop, count_task, &old->calls),
        crew_post(crew_loop_queue(old->loop), count_task, &old->calls),
        crew_loop_destroy(old->loop),
        crew_then(fresh, old->queue, pass_on, NULL, NULL, &out),
        crew_then(future, crew_loop_queue(loop), pass_on, NULL, NULL, &out),
        crew_all(&future, 1, &out),
        crew_all_settled(&future, 1, &out),
        crew_race((crew_future *[]){fresh, future}, 2, &out),
        crew_any(&future, 1, &out),
        crew_join(future).status,
        crew_queue_when_idle(old->queue, &out),
        crew_queue_when_room(old->queue, &out),
        run_batch(&(batch_call){MAP, old->queue, 1, count_item, &old->calls}).status,
        run_batch(&(batch_call){FOR, old->queue, 1, count_item, &old->calls}).status,
        crew_stream_create(old->queue, 1, &stream),
        crew_stream_push(old->stream, count_call, &old->calls, NULL),
        crew_stream_next(old->stream).status,
        crew_stream_destroy(old->stream),
    };
    if (out || stream || old->calls != 0 || crew_loop_fd(old->loop) != -1 ||
        crew_loop_timeout_ms(old->loop) != -1 || crew_cancel(future) ||
        crew_promise_settle(old->promised.promise, crew_ok(NULL)))
        return -1;
    return first_unwanted(statuses, LENGTH(statuses), CREW_FORKED);
}

TEST(a_forked_child_gets_forked_from_all_that_it_inherited_and_disturbs_nothing)
{
    objects parents;
    make_objects(&parents);
    ck_assert(!has_fired(parents.loop));
    assert_ok(crew_loop_microtask(parents.loop, count_task, &parents.calls));
    ck_assert_int_eq(verdict_of_child(use_inherited, &parents), 0);
    ck_assert(has_fired(parents.loop));
    destroy_objects(&parents);
    ck_assert_int_eq(parents.calls, 1);
}

/* Writes to, reads from, sleeps in and closes a loop. */
static int use_new_loop(objects *unused)
{
    (void)unused;
    crew_loop *loop = NULL;
    pledge source = {0};
    crew_future *all = NULL;
    crew_future *next = NULL;
    crew_loop_create(&loop);
    crew_loop_fd(loop);
    crew_promise_create(&source.promise, &source.future);
    crew_all(&source.future, 1, &all);
    crew_then(all, crew_loop_queue(loop), add_one, NULL, NULL, &next);
    bool worked = crew_loop_run_until(loop, crew_in_ms(1)) == CREW_TIMEOUT;
    discard(source);
    worked &= as_number(crew_loop_await(loop, next).value) == 1;
    worked &= crew_loop_destroy(loop) == CREW_OK;
    crew_release(all);
    crew_release(next);
    return !worked;
}

TEST(new_loops_and_promises_work_in_a_forked_child)
{
    objects parents;
    make_objects(&parents);
    ck_assert_int_eq(verdict_of_child(use_new_loop, &parents), 0);
    destroy_objects(&parents);
}

static void sleep_briefly(size_t index, void *unused)
{
    (void)index;
    (void)unused;
    poll(NULL, 0, 1);
}

static crew_result use_all_with_cancel_pending(void *some_objects)
{
    objects *self = some_objects;
    pthread_cancel(pthread_self());
    crew_job_options soon = {.start_at = crew_in_ms(2)};
    int wrong = use_new_loop(self);
    for (batch_kind kind = MAP; kind < BATCH_KINDS; kind++)
        wrong += run_batch(&(batch_call){kind, self->queue, 2, sleep_briefly, NULL}).status != 0;
    wrong += crew_stream_next_until(self->stream, crew_in_ms(1)).status != CREW_TIMEOUT;
    wrong += crew_stream_push(self->stream, return_arg, NULL, &soon) != CREW_OK;
    wrong += crew_stream_next(self->stream).status != CREW_OK;
    int state = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    wrong += state != PTHREAD_CANCEL_ENABLE;
    return (crew_result){CREW_OK, wrong, as_pointer(1)};
}

TEST(no_call_is_a_cancellation_point)
{
    objects shared;
    make_objects(&shared);
    caller cancelled;
    caller_start(&cancelled, use_all_with_cancel_pending, &shared);
    assert_outcome(caller_join(&cancelled), CREW_OK, 0, 1);
    destroy_objects(&shared);
}
