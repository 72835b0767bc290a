/* Making the record of a job, and getting it accepted.
 *
 * Most jobs go into the inbox, under the submit lock alone. The rest need the engine's lock: those
 * that are deferred, heavy, timed or keyed, those that find no room, and those that a due timer
 * must go ahead of. */
#include "core/run.h"

#include <errno.h>
#include <string.h>

static const crew_job_options no_options = {0};

/* ---- The inbox. These require the submit lock ---- */

static ALWAYS_INLINE bool inbox_is_open(const crew_queue *queue)
{
    return queue->inbox.admission == ADMITS_ALL && (!queue->is_bounded || queue->inbox.room > 0) &&
           !time_has_come(queue->engine->mail.next_timer);
}

/* The job may run, and lead to a destroy, before this is done. The pin makes that wait. */
static __attribute__((noinline)) void unlock_and_wake(engine *owner)
{
    engine_pin(owner);
    engine_unlock_submit(owner);
    engine_lock(owner);
    engine_check_mail(owner);
    crew__engine_unpin(owner);
    crew__engine_unlock(owner);
}

/* Adds a record that holds one job, and unlocks. */
static ALWAYS_INLINE void deliver(crew_queue *queue, job *accepted)
{
    engine *owner = queue->engine;
    inbox *box = &queue->inbox;
    box->room -= queue->is_bounded;
    box->length++;
    list_append(&box->jobs, &accepted->link);
    if (!box->is_announced) {
        box->is_announced = true;
        bool is_first = list_is_empty(&owner->mail.queues);
        list_append(&owner->mail.queues, &box->in_mail);
        if (is_first && (sync_or(&owner->signal, SIGNAL_MAIL) & SIGNAL_WANTS_WAKE)) {
            unlock_and_wake(owner);
            return;
        }
    }
    engine_unlock_submit(owner);
}

static ALWAYS_INLINE void end_row_of_posts(inbox *box)
{
    box->open_block = NULL;
    box->posts_in_a_row = 0;
}

/* It may unlock meanwhile, to add a slab. `start` is NULL if there is no memory. */
static ALWAYS_INLINE record take_record(engine *owner, record_size size)
{
    store *records = &owner->store.records;
    record taken = crew__store_take(records, size);
    if (UNLIKELY(!taken.start) && crew__store_grow_unlocking(records, size))
        taken = crew__store_take(records, size);
    return taken;
}

/* A post has no references, which leaves its state free for a request to stop. */
static ALWAYS_INLINE job *init_job(record taken, crew_queue *queue, unsigned traits,
                                   job_state state, uint32_t references)
{
    job *made = taken.start;
    made->applicant = NULL;
    made->queue = queue;
    future_init(&made->future, &queue->engine->store, taken.line, traits, references);
    made->future.stage = (uint8_t)state;
    return made;
}

/* ---- The parts of a record ---- */

/* What decides the parts. It is passed by value, so that a caller's constants fold away. */
typedef struct shape {
    unsigned traits;
    size_t copy_size;
    crew_future *source;
    const crew_job_options *rare;
} shape;

typedef struct layout {
    size_t bytes;
    unsigned traits;
    uint8_t membership_at;
    uint8_t controls_at;
    uint8_t key_link_at;
    bool needs_lock; /* it cannot go through the inbox */
    int64_t stop_by;
} layout;

static uint8_t add_part(layout *plan, size_t bytes)
{
    size_t at = (plan->bytes + PART_ALIGNMENT - 1) / PART_ALIGNMENT;
    plan->bytes = at * PART_ALIGNMENT + bytes;
    plan->traits |= JOB_EXTENDED | JOB_HAS_PARTS;
    return (uint8_t)at;
}

_Static_assert(COPY_OFFSET + LONGEST_COPY_IN_RECORD + sizeof(membership) + sizeof(controls) +
                       sizeof(key_link) <=
                   (size_t)RECORD_PAGE * CACHE_LINE,
               "the store has a size for the largest record");

