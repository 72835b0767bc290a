/* Settling, cancelling and freeing a chain take a stack that does not grow with its length. */
#include "composition.h"

enum { LINKS = MILLION, STACK_BYTES = 256 * 1024 };

typedef struct chain {
    counting_allocator memory;
    crew_pool *pool;
    crew_queue *queue;
    pledge head;
    crew_future *tail;
    atomic_int calls;
} chain;

static void extend(chain *self, crew_then_fn fn)
{
    crew_status status = CREW_OK;
    for (int i = 0; i < LINKS && status == CREW_OK; i++) {
        crew_future *source = self->tail;
        status = crew_then(source, self->queue, fn, &self->calls, NULL, &self->tail);
        crew_release(source);
    }
    assert_ok(status);
}

static void open_chain(chain *self)
{
    *self = (chain){.head = new_pledge()};
    self->pool =
        new_pool_with((crew_pool_options){.workers = 1,
                                          .stack_size = STACK_BYTES,
                                          .allocator = counting_allocator_init(&self->memory)});
    self->queue = crew_pool_queue(self->pool);
    self->tail = self->head.future;
}

typedef struct ending {
    chain *chain;
    void (*act)(chain *);
    crew_result result;
} ending;

static void *end_chain(void *an_ending)
{
    ending *self = an_ending;
    self->act(self->chain);
    self->result = crew_join(self->chain->tail);
    crew_pool_destroy(self->chain->pool);
    crew_release(self->chain->tail);
    return NULL;
}

/* Acts, reads the tail and frees everything, all on a small stack. */
static crew_result end_on_small_stack(chain *self, void (*act)(chain *))
{
    ending call = {.chain = self, .act = act};
    pthread_attr_t attributes;
    pthread_t thread;
    ck_assert_int_eq(pthread_attr_init(&attributes), 0);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, end_chain, &call), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert_int_eq(pthread_attr_destroy(&attributes), 0);
    ck_assert_int_eq(self->memory.live_blocks, 0);
    return call.result;
}

static void settle_head(chain *self)
{
    crew_promise_settle(self->head.promise, crew_ok(as_pointer(7)));
}

TEST(a_million_links_pass_on_one_value_and_are_freed)
{
    chain links;
    open_chain(&links);
    extend(&links, count_and_pass_on);
    assert_outcome(end_on_small_stack(&links, settle_head), CREW_OK, 0, 7);
    ck_assert_int_eq(links.calls, LINKS);
}

static void cancel_every_link(chain *self)
{
    crew_queue_cancel_all(self->queue);
    settle_head(self);
}

static void destroy_the_pool(chain *self)
{
    crew_pool_destroy(self->pool);
    self->pool = NULL;
    settle_head(self);
}

TEST_EACH(a_million_links_are_cancelled_and_freed, 2)
{
    chain links;
    open_chain(&links);
    extend(&links, count_and_pass_on);
    assert_outcome(end_on_small_stack(&links, _i ? destroy_the_pool : cancel_every_link),
                   CREW_CANCELLED, 0, 0);
    ck_assert_int_eq(links.calls, 0);
}

static void cancel_head(chain *self)
{
    crew_cancel(self->head.future);
    settle_head(self);
}

TEST(a_cancel_passes_through_deeply_nested_combined_futures)
{
    chain links;
    open_chain(&links);
    crew_status status = CREW_OK;
    for (int i = 0; i < LINKS / 10 && status == CREW_OK; i++) {
        crew_future *inner = links.tail;
        status = (i % 2 ? crew_all : crew_race)(&inner, 1, &links.tail);
        crew_release(inner);
    }
    assert_ok(status);
    assert_status(end_on_small_stack(&links, cancel_head).status, CREW_CANCELLED);
}