static ALWAYS_INLINE layout lay_out(const crew_queue *queue, const submission *request, shape form)
{
    const crew_job_options *rare = form.rare;
    size_t copy_size = form.copy_size;
    layout plan = {.bytes = COPY_OFFSET +
                            (copy_size > LONGEST_COPY_IN_RECORD ? sizeof(void *) : copy_size),
                   .traits = form.traits,
                   .needs_lock = form.source || (form.traits & JOB_GOES_AHEAD),
                   .stop_by = NEVER};
    if (queue->is_bounded && !form.source)
        plan.traits |= JOB_HOLDS_ROOM;
    if (request->set)
        plan.membership_at = add_part(&plan, sizeof(membership));
    else if (copy_size > 0 || form.source || queue->stamps_jobs || request->free_arg ||
             request->free_value || rare)
        plan.traits |= JOB_EXTENDED;
    if (!rare)
        return plan;
    plan.stop_by = earlier_of(time_of(rare->stop_by), request->set ? request->set->stop_by : NEVER);
    bool is_timed = plan.stop_by != NEVER || rare->repeat_ns > 0 || rare->run_for_ns > 0;
    if (is_timed || rare->label || rare->attempts > 1)
        plan.controls_at = add_part(&plan, sizeof(controls));
    if (rare->key)
        plan.key_link_at = add_part(&plan, sizeof(key_link));
    plan.needs_lock |= is_timed || is_set(rare->start_at) || rare->weight > 1 || rare->key;
    return plan;
}

static void init_controls(job *made, const crew_job_options *options, int64_t stop_by)
{
    controls *control = controls_of(made);
    control->job = made;
    control->label = options->label;
    control->stop_by = stop_by;
    control->run_for = options->run_for_ns;
    control->period = options->repeat_ns;
    if (control->period > 0)
        control->first_run_at = is_set(options->start_at) ? options->start_at.ns : crew__clock();
    control->attempts = (unsigned)options->attempts & INT32_MAX;
    control->keeps_going = options->flags & CREW_KEEP_GOING;
    control->attempt = 0;
    control->timeout.on_due = NULL;
}

static ALWAYS_INLINE void init_extension(extended_job *made, const submission *request, shape form,
                                         const layout *plan)
{
    const crew_job_options *options = form.rare ? form.rare : &no_options;
    made->extension.free_value = request->free_value;
    made->extension.source = form.source;
    sync_init(&made->extension.pins, 1);
    made->extension.copy_size = (uint32_t)form.copy_size;
    made->free_arg = request->free_arg;
    made->start_by = earlier_of(time_of(options->start_by), plan->stop_by);
    made->weight = options->weight > 1 ? options->weight : 1;
    made->membership_at = plan->membership_at;
    made->controls_at = plan->controls_at;
    made->key_link_at = plan->key_link_at;
    made->is_unusual = form.rare || form.source;
    made->is_timer = is_set(options->start_at);
    made->awaits_source = form.source != NULL;
    made->awaits_key = made->awaits_retry = false;
    made->start.on_due = NULL;
    made->start.node.key =
        made->is_timer || !made->base.queue->stamps_jobs ? options->start_at.ns : crew__clock();
    if (form.source)
        made->on_source = (callback){.run = crew__on_source_settled};
    if (plan->membership_at) {
        membership *place = job_part(&made->base, plan->membership_at);
        place->member.set = request->set;
        place->member.future = &made->base.future;
        place->disposer = NULL;
    }
    if (plan->controls_at)
        init_controls(&made->base, options, plan->stop_by);
}

/* Users' `move` may not run under a lock, and a long copy should not. */
static ALWAYS_INLINE void make_copy(job *made, const submission *request, void *block)
{
    engine *owner = made->queue->engine;
    void *place = (char *)made + COPY_OFFSET;
    if (block)
        *(void **)place = block;
    void *copy = made->future.arg = block ? block : place;
    if (!request->move && !block) {
        memcpy(copy, request->arg, request->copy_size);
        return;
    }
    if (request->move_is_plain && !block) {
        request->move(copy, request->arg);
        return;
    }
    engine_unlock_submit(owner);
    if (request->move) {
        thread_state *thread = crew__this_thread();
        user_call call = begin_user_call(thread);
        request->move(copy, request->arg);
        end_user_call(thread, call);
    } else {
        memcpy(copy, request->arg, request->copy_size);
    }
    engine_lock_submit(owner);
}

/* Frees a record that was not accepted. Requires no lock. */
static crew_status discard_record(job *made, const submission *request, crew_status status)
{
    int cause = errno;
    if (request->move && request->free_arg)
        crew__call_user(request->free_arg, made->future.arg);
    crew__future_free(&made->future);
    errno = cause;
    return status;
}

/* ---- Any job ---- */

/* Requires the submit lock, and unlocks. */
static crew_status refuse_unmade(crew_queue *queue, void *block)
{
    engine *owner = queue->engine;
    crew_status status = crew__queue_refuses(queue) ? CREW_CLOSED : CREW_NO_MEMORY;
    crew_allocator allocator = *engine_allocator(owner);
    queue->inbox.refused++;
    engine_unlock_submit(owner);
    crew__dealloc(&allocator, block);
    return status;
}

static ALWAYS_INLINE crew_status submit_job(crew_queue *queue, const submission *request,
                                            shape form, crew_future **future)
{
    engine *owner = queue->engine;
    inbox *box = &queue->inbox;
    layout plan = lay_out(queue, request, form);
    bool is_post = (form.traits & JOB_KIND_MASK) == KIND_POST;
    bool is_long = form.copy_size > LONGEST_COPY_IN_RECORD;
    void *block = is_long ? crew__alloc(engine_allocator(owner), form.copy_size) : NULL;
    record_size size = plan.traits & JOB_EXTENDED ? record_size_for(plan.bytes) : RECORD_LINE;

    engine_lock_submit(owner);
    if (UNLIKELY((is_long && !block) ||
                 (box->admission != ADMITS_ALL && crew__queue_refuses(queue))))
        return refuse_unmade(queue, block);
    record taken = take_record(owner, size);
    if (UNLIKELY(!taken.start))
        return refuse_unmade(queue, block);
    job *made = init_job(taken, queue, plan.traits, JOB_NEW, is_post ? 0 : future ? 2 : 1);
    made->future.fn = request->fn;
    made->future.arg = request->arg;
    if (plan.traits & JOB_EXTENDED)
        init_extension((extended_job *)made, request, form, &plan);
    if (form.copy_size > 0)
        make_copy(made, request, block);
    bool is_direct = !plan.needs_lock && inbox_is_open(queue);
    if (is_direct)
        made->future.stage = JOB_PENDING;
    if (plan.membership_at && !set_add(job_part(made, plan.membership_at))) {
        engine_unlock_submit(owner);
        return discard_record(made, request, CREW_CANCELLED);
    }
    if (future)
        *future = &made->future;
    if (is_direct) {
        box->open_block = NULL;
        box->posts_in_a_row = is_post ? box->posts_in_a_row + 1 : 0;
        deliver(queue, made);
        return CREW_OK;
    }
    engine_unlock_submit(owner);
    if (form.rare && plan.key_link_at) {
        key_link_of(made)->job = made;
        key_link_of(made)->hash = crew__key_hash(owner, form.rare->key, form.rare->key_size);
    }
    crew_status status = crew__admit(made, request, plan.stop_by, future);
    return status == CREW_OK ? CREW_OK : discard_record(made, request, status);
}

static __attribute__((noinline)) crew_status
submit_any(crew_queue *queue, const submission *request, crew_future **future)
{
    shape form = {request->traits, request->copy_size, request->source, request->rare};
    return submit_job(queue, request, form, future);
}

/* It is compiled for the usual shapes too, so that those do not pay for the tests of the others. */
crew_status crew__submit(crew_queue *queue, const submission *request, crew_future **future)
{
    if (request->traits != KIND_CALL || request->rare)
        return submit_any(queue, request, future);
    if (request->copy_size == 0)
        return submit_job(queue, request, (shape){.traits = KIND_CALL}, future);
    return submit_job(queue, request, (shape){.traits = KIND_CALL, .copy_size = request->copy_size},
                      future);
}

job *crew__notice_create(crew_queue *queue, job_kind kind)
{
    engine_lock_submit(queue->engine);
    record taken = take_record(queue->engine, record_size_for(sizeof(extended_job)));
    engine_unlock_submit(queue->engine);
    if (!taken.start)
        return NULL;
    job *notice = init_job(taken, queue, kind | JOB_EXTENDED, JOB_NEW, 2);
    init_extension((extended_job *)notice, &(submission){0}, (shape){0},
                   &(layout){.stop_by = NEVER});
    extension_of(notice)->queue_serial = queue->serial;
    return notice;
}

/* ---- The usual jobs, which have no options. In any doubt they are left to crew__submit ---- */

static __attribute__((noinline)) crew_status submit_slowly(crew_queue *queue, crew_job_fn fn,
                                                           void *arg, crew_future **future)
{
    if (future)
        *future = NULL;
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    return status == CREW_OK ? crew__submit(queue, &(submission){.fn.job = fn, .arg = arg}, future)
                             : status;
}

/* It goes straight to the pending list, where this worker's join will look for it. */
static __attribute__((noinline)) crew_status submit_from_stash(crew_queue *queue, crew_job_fn fn,
                                                               void *arg, crew_future **future)
{
    engine *owner = queue->engine;
    stash *own = crew__this_thread()->stash;
    engine_lock(owner);
    if (queue->inbox.admission == ADMITS_NONE) {
        crew__engine_unlock(owner);
        return submit_slowly(queue, fn, arg, future);
    }
    record taken = own->records[--own->count];
    unpoison(taken.start, CACHE_LINE);
    job *made = init_job(taken, queue, KIND_CALL, JOB_NEW, 2);
    made->future.fn.job = fn;
    made->future.arg = arg;
    *future = &made->future;
    engine_check_timers(owner);
    job_step(made, JOB_NEW, JOB_PENDING);
    crew__queue_append(queue, made);
    engine_unlock_quickly(owner);
    return CREW_OK;
}

crew_status crew_submit(crew_queue *queue, crew_job_fn fn, void *arg, crew_future **future)
{
    if (fn && queue_check(queue) == CREW_OK && !queue->stamps_jobs) {
        engine *owner = queue->engine;
        const stash *own = stash_for(&owner->store.records);
        if (own && own->count > 0 && future && !queue->is_bounded)
            return submit_from_stash(queue, fn, arg, future);
        engine_lock_submit(owner);
        record taken = inbox_is_open(queue) ? crew__store_take(&owner->store.records, RECORD_LINE)
                                            : (record){0};
        if (taken.start) {
            unsigned traits = KIND_CALL | (queue->is_bounded ? JOB_HOLDS_ROOM : 0U);
            job *made = init_job(taken, queue, traits, JOB_PENDING, future ? 2 : 1);
            made->future.fn.job = fn;
            made->future.arg = arg;
            if (future)
                *future = &made->future;
            end_row_of_posts(&queue->inbox);
            deliver(queue, made);
            return CREW_OK;
        }
        engine_unlock_submit(owner);
    }
    return submit_slowly(queue, fn, arg, future);
}

static ALWAYS_INLINE void add_to_block(inbox *box, post_block *block, post next, size_t copy_size)
{
    post *entry = &block->entries[block->count];
    entry->fn = next.fn;
    if (copy_size > 0)
        memcpy((char *)entry + offsetof(post, arg), next.arg, copy_size);
    else
        entry->arg = next.arg;
    block->count += block->stride;
    box->posts_in_a_row++;
    box->open_block = block->count + block->stride <= block->capacity ? block : NULL;
}

/* Blocks start small and grow, so that a few posts do not take the memory of many. */
static record_size size_for_next_post(size_t in_a_row, size_t copy_size)
{
    enum { POSTS_BEFORE_A_BLOCK = 3, POSTS_BEFORE_A_PAGE = 96 };
    if (in_a_row >= POSTS_BEFORE_A_PAGE)
        return RECORD_PAGE;
    if (copy_size > 0)
        return record_size_for(256);
    return in_a_row < POSTS_BEFORE_A_BLOCK ? RECORD_LINE : record_size_for(192);
}

/* For a post that finds no open block. A block has no place for the times of its posts, so a queue
 * that stamps its jobs has no blocks. Requires the submit lock, and unlocks. */
static __attribute__((noinline)) crew_status post_in_new_record(crew_queue *queue, post next,
                                                                size_t copy_size)
{
    engine *owner = queue->engine;
    inbox *box = &queue->inbox;
    if (box->copy_size != copy_size)
        end_row_of_posts(box);
    record_size size = size_for_next_post(box->posts_in_a_row, copy_size);
    bool fits = !queue->stamps_jobs && copy_size <= LONGEST_COPY_IN_BLOCK && inbox_is_open(queue);
    record taken = fits ? take_record(owner, size) : (record){0};
    if (!taken.start || !inbox_is_open(queue)) {
        engine_unlock_submit(owner);
        if (taken.start)
            crew__store_give(&owner->store.records, taken);
        submission request = {
            .fn.task = next.fn, .arg = next.arg, .traits = KIND_POST, .copy_size = copy_size};
        return crew__submit(queue, &request, NULL);
    }
    unsigned kind = size == RECORD_LINE ? KIND_POST : KIND_POST_BLOCK;
    job *made =
        init_job(taken, queue, kind | (queue->is_bounded ? JOB_HOLDS_ROOM : 0U), JOB_PENDING, 0);
    box->copy_size = (uint16_t)copy_size;
    if (kind == KIND_POST) {
        made->future.fn.task = next.fn;
        made->future.arg = next.arg;
        box->open_block = NULL;
        box->posts_in_a_row++;
    } else {
        post_block *block = (post_block *)made;
        size_t bytes = offsetof(post, arg) + (copy_size > 0 ? copy_size : sizeof(void *));
        block->copy_size = (uint16_t)copy_size;
        block->stride = (uint16_t)((bytes + sizeof(post) - 1) / sizeof(post));
        block->taken = block->count = 0;
        block->capacity = (uint16_t)((record_bytes(size) - sizeof *block) / sizeof(post));
        add_to_block(box, block, next, copy_size);
    }
    deliver(queue, made);
    return CREW_OK;
}

/* An inbox that has an open block is announced already. */
static ALWAYS_INLINE crew_status submit_post(crew_queue *queue, post next, size_t copy_size)
{
    crew_status status = next.fn ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine *owner = queue->engine;
    inbox *box = &queue->inbox;
    engine_lock_submit(owner);
    if (!box->open_block || box->copy_size != copy_size || !inbox_is_open(queue))
        return post_in_new_record(queue, next, copy_size);
    box->room -= queue->is_bounded;
    box->length++;
    add_to_block(box, box->open_block, next, copy_size);
    engine_unlock_submit(owner);
    return CREW_OK;
}

crew_status crew_post(crew_queue *queue, crew_task_fn fn, void *arg)
{
    return submit_post(queue, (post){fn, arg}, 0);
}

crew_status crew_post_copy(crew_queue *queue, crew_task_fn fn, const void *arg, size_t size)
{
    if (!arg || size == 0 || size > LONGEST_COPY)
        return CREW_INVALID;
    return submit_post(queue, (post){fn, UNCONST(void, arg)}, size);
}
